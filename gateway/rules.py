"""What a user has laid down for a site, besides its model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..core.limits import LimitRule, parse_limit
from ..core.schedules import Schedule, parse_zone


@dataclass(frozen=True)
class Rules:
    limits: tuple[LimitRule, ...] = ()
    switched_off: tuple[Schedule, ...] = ()  # when nodes are not expected to report
    mutes: tuple[Schedule, ...] = ()

    @classmethod
    def parse(
        cls,
        limits: Iterable[str] = (),
        switched_off: Iterable[str] = (),
        mutes: Iterable[str] = (),
        timezone: str | None = None,
    ) -> Self:
        zone = parse_zone(timezone)
        off, muted = (tuple(Schedule.parse(t, zone) for t in own) for own in (switched_off, mutes))
        return cls(tuple(map(parse_limit, limits)), off, muted)


NO_RULES = Rules()
