"""Each channel's flag and estimate, as a controller receives them from a real broker."""

from contextlib import closing

import numpy as np
import pytest

from harness import wait_for
from oddmote.core.broker import Broker
from oddmote.core.messages import Batch
from oddmote.core.topics import Topics
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import open_store
from oddmote.training.replay import agents_for
from stories import Story


def test_a_failed_sensor_has_an_estimate(plant, bundle, mosquitto, listener, tmp_path):
    story = Story(plant[1], hours=3).add("room-1", "temperature", 6, 2)
    story.change("room-2", "humidity", lambda values: np.nan, 2)
    true = {node: track.values[179] for node, track in plant[1].tracks.items()}
    agents, store = agents_for(story.recording, bundle), open_store(tmp_path / "s", create=True)
    broker = Broker.parse(mosquitto.url)
    with closing(Gateway(broker, store, "default", bundle, quality=True)) as gateway:
        wait_for(lambda: gateway.poll(0.05) or gateway.link.ready, "the gateway")
        for node, track in story.recording.tracks.items():
            batch = Batch(1, 0, agents[node].feed(track.times, track.values))
            listener.client.publish(Topics("default").node(node, "reports"), batch.encode())

        def last(node):
            gateway.poll(0.05)
            heard = listener.json(f"/{node}/quality")
            return heard and heard[-1]["time"].endswith("02:59:00Z") and heard[-1]["channels"]

        first, second = (wait_for(lambda n=n: last(n), "quality") for n in ("room-1", "room-2"))
    failed, missing, good = first["temperature"], second["humidity"], first["humidity"]
    assert (failed["flag"], failed["value"]) == (4, pytest.approx(true["room-1"][0] + 6))
    assert failed["estimate"] == pytest.approx(true["room-1"][0], abs=0.5)
    assert listener.json("/incidents/")[0]["id"] in failed["reason"] + missing["reason"]
    assert (missing["flag"], missing["value"]) == (9, None)
    assert missing["estimate"] == pytest.approx(true["room-2"][1], abs=2)
    assert (good["flag"], good["reason"], good["estimate"]) == (1, "", good["value"])
