"""Each kind of source on the real thing, or on a folder shaped like the kernel's."""

import itertools
import math
import os
import pty
import re
import shutil
import sys
import time
import tomllib
import tty
from contextlib import closing
from queue import Queue
from threading import Event, Thread

import pytest

from harness import ROOT, free_port, listens, wait_for
from oddmote.core.errors import InputError
from oddmote.core.times import SECOND
from oddmote.node.intake import SourceThreads
from oddmote.node.sources import parse_sources


def source(text):
    return parse_sources([tomllib.loads(text)])[0]


def once(source):
    return {name: value for sample in source.samples(iter([0])) for name, value in sample.items()}


def device(root, path, **files):
    folder = root / path
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")
    return folder


def test_iio_applies_offset_and_scale_and_converts_units(tmp_path):
    device(tmp_path, "bus/iio/devices/iio:device0", name="other", in_temp_input=1)
    device(
        tmp_path,
        "bus/iio/devices/iio:device1",
        name="combo",
        in_temp_raw=1000,
        in_temp_offset=-200,
        in_temp_scale=25,
        in_humidityrelative_input=48560,
        in_humidityrelative_scale=7,
        in_pressure_input=101.325,
        in_voltage0_raw=100,
        in_voltage1_raw=100,
        in_voltage1_scale=2,
        in_voltage_scale=0.5,
        in_voltage_offset=10,
        in_accel_x_raw=-50,
        in_accel_scale=0.1,
    )
    iio = source(f"""
        type = "iio"\ndevice = "combo"\nsysfs = "{tmp_path}"
        [channels]
        temp = {{}}\npressure = {{}}\nvoltage0 = {{}}\nvoltage1 = {{}}\naccel_x = {{}}
        humidity = {{ from = "humidityrelative" }}
    """)
    assert list(once(iio).values()) == pytest.approx([20, 1013.25, 0.055, 0.22, -5, 48.56])
    assert [tap.unit for tap in iio.taps().values()] == ["°C", "hPa", "V", "V", "m/s²", "%"]


# What each driver's files hold, by its source, for the value and the unit at the end of the row.
DRIVERS = [
    ("bme280", "humidityrelative", {"input": "45230.468750000"}, 45.23, "%"),
    ("bme680", "humidityrelative", {"input": "45.230000000"}, 45.23, "%"),
    ("bme680", "temp", {"input": 21500}, 21.5, "°C"),
    ("bme680", "resistance", {"input": 82986}, 82986, "Ω"),
    ("scd30", "concentration_co2", {"raw": 80000, "scale": "0.000001"}, 800, "ppm"),
    ("scd41", "concentration_co2", {"raw": 800, "scale": "0.000100"}, 800, "ppm"),
    ("scd41", "temp", {"raw": 24904, "offset": -16852.114286, "scale": 2.670288085}, 21.5, "°C"),
    ("ccs811", "concentration_voc", {"raw": 120, "scale": "0.000000100"}, 120, "ppb"),
    ("sgp30", "concentration_co2", {"input": "0.000800"}, 800, "ppm"),
    ("sgp30", "concentration_voc", {"input": "0.000000120"}, 120, "ppb"),
    ("sgp30", "concentration_h2", {"raw": 13119}, 13119, ""),
    ("sgp40", "concentration_voc", {"input": "250.000000"}, 250, ""),
    ("sps30", "massconcentration_pm2p5", {"input": "7.250000"}, 7.25, "µg/m³"),
    ("hts221", "temp", {"raw": 150, "offset": 1000, "scale": 0.018695652}, 21.5, "°C"),
    ("hts221", "humidityrelative", {"raw": -3000, "offset": -9000, "scale": -0.00375}, 45, "%"),
    ("hdc3020", "temp", {"raw": 24904, "offset": -16852, "scale": 0.002670288}, 21.5, "°C"),
    ("hdc3020", "temp", {"raw": 24904, "offset": -16852, "scale": 2.670288085}, 21.5, "°C"),
    ("mpl3115", "temp", {"raw": 344, "scale": 0.0625}, 21.5, "°C"),
    ("mpl3115", "pressure", {"raw": 405300, "scale": 0.00025}, 1013.25, "hPa"),
    ("hp206c", "temp", {"raw": 2150, "scale": 0.01}, 21.5, "°C"),
    ("icp10100", "temp", {"raw": 24904, "offset": -45000, "scale": 2.670288}, 21.5, "°C"),
    ("bm1390", "pressure", {"raw": 2075136, "scale": 0.000488281}, 1013.25, "hPa"),
]


@pytest.mark.parametrize(("driver", "key", "files", "value", "unit"), DRIVERS)
def test_each_iio_driver_is_read_in_its_own_unit(driver, key, files, value, unit, tmp_path):
    files = {f"in_{key}_{name}": text for name, text in files.items()}
    device(tmp_path, "bus/iio/devices/iio:device0", name=driver, **files)
    iio = source(f'type = "iio"\ndevice = "{driver}"\nsysfs = "{tmp_path}"\nchannels.{key} = {{}}')
    assert once(iio) == {key: pytest.approx(value, rel=1e-4)}
    assert iio.taps()[key].unit == unit


def test_hwmon_is_found_by_name_whatever_its_number(tmp_path):
    values = {"temp1": 45500, "in0": 3300, "curr1": 250, "power1": 1_500_000}
    files = {f"{key}_input": value for key, value in values.items()}
    folder = device(tmp_path, "class/hwmon/hwmon0", name="ina", **files)
    channels = "".join(f"channels.{key} = {{}}\n" for key in values)
    hwmon = source(f'type = "hwmon"\ndevice = "ina"\nsysfs = "{tmp_path}"\n{channels}')
    assert once(hwmon) == {"temp1": 45.5, "in0": 3.3, "curr1": 0.25, "power1": 1.5}

    samples = hwmon.samples(itertools.count())
    next(samples)
    folder.rename(folder.with_name("hwmon7"))
    assert isinstance(next(samples)["in0"], FileNotFoundError)
    assert next(samples) == {"curr1": 0.25}

    shutil.copytree(folder.with_name("hwmon7"), folder)
    with pytest.raises(InputError, match=r"set `at`.*hwmon0.*hwmon7"):
        once(hwmon)


def test_ds18b20_error_codes_are_errors_but_a_ramp_through_85_is_not(tmp_path):
    w1 = source(f'type = "w1"\ndevice = "28-1"\nsysfs = "{tmp_path}"\nchannels.t = {{}}')
    samples, raw = w1.samples(itertools.count()), "50 01 4b 46 7f ff 0c 10 1c"

    def read(degrees, crc="YES", raw=raw):
        text = f"{raw} : crc=1c {crc}\n{raw} t={round(degrees * 1000)}"
        device(tmp_path, "bus/w1/devices/28-1", w1_slave=text)
        value = next(samples)["t"]
        return None if isinstance(value, Exception) else value

    given = [85, 21, 85, 85, 21, -127, 127.937, -10.5, 84.9, 85, 85.1]
    assert list(map(read, given)) == [None, 21, None, None, 21, None, None, -10.5, 84.9, 85, 85.1]
    assert read(21, crc="NO") is None
    assert read(0, raw=" ".join(["00"] * 9)) is None


class Stream:
    """Runs a source in a thread, until it ends."""

    def __init__(self, source):
        self.queue, self.over = Queue(), Event()
        Thread(target=self._run, args=[source], daemon=True).start()

    def _run(self, source):
        try:
            with closing(source.samples(itertools.count())) as samples:
                for sample in samples:
                    self.queue.put(sample)
                    if self.over.is_set():
                        return
        except OSError as error:
            self.queue.put(error)

    def next(self):
        sample = self.queue.get(timeout=30)
        return {k: "error" if isinstance(v, Exception) else str(v) for k, v in sample.items()}


class Cable:
    """A pseudo-terminal behind a fixed name, as udev gives a USB adapter."""

    def __init__(self, name):
        self.far, self._near = pty.openpty()
        tty.setraw(self._near)
        self._name = name
        name.symlink_to(os.ttyname(self._near))

    def send(self, data):
        with open(self.far, "wb", closefd=False) as far:
            far.write(data)

    def unplug(self):
        self._name.unlink()
        os.close(self.far)
        os.close(self._near)


def test_serial_counts_only_whole_valid_lines(tmp_path):
    cable = Cable(tmp_path / "tty")
    settings = 'type = "serial"\nformat = "csv"\nchannels = { t = {}, h = {} }'
    stream = Stream(source(f'port = "{tmp_path}/tty"\n{settings}'))

    def heard():  # whenever it opens the port, the first thing that it meets is half a line
        cable.send(b"1.5,40\r\n21.5,40\r\n")
        return not stream.queue.empty()

    wait_for(heard, "the port to open")
    assert stream.next() == {"t": "21.5", "h": "40.0"}
    cable.send(b"0,0\n")
    while stream.next()["t"] != "0.0":
        pass
    cable.send(
        b"\xff\xfe,1\n" + b"7" * 1_100_000 + b",1\n22\n22,41,9\nbooting,now\n22,\n-3e1, 42\n"
    )
    assert [stream.next()["t"] for _ in range(5)] == ["error"] * 5
    assert [stream.next(), stream.next()] == [
        {"t": "22.0", "h": "nan"},
        {"t": "-30.0", "h": "42.0"},
    ]
    cable.send(b"ovf,43\n")
    assert stream.next() == {"t": "error", "h": "43.0"}
    cable.unplug()
    assert isinstance(stream.queue.get(timeout=30), OSError)


MQTT_CASES = [
    ("zigbee/cellar", '{"temperature": 11.5, "linkquality": 90}', {"z": "11.5"}),
    ("zigbee/cellar", '{"temperature": null}', {"z": "nan"}),
    ("zigbee/cellar", '{"battery": 80}', {}),
    (
        "tele/SENSOR",
        '{"AM2301":{"Temperature":"21.5"},"SDS":{"PM2.5":7}}',
        {"a": "21.5", "pm": "7.0"},
    ),
    ("tele/SENSOR", '{"AM2301":{"Temperature":nan},"SDS":{"PM2.5":8}}', {"a": "nan", "pm": "8.0"}),
    ("tele/SENSOR", '{"AM2301":{"Temperature":ovf},"SDS":{"PM2.5":9}}', {"a": "nan", "pm": "9.0"}),
    ("tele/SENSOR", '{"AM2301":{"Temperature":21.5}', {"a": "error", "pm": "error"}),
    ("esp/state", "18.25", {"e": "18.25"}),
    ("esp/state", "nan", {"e": "nan"}),
    ("esp/state", "None", {"e": "nan"}),
    ("esp/state", "ON", {"e": "1.0"}),
]


def test_mqtt_reads_zigbee2mqtt_tasmota_and_esphome(mosquitto, listener):
    publish = listener.client.publish
    publish("esp/state", "99", qos=1, retain=True).wait_for_publish()
    stream = Stream(
        source(f"""
            type = "mqtt"\nbroker = "{mosquitto.url}"\ntopic = "tele/SENSOR"
            [channels]
            a = {{ from = "AM2301.Temperature" }}
            pm = {{ from = "SDS.PM2.5" }}
            z = {{ topic = "zigbee/cellar", from = "temperature" }}
            e = {{ topic = "esp/state" }}
        """)
    )
    wait_for(lambda: publish("zigbee/cellar", "{}") and not stream.queue.empty(), "a subscription")
    publish("esp/state", "0")
    while (sample := stream.next()) != {"e": "0.0"}:
        assert sample == {}, "the retained value was taken for a fresh one"
    for topic, payload, expected in MQTT_CASES:
        publish(topic, payload)
        assert stream.next() == expected
    stream.over.set()
    publish("esp/state", "0")


MODBUS_SERVER = """
import sys
from pymodbus.server import StartSerialServer, StartTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

bits = [SimData(0, values=False, datatype=DataType.BITS)]
holding = [SimData(0, values=[0xFF9C, 0x41AC, 0x0000, 0x0001, 0x0002], datatype=DataType.REGISTERS)]
inputs = [SimData(0, values=[0xFF9C], datatype=DataType.REGISTERS)]
device = SimDevice(7, (bits, bits, holding, inputs))
if sys.argv[1].isdigit():
    StartTcpServer(device, address=("127.0.0.1", int(sys.argv[1])))
else:
    StartSerialServer(device, port=sys.argv[1], baudrate=9600)
"""
REGISTERS = """
    type = "modbus"\ndevice = 7
    [channels]
    signed = { address = 0 }
    unsigned = { address = 0, table = "input", type = "uint16" }
    real = { address = 1, type = "float32" }
    swapped = { address = 3, type = "uint32", word_order = "little" }
    absent = { address = 900 }
"""


def relay(source, sink):
    try:
        while True:
            os.write(sink, os.read(source, 256))
    except OSError:
        return


@pytest.mark.parametrize("transport", ["tcp", "rtu"])
def test_modbus(transport, processes, tmp_path):
    if transport == "tcp":
        processes.start(sys.executable, "-c", MODBUS_SERVER, port := free_port())
        wait_for(lambda: listens(port), "the server")
        place = f'host = "127.0.0.1"\nport = {port}'
    else:
        ours, theirs = Cable(tmp_path / "ours"), Cable(tmp_path / "theirs")
        for ends in ((ours.far, theirs.far), (theirs.far, ours.far)):
            Thread(target=relay, args=ends, daemon=True).start()
        processes.start(sys.executable, "-c", MODBUS_SERVER, tmp_path / "theirs")
        place = f'port = "{tmp_path}/ours"'
    modbus = source(place + REGISTERS)
    wait_for(lambda: once(modbus)["signed"] == -100, "an answer")
    sample = once(modbus)
    assert "holding register 900" in str(sample.pop("absent"))
    assert sample == {"signed": -100, "unsigned": 65436, "real": 21.5, "swapped": 0x20001}


@pytest.mark.parametrize(
    ("run", "outcome"),
    [
        (["echo", "21.5"], 21.5),
        (["printf", '{\n"t": 3,\n"note": "$(false); x"}'], 3),
        (["false"], "exited with status 1"),
        (["sh", "-c", "sleep 60; echo 1"], "may take only 200 ms"),
        (["yes"], "printed more than"),
    ],
)
def test_command(run, outcome):
    timeout = "200ms" if "sh" in run else "30s"
    table = {"type": "command", "run": run, "timeout": timeout, "channels": {"t": {}}}
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            once(*parse_sources([table]))
    else:
        assert once(*parse_sources([table])) == {"t": outcome}


def test_a_hung_or_dead_source_blocks_no_other_and_comes_back(tmp_path, monkeypatch):
    (tmp_path / "own_sensors.py").write_text(
        "import threading\n"
        "def steady(level): return {'a': {'b': level}}\n"
        "def hung(): threading.Event().wait()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    tables = [
        {"type": "python", "function": "own_sensors:hung", "channels": {"hung": {}}},
        {"type": "serial", "port": f"{tmp_path}/tty", "channels": {"wire": {}}},
        {"type": "python", "function": "own_sensors:steady", "arguments": {"level": 4}},
    ]
    tables[2]["channels"] = {"steady": {"from": "a.b", "scale": 10, "offset": 2}}
    with closing(SourceThreads(parse_sources(tables), SECOND // 10)) as intake:
        intake.start(lambda: None)

        def latest(channel, value):
            return [one for one in intake.take() if one.values[channel] == value]

        reading = wait_for(lambda: latest("steady", 42), "a reading")[0]
        assert reading.time % (SECOND // 10) == 0
        assert abs(reading.time / SECOND - time.time()) < 60
        assert math.isnan(reading.values["hung"])
        wait_for(lambda: len(list(intake.warnings())) == 2, "a warning for each")
        assert re.match(r"hung: no value.*wire: .* reads failed", " ".join(intake.warnings()))

        for value in (1, 2):
            cable = Cable(tmp_path / "tty")
            line = b'{"wire": %d}\n' % value
            wait_for(lambda: cable.send(line) or latest("wire", value), "the line")  # noqa: B023
            cable.unplug()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('type = "hwmom"', "Did you mean 'hwmon'"),
        ('type = "serial"\nport = "x"\nbaudrate = 1', "Did you mean 'baud'"),
        ('type = "w1"\ndevice = "x"\nchannels.t = { units = "K" }', "Did you mean 'unit'"),
        ('type = "w1"\ndevice = "x"\nchannels.t = { valid = [5, 1] }', r"\[low, high\]"),
        ('type = "w1"\ndevice = "x"\nchannels.t = {}\nperiod = "soon"', "not a duration"),
        ('type = "w1"\ndevice = "x"\nchannels.time = {}', "cannot be called 'time'"),
        ('type = "w1"\ndevice = "x"', "no channels"),
        ('type = "w1"\nchannels.t = {}', "missing required field `device`"),
        ('type = "mqtt"\nbroker = "x"\ntopic = "a/#"\nchannels.t = {}', "no wildcard"),
        ('type = "modbus"\nchannels.t = { address = 1 }', "`host` for TCP"),
        ('type = "stdin"\nformat = "csv"\nchannels.t = { from = "a" }', "its column"),
    ],
)
def test_a_wrong_setting_is_named(text, message):
    with pytest.raises(InputError, match=message):
        source(text)


def test_every_source_in_the_docs_and_examples_is_valid():
    pages = (ROOT / "docs" / name for name in ("sources.md", "getting-started.md"))
    texts = [t for page in pages for t in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)]
    texts += [path.read_text() for path in (ROOT / "examples").glob("*.toml")]
    tables = [tables for text in texts if (tables := tomllib.loads(text).get("source"))]
    assert len({type(one) for own in tables for one in parse_sources(own)}) == 12
