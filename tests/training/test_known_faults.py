"""Faults that a user has labelled, and the slow drift among those that are injected."""

import json

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.times import DAY, HOUR
from oddmote.training.data.plant import generate_plant
from oddmote.training.faults import inject, plan_faults
from oddmote.training.prepare.feedback import as_it_should_be, named_faults
from oddmote.training.prepare.known_faults import with_known_faults

FAULT = {"node": "room-2", "channel": "humidity", "kind": "lazy"}
FAULT |= {"start": "2027-01-05T02:00:00+01:00", "stop": "2027-01-05T03:00:00"}


def test_a_labelled_fault_is_a_lesson_and_is_not_learned_as_normal(plant, tmp_path):
    (path := tmp_path / "faults.jsonl").write_text(f"\ufeff{json.dumps(FAULT)}\r\n\r\n")
    recording = with_known_faults(plant[0], path)
    (lesson,) = named_faults(recording)
    assert (lesson.kind, lesson.node, lesson.opened) == (
        "lazy",
        "room-2",
        recording.start + DAY + HOUR,
    )
    rows, columns = np.isnan(as_it_should_be(recording).tracks["room-2"].values).nonzero()
    assert (rows.tolist(), set(columns)) == (list(range(25 * 60, 27 * 60 + 1)), {1})


@pytest.mark.parametrize(
    ("change", "told"),
    [({"channel": "humidty"}, "no channel 'humidty'"), ({"stop": "soon"}, "Invalid RFC3339")],
)
def test_a_wrong_line_is_named(plant, tmp_path, change, told):
    (path := tmp_path / "faults.jsonl").write_text(
        f"{json.dumps(FAULT)}\n{json.dumps(FAULT | change)}"
    )
    with pytest.raises(InputError, match=f"line 2: .*{told}"):
        with_known_faults(plant[0], path)


def test_a_long_replay_gets_one_slow_drift_on_a_node_with_no_other_fault(bundle):
    replay, rng = generate_plant(5, 20, seed=1, period=HOUR // 6), np.random.default_rng(0)
    slow, *others = plan_faults(replay, bundle.manifest, rng)
    assert (slow.kind, slow.stop - slow.start > 15 * DAY) == ("slow drift", True)
    assert slow.node not in {one.node for one in others}
    error = inject(replay, [slow], rng).tracks[slow.node].values - replay.tracks[slow.node].values
    assert np.abs(error).max() == pytest.approx(abs(slow.size))
