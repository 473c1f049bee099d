"""Fast sources, on pipes and on a folder shaped like the kernel's, and the spectrum they give."""

import struct
import sys

import numpy as np
import pytest
from scipy import signal, stats

from oddmote.core.bands import parse_band
from oddmote.core.errors import InputError
from oddmote.core.times import SECOND
from oddmote.node.sources import parse_sources
from oddmote.node.spectrum import Analyser

RATE = 2000


def tone(frequency, seconds=1, size=1.0):
    return size * np.sin(2 * np.pi * frequency * np.arange(seconds * RATE) / RATE)


def analysed(samples, period=SECOND, pieces=1):
    analyser = Analyser({"x": "g"}, RATE, period)
    parts = np.array_split(samples[:, None], pieces)
    return [dict(zip(analyser.units, r, strict=True)) for p in parts for r in analyser.feed(p)]


def bands(reading, envelope=False):
    found = {parse_band(name): value for name, value in reading.items()}
    return {band.centre: v for band, v in found.items() if band and band.envelope == envelope}


def drain(**table):
    """The readings until the source ends, its complaints on the way, and why it ended."""
    (source,), samples = parse_sources([{"rate": RATE, **table}]), []
    with pytest.raises(InputError) as end:
        samples.extend(source.samples(iter(())))
    complaints = [str(v) for one in samples for v in one.values() if isinstance(v, Exception)]
    return [one for one in samples if len(one) > 1], complaints, str(end.value)


def printing(tmp_path, table):
    """A command that prints it in pieces that cut samples in two."""
    table.tofile(tmp_path / "samples")
    return ["dd", f"if={tmp_path / 'samples'}", "bs=999", "status=none"]


def test_levels_and_bands_agree_with_scipy():
    samples = 9.8 + tone(60) + np.random.default_rng(0).laplace(size=RATE)
    (reading,) = analysed(samples)
    peak = np.abs(samples - samples.mean()).max()
    levels = [samples.std(), peak, peak / samples.std(), stats.kurtosis(samples, fisher=False)]
    assert list(reading.values())[:4] == pytest.approx(levels)
    frequencies, density = signal.periodogram(samples, RATE, "hann")
    centres = list(found := bands(reading))
    for triangle in zip(centres, centres[1:], centres[2:], strict=False):
        power = density @ np.interp(frequencies, triangle, [0, 1, 0])
        assert found[triangle[1]] == pytest.approx(10 * np.log10(power))


def test_the_envelope_shows_the_rate_and_the_depth_of_a_modulation():
    (reading,) = analysed((1 + tone(25, size=0.5)) * tone(700))
    found = bands(reading, envelope=True)
    assert found.pop(25) == pytest.approx(10 * np.log10(0.5**2 / 2), abs=0.4)
    assert max(found.values()) < -20


def test_a_longer_period_has_the_same_channels_however_the_samples_come():
    samples = np.concatenate([tone(50, 2, 3), tone(50, 2, 4), np.zeros(4 * RATE)])
    loud, silent = analysed(samples, 4 * SECOND, pieces=37)
    assert [loud, silent] == analysed(samples, 4 * SECOND)
    assert loud.keys() == analysed(samples)[0].keys()
    assert (loud["x rms"], loud["x peak"]) == pytest.approx((2.5, 4))
    assert np.isfinite(list(silent.values())).all()


def test_a_gap_in_the_counter_is_counted_and_leaves_no_trace(tmp_path):
    counts = np.arange(5 * RATE) + 30_000  # it wraps around, which is no gap
    table = np.column_stack([counts, 0 * counts, tone(50, 5, 16384)]).round().astype(int)
    table = np.delete(table, np.s_[3000:3020], axis=0).astype("<i2")
    channels = {"x": {"from": 3, "scale": 4}}
    run = printing(tmp_path, table)
    readings, complaints, end = drain(type="samples", run=run, counter=1, channels=channels)
    assert (complaints, end) == (
        ["it has lost at least 20 of its samples"],
        "dd exited with status 0",
    )
    assert len(readings) == 4
    for reading in readings:
        assert reading["x peak"] == pytest.approx(2, rel=1e-3)
        assert max(level for centre, level in bands(reading).items() if centre > 100) < -70


def test_a_sample_that_is_no_number_is_lost(tmp_path):
    samples = tone(50, 3).astype("<f4")
    samples[100:103] = np.nan
    run = printing(tmp_path, samples)
    readings, complaints, _ = drain(type="samples", run=run, format="f32le", channels={"x": {}})
    assert [one["x peak"] for one in readings] == pytest.approx([1, 1])
    assert complaints[-1] == "it has lost at least 3 of its samples"


def test_audio_comes_from_arecord(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    settings = {"type": "audio", "device": "plughw:1", "channels": {"right": {"from": 2}}}
    assert "install alsa-utils" in drain(**settings)[2]
    samples = (np.column_stack([tone(50), tone(50, size=0.25)]) * (2**31 - 1)).astype("<i4")
    (tmp_path / "arecord").write_text(
        f"#!{sys.executable}\nimport sys\n"
        "assert {'--device=plughw:1', '--channels=2', '--rate=2000'} <= set(sys.argv)\n"
        f"sys.stdout.buffer.write({samples.tobytes()!r})\nsys.exit(1)"
    )
    (tmp_path / "arecord").chmod(0o755)
    (reading,), _, end = drain(**settings)
    assert (reading["right peak"], end) == (pytest.approx(0.25), "arecord exited with status 1")


@pytest.fixture
def kernel(tmp_path):
    """A sensor's folder, and the settings of a source that reads two of its axes."""
    folder = tmp_path / "bus/iio/devices/iio:device3"
    files = {"name": "mpu", "in_accel_scale": 0.01, "sampling_frequency": 50, "buffer/enable": 1}
    types = {"accel_x": "be:s12/16>>4", "accel_y": "le:s16/16>>0", "accel_z": "le:u10/32>>2"}
    for index, (key, form) in enumerate((types | {"timestamp": "le:s64/64>>0"}).items()):
        own = {"en": 1, "index": 4 * index, "type": form}
        files |= {f"scan_elements/in_{key}_{name}": text for name, text in own.items()}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    channels = {"z": {"from": "accel_z"}, "accel_x": {}}
    places = {"sysfs": str(tmp_path), "dev": str(tmp_path)}
    return folder, {"type": "iio-buffer", "device": "mpu", "channels": channels, **places}


def test_an_iio_buffer_is_set_up_and_unpacked_and_its_gaps_are_counted(kernel, tmp_path):
    folder, settings = kernel
    waves = zip(tone(50, 3, 2000).round(), (512 + tone(100, 3, 300)).round(), strict=True)
    scans = [  # the unused bits are set, and the time stamps jitter
        struct.pack(">hxx", int(x) << 4 | 15)
        + struct.pack("<Iq", 0xF003 | int(z) << 2, 1_800 * 10**15 + n * 500_000 + n % 7 * 20_000)
        for n, (x, z) in enumerate(waves)
    ]
    (tmp_path / folder.name).write_bytes(b"".join(scans[:500] + scans[570:]))
    readings, complaints, _ = drain(**settings)
    assert complaints == ["it has lost at least 70 of its samples"]
    peaks = [one[f"{axis} peak"] for one in readings for axis in ("accel_x", "z")]
    assert peaks == pytest.approx([20, 3, 20, 3])
    written = "sampling_frequency", "buffer/enable", "scan_elements/in_accel_y_en"
    assert [(folder / name).read_text() for name in written] == ["2000", "1", "0"]
    assert parse_sources([{"rate": RATE, **settings}])[0].taps()["z rms"].unit == "m/s²"


def test_with_no_time_stamps_a_full_buffer_is_taken_for_a_loss(kernel, tmp_path):
    folder, settings = kernel
    (folder / "scan_elements/in_timestamp_en").unlink()
    (tmp_path / folder.name).write_bytes(bytes(8 * 5 * RATE))
    assert drain(**settings)[1] == ["it has lost at least 1 of its samples"]
    assert "has no 'accel_w'" in drain(**settings | {"channels": {"accel_w": {}}})[2]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rate": 10}, "needs 100 to"),
        ({"rate": float("nan")}, "needs 100 to"),
        ({"channels": {"x": {"from": "left"}}}, "number of a column"),
        ({"channels": {"x": {"from": 3}}, "columns": 2}, "from 1 to 2"),
        ({"channels": {"x": {"jump": 3}}}, "takes only"),
        ({"counter": 1}, "both the `counter` and an axis"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(InputError, match=words):
        parse_sources([{"type": "samples", "rate": RATE, "channels": {"x": {}}} | settings])
