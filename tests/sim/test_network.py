import math

from oddmote.core.broker import Broker
from oddmote.gateway.store import open_store
from oddmote.sim import virtual_nodes
from oddmote.sim.backtest import backtest
from oddmote.sim.network import simulate
from traffic import assert_same_scores, troubled


def test_a_network_spread_over_processes_equals_a_backtest(
    plant, bundle, mosquitto, tmp_path, monkeypatch
):
    monkeypatch.setattr(virtual_nodes, "PER_PROCESS", 2)
    recording, store = troubled(plant[1]), open_store(tmp_path / "state", create=True)
    traffic = simulate(recording, bundle, Broker.parse(mosquitto.url), store, "home", math.inf)
    expected = backtest(recording, bundle)
    assert traffic.results.incidents == expected.incidents != {}
    assert_same_scores(traffic.results.scores, expected.scores)
    assert traffic.payload_bytes > 50 * sum(len(one.times) for one in recording.tracks.values())
