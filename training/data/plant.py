"""A made-up plant of heated rooms, for the demo and for tests.

Rooms share the weather, a daily cycle and the heating, each to its own degree, and each also
wanders by itself. Sensors add noise and round as real ones do.
"""

from datetime import datetime

import numpy as np
from scipy.signal import lfilter

from ...core.arrays import Floats
from ...core.times import DAY, HOUR, MINUTE, from_datetime
from .recording import Recording, Track

START = from_datetime(datetime(2027, 1, 4))
# Each channel's unit, noise and decimal places.
SENSORS = {"temperature": ("°C", 0.04, 1), "humidity": ("%", 0.2, 1), "pressure": ("hPa", 0.03, 2)}


def generate_plant(nodes: int, days: float, seed: int, period: int = MINUTE) -> Recording:
    rng = np.random.default_rng(seed)
    times = START + period * np.arange(round(days * DAY / period))

    def wander(memory: int, deviation: float) -> Floats:
        keep = np.exp(-period / memory)
        shocks = rng.normal(0, deviation * np.sqrt(1 - keep**2), len(times))
        shocks[0] = rng.normal(0, deviation)
        return np.asarray(lfilter([1], [1, -keep], shocks), np.float64)

    weather, damp, air = wander(2 * DAY, 1.0), wander(DAY, 3.0), wander(DAY, 2.0)
    heating = wander(2 * HOUR, 0.3)
    units, noise, places = zip(*SENSORS.values(), strict=True)
    tracks: dict[str, Track] = {}
    for number in range(1, nodes + 1):
        day = np.sin(2 * np.pi * (times - rng.uniform(8, 10) * HOUR) / DAY)
        warmth = rng.uniform([1.0, 0.3, 0.7], [2.0, 0.8, 1.3]) @ np.stack([day, weather, heating])
        warmth += wander(HOUR, 0.1)
        true = [
            rng.uniform(19, 23) + warmth,
            rng.uniform(40, 50) - 2 * warmth + rng.uniform(0.7, 1.3) * damp + wander(HOUR, 0.4),
            rng.uniform(1011, 1014) + air + wander(HOUR, 0.05),
        ]
        read = [
            rng.normal(*sensor[:2]).round(sensor[2])
            for sensor in zip(true, noise, places, strict=True)
        ]
        name = f"room-{number:0{len(str(nodes))}}"
        tracks[name] = Track(
            tuple(SENSORS),
            times,
            np.column_stack(read),
            units=dict(zip(SENSORS, units, strict=True)),
        )
    return Recording(tracks, period)
