"""The threads that turn sources into readings. Each source has its own, and blocks no other."""

import logging
from collections.abc import Callable, Iterator, Sequence
from queue import Queue
from threading import Event, Thread
from time import monotonic

from msgspec.structs import replace

from ..core.errors import InputError
from ..core.times import SECOND
from .clock import wall_clock
from .sampler import Sampler
from .sources import sets_the_pace
from .sources.jsonlines import Reading, parse_line
from .sources.source import Source
from .sources.streams import Stdin

log = logging.getLogger(__name__)

QUEUE = 2048  # readings between these threads and the main one
LAG = 2 * SECOND  # at most, for the sources' reads to finish before a reading is made of them
RETRY = 5 * SECOND  # at most, before a source that has failed is started again


class SourceThreads:
    def __init__(self, sources: Sequence[Source], period: int | None) -> None:
        self.declared = tuple(tap.channel(n) for one in sources for n, tap in one.taps().items())
        self.ended = False
        self.sampler = Sampler(sources, period, monotonic())
        self._sources, self._period = sources, period
        self._queue = Queue[Reading | None](QUEUE)
        self._skipped, self._last_skipped = 0, ""
        self._closed = Event()
        self._wake: Callable[[], None] = lambda: None
        self.stdin = sets_the_pace(sources)

    def start(self, wake: Callable[[], None]) -> None:
        """`wake` is called, from another thread, when there is something to take."""
        self._wake = wake
        if self.stdin:
            Thread(target=self._read_lines, args=[self.stdin], name="stdin", daemon=True).start()
            return
        for number, source in enumerate(self._sources, 1):
            Thread(target=self._draw, args=[source], name=f"source {number}", daemon=True).start()
        Thread(target=self._sample, name="sampler", daemon=True).start()

    def close(self) -> None:
        """Start no more reads. One that is under way cannot be interrupted."""
        self._closed.set()

    @property
    def busy(self) -> bool:
        return not self._queue.empty()

    def take(self) -> list[Reading]:
        taken = [self._queue.get_nowait() for _ in range(self._queue.qsize())]
        self.ended |= None in taken
        return [reading for reading in taken if reading]

    def warnings(self) -> Iterator[str]:
        if not self.stdin:
            yield from self.sampler.warnings(monotonic())
        elif self._skipped:
            yield f"skipped {self._skipped:,} lines of input, the last because {self._last_skipped}"

    def _put(self, reading: Reading | None) -> None:
        self._queue.put(reading)
        if self._queue.qsize() == 1:
            self._wake()

    def _read_lines(self, stdin: Stdin) -> None:
        for number, line in enumerate(stdin.lines(), 1):
            try:
                self._put(parse_line(line, wall_clock(), stdin.channels))
            except InputError as error:
                self._skipped, self._last_skipped = self._skipped + 1, str(error)
                if self._skipped <= 10 or self._skipped.bit_count() == 1:  # ever more rarely
                    log.warning("skipped line %d: %s", number, error)
        self._put(None)

    def _draw(self, source: Source) -> None:
        period, logged = source.every(self._period), False
        source = replace(source, period=period / SECOND)  # a fast one makes its own beats
        for _ in self._beats(min(period, RETRY)):
            try:
                for sample in source.samples(self._beats(period)):
                    self.sampler.post(sample, monotonic())
            except Exception as error:  # drivers and users' functions raise what they like
                if not logged and not isinstance(error, OSError | InputError):
                    logged = True  # once, as it may recur at every reading
                    log.exception("a source failed, and is tried again")
                self.sampler.post(source.failure(error), monotonic())

    def _sample(self) -> None:
        period = self.sampler.period
        times = self._beats(period, lag=min(period // 2, LAG))
        next(times, None)  # no source has been read yet
        for time in times:
            self._put(Reading(time, self.sampler.values(monotonic())))

    def _beats(self, period: int, lag: int = 0) -> Iterator[int]:
        """Yield at once, and then `lag` after each multiple of `period` on the wall clock.

        That puts all of a site's nodes in step. No wait is longer than a period, and each time
        is taken afresh, so a clock that is set costs at most one beat.
        """
        last = None
        while not self._closed.is_set():
            if (beat := (wall_clock() - lag) // period * period) != last:
                yield (last := beat)
            self._closed.wait((period - (wall_clock() - lag) % period) / SECOND)
