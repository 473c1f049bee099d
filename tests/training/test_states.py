"""The state GTN trains on the windows that the gateway will show it."""

import numpy as np
import pytest

from oddmote.gateway.ingest.signals import Ticks
from oddmote.gateway.models.layout import Layout
from oddmote.gateway.models.naming import state_windows
from oddmote.gateway.models.network import Snapshots
from oddmote.training.data import Labels
from oddmote.training.fit import states


@pytest.mark.parametrize("every", [1, 7, 40])
def test_thinned_windows_are_those_of_the_whole_recording(bundle, monkeypatch, every):
    rng, layout, predict = np.random.default_rng(0), Layout(bundle.manifest), Snapshots(bundle)
    times, window = np.arange(5000), states.LONGEST_WINDOW
    signals = rng.normal(predict.centre, predict.scale, (len(times), layout.signals))
    signals[rng.random(signals.shape) < 0.01] = np.nan
    ticks = Ticks(times, signals, *rng.random((3, len(times), layout.nodes)))
    labels = Labels(times[::500], np.array(["idle", "run"] * 5))
    features = predict(ticks)
    monkeypatch.setattr(states, "VALUES", features.size * window // every + 1)
    monkeypatch.setattr(states, "fit_gtn", lambda _windows, targets, *_: targets)

    targets, windows, spec = states.train_state_gtn(bundle, ticks, labels)
    np.testing.assert_allclose(windows, state_windows(features, window)[::every], atol=1e-6)
    assert [spec.names[i] for i in targets] == labels.at(times[window - 1 :: every]).tolist()
