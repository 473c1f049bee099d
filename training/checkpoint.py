"""A checkpoint: the trained torch modules, from which a bundle can be exported again."""

import io
import pickle
from pathlib import Path

import msgspec
import torch

from ..core.errors import InputError
from ..core.files import write_atomically
from ..core.manifest import Manifest
from ..export import Draft
from .models.dbn import Encoder
from .models.gtn import GatedTransformer
from .models.neighbourhood import NeighbourhoodScorer, NeighbourPredictor

_CLASSES = {
    kind.__name__: kind
    for kind in (Encoder, NeighbourPredictor, NeighbourhoodScorer, GatedTransformer)
}


def save(draft: Draft, path: Path) -> None:
    """Write the bundle to `path`, and its checkpoint beside it."""
    content = {
        "manifest": msgspec.json.encode(draft.manifest).decode(),
        "arrays": {name: torch.tensor(array) for name, array in draft.arrays.items()},
        "records": draft.records,
        "modules": {
            name: (type(module).__name__, module.sizes, dict(module.state_dict()), examples)
            for name, (module, examples) in draft.modules.items()
        },
    }
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path.with_name(f"{path.name}.ckpt"), buffer.getvalue())
    draft.bundle().save(path)


def load(path: Path) -> Draft:
    try:
        content = torch.load(path, weights_only=True)  # tensors and plain values: no code runs
        draft = Draft(msgspec.json.decode(content["manifest"], type=Manifest))
        for name, array in content["arrays"].items():
            draft.add_array(name, array.numpy())
        for name, record in content.get("records", {}).items():  # format 1 has none
            draft.add_record(name, record)
        for name, (kind, sizes, state, examples) in content["modules"].items():
            module = _CLASSES[kind](**sizes).requires_grad_(False)
            module.load_state_dict(state)
            draft.add_module(name, module, examples)
    except (pickle.UnpicklingError, EOFError, LookupError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{path} is not a checkpoint of this version of oddmote; `train` writes one "
            "beside the bundle, with .ckpt added to its name"
        ) from error
    return draft
