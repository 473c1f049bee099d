"""Keeps the right agent running through new channels, new bundles and restarts."""

import math
from collections.abc import Iterator, Sequence
from hashlib import sha256

import numpy as np
from msgspec.structs import replace

from ..core.arrays import Floats, Ints
from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.files import write_atomically
from ..core.limits import Breach, breaches_of, quote, valid_values
from ..core.manifest import Channel
from ..core.messages import MAX_CHANNELS
from ..core.reports import Reports
from ..core.snapshot import freeze, thaw
from .agent import LearningAgent, ScoringAgent
from .alarm import Broken
from .fit import check_fit, listed
from .memory import NodeMemory
from .model_cache import ModelCache
from .notices import Notices
from .settings import NodeSettings
from .sources.jsonlines import Reading
from .unloaded import UnloadedBundle


class Runner:
    """It is the node's `Host` in a rollout."""

    def __init__(
        self, settings: NodeSettings, declared: Sequence[Channel], notices: Notices
    ) -> None:
        self._settings, self._notices = settings, notices
        self._node, self._raw = settings.name, settings.raw
        self._declared = {channel.name: channel for channel in declared}
        self._channels = dict(self._declared)  # and those met on standard input
        self._described = {name: settings.described(one) for name, one in self._channels.items()}
        self._models = ModelCache(settings.state, self._node)
        self._breaches: dict[str, list[Breach]] = {}
        self.broken: list[Broken] = []  # the limits that the last readings have broken
        self._memory_file = settings.state / "memory"
        self.agent = self._agent(self._first_bundle(settings.bundle))
        self._waiting = self._recall()
        self.remember()

    @property
    def running(self) -> str:
        return self.agent.bundle

    @property
    def period(self) -> int:
        """The time between the readings that its model was trained on, or 0 with no model."""
        return self.agent.trained_period if isinstance(self.agent, ScoringAgent) else 0

    @property
    def channels(self) -> list[Channel]:
        """As declared or as met, and with what the settings say of them."""
        return list(self._described.values())

    @property
    def met(self) -> int:
        """How many channels it has. They only ever grow."""
        return len(self._channels)

    def feed(self, readings: Sequence[Reading]) -> Reports | None:
        self._meet(readings)
        self.broken = []
        # Only whole frames go in, so that a change of agent strands no reading.
        waiting = [*self._waiting, *readings]
        whole = len(waiting) - len(waiting) % self.agent.frame
        due, self._waiting = waiting[:whole], waiting[whole:]
        if not due:
            return None
        rows = [[values.get(name, math.nan) for name in self.agent.channels] for _, values in due]
        times, values = np.array([time for time, _ in due]), np.array(rows)
        if (reports := self.agent.feed(times, values)) and self._settings.limits:
            self.broken = sorted(self._follow_limits(reports, times, values))
        return reports

    def remember(self, *, stopped: bool = False) -> None:
        memory = NodeMemory(
            stopped, waiting=self._waiting if stopped else [], breaches=self._breaches
        )
        if isinstance(self.agent, ScoringAgent):
            memory.take_from(self.agent.detector, _identity(self.agent))
        try:
            write_atomically(self._memory_file, freeze(memory))
        except OSError as error:
            self._notices.add("memory", f"cannot write {self._memory_file}: {error.strerror}")

    def holds(self, bundle: str) -> bool:
        return self._models.holds(bundle)

    def stage(self, bundle: str, content: bytes) -> None:
        part = Bundle.from_bytes(content, self._node, expected=bundle)
        check_fit(part, self._settings, list(self._channels.values()))
        self._models.keep(part)

    def switch(self, bundle: str) -> None:
        agent = self._agent(self._models.load(bundle) if bundle else None)
        self._models.choose(bundle)
        self.agent = agent

    def _first_bundle(self, given: Bundle | None) -> Bundle | None:
        new = given if given and self._models.is_new(given) else None
        if new:
            check_fit(new, self._settings, list(self._declared.values()))
        try:
            if new:
                self._models.keep(new)
                self._models.choose(new.id, given=True)
            return self._models.current(given)
        except (InputError, OSError) as error:
            self._notices.add("model", f"cannot use the state folder's copy of its model: {error}")
        return given

    def _agent(self, bundle: Bundle | None) -> ScoringAgent | LearningAgent:
        if bundle is None:
            return LearningAgent(self.channels, raw=self._raw)
        if not self._settings.keeps_model_loaded:
            bundle = UnloadedBundle.from_bytes(bundle.to_bytes())
        agent = ScoringAgent(self._with_declared_ranges(bundle), self._node, raw=self._raw)
        agent.take_on(self.channels)
        return agent

    def _with_declared_ranges(self, bundle: Bundle) -> Bundle:
        """A bundle that was trained on a file knows nothing of the ranges in the node's config."""

        def narrowed(channel: Channel) -> Channel:
            own = self._declared.get(channel.name, channel)
            return replace(channel, low=max(channel.low, own.low), high=min(channel.high, own.high))

        part = bundle.part(self._node)
        (spec,) = part.manifest.nodes
        spec = replace(spec, channels=tuple(map(narrowed, spec.channels)))
        part.manifest = replace(part.manifest, nodes=(spec,))
        return part

    def _meet(self, readings: Sequence[Reading]) -> None:
        known, modelled = len(self._channels), self.agent.modelled
        for _, values in readings:
            if modelled and values.keys().isdisjoint(modelled):
                text = f"a line has {listed(list(values))}, but the bundle wants {listed(modelled)}"
                self._notices.add("strange line", text)
            if values.keys() <= self._channels.keys():
                continue
            for name, value in values.items():
                if name in self._channels or math.isnan(value):
                    continue
                if len(self._channels) + len(modelled) < MAX_CHANNELS:
                    self._channels[name] = Channel(name)
                    self._described[name] = self._settings.described(Channel(name))
                else:
                    self._notices.add("width", f"channels past {MAX_CHANNELS:,} are ignored")
        if len(self._channels) > known:
            self.agent.take_on(self.channels)

    def _follow_limits(self, reports: Reports, times: Ints, values: Floats) -> Iterator[Broken]:
        rows = np.arange(len(times)) // self.agent.frame
        for column, name in enumerate(self.agent.channels):
            if (channel := self._described.get(name)) and channel.limits:
                own = valid_values(reports, column, rows, values[:, column])
                self._breaches[name] = breaches_of(channel, self._breaches.get(name, ()))
                for breach in self._breaches[name]:
                    words = quote(breach.limit, channel.unit)
                    crossings = breach.follow(times, own)
                    yield from (
                        Broken(int(times[c.row]), name, words) for c in crossings if not c.over
                    )

    def _recall(self) -> list[Reading]:
        try:
            memory = thaw(self._memory_file.read_bytes(), NodeMemory)
        except FileNotFoundError:
            return []
        except (OSError, ValueError, EOFError) as error:
            text = f"{self._memory_file} is damaged, so the window starts as trained ({error})"
            self._notices.add("memory", text)
            return []
        if not memory.stopped:
            text = "its last run was cut off: up to 5 s of reports before the gap may be lost"
            self._notices.add("killed", text)
        if isinstance(self.agent, ScoringAgent):
            memory.give_to(self.agent.detector, _identity(self.agent))
        self._breaches = memory.breaches
        return memory.waiting


def _identity(agent: ScoringAgent) -> str:
    return sha256(f"{agent.bundle} {agent.detector.spec}".encode()).hexdigest()
