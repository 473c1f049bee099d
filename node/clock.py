"""The time of day. A Pi has no clock chip, so it starts wrong and is then set."""

from time import monotonic_ns, time_ns

from ..core.times import SECOND, spoken

STEP = 5 * SECOND  # smaller changes are ordinary corrections


def wall_clock() -> int:
    return time_ns() // 1000


class StepWatch:
    def __init__(self) -> None:
        self._offset = _offset()

    def check(self) -> str | None:
        """What has happened to the clock since the last call, if anything."""
        before, self._offset = self._offset, _offset()
        if abs(step := self._offset - before) < STEP:
            return None
        return f"its clock was set {'forward' if step > 0 else 'back'} by {spoken(abs(step))}"


def _offset() -> int:
    return wall_clock() - monotonic_ns() // 1000
