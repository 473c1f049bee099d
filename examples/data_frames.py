"""From a data frame to incidents and clean data: `python examples/data_frames.py`."""

import numpy as np
import pandas as pd

from oddmote.sim import SensorNetwork

# Three rooms that share the weather, with a reading every 10 minutes for two weeks.
rng = np.random.default_rng(0)
times = pd.date_range("2026-03-01", periods=14 * 144, freq="10min")
weather = 2 * np.sin(np.arange(len(times)) * np.pi / 72) + rng.normal(0, 0.03, len(times)).cumsum()
rooms = {"attic_T": 17, "hall_T": 19, "kitchen_T": 21}
truth = pd.DataFrame(
    {name: level + weather + rng.normal(0, 0.05, len(times)) for name, level in rooms.items()},
    times,
).round(2)

readings = truth["2026-03-11":].copy()
readings.loc["2026-03-12 06:00":"2026-03-12 17:50", "hall_T"] += 3  # a sensor reads too high
readings.loc["2026-03-14 00:00":"2026-03-14 05:50", "attic_T"] = np.nan  # and another is silent

network = SensorNetwork(wide=r"(?P<node>.+)_(?P<channel>.+)").fit(truth[:"2026-03-10"])
print(network.incidents(readings)[["opened", "nodes", "kind"]])
print(network.clean(readings).groupby(["node", "flag"]).size())
error = network.cleaned_series(readings) - truth
print(f"The largest error after cleaning is {error.abs().max(axis=None):.2f} °C")
