"""One Apprise URL. It is a secret, so nothing that comes out of here repeats any of it."""

import logging
import math
import re
from collections.abc import Sequence
from hashlib import sha256
from urllib.parse import unquote

from apprise import Apprise, NotifyFormat, NotifyType, OverflowMode

from ...core.errors import InputError, OddmoteError
from .message import Alert

logging.getLogger("apprise").propagate = False  # its lines quote URLs and servers' replies


class Undelivered(OddmoteError):
    pass


class Destination:
    def __init__(self, url: str, number: int = 1) -> None:
        if not (service := Apprise.instantiate(url)):
            raise InputError(
                f"alert URL number {number} is not one that Apprise knows, such as "
                "json://HOST/PATH, ntfys://TOPIC or mailtos://USER:PASSWORD@HOST"
            )
        self.name = f"alert URL number {number} ({service.service_name})"
        self.key = sha256(url.encode()).hexdigest()[:8]  # too short to confirm a guess at the URL
        # Apprise knows each service's limit, but by default ignores it or sends a file instead.
        if "overflow=" not in url:
            service.overflow_mode = OverflowMode.TRUNCATE
        limited = service.overflow_mode == OverflowMode.TRUNCATE and service.body_maxlen > 0
        self.room: float = service.body_maxlen if limited else math.inf
        self._apprise = Apprise(service)
        self._words = set(re.findall(r"\w+", f"{url} {unquote(url)}".partition("://")[2]))

    @classmethod
    def each(cls, urls: Sequence[str]) -> "list[Destination]":
        return [cls(url, number) for number, url in enumerate(dict.fromkeys(urls), 1)]

    def send(self, alert: Alert) -> None:
        # As TEXT, the body is escaped for services that take HTML or Markdown.
        result = self._apprise.notify(
            alert.body, alert.title, NotifyType(alert.tone), NotifyFormat.TEXT
        )
        if not result:
            reason = " ".join(entry.message for entry in result.logs()) or "no answer"
            hidden = re.sub(r"\w+", lambda word: "…" if word[0] in self._words else word[0], reason)
            raise Undelivered(f"{self.name} did not take the alert: {hidden}")
