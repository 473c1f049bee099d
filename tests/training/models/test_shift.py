import numpy as np
import pytest
from msgspec.structs import replace

from oddmote.node.shift import ShiftWatch
from oddmote.training.fit.encoders import Frames
from oddmote.training.fit.spheres import OPEN, find_steady


def stream(count, seed):
    """A steady flow, and a temperature that climbs."""
    noise = np.random.default_rng(seed).normal(size=(count, 2))
    return noise + np.arange(count)[:, None] * [0, 0.1] + [32, 20]


@pytest.fixture
def spec():
    frames = Frames(np.arange(400), stream(400, 0), np.full(2, 1e-3))
    return replace(OPEN, threshold=1.0, steady=find_steady(frames))


def alarms(watch, frames):
    return watch.run(frames, np.zeros(len(frames))) > 1


def test_only_steady_values_are_watched(spec):
    assert [steady.column for steady in spec.steady] == [0]


def test_a_small_step_is_an_alarm_while_it_lasts(spec):
    frames = stream(1000, 1)
    frames[200:600, 0] -= 2.5
    flags = alarms(ShiftWatch(spec), frames)
    assert flags[240:600].all()
    assert not flags[:200].any()
    assert not flags[640:].any()


def test_spikes_and_slow_drift_are_no_step(spec):
    frames = stream(4000, 1)
    frames[:, 0] += np.linspace(0, 5, 4000)
    frames[::100, 0] = 1e6
    assert not alarms(ShiftWatch(spec), frames).any()


def test_a_step_becomes_normal_in_time_or_when_accepted(spec):
    frames = stream(1500, 1) + np.array([50, 0])
    flags = alarms(ShiftWatch(spec), frames)
    assert flags[40:1000].all()
    assert not flags[1100:].any()

    watch = ShiftWatch(spec)
    assert alarms(watch, frames[:100])[-1]
    watch.accept()
    assert not alarms(watch, frames[100:])[20:].any()


def test_frames_score_the_same_alone_as_in_a_batch(spec):
    frames, watch = stream(300, 1), ShiftWatch(spec)
    frames[100:200, 0] += 4
    alone = [watch.run(frame[None], np.zeros(1))[0] for frame in frames]
    assert np.array_equal(alone, ShiftWatch(spec).run(frames, np.zeros(300)))
