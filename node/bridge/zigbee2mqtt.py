"""Zigbee2MQTT: a device's state on `BASE/NAME`, and the list of them on `BASE/bridge/devices`.

Names and contacts are as Home Assistant shows them, so that a model of its history fits.
"""

import logging
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ...core.link import Message
from ...core.times import MINUTE, spoken
from ..sources.payloads import number
from .dialect import Dialect, Update, decode, numbers_in, stated_time
from .entities import entity_name

log = logging.getLogger(__name__)

NAMING = 15 * MINUTE  # that a newly paired device waits for a name, since its node keeps the first
_NO_STATE = re.compile(r"bridge/.*|.*/(set|get)(/.*)?")
_BATTERY = ("battery", "battery_low")


class _Expose(Struct):
    type: str = ""
    property: str = ""
    unit: str = ""
    category: str = ""  # `config` or `diagnostic`, for what is no measurement
    value_on: object = True
    value_off: object = False
    features: "list[_Expose]" = []


class _Definition(Struct):
    exposes: list[_Expose] = []


class _Listed(Struct):
    ieee_address: str
    friendly_name: str = ""
    definition: _Definition | None = None


class _Known(Struct):
    address: str
    exposes: dict[str, _Expose]  # by field; empty where Zigbee2MQTT does not support the device


class Zigbee2Mqtt(Dialect):
    def __init__(self, base: str | None) -> None:
        self._base = f"{base or 'zigbee2mqtt'}/"
        self.filters = [f"{self._base}bridge/devices", f"{self._base}#"]  # the list comes first
        self._known: dict[str, _Known] | None = None  # by name
        self._paired: dict[str, int] = {}  # by address; 0 for those of the first list

    def read(self, message: Message, now: int) -> Update | None:
        topic = message.topic.removeprefix(self._base)
        if topic == "bridge/devices":
            return self._take_list(decode(message.payload, list[_Listed]), now)
        name = topic.removesuffix("/availability")
        # Groups have topics like those of devices, but are not in the list.
        known = _Known("", {}) if self._known is None else self._known.get(name)
        if not known or _NO_STATE.fullmatch(topic) or topic.endswith("/action"):
            return None
        if name == known.address and now - self._paired.get(name, 0) < NAMING:
            return None
        node = entity_name(name)
        if name != topic:
            return Update(node, address=known.address, reachable=b"offline" not in message.payload)
        state = decode(message.payload, dict[str, object])
        time = stated_time(state.pop("last_seen", None))
        if message.retained and time is None:
            return None
        values = dict(_measurements(state, known.exposes) if known.exposes else numbers_in(state))
        if "contact" in values and not known.exposes:  # 1 is open, as an expose would say
            values["contact"] = 1 - values["contact"]
        units = {field: one.unit for field, one in known.exposes.items() if one.unit}
        return Update(
            node, values, known.address, time, units, on_change=True, retained=message.retained
        )

    def has_left(self, address: str) -> bool:
        return self._known is not None and address not in self._paired

    def _take_list(self, devices: list[_Listed], now: int) -> None:
        known: dict[str, _Known] = {}
        paired: dict[str, int] = {}
        for device in devices:
            name, address = device.friendly_name, device.ieee_address
            exposes = _plain(device.definition.exposes if device.definition else [])
            known[name] = _Known(address, {one.property: one for one in exposes})
            paired[address] = self._paired.get(address, 0 if self._known is None else now)
            if name == address and paired[address] == now:
                log.info("%s has been paired: waiting up to %s for its name", name, spoken(NAMING))
        self._known, self._paired = known, paired


def _plain(exposes: Iterable[_Expose]) -> Iterator[_Expose]:
    """A light or a thermostat groups features, each of which is a field of the state."""
    for one in exposes:
        yield from [one] if one.property else _plain(one.features)


def _measurements(
    state: dict[str, object], exposes: dict[str, _Expose]
) -> Iterator[tuple[str, float]]:
    for name, value in state.items():
        expose = exposes.get(name)
        if name in _BATTERY or (expose and expose.type == "numeric" and not expose.category):
            yield name, number(value)
        elif expose and expose.type == "binary" and not expose.category:
            known = value in (expose.value_on, expose.value_off)
            yield name, number(value == expose.value_on if known else None)
