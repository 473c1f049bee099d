import math
import random

import numpy as np
import pytest

from oddmote.core.times import SECOND
from oddmote.gateway.site import Site
from oddmote.node.agent import LearningAgent
from oddmote.node.sampler import Sampler
from oddmote.node.sources import parse_sources
from oddmote.training.data.plant import START

DHT22 = {"type": "iio", "device": "dht11", "period": "2s", "channels": {"temp": {}}}
ZIGBEE = {"type": "mqtt", "broker": "x", "topic": "z", "period": "300s"}
ZIGBEE["channels"] = {"slow": {"valid": [-40, 80]}}
FAST = {"type": "w1", "device": "x", "period": "1s", "channels": {"fast": {}}}


def play(tables, seconds, samples_at):
    """Returns the sampler, the readings, and the incidents that a gateway makes of them."""
    sources = parse_sources(tables)
    sampler, rows, times = Sampler(sources, None, 0), [], []
    for now in range(0, seconds, sampler.period // SECOND):
        for sample in samples_at(now):
            sampler.post(sample, now)
        rows.append(list(sampler.values(now + 0.5).values()))
        times.append(START + now * SECOND)
    agent = LearningAgent([tap.channel(n) for one in sources for n, tap in one.taps().items()])
    site = Site(None)
    site.receive("n", agent.feed(np.array(times), np.array(rows)), 0)
    incidents = [(one.kind, one.channels) for one in site.close().incidents.values()]
    return sampler, np.array(rows), incidents


@pytest.mark.parametrize(("outage", "expected"), [(0, []), (600, [("missing", ("temp",))])])
def test_a_flaky_dht22_pages_nobody_until_it_stays_dead(outage, expected):
    rng = random.Random(0)

    def samples_at(now):
        if now == 1000:
            return [{"temp": 22}, {"temp": 44}]
        failed = rng.random() < 0.3 or 0 <= now - 2000 < outage
        return [{"temp": TimeoutError("timed out") if failed else 22 + rng.choice([0, 0.1])}]

    sampler, readings, incidents = play([DHT22], 4000, samples_at)
    assert incidents == expected
    assert np.nanmax(readings) == 22.1
    (warning,) = sampler.warnings(4000)
    assert 20 <= int(warning.split()[1]) <= 40
    assert "of its last 100 reads failed (timed out)" in warning


def test_a_jump_that_lasts_is_believed_one_sample_late():
    _, readings, _ = play([DHT22], 10, lambda now: [{"temp": 22 if now < 4 else 44}])
    assert readings[:, 0].tolist() == [22, 22, 22, 44, 44]


def test_a_slow_bursty_sensor_beside_a_fast_one_raises_nothing():
    rng = random.Random(1)
    due = set(np.cumsum([0, *(rng.randint(100, 850) for _ in range(200))]).tolist())

    def samples_at(now):
        return [{"fast": rng.random()}] + [{"slow": round(rng.gauss(20, 1), 2)}] * 50 * (now in due)

    sampler, readings, incidents = play([FAST, ZIGBEE], 50_000, samples_at)
    assert sampler.period == SECOND
    assert np.isfinite(readings).all()
    assert incidents == []


def test_a_value_stands_for_three_of_its_own_periods_and_null_ends_it_at_once():
    script = {0: [{"slow": 20.0}], 2000: [{"slow": 21.0}], 2010: [{"slow": math.nan}]}
    _, readings, _ = play([FAST, ZIGBEE], 2020, lambda now: script.get(now, []))
    np.testing.assert_equal(readings[[899, 900, 2009, 2010], 1], [20, np.nan, 21, np.nan])


def test_an_scd41_whose_channels_each_wait_five_seconds_is_never_missing():
    names = ["concentration_co2", "temp", "humidityrelative"]
    scd41 = {"type": "iio", "device": "scd41", "period": "2s", "channels": {n: {} for n in names}}

    def samples_at(now):  # a round takes 15 s, and the next starts with the following beat
        return [{names[now % 18 // 6]: 20.0}] if now % 6 == 0 else []

    sampler, readings, _ = play([scd41], 120, samples_at)
    assert sampler.period == 2 * SECOND
    assert np.isfinite(readings[6:]).all()


def test_a_million_degrees_is_out_of_range():
    _, _, incidents = play([ZIGBEE], 9000, lambda now: [{"slow": 1e6 if now == 3000 else 20}])
    assert incidents == [("out_of_range", ("slow",))]
