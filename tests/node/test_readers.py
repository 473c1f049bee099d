"""The readers of serial lines and JSON lines, against whatever may come."""

import json
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from oddmote.core.errors import InputError
from oddmote.core.manifest import Channel
from oddmote.core.messages import Batch
from oddmote.node.agent import LearningAgent
from oddmote.node.sources import parse_sources
from oddmote.node.sources.jsonlines import parse_line
from oddmote.node.sources.payloads import MAX_LINE, split_lines

seeded = settings(derandomize=True, deadline=None, max_examples=200)

keys = st.sampled_from(["a", "b", "0", "time", "\ud800", "x" * 300]) | st.text(max_size=3)
scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5)
documents = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6
)
lines = st.one_of(
    st.binary(),
    documents.map(lambda document: json.dumps(document).encode()),
    st.dictionaries(keys, scalars).map(lambda document: json.dumps(document).encode()),
    st.text('0123456789.,-e" nanif', max_size=12).map(str.encode),
)


@seeded
@given(st.lists(st.text("ab \r\n", max_size=6).map(str.encode)), st.booleans())
def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks, joined_late):
    whole = b"".join(chunks).replace(b"\r", b"\n").split(b"\n")
    expected = [line for line in (whole[1:-1] if joined_late else whole) if line.strip()]
    assert list(split_lines(iter(chunks), joined_late=joined_late)) == expected


def test_an_endless_line_takes_bounded_memory():
    chunks = iter([b"x" * (1 << 16)] * 200 + [b"\nnext\n"])
    assert list(map(len, split_lines(chunks))) == [MAX_LINE + 1, 4]


@pytest.mark.parametrize("form", ["json", "csv"])
@seeded
@given(line=lines)
@example(line=b"[" * 100_000)
@example(line=b'{"a": 1' + b"0" * 5000 + b"}")
def test_a_serial_line_gives_numbers_or_errors(form, line):
    channels = {"a": {}, "b": {"from": "b.0"} if form == "json" else {}}
    (serial,) = parse_sources(
        [{"type": "serial", "port": "x", "format": form, "channels": channels}]
    )
    sample = serial.decode(line)
    assert sample.keys() <= channels.keys()
    assert {type(value) is float or isinstance(value, ValueError) for value in sample.values()} == {
        True
    }


@seeded
@given(lines)
@example(b"{}")
@example(b'{"time": "0001-01-01T00:00+23:00"}')
@example(b'{"time": 1e400, "a": 1}')
def test_a_json_line_is_refused_or_makes_a_report_that_a_gateway_accepts(line):
    reading = None
    with suppress(InputError):
        reading = parse_line(line, 0, {})
    if reading:
        values = np.array([[*reading.values.values()]])
        agent = LearningAgent([*map(Channel, reading.values)])
        sent = Batch(1, 0, agent.feed(np.array([reading.time]), values))
        np.testing.assert_equal(Batch.decode(sent.encode()).reports.readings["values"], values)


def test_a_json_line_keeps_its_time_and_its_numbers():
    line = b'{"time": "1970-01-01T01:00:01+01:00", "t": "21.5", "h": null, "Label": 3}'
    time, values = parse_line(line, 5, {})
    assert (time, values["t"], list(values)) == (1_000_000, 21.5, ["t", "h"])
    assert math.isnan(values["h"])
    assert parse_line(b'{"t": 1}', 5, {}).time == 5
