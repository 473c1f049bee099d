"""Topics that something else publishes, such as Zigbee2MQTT, Tasmota or ESPHome."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from ...core.broker import Broker
from ...core.errors import InputError
from ...core.link import Link
from ...core.times import MINUTE
from .payloads import attempt, parse_json, pick
from .source import Sample, Source, Tap


class TopicTap(Tap, frozen=True, kw_only=True):
    topic: str = ""  # by default, the source's


class Mqtt(Source, frozen=True, kw_only=True, tag="mqtt"):
    usual_period = 5 * MINUTE

    channels: Mapping[str, TopicTap] = {}
    topic: str = ""
    broker: str
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    password_file: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(not topic or set(topic) & set("+#\0") for topic in self._by_topic()):
            raise ValueError("the source, or each channel, needs a `topic` with no wildcard")

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        files = (self.ca_file, self.cert_file, self.key_file, self.password_file)
        broker = Broker.parse(self.broker, *(Path(file) if file else None for file in files))
        by_topic = self._by_topic()
        with closing(Link(broker, list(by_topic))) as link:
            while True:
                for topic, payload, retained in link.receive(2):
                    if not retained and topic in by_topic:  # the broker's copy may be of any age
                        yield attempt(partial(_read, payload, by_topic[topic]), by_topic[topic])
                if not link.ready and (troubles := list(link.troubles)):
                    yield self.failure(InputError(troubles[-1]))

    def _by_topic(self) -> dict[str, dict[str, Tap]]:
        taps: dict[str, dict[str, Tap]] = {}
        for name, tap in self.channels.items():
            taps.setdefault(tap.topic or self.topic, {})[name] = tap
        return taps


def _read(payload: bytes, taps: Mapping[str, Tap]) -> Sample:
    structured = payload.lstrip().startswith((b"{", b"[", b'"'))
    return pick(parse_json(payload) if structured else payload.decode(), taps)
