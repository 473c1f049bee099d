"""Tables with a row for each value, and other ways in which several series share a table."""

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.times import MINUTE, SECOND

START = 1_800_000_000
LEVELS = {("loft", "temp"): 20, ("loft", "rh"): 60, ("shed", "temp"): 10, ("shed", "rh"): 80}


def long_table(header, row="{time},{node},{channel},{value}", lag=0):
    """Twenty minutes of each series. With `lag`, no two are read in the same second."""
    rows = [
        row.format(time=START + 60 * i + lag * n, node=node, channel=name, value=level + i / 8)
        for i in range(20)
        for n, ((node, name), level) in enumerate(LEVELS.items())
    ]
    return "\n".join([header, *rows])


def first_values(recording):
    return {
        (node, channel): column[~np.isnan(column)][0]
        for node, track in recording.tracks.items()
        for channel, column in zip(track.channels, track.values.T, strict=True)
    }


@pytest.mark.parametrize("lag", [0, 7])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,node,channel,value", "{time},{node},{channel},{value}"),
        ("ts,metric,reading,device_id", "{time},{channel},{value},{node}"),
        ("time,Gerät,Größe,Wert", "{time},{node},{channel},{value}"),
        ("time,what,room,x", "{time},{channel},{node},{value}"),
        ("time,node,channel,value,quality,note", "{time},{node},{channel},{value},192,fine"),
    ],
)
def test_a_row_for_each_value_under_any_names(read, header, row, lag):
    recording = read(long_table(header, row, lag))
    assert first_values(recording) == LEVELS
    assert recording.period == MINUTE
    for track in recording.tracks.values():
        assert not np.isnan(track.values[1:]).any()


def test_the_options_overrule_the_order_of_the_columns(read):
    text = long_table("time,a,b,x", "{time},{channel},{node},{value}")
    assert first_values(read(text, node_column="b", channel_column="a")) == LEVELS


def test_units_are_kept_and_may_not_change(read):
    text = long_table("time,node,channel,value,unit", "{time},{node},{channel},{value},{channel}U")
    assert read(text).tracks["loft"].units == {"temp": "tempU", "rh": "rhU"}
    with pytest.raises(InputError, match="line 82: 'K' in column 'unit' is a second unit"):
        read(f"{text}\n{START + 1200},loft,temp,290,K")


def test_ignore_takes_a_node_or_a_channel(read):
    recording = read(long_table("time,node,channel,value"), ignore=("shed", "rh"))
    assert first_values(recording) == {("loft", "temp"): 20}


def test_devices_that_never_share_a_time_are_not_one_series(read):
    rows = (f"{START + 30 * i},{'ab'[i % 2]},{i % 2 * 9 + i / 64},{50 + i % 2}" for i in range(20))
    recording = read("\n".join(["time,who,temp,rh", *rows]))
    assert [np.diff(track.times).max() for track in recording.tracks.values()] == [60 * SECOND] * 2


def test_a_column_of_remarks_parts_nothing(read):
    random = np.random.default_rng(0)
    speeds, ways = 5 + random.normal(size=200).cumsum() / 10, random.choice(list("NESW"), 200)
    rows = (f"{START + i},{speeds[i]},{ways[i]},{'ok' if i % 50 else 'gust'}" for i in range(200))
    (track,) = read("\n".join(["time,speed,type,state", *rows])).tracks.values()
    assert track.values[:, 0].tolist() == speeds.tolist()


def test_row_numbers_go_with_a_log_line(read, caplog):
    caplog.set_level("INFO")
    rows = (f"{START + i},{i % 40},{i // 2},{i % 7}" for i in range(60))
    track = read("\n".join(["time,Zeile,total,x", *rows])).tracks["node"]
    assert track.channels == ("total", "x")
    assert "dropped the row numbers in 'Zeile'" in caplog.text


@pytest.mark.parametrize("slip", ["CAFÉ", "Cafe\u0301"])
def test_a_slip_in_a_name_makes_no_second_node(read, caplog, slip):
    names = ["Café", "Café", slip, "Café"]
    text = "time,node,x\n" + "".join(f"{START + i},{name},{i}\n" for i, name in enumerate(names))
    assert read(text).tracks["Café"].values[:, 0].tolist() == [0, 1, 2, 3]
    assert f"{slip!a} for a spelling of 'Caf\\xe9'" in caplog.text


def test_a_slip_in_a_table_with_a_row_for_each_value(read):
    text = long_table("time,node,channel,value").replace("loft", "LOFT", 1)
    assert first_values(read(text)) == LEVELS


def test_names_that_look_alike_but_share_times_stay_apart(read, caplog):
    assert list(read("time_s,node,x\n0,a,1\n0,A,2\n1,a,1\n").tracks) == ["A", "a"]
    assert "'A' and 'a' are two nodes" in caplog.text
