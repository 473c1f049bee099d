"""The LoRaWAN servers. Only what a device's codec has decoded is read, and nothing of the radio."""

from msgspec import Struct, field

from ...core.errors import InputError
from ...core.link import Message
from .dialect import Dialect, Update, decode, numbers_in, stated_time


class _DeviceInfo(Struct, rename="camel"):
    dev_eui: str
    device_name: str = ""


class _ChirpStackEvent(Struct, rename="camel"):
    device_info: _DeviceInfo
    time: str | None = None
    data: str = ""
    decoded: dict[str, object] | None = field(default=None, name="object")
    battery_level: float = 0.0  # these three are in a `status` event
    battery_level_unavailable: bool = False
    external_power_source: bool = False


class ChirpStack(Dialect):
    """Version 4, with its integration's default of JSON."""

    def __init__(self, base: str | None) -> None:
        events = f"{base or 'application'}/+/device/+/event"
        self.filters = [f"{events}/up", f"{events}/status"]

    def read(self, message: Message, now: int) -> Update | None:
        event = decode(message.payload, _ChirpStackEvent)
        address = event.device_info.dev_eui
        name = event.device_info.device_name or address
        if message.topic.endswith("/up"):
            values = _decoded(name, event.decoded, event.data)
        elif event.battery_level_unavailable or event.external_power_source:
            return None
        else:
            values = {"battery_level": float(round(event.battery_level))}
        return Update(name, values, address, stated_time(event.time), retained=message.retained)


class _DeviceIds(Struct):
    device_id: str
    dev_eui: str = ""


class _Battery(Struct):
    value: float = 0.0  # The Things Stack leaves out a field that is 0


class _Uplink(Struct):
    frm_payload: str = ""
    decoded_payload: dict[str, object] | None = None
    last_battery_percentage: _Battery | None = None


class _ThingsMessage(Struct):
    end_device_ids: _DeviceIds
    uplink_message: _Uplink
    received_at: str | None = None


class ThingsStack(Dialect):
    def __init__(self, base: str | None) -> None:
        self.filters = [f"{base or 'v3'}/+/devices/+/up"]

    def read(self, message: Message, now: int) -> Update | None:
        event = decode(message.payload, _ThingsMessage)
        ids, uplink, time = event.end_device_ids, event.uplink_message, event.received_at
        values = _decoded(ids.device_id, uplink.decoded_payload, uplink.frm_payload)
        if uplink.last_battery_percentage:
            values["battery_level"] = float(round(uplink.last_battery_percentage.value))
        return Update(
            ids.device_id, values, ids.dev_eui, stated_time(time), retained=message.retained
        )


def _decoded(name: str, decoded: dict[str, object] | None, raw: str) -> dict[str, float]:
    if raw and decoded is None:
        raise InputError(f"the server does not decode the payload of {name!r}; give it a codec")
    return dict(numbers_in(decoded or {}))
