"""Shows each node of a site as a device in Home Assistant, by its MQTT discovery."""

import re
from functools import cache
from hashlib import sha256
from importlib.metadata import version

from ...core.link import Broker, Link
from ...core.messages import to_json
from ...core.topics import Topics
from ..display.overview import STATES, survey
from ..display.wording import sentence
from ..store import History
from ..store.journal import wall_clock

PREFIX = "homeassistant"
LONGEST_STATE = 255  # characters, in Home Assistant

# The templates are constant, so that no name is ever run as one.
_ENTITIES: dict[str, dict[str, object]] = {
    "problem": {"platform": "binary_sensor", "name": "Problem", "device_class": "problem"},
    "state": {"platform": "sensor", "name": "State", "device_class": "enum", "options": STATES},
    "incident": {"platform": "sensor", "name": "Incident"},
}


class HomeAssistant:
    def __init__(self, history: History, broker: Broker) -> None:
        self._history, self._topics = history, Topics(history.site)
        self._link = Link(broker, [f"{PREFIX}/status"])
        self._origin = {"name": "oddmote", "sw_version": version("oddmote")}
        self._sent: dict[str, bytes] = {}
        self._connection = 0
        self._discovery = cache(self._discover)  # a node's never changes

    def poll(self) -> None:
        """Publish what has changed, or everything if Home Assistant or the link is back."""
        if not self._link.ready:
            return
        reborn = any(message.payload == b"online" for message in self._link.receive(0))
        connection, wanted = self._link.connections, self._messages()
        again = reborn or connection != self._connection
        for topic, payload in wanted.items():
            if again or self._sent.get(topic) != payload:
                self._link.send(topic, payload, retain=True)
        self._sent, self._connection = wanted, connection

    def close(self) -> None:
        self._link.close()

    def _messages(self) -> dict[str, bytes]:
        view, messages = survey(self._history, wall_clock()), dict[str, bytes]()
        for name in self._history.forgotten():  # an empty payload deletes the device
            messages |= dict.fromkeys(self._discovery(name)[:2], b"")
        told = {
            one.incident.id: sentence(one.incident, one.kind, view.zone) for one in view.incidents
        }
        for node in view.nodes:
            config, condition, device = self._discovery(node.node)
            incident = told[node.incidents[0]][:LONGEST_STATE] if node.incidents else "none"
            problem = "ON" if node.state in ("alarm", "offline") else "OFF"
            messages[config] = device
            messages[condition] = to_json(
                {"problem": problem, "state": node.state, "incident": incident}
            )
        return messages

    def _discover(self, node: str) -> tuple[str, str, bytes]:
        """The topics of its config and its condition, and the config."""
        condition = self._topics.node(node, "condition")
        device = to_json(self._device(node, condition))
        return f"{PREFIX}/device/{self._id(node)}/config", condition, device

    def _id(self, node: str) -> str:
        """Of letters, digits and `_`. The digest keeps apart names that differ in other signs."""
        digest = sha256(self._topics.node(node, "condition").encode()).hexdigest()[:8]
        return f"oddmote_{re.sub('[^a-z0-9]+', '_', node.lower())}_{digest}"

    def _device(self, node: str, state_topic: str) -> dict[str, object]:
        device_id = self._id(node)
        return {
            "device": {"identifiers": [device_id], "name": node, "model": "oddmote node"},
            "origin": self._origin,
            "state_topic": state_topic,
            "availability": [
                {"topic": self._topics.gateway_status, "value_template": "{{ value_json.state }}"}
            ],
            "components": {
                key: {
                    **entity,
                    "unique_id": f"{device_id}_{key}",
                    "value_template": f"{{{{ value_json.{key} }}}}",
                }
                for key, entity in _ENTITIES.items()
            },
        }
