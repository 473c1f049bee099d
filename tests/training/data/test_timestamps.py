from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from oddmote.core.errors import InputError

PARIS = ZoneInfo("Europe/Paris")


def every(minutes, count, *start):
    return [datetime(*start, tzinfo=UTC) + timedelta(minutes=minutes * n) for n in range(count)]


def micros(moments):
    return [round(moment.timestamp() * 1e6) for moment in moments]


@pytest.fixture
def times(read):
    def times(cells, name="time", **options):
        text = f"{name};x\n" + "".join(f"{cell};{n}\n" for n, cell in enumerate(cells))
        return read(text, **options).tracks["node"].times.tolist()

    return times


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S,%f", "%Y-%m-%d %H:%M UTC", "%Y/%m/%d %H:%M"),
        *("%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%y %H:%M", "%d-%m-%Y %H.%M.%S"),
        *("%m/%d/%y %I:%M:%S %p", "%m/%d/%Y, %I:%M %p", "%y-%m-%d %H:%M"),
        *("%d %b %Y %H:%M", "%d-%b-%y %H:%M", "%B %d, %Y %I:%M %p", "%a %b %d %H:%M:%S %Y"),
    ],
)
def test_spellings(times, spelling):
    moments = every(60, 30, 2027, 2, 3, 9)  # only the step across midnight tells day from month
    assert times([moment.strftime(spelling) for moment in moments]) == micros(moments)


def test_one_day_can_be_ambiguous(times):
    cells = ["01/02/2027 10:00", "01/02/2027 11:00"]
    with pytest.raises(InputError, match=r"line 2: '01/02/2027 10:00' .* --date-order dmy\|mdy"):
        times(cells)
    assert times(cells, date_order="dmy") == micros(every(60, 2, 2027, 2, 1, 10))
    assert times(cells, date_order="mdy") == micros(every(60, 2, 2027, 1, 2, 10))


@pytest.mark.parametrize(
    "cells",
    [
        ["15/01/2027 10:00", "13/01/2027 10:00", "01/14/2027 10:00"],
        ["2027-01-02 10:00", "2027-13-01 10:00"],
        ["10:00:00", "10:01:00"],
        ["Jan 2 10:00:00", "Jan 2 10:01:00"],
        ["2027-01-02 10:00 CST", "2027-01-02 10:01 CST"],
        ["2027-01-02 10:00", ""],
        ["2027-01-02 10:00", "now"],
        ["0001-01-01T00:00:00Z", "2027-01-02T10:00:00Z"],
        ["", ""],
    ],
)
def test_nothing_is_invented(times, cells):
    with pytest.raises(InputError, match="is not a date and time"):
        times(cells)


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_epochs(times, scale):
    cells = [1_800_000_000 * scale, 1_800_000_001 * scale]
    assert times(cells, timezone="Asia/Tokyo") == [1_800_000_000_000_000, 1_800_000_001_000_000]


def test_fractions_of_an_epoch_second(times):
    cells = ["1800000000.000001", "1800000000,04"]
    assert times(cells) == [1_800_000_000_000_001, 1_800_000_000_040_000]


def test_small_numbers_need_a_unit(times):
    with pytest.raises(InputError, match="--time-format"):
        times([0, 40])
    assert times([0, 40], time_format="ms") == times([0, 40], "Time (ms)") == [0, 40_000]
    serials = [46389.5, 46389.5069444444]
    assert times(serials, time_format="excel") == micros(every(10, 2, 2027, 1, 2, 12))


def test_an_offset_outranks_the_zone(times):
    cells = ["2027-01-02 10:00Z", "2027-01-02T12:00+01:00", "2027-01-02 14:00 GMT+2"]
    cells += ["2027-01-02 22:00"]
    assert times(cells, timezone="Asia/Tokyo") == micros(every(60, 4, 2027, 1, 2, 10))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("night", [(2027, 3, 27, 23), (2027, 10, 30, 23)])
def test_daylight_saving_for_each_node(read, night, step):
    moments = every(20, 12, *night)
    rows = [
        f"{moment.astimezone(PARIS):%Y-%m-%d %H:%M},{node},{n}\n"
        for n, moment in enumerate(moments)
        for node in "ab"
    ]
    recording = read("time,node,x\n" + "".join(rows[::step]), timezone="Europe/Paris")
    for track in recording.tracks.values():
        assert track.times.tolist() == micros(moments)
        assert track.values[:, 0].tolist() == list(range(12))


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_a_time_that_came_never_or_twice(times, day):
    with pytest.raises(InputError, match=r"line 3: .* exactly once in Europe/Paris"):
        times([f"{day} 01:30", f"{day} 02:30", f"{day} 03:30"], timezone="Europe/Paris")


def test_the_period_sees_through_jitter_and_gaps(read):
    seconds = 1.8e9 + 10 * np.r_[0:50, 90:140] + np.random.default_rng(0).uniform(0, 0.3, 100)
    assert read("time,x\n" + "".join(f"{s:.6f},1\n" for s in seconds)).period == 10_000_000
    assert read("time (s),x\n0,1\n1.001,1\n2.002,1\n").period == 1_001_000
