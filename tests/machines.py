"""A rotating machine's vibration, generated: shaft and blade tones, gear mesh, and noise that has
passed through the casing's resonances. It changes speed and load, and sometimes rests."""

import numpy as np
from scipy.io import wavfile

FAULTS = ("imbalance", "looseness", "bearing")


class Machine:
    def __init__(self, seed, rate=4000):
        rng, self.rate = np.random.default_rng(seed), rate
        self.speeds = rng.uniform(20, 30) * np.array([0, 1, 1.4, 1.9])  # turns a second
        self.orders = np.array([1, 2, 3, rng.integers(5, 9), rng.integers(17, 29)])
        self.tones = rng.uniform(0.5, 1.5, 5) * [0.5, 0.25, 0.1, 0.4, 0.5]
        self.impacts = rng.uniform(3.1, 5.4)  # a turn, as balls pass a pit in the bearing's race
        self.ringing = rng.uniform(0.22, 0.4) * rate
        frequencies = np.fft.rfftfreq(rate, 1 / rate)
        peaks = (rng.uniform(0.03, 0.15) * rate, self.ringing)
        self.casing = 1 + sum(2 / np.hypot(1, 10 * (frequencies / f - 1)) for f in peaks)

    def run(self, seconds, seed, fault=None, size=0.0, stay=120):
        """Samples, where the healthy RMS at top speed is about 0.05. `size` is the fault's own RMS
        as a share of that: one number, or one a second. A speed lasts about `stay` seconds."""
        rng, extra = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        out, angle, speed, until, modes = [], 0.0, 0.0, 0, []
        for second, its_size in enumerate(np.broadcast_to(size, seconds)):
            if second >= until:
                modes = modes or list(rng.permutation(self.speeds))
                target, load = modes.pop(), rng.uniform(0.8, 1.2)
                speed = speed if second else target
                until = second + stay * rng.uniform(0.5, 1.5)
            slip = 1 - 0.02 * load + 0.001 * rng.normal()
            end = speed + np.clip(target * slip - speed, -15, 15)  # it takes seconds to run up
            speeds = np.linspace(speed, end, self.rate)
            turns = angle + np.cumsum(speeds) / self.rate
            angle, speed, pace = turns[-1], end, speeds / self.speeds[-1]
            tones = (
                self.tones
                * [1, 1, 1, load, load]
                @ np.sin(2 * np.pi * self.orders[:, None] * turns)
            )
            noise = np.fft.irfft(np.fft.rfft(rng.normal(size=self.rate)) * self.casing)
            samples = (
                pace**2 * tones + 0.4 * load * pace * noise + 0.02 * rng.normal(size=self.rate)
            )
            if fault and its_size:
                samples += its_size * pace**2 * self._fault(fault, turns, extra)
            out.append((0.05 * samples).astype(np.float32))
        return np.concatenate(out)

    def _fault(self, fault, turns, rng):
        """With an RMS of 1."""
        if fault == "imbalance":
            return 2**0.5 * np.sin(2 * np.pi * turns)
        if fault == "looseness":  # half orders and many harmonics
            orders = np.array([0.5, 1.5, 2, 2.5, 3, 4, 5, 6])[:, None]
            return np.sin(2 * np.pi * orders * turns + orders**2).sum(axis=0) / 2
        hits = np.diff(np.floor(turns * self.impacts), prepend=np.floor(turns[0] * self.impacts))
        time = np.arange(self.rate // 100) / self.rate
        ring = np.exp(-time / 0.001) * np.sin(2 * np.pi * self.ringing * time)
        wave = np.convolve(hits * rng.uniform(0.7, 1.3, len(hits)), ring)[: len(hits)]
        return wave / (wave.std() or 1)

    def save(self, path, *args, **settings):
        samples = self.run(*args, **settings).clip(-1, 1)
        wavfile.write(path, self.rate, np.rint(32767 * samples).astype(np.int16))
        return str(path)
