"""A WAV file, as the readings that a node would have made of its samples."""

import logging
import struct
import warnings
from io import BytesIO

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.times import spoken
from ...node.spectrum import Analyser, full_scale
from .excerpts import Excerpt
from .files import File

log = logging.getLogger(__name__)

SUFFIX = ".wav"
CHUNK = 1 << 18  # samples that are converted at once, since floats take four times the memory


def is_wav(file: File) -> bool:
    return file.name.suffix.lower() == SUFFIX


def read_wav(file: File, period: int) -> Excerpt:
    """Its tracks are the axes `ch1`, `ch2` and so on. It has no times, so its rows are counted."""
    from scipy.io import wavfile  # here, so that reading a table does not wait for scipy

    data = file.read()
    try:
        # Recorders add chunks of their own, and one that is stopped leaves a wrong length.
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, samples = wavfile.read(BytesIO(data))
        samples = samples[:, None] if samples.ndim == 1 else samples
        analyser = Analyser({f"ch{n + 1}": "" for n in range(samples.shape[1])}, rate, period)
    except (ValueError, struct.error, UnboundLocalError, ZeroDivisionError) as error:
        raise InputError(f"Cannot read {file.source} as a WAV file: {error}") from error
    chunks = (full_scale(samples[i : i + CHUNK]) for i in range(0, len(samples), CHUNK))
    readings = [reading for chunk in chunks for reading in analyser.feed(chunk)]
    if not readings:
        raise InputError(f"{file.source} is shorter than the period of {spoken(period)}.")
    log.info("%s: %d readings, one every %s", file.source, len(readings), spoken(period))
    values = pd.DataFrame(np.array(readings), columns=list(analyser.units))
    units = {name: unit for name, unit in analyser.units.items() if unit}
    return Excerpt(file.source, None, pd.DataFrame(index=values.index), values, units)
