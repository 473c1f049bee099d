"""Files of format 1, as tests/fixtures/make.py wrote them, must open in every release."""

import shutil
from contextlib import closing

import numpy as np

from harness import ROOT
from oddmote.core.broker import Broker
from oddmote.core.bundle import Bundle
from oddmote.core.times import DAY
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import feedback, open_store
from oddmote.node import Detector
from traffic import START, score_table

FIXTURES = ROOT / "tests" / "fixtures"


def test_the_bundle_still_tells_a_fault_from_a_usual_reading():
    detector = Detector.load(FIXTURES / "model-1.bundle", node="room-1")
    usual = np.array([channel.typical for channel in detector.spec.channels])
    calm, wild = detector.step(usual), detector.step(usual + np.array([100, 0, 0]))
    assert wild.alarm
    assert wild.score > calm.score


def test_a_gateway_carries_on_from_the_store(mosquitto, tmp_path):
    store = open_store(shutil.copytree(FIXTURES / "store-1", tmp_path / "state"), create=True)
    with closing(Gateway(Broker.parse(mosquitto.url), store, "home", None)) as gateway:
        gateway.poll(0)
    history = gateway.history
    assert gateway.bundle.id == Bundle.load(FIXTURES / "model-1.bundle").id
    assert sorted(history.nodes()) == ["room-1", "room-2", "room-3"]
    assert sum(len(batch.reports.readings) for _, batch in history.batches()) == 3 * 240
    assert [np.isfinite(t[:, 2]).sum() for t in score_table(history.scores()).values()] == [240] * 3
    assert history.trend("room-1", START, START + 30 * DAY)
    (dead,) = (one for one in feedback.verdicts(history) if one.incident.kind == "missing")
    assert (dead.incident.nodes, dead.incident.closed) == (("room-2",), None)
    assert dead.note == "a loose wire"
