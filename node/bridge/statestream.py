"""Home Assistant's `mqtt_statestream`: each change of an entity on `BASE/DOMAIN/NAME/state`."""

from collections import defaultdict

from ...core.link import Message
from ..sources.payloads import number
from .dialect import Dialect, Update, decode
from .entities import STATES, node_and_channel

DOMAINS = ("sensor", "binary_sensor", "switch", "cover", "lock")


class StateStream(Dialect):
    def __init__(self, base: str | None) -> None:
        base = base or "homeassistant"
        self.filters = [f"{base}/sensor/+/unit_of_measurement"]
        self.filters += [f"{base}/{domain}/+/state" for domain in DOMAINS]
        self._units = defaultdict[str, dict[str, str]](dict)

    def read(self, message: Message, now: int) -> Update | None:
        *_, domain, entity, leaf = message.topic.split("/")
        node, channel = node_and_channel(f"{domain}.{entity}")
        values: dict[str, float] = {}
        if leaf == "state":
            state = message.payload.decode(errors="replace")
            values[channel] = number(STATES.get(state, state))
        else:
            self._units[node][channel] = decode(message.payload, str)
        units = self._units.get(node, {})
        return Update(node, values, units=units, on_change=True, retained=message.retained)
