"""One small site, saved in many ways."""

import gzip
import re
from datetime import UTC, datetime
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from oddmote.core.errors import InputError

CLEAN = """\
time,node,temp,pressure
2027-03-14 10:00:00,007,-1.5,1013.25
2027-03-14 10:00:00,NA,20.25,998.5
2027-03-14 10:01:00,007,-1.25,
2027-03-14 10:01:00,NA,20.5,998.75
"""
HEADER, *ROWS = CLEAN.splitlines()
START = int(datetime(2027, 3, 14, 10, tzinfo=UTC).timestamp()) * 10**6
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*rows):
    return "\n".join(rows) + "\n"


def assert_is_the_site(recording):
    assert list(recording.tracks) == ["007", "NA"]
    assert recording.period == 60 * 10**6
    expected = [[[-1.5, 1013.25], [-1.25, np.nan]], [[20.25, 998.5], [20.5, 998.75]]]
    for track, values in zip(recording.tracks.values(), expected, strict=True):
        assert track.channels == ("temp", "pressure")
        assert track.times.tolist() == [START, START + 60 * 10**6]
        np.testing.assert_array_equal(track.values, values)


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR and an empty column": "".join(f",{row}\r" for row in (HEADER, *ROWS)),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "decimal commas": EUROPEAN,
    "grouped with points": EUROPEAN.replace("1013", "1.013"),
    "grouped with commas": CLEAN.replace("1013.25", '"1,013.25"'),
    "title": lines("Cold store, March", "Date,2027-03-15", "", HEADER, *ROWS),
    "padded title": lines("Cold store,,,", "Serial,1234,,", ",,,", HEADER, *ROWS),
    "units row": lines(HEADER, ",,°C,hPa", *ROWS),
    "units in cells": re.sub(r"(007|NA),([^,]+)", r"\1,\2 °C", CLEAN),
    "footer": CLEAN + "\nEnd of export\n",
    "empty rows": lines("", HEADER, "", *ROWS[:2], ",,,", *ROWS[2:], ""),
    "empty columns": lines(*(f",{row},," for row in (HEADER, *ROWS))),
    "trailing delimiter": lines(HEADER, *(f"{row}," for row in ROWS)),
    "short row": CLEAN.replace(",\n", "\n"),
    "index": lines(f",{HEADER}", *(f"{n},{row}" for n, row in enumerate(ROWS))),
    "text column": lines(f"{HEADER},status", *(f"{row},fine" for row in ROWS)),
    "marks": lines(f"{HEADER},Label,ANOMALY,changepoint", *(f"{row},1,0,0" for row in ROWS)),
    "reversed": lines(HEADER, *ROWS[::-1]),
    "exported twice": CLEAN + CLEAN,
    "a row a channel": lines(HEADER, *ROWS[:3], ROWS[3][:-6], ROWS[3].replace("20.5", "")),
    "date and time apart": CLEAN.replace("time", "Date,Time").replace(" ", ","),
    "another name for the node": CLEAN.replace("node", "device"),
    "R's row names": lines(HEADER, *(f'"{n}",{row}' for n, row in enumerate(ROWS, 1))),
    "row numbers": lines(f"No.,{HEADER}", *(f"{n},{row}" for n, row in enumerate(ROWS, 1))),
    "unnamed time": CLEAN.removeprefix("time"),
    "spelled blank": CLEAN.replace(",\n", ",N/A\n"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_needs_no_option(read, text):
    assert_is_the_site(read(text))


SETTLED = [
    (CLEAN.replace(",\n", ",ERR\n"), "line 4: 'ERR' .* --missing", {"missing": ("ERR",)}),
    (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    (f"Küche\n{CLEAN}".encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    (CLEAN + "Total,,38,3010\n", "line 6: 'Total' .* --skip-bad-rows", {"skip_bad_rows": True}),
    (CLEAN + ROWS[0].replace("-1.5", "9"), "line 6: .* -1.5 and 9", {"repeats": "first"}),
    (CLEAN.replace("2027-03-14 ", "Day 73 of 2027 "), "--time-column|--time-format", {
        "time_format": "Day %j of %Y %H:%M:%S"
    }),
]  # fmt: skip


@pytest.mark.parametrize(("content", "message", "options"), SETTLED)
def test_the_error_names_the_option_that_settles_it(read, content, message, options):
    with pytest.raises(InputError, match=message):
        read(content)
    assert_is_the_site(read(content, **options))


def test_a_numeric_marker_matches_by_value(read):
    assert_is_the_site(read(EUROPEAN.replace(";\n", ";-200,0\n"), missing=("-200",)))


def test_compressed(read):
    assert_is_the_site(read(gzip.compress(CLEAN.encode()), "log.csv.gz"))
    with ZipFile(packed := BytesIO(), "w") as archive:
        archive.writestr("export/log.csv", CLEAN)
        archive.writestr("__MACOSX/export/._log.csv", b"\0\5")
    assert_is_the_site(read(packed.getvalue(), "log.zip"))


@pytest.fixture
def typed():
    cells = pd.read_csv(StringIO(CLEAN), dtype={"node": str}, keep_default_na=False, na_values="")
    return cells.assign(time=pd.to_datetime(cells["time"]))


def test_parquet(read, typed):
    assert_is_the_site(read(typed.to_parquet(), "log.parquet"))
    zoned = typed.set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo")
    assert_is_the_site(read(zoned.to_parquet(), "log.parquet", timezone="Europe/Paris"))


def test_excel(read, typed):
    with pd.ExcelWriter(book := BytesIO(), engine="openpyxl") as writer:
        typed.to_excel(writer, sheet_name="Data", startrow=2, startcol=1)
        typed.head(1).to_excel(writer, sheet_name="Summary")
    with pytest.raises(InputError, match=r"'Data', 'Summary'.* --sheet"):
        read(book.getvalue(), "log.xlsx")
    assert_is_the_site(read(book.getvalue(), "log.xlsx", sheet="Data"))


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "zip", "xlsx", "parquet"])
@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n\0"])
def test_a_file_that_is_not_what_it_says(read, suffix, content):
    with pytest.raises(InputError, match=f"log.{suffix}"):
        read(content, f"log.{suffix}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "holds no readings"),
        (lines(*ROWS), "no header"),
        (CLEAN.replace("pressure", "temp"), "2 columns are called 'temp'"),
        (CLEAN.replace("20.25", "20,25"), "line 3 has more cells"),
        (lines(HEADER, *ROWS * 200, ROWS[1] + ",1"), "line 802"),
        (CLEAN.replace("NA,20.5", ",20.5"), "line 5: an empty cell in column 'node'"),
        (CLEAN.replace("20.25", "2\0\0\0"), "line 3"),
        (EUROPEAN.replace("20,5", "20.5"), "line 5: '20.5' .* decimal mark"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("cells", [("1,234", "2,500"), ("1.234", "2,5")])
def test_a_mark_before_three_digits_is_not_guessed(read, cells):
    text = "a;b\n{};{}\n".format(*cells)
    with pytest.raises(InputError, match=r"line 2: '1.234' .* --decimal"):
        read(text, period=1)
    expected = [1.234, 2.5] if "," in cells[0] else [1234, 2.5]
    assert read(text, period=1, decimal=",").tracks["node"].values.tolist() == [expected]


@pytest.mark.parametrize("mark", ".,")
def test_floats_are_exactly_pythons(read, mark):
    random = np.random.default_rng(0)
    numbers = random.normal(size=3000) * 10.0 ** random.integers(-300, 300, 3000)
    cells = [*map(repr, numbers.tolist()), *(f"{x:.25f}" for x in random.random(1000))]
    cells += ["5e-324", "9007199254740993", "1e999", "inf", "-Infinity"]
    text = lines("a;b", *(f"{cell.replace('.', mark)};0" for cell in cells))
    assert read(text, period=1).tracks["node"].values[:, 0].tolist() == list(map(float, cells))


def test_switches_are_channels(read):
    track = read("door,pump\nTrue,on\n,OFF\nFalse,on\n", period=1).tracks["node"]
    np.testing.assert_array_equal(track.values, [[1, 1], [np.nan, 0], [0, 1]])


def test_says_what_it_drops(read, caplog):
    read(SAME["text column"] + "End of export\n")
    assert "dropped 'status'" in caplog.text
    assert "line 6" in caplog.text
