"""The exports of loggers and services load with no option."""

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.times import DAY, HOUR, MINUTE, iso
from oddmote.training.data import load

NAN = np.nan


def assert_track(track, start, columns, units=None):
    assert (track.channels, track.units) == (tuple(columns), units or {})
    assert iso(track.times[:1]) == [start]
    np.testing.assert_array_equal(track.values.T, list(columns.values()))


def toa5(station, day=1, table="Hourly", unit="Deg C"):
    return f"""\
"TOA5","{station}","CR6","11","CR6.Std.11","CPU:met.CR6","12","{table}"
"TIMESTAMP","RECORD","AirTC","Level"
"TS","RN","{unit}","m"
"","","Avg","Smp"
"2026-06-0{day} 00:00:00",7,-7999,1.5
"2026-06-0{day} 01:00:00",8,20.5,"NAN"
"""


@pytest.mark.parametrize("options", [{}, {"ignore": ("RECORD",)}])
def test_toa5(read, options):
    track = read(toa5("Pond"), "x.dat", **options).tracks["Pond"]
    columns, units = {"AirTC": [NAN, 20.5], "Level": [1.5, NAN]}, {"AirTC": "Deg C", "Level": "m"}
    assert_track(track, "2026-06-01T00:00:00Z", columns, units)


@pytest.mark.parametrize(
    ("second", "nodes"),
    [
        (toa5("Ridge", day=2), ["Ridge"]),
        (toa5("Valley", day=2), ["Ridge", "Valley"]),
        (toa5("Ridge", table="Soil"), ["Ridge-Hourly", "Ridge-Soil"]),
    ],
)
def test_the_header_names_the_station(tmp_path, second, nodes):
    (tmp_path / "a.dat").write_text(toa5("Ridge"))
    (tmp_path / "b.dat").write_text(second)
    assert list(load([str(tmp_path)]).tracks) == nodes
    assert list(load([str(tmp_path / "a.dat"), str(tmp_path / "b.dat")]).tracks) == nodes


def test_two_units_are_not_joined(tmp_path):
    (tmp_path / "a.dat").write_text(toa5("Ridge"))
    (tmp_path / "b.dat").write_text(toa5("Ridge", day=2, unit="Deg F"))
    with pytest.raises(InputError, match=r"b\.dat has 'AirTC' .* in Deg F, but .* in Deg C"):
        load([str(tmp_path)])


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_hobo(read, zone):
    text = """\
"Plot Title: Barn"
"#","Date Time, GMT-07:00","Temp, °F (LGR S/N: 1, LBL: in)","Temp, °F (LGR S/N: 1, LBL: out)",\
"RH, % (LGR S/N: 1)","Coupler Attached (LGR S/N: 1)"
1,06/13/26 10:00:00 PM,60.5,50,70,
2,06/13/26 10:03:11 PM,,,,Logged
3,06/13/26 10:15:00 PM,61.5,51,71,
"""
    columns = {"Temp in": [60.5, 61.5], "Temp out": [50, 51], "RH": [70, 71]}
    units = {"Temp in": "°F", "Temp out": "°F", "RH": "%"}
    assert_track(read(text, timezone=zone).tracks["Barn"], "2026-06-14T05:00:00Z", columns, units)


def test_a_zone_with_no_offset_is_pointed_out(read, caplog):
    read("#,Date-Time (PDT),Temp\n1,06/13/2026 22:00:00,5\n2,06/13/2026 22:10:00,6\n")
    assert "'PDT' names no offset" in caplog.text


def test_influx_in_blocks_of_different_columns(read):
    text = """\
#datatype,string,long,dateTime:RFC3339,double,string,string,string
,result,table,_time,_value,_field,_measurement,room
,,0,2026-06-13T22:00:00Z,11.5,temperature,climate,007
,,0,2026-06-13T22:05:00Z,12,temperature,climate,007
,,1,2026-06-13T22:00:00Z,70,humidity,climate,007
,,1,2026-06-13T22:05:00Z,71,humidity,climate,007

#datatype,string,long,dateTime:RFC3339,boolean,string,string,string,string
,result,table,_time,_value,_field,_measurement,room,side
,,2,2026-06-13T22:00:00Z,true,value,door,loft,east
,,2,2026-06-13T22:05:00Z,false,value,door,loft,east
""".replace("\n", "\r\n")
    tracks, start = read(text).tracks, "2026-06-13T22:00:00Z"
    assert_track(tracks["007"], start, {"temperature": [11.5, 12], "humidity": [70, 71]})
    assert_track(tracks["loft-east"], start, {"door": [1, 0]})
    with pytest.raises(InputError, match="line 11: 'ajar'"):
        read(text.replace("false", "ajar"))


def test_thingspeak_with_fields_that_are_sent_apart(read):
    text = """\
created_at,entry_id,field1,field2,latitude,longitude,elevation,status
2026-06-13 22:00:00 UTC,5,1,,,,,
2026-06-13 22:00:20 UTC,6,,7,,,,
2026-06-13 22:01:00 UTC,7,2,,,,,
2026-06-13 22:01:20 UTC,8,,8,,,,
"""
    columns = {"field1": [1, 2, 2], "field2": [NAN, 7, 8]}
    assert_track(read(text).tracks["node"], "2026-06-13T22:00:00Z", columns)


def test_purpleair(read):
    text = """\
UTCDateTime,mac_address,firmware_ver,rssi,current_temp_f,pm2_5_atm_b
2026/06/13T22:00:00z,a:b,7.02,-60,70,4.5
2026/06/13T22:02:00z,a:b,7.02,-61,71,5
"""
    columns = {"current_temp_f": [70, 71], "pm2_5_atm_b": [4.5, 5]}
    units = {"current_temp_f": "°F", "pm2_5_atm_b": "µg/m³"}
    track = read(text, timezone="Asia/Tokyo").tracks["a:b"]
    assert_track(track, "2026-06-13T22:00:00Z", columns, units)


def test_sensor_community(tmp_path):
    header = "sensor_id;sensor_type;location;lat;lon;timestamp;P1;durP1;ratioP1\n"
    for sensor in (101, 202):
        for day in (13, 14):
            row = f"{sensor};SDS011;9;10.000;20.000;2026-06-{day}T00:00:41;{day}.5;;\n"
            (tmp_path / f"2026-06-{day}_sds011_sensor_{sensor}.csv").write_text(header + row)
    tracks = load([str(tmp_path)]).tracks
    assert list(tracks) == ["101", "202"]
    assert_track(tracks["202"], "2026-06-13T00:00:41Z", {"P1": [13.5, 14.5]}, {"P1": "µg/m³"})


def test_home_assistant_values_hold_until_they_change(read):
    text = """\
entity_id,state,last_changed
sensor.tool_shed_temperature,12.0,2026-06-13T22:03:52.839Z
sensor.tool_shed_temperature,unavailable,2026-06-13T22:12:00.000Z
sensor.tool_shed_temperature,unknown,2026-06-13T22:16:00.000Z
sensor.tool_shed_temperature,13.5,2026-06-13T22:24:00.000Z
sensor.tool_shed_battery,90,2026-06-13T22:00:00.000Z
binary_sensor.tool_shed_door,off,2026-06-13T22:00:00.000Z
binary_sensor.tool_shed_door,on,2026-06-13T22:19:00.000Z
weather.home,sunny,2026-06-13T22:30:00.000Z
"""
    recording = read(text)
    assert (list(recording.tracks), recording.period) == (["tool_shed"], 5 * MINUTE)
    columns = {"temperature": [NAN, 12, 12, NAN, NAN, 13.5, 13.5], "door": [0, 0, 0, 0, 1, 1, 1]}
    assert_track(recording.tracks["tool_shed"], "2026-06-13T22:00:00Z", columns)


def test_a_silent_device_ends_but_a_closed_door_does_not(read):
    start = 20_000 * DAY
    changes = [("sensor.dies_temperature", 20 + i % 5, i * HOUR) for i in range(49)]
    changes += [("sensor.lives_temperature", 20 + i % 5, i * HOUR) for i in range(241)]
    changes += [("binary_sensor.back_door", "off", 0)]
    rows = (f"{name},{state},{iso(np.array([start + at]))[0]}" for name, state, at in changes)
    tracks = read("\n".join(["entity_id,state,last_changed", *rows])).tracks
    hours = {node: (track.times[-1] - start) / HOUR for node, track in tracks.items()}
    assert hours == {"back": 240, "dies": 48 + 3, "lives": 240}
