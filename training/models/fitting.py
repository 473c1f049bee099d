"""What the networks' training has in common: the device, the seed and the optimiser's loop."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ..progress import track


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Generator[None]:
    """Seed torch for a while, and then give the caller's random state back.

    Also keep to one thread. The tensors are too small to gain from more, and results then do
    not depend on the number of cores.
    """
    threads = torch.get_num_threads()
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def draw(count: int, batch: int) -> Tensor:
    """The rows of one minibatch."""
    return torch.randint(count, (min(batch, count),))


def minimise(
    loss: Callable[[], Tensor], module: nn.Module, steps: int, rate: float, description: str
) -> None:
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.15)
    module.train()
    for _ in track(range(steps), description):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
    module.eval()
