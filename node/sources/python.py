"""A user's own function, for any other sensor."""

import pkgutil
from collections.abc import Iterator
from typing import Any

from .payloads import pick
from .source import Sample, Source


class Python(Source, frozen=True, kw_only=True, tag="python"):
    function: str  # an entry point, `package.module:name`
    arguments: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)

    def samples(self, beats: Iterator[object]) -> Iterator[Sample]:
        read = pkgutil.resolve_name(self.function)
        for _ in beats:
            yield pick(read(**self.arguments), self.channels)
