"""Turns fast samples of vibration or sound into readings, on a node and for a WAV file alike.

Samples are cut into blocks of about a second, and a reading is the mean of its period's blocks.
For each axis it holds four plain levels, the bands of the spectrum, and the bands of the
envelope's spectrum, in which impacts show at the rate at which they repeat.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from ..core.arrays import Floats
from ..core.bands import Band
from ..core.errors import InputError
from ..core.times import SECOND, spoken

LEVELS = ("rms", "peak", "crest", "kurtosis")
BLOCK = SECOND  # resolves 1 Hz, which parts the harmonics of any usual motor
LOWEST_RATE, HIGHEST_RATE = 100, 1_000_000  # samples a second
RATIO = 2**0.25  # between the centres of two bands: a quarter of an octave
BINS = 5  # at least, between two centres, since the level of a narrower band is mostly chance
# The envelope is that of all above this frequency, where impacts ring and the shaft's tones are
# weak. A slow sensor has nothing there, so its envelope starts at this share of its rate.
RINGING, RINGING_SHARE = 1000, 1 / 8  # Hz
SILENCE = 1e-15  # the power of an empty band, −150 dB: under the noise of a 24-bit converter


class Bands:
    """Triangles that each reach to their neighbours' centres. Their powers add up to the whole,
    and a tone that wanders with the speed passes smoothly from one into the next."""

    def __init__(self, top: float, closest: int, resolution: float) -> None:
        self.centres = [closest]
        while (next_ := max(self.centres[-1] + closest, round(self.centres[-1] * RATIO))) < top:
            self.centres.append(next_)
        # The window spreads the mean over the first two bins, so they are left out.
        self._bins = np.arange(2, int(top / resolution))
        place = np.interp(self._bins * resolution, self.centres, np.arange(len(self.centres)))
        self._lower, self._share = place.astype(int), place % 1

    def powers(self, spectrum: Floats) -> Floats:
        power, count = spectrum[self._bins], len(self.centres)
        lower = np.bincount(self._lower, power * (1 - self._share), count + 1)
        upper = np.bincount(self._lower + 1, power * self._share, count + 1)
        return np.add(lower, upper, dtype=np.float64)[:count]


class Analyser:
    def __init__(self, axes: Mapping[str, str], rate: float, period: int) -> None:
        """`axes` has each one's unit by its name. `rate` is in samples a second."""
        closest, ringing = BINS * max(1, round(BLOCK / period)), min(RINGING, rate * RINGING_SHARE)
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise InputError(
                f"a spectrum needs {LOWEST_RATE} to {HIGHEST_RATE:,} samples a second, not {rate:g}"
            )
        if closest >= ringing:
            raise InputError(
                f"{spoken(period)} is too short a period for a spectrum at {rate:g} Hz"
            )
        self._blocks = max(1, round(period / BLOCK))
        self._size = size = round(rate * period / SECOND / self._blocks)
        self._plain = Bands(rate / 2, closest, rate / size)
        self._envelope = Bands(ringing, closest, rate / size)
        self._first_ringing = round(ringing * size / rate)
        # Hann's window, scaled so that the squares of a spectrum add up to the mean square.
        window = np.hanning(size + 1)[:-1]
        self._window = window * (2 / size / (window @ window)) ** 0.5

        self.units: dict[str, str] = {}  # of a reading's channels, in their order
        for axis, unit in axes.items():
            self.units |= zip((f"{axis} {n}" for n in LEVELS), (unit, unit, "", ""), strict=True)
            for envelope, bands in ((False, self._plain), (True, self._envelope)):
                self.units |= {Band(axis, envelope, one).name: "dB" for one in bands.centres}
        self._block, self._filled = np.empty((len(axes), size)), 0
        self._measured: list[Floats] = []  # the blocks of the period under way

    def feed(self, samples: Floats) -> Iterator[Floats]:
        """Take the next samples, (n, axes), and yield each reading that they complete."""
        while len(samples):
            taken, samples = np.split(samples, [self._size - self._filled])
            self._block[:, self._filled : self._filled + len(taken)] = taken.T
            self._filled = (self._filled + len(taken)) % self._size
            if not self._filled:
                self._measured.append(np.array([self._measure(axis) for axis in self._block]))
            if len(self._measured) == self._blocks:
                blocks, self._measured = np.array(self._measured), []
                yield _reading(blocks)

    def interrupt(self) -> None:
        """Samples were lost. The block under way is dropped, as a seam looks like an impact."""
        self._filled = 0

    def _measure(self, samples: Floats) -> Floats:
        """The second and the fourth moment, the peak, and the power in each band."""
        samples = samples - samples.mean()  # gravity, or a converter's offset
        squares = samples * samples
        spectrum = np.fft.rfft(samples * self._window)
        # Without its negative frequencies a signal is analytic, and its size is its envelope.
        envelope = 2 * np.abs(np.fft.ifft(spectrum[self._first_ringing :], self._size))
        return np.concatenate(
            [
                [squares.mean(), squares @ squares / len(squares), squares.max() ** 0.5],
                self._plain.powers(np.abs(spectrum) ** 2),
                self._envelope.powers(np.abs(np.fft.rfft(envelope)) ** 2),
            ]
        )


def _reading(blocks: Floats) -> Floats:
    """From (blocks, axes, measures). Silence has a crest factor and a kurtosis of 0."""
    means, peak = blocks.mean(axis=0), blocks[:, :, 2].max(axis=0)
    power = means[:, 0] + SILENCE
    levels = means[:, 0] ** 0.5, peak, peak / power**0.5, means[:, 1] / power**2
    return np.column_stack([*levels, 10 * np.log10(means[:, 3:] + SILENCE)]).ravel()


def full_scale(samples: np.ndarray) -> Floats:
    """Integers as shares of their type's range, from −1 to 1, as audio programs count them."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float64)
    return samples / 2.0 ** (8 * samples.dtype.itemsize - 1) - (samples.dtype.kind == "u")
