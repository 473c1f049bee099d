"""From each fleet's messages to a node's readings, with the clock in the test's hands."""

import json
from math import isnan

import numpy as np
import pytest

from oddmote.core.errors import InputError, OddmoteError
from oddmote.core.link import Message
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND, iso
from oddmote.node.bridge.plain import PlainJson
from oddmote.node.bridge.registry import Registry
from oddmote.node.bridge.settings import DIALECTS
from oddmote.training.data import load

START = 20_000 * DAY  # 2024-10-04


class Fleet:
    def __init__(self, path, dialect):
        self.dialect = DIALECTS[dialect](None) if dialect in DIALECTS else PlainJson(dialect)
        self.registry = Registry(path / "devices", "", self.dialect.has_left)
        self.now, self.readings, self.period = START, {}, 0

    def say(self, topic, payload, retained=False):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        if update := self.dialect.read(Message(topic, text.encode(), retained), self.now):
            device = self.registry.find(update)
            self._keep(device, device.take(update, self.now, START, self.period))
            if device.fields:
                self.registry.add(device)

    def wait(self, duration=SECOND, step=SECOND):
        for _ in range(duration // step):
            self.now += step
            for device in self.registry.devices.values():
                self._keep(device, device.due(self.now, self.period))

    def warnings(self, node):
        return self.registry.devices[node].warnings(self.now)

    def _keep(self, device, readings):
        for time, values in readings:
            plain = {name: None if isnan(value) else value for name, value in values.items()}
            self.readings.setdefault(device.node, []).append(((time - START) / SECOND, plain))


def listing(names):
    exposes = [
        {"type": "numeric", "property": "temperature", "unit": "°C"},
        {"type": "numeric", "property": "calibration", "category": "config"},
        {"type": "binary", "property": "contact", "value_on": False, "value_off": True},
        {"type": "switch", "features": [
            {"type": "binary", "property": "state", "value_on": "ON", "value_off": "OFF"}
        ]},
    ]  # fmt: skip
    return [{"ieee_address": "0x0", "friendly_name": "Coordinator", "definition": None}] + [
        {"ieee_address": address, "friendly_name": name, "definition": {"exposes": exposes}}
        for address, name in names.items()
    ]


@pytest.fixture
def zigbee(tmp_path):
    fleet = Fleet(tmp_path, "zigbee2mqtt")
    fleet.say("zigbee2mqtt/bridge/devices", listing({"0x1": "Hall/Door"}))
    return fleet


def test_zigbee_holds_what_is_measured(zigbee):
    state = {"temperature": 21.5, "contact": True, "state": "ON", "calibration": 2}
    zigbee.say("zigbee2mqtt/Hall/Door", {"temperature": 5}, retained=True)
    for _ in range(3):
        zigbee.say("zigbee2mqtt/Hall/Door", state | {"battery": 9, "linkquality": 80})
    for topic in ("Hall/Door/set", "a group", "bridge/health"):
        zigbee.say(f"zigbee2mqtt/{topic}", {"temperature": 99})
    zigbee.wait(6 * MINUTE)
    zigbee.say("zigbee2mqtt/Hall/Door", {"temperature": None})
    zigbee.wait(5 * MINUTE)
    zigbee.say("zigbee2mqtt/Hall/Door/availability", {"state": "offline"})
    zigbee.wait(10 * MINUTE)
    held = {"temperature": 21.5, "contact": 0, "state": 1}
    assert zigbee.readings == {
        "hall_door": [(0, held), (300, held), (600, held | {"temperature": None})]
    }
    assert zigbee.registry.devices["hall_door"].channels[0].unit == "°C"
    assert zigbee.warnings("hall_door") == ["its battery is low (9%)", "its hub cannot reach it"]


def test_a_node_outlasts_a_rename_and_a_replacement(zigbee):
    def nodes_after(names):
        zigbee.say("zigbee2mqtt/bridge/devices", listing(names))
        for name in names.values():
            zigbee.say(f"zigbee2mqtt/{name}", {"temperature": 20})
        return {node: device.address for node, device in zigbee.registry.devices.items()}

    assert nodes_after({"0x1": "hall"}) == {"hall": "0x1"}
    assert nodes_after({"0x1": "porch", "0x2": "0x2"}) == {"hall": "0x1"}
    assert nodes_after({"0x1": "porch", "0x2": "hall"}) == {"hall": "0x1", "hall-0x2": "0x2"}
    assert nodes_after({"0x3": "hall"}) == {"hall": "0x3", "hall-0x2": "0x2"}


def test_the_period_follows_a_talkative_device(zigbee):
    for number in range(60):
        zigbee.say("zigbee2mqtt/Hall/Door", {"temperature": 20 + number})
        zigbee.wait(12 * SECOND)
    times = [time for time, _ in zigbee.readings["hall_door"]]
    assert times[-30:] == list(range(430, 721, 10))


def test_live_states_give_the_readings_that_their_history_gives(tmp_path):
    """The sensor speaks irregularly for two days, is unavailable once, and then dies."""
    random, fleet, rows = np.random.default_rng(1), Fleet(tmp_path, "home-assistant"), []
    fleet.say("homeassistant/binary_sensor/back_door/state", "off")
    for number in range(100):
        fleet.wait(int(random.integers(10, 50)) * MINUTE, MINUTE)
        fleet.now += SECOND
        state = "unavailable" if number == 40 else str(20 + number / 4)
        fleet.say("homeassistant/sensor/shed_temperature/state", state)
        rows.append(f"sensor.shed_temperature,{state},{iso(np.array([fleet.now]))[0]}\n")
        fleet.now -= SECOND
    fleet.wait(2 * DAY, MINUTE)
    rows.append(f"binary_sensor.back_door,off,{iso(np.array([fleet.now]))[0]}\n")
    (path := tmp_path / "history.csv").write_text("entity_id,state,last_changed\n" + "".join(rows))
    track = load([str(path)]).tracks["shed"]
    times = ((track.times - START) / SECOND).tolist()
    history = [(t, {"temperature": x}) for t, x in zip(times, track.values[:, 0], strict=True)]
    assert fleet.readings["shed"][2:] == [
        one for one in history if one[0] >= fleet.readings["shed"][2][0]
    ]
    assert times[-1] * SECOND < fleet.now - START - 2 * DAY + 3 * HOUR
    assert "silent for over" in fleet.warnings("shed")[0]
    assert fleet.readings["back"][-1][0] * SECOND > fleet.now - START - 5 * MINUTE


def test_chirpstack(tmp_path):
    fleet, topic = Fleet(tmp_path, "chirpstack"), "application/7/device/01ab/event"
    event = {"deviceInfo": {"devEui": "01ab", "deviceName": "Tank 1"}, "fCnt": 7, "data": "AQ=="}
    up = {"time": "2024-10-03T23:59:00.123456789+00:00", "object": {"level": 1.5, "BatV": 3.6}}
    fleet.say(f"{topic}/up", event | up)
    fleet.say(f"{topic}/status", event | {"batteryLevel": 7.87})
    event["deviceInfo"]["deviceName"] = "Cistern"
    fleet.say(f"{topic}/up", event | {"time": "2024-10-04T00:00:00Z", "object": {"level": 2}})
    fleet.wait(HOUR, MINUTE)
    assert fleet.readings == {"Tank 1": [(-59.876544, {"level": 1.5}), (0, {"level": 2})]}
    assert fleet.warnings("Tank 1") == ["its battery is low (8%)"]
    with pytest.raises(InputError, match="give it a codec"):
        fleet.say(f"{topic}/up", event)


def test_the_things_stack(tmp_path):
    fleet = Fleet(tmp_path, "ttn")
    uplink = {"f_cnt": 3, "decoded_payload": {"soil": {"moisture": 31}, "rssi": -90, "mode": "a"}}
    message = {"end_device_ids": {"device_id": "bed-1"}, "received_at": "2024-10-03T23:59:58Z"}
    fleet.say("v3/farm@ttn/devices/bed-1/up", message | {"uplink_message": uplink})
    fleet.wait()
    assert fleet.readings == {"bed-1": [(-2, {"soil.moisture": 31})]}


def test_tasmota_drops_a_probe_and_states_no_zone(tmp_path):
    fleet = Fleet(tmp_path, "tele/+/SENSOR")
    for number in range(7):
        probe = ',"DS":{"Id":"0316","T":"4.5"}' if number < 2 else ""
        fleet.say("tele/barn/SENSOR", f'{{"Time":"2024-10-04T02:00:00","RH":{number}{probe}}}')
        fleet.wait(5 * MINUTE, MINUTE)
    assert fleet.readings["barn"] == [
        (300 * number, {"RH": number, "DS.T": 4.5 if number < 5 else None}) for number in range(7)
    ]
    with pytest.raises(InputError, match="not JSON"):
        fleet.say("tele/barn/SENSOR", '{"RH": 5')


def test_a_wrong_clock_and_a_retained_repeat(tmp_path):
    fleet = Fleet(tmp_path, "plant/#")
    for stamp, retained in [(START // 1000, True), (START // 1000, True), (4e9, False), (7, False)]:
        fleet.say("plant/a/b", {"ts": stamp, "x": 2}, retained)
        fleet.wait()
    assert [time for time, _ in fleet.readings["a/b"]] == [0, 2, 3]
    assert "its clock is wrong" in fleet.warnings("a/b")[0]


def test_a_device_is_no_faster_than_its_model(tmp_path):
    fleet = Fleet(tmp_path, "plant/+")
    fleet.period = MINUTE
    for number in range(10):
        fleet.say("plant/a", {"x": number})
        fleet.wait(20 * SECOND)
    assert [time for time, _ in fleet.readings["a"]] == [0, 60, 120, 180]


def test_bare_numbers(tmp_path):
    fleet = Fleet(tmp_path, "+/sensor/+/state")
    fleet.say("loft/sensor/old/state", "3", retained=True)
    for channel, text in {"temp": "21.5", "rh": "40", "text": "None", "wifi_signal": "-60"}.items():
        fleet.say(f"loft/sensor/{channel}/state", text)
    fleet.wait()
    assert fleet.readings == {"loft": [(0, {"temp": 21.5, "rh": 40})]}


def test_the_list_of_devices_is_kept_or_called_damaged(zigbee, tmp_path):
    zigbee.say("zigbee2mqtt/Hall/Door", {"temperature": 20})
    zigbee.registry.save()
    assert Fleet(tmp_path, "zigbee2mqtt").registry.devices == zigbee.registry.devices
    (tmp_path / "devices").write_bytes((tmp_path / "devices").read_bytes()[:20])
    with pytest.raises(OddmoteError, match="devices is damaged"):
        Fleet(tmp_path, "zigbee2mqtt")
