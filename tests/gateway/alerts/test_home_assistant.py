import json
import re
from contextlib import closing

from jinja2 import Template

from harness import Listener, wait_for
from oddmote.core.link import Broker
from oddmote.gateway.alerts.home_assistant import HomeAssistant
from oddmote.gateway.store import schema
from stored import ODD, incident, on_sqlite, put


def devices(listener):
    """What Home Assistant would show, by following the discovery messages as it does."""
    latest, shown = dict(listener.messages), {}
    for topic, payload in latest.items():
        if payload and re.fullmatch(r"homeassistant/device/[\w-]+/config", topic, re.ASCII):
            config = json.loads(payload)
            assert config["origin"]["name"]
            if state := latest.get(config["state_topic"]):
                shown[config["device"]["name"]] = [
                    Template(part["value_template"]).render(value_json=json.loads(state))
                    for part in config["components"].values()
                    if part["platform"] and part["unique_id"]
                ]
    return shown


@on_sqlite
def test_nodes_become_devices_and_follow_their_incidents(store, mosquitto, listener):
    history = put(store, "farm", nodes=["a b", "a/b", ODD])
    with closing(HomeAssistant(history, Broker.parse(mosquitto.url))) as assistant:

        def until(condition):
            wait_for(lambda: assistant.poll() or condition(devices(listener)), "Home Assistant")

        until(lambda shown: shown == {name: ["OFF", "ok", "none"] for name in ("a b", "a/b", ODD)})
        put(store, "farm", incident("i", "a/b"))
        until(lambda shown: shown["a/b"][:2] == ["ON", "alarm"])
        assert devices(listener)["a/b"][2].startswith("The temperature on a/b shifted")

        listener.messages.clear()
        listener.client.publish("homeassistant/status", "online")
        until(lambda shown: len(shown) == 3)

        with store.begin() as db:
            db.execute(schema.forgotten.insert().values(site="farm", node=ODD))
        until(lambda shown: ODD not in shown)
    with closing(Listener(mosquitto.port)) as later:
        wait_for(lambda: devices(later).keys() == {"a b", "a/b"}, "the retained devices")
