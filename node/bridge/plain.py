"""JSON objects or bare numbers under any filter. What its wildcards match names the device."""

import re
from typing import cast

from ...core.errors import InputError
from ...core.link import Message
from ..sources.payloads import number, parse_json
from .dialect import Dialect, Update, numbers_in, stated_time

_TIME_FIELDS = ("time", "timestamp", "ts", "datetime")
_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*(\+|#|[^+#/\0]*)")


class PlainJson(Dialect):
    def __init__(self, topic: str) -> None:
        if not topic or not _FILTER.fullmatch(topic):
            raise InputError(
                f"--topic {topic!r} is not an MQTT filter such as tele/+/SENSOR: each + stands "
                "for a whole level, and a # for all the last ones"
            )
        self.filters, self._levels = [topic], topic.split("/")

    def read(self, message: Message, now: int) -> Update | None:
        levels = self._matched(message.topic.split("/"))
        if not message.payload.lstrip().startswith(b"{"):
            # As from ESPHome, each channel has a topic of its own, and speaks when it likes.
            *device, channel = levels if len(levels) > 1 else (*levels, "value")
            values = {channel: number(message.payload.decode(errors="replace"))}
            return None if message.retained else Update("/".join(device), values, on_change=True)
        fields = cast(dict[str, object], parse_json(message.payload))
        stamps = [fields.pop(key) for key in list(fields) if key.lower() in _TIME_FIELDS]
        time = next(filter(None, map(stated_time, stamps)), None)
        if message.retained and time is None:
            return None
        values = dict(numbers_in(fields))
        return Update("/".join(levels), values, time=time, retained=message.retained)

    def _matched(self, levels: list[str]) -> list[str]:
        matched = [one for one, wanted in zip(levels, self._levels, strict=False) if wanted == "+"]
        if self._levels[-1] == "#":
            matched += levels[len(self._levels) - 1 :]
        return matched or levels[-1:]
