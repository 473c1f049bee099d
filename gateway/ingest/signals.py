"""Which signals a site has, and how the nodes' reports become one table of them.

A *signal* is one number that the gateway follows: a channel's mean over a frame or, for a node that
sends no readings, one value of its code. It is known by its node and its name, so what has been
learned of it outlives any bundle. The active bundle's signals take the first columns.

A running total's signal is its rate. `Signals.judged` also takes the cut out of angles, and leaves
nothing of a channel that is mostly zero, which has a check of its own.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.channel_kinds import ANGLE, CONVERTED, HELD, MOSTLY_ZERO, REPEATING, TOTAL
from ...core.manifest import Channel, NodeSpec
from ...core.reports import Health
from .alignment import Part
from .conversion import Count, as_judged, full_turn, kin, mean_direction, rates, without_cut

# Without a model, so many channels are followed, which bounds the memory that strangers can take.
MOST_OF_A_NODE, MOST_OF_A_SITE = 64, 20_000
FEWEST = 3  # channels, below which a node's sphere says nothing that its readings do not
LASTING = Channel("lasting misfit", kind=HELD)  # it is a median, and so repeats itself
SLIGHT = 1e-12  # a share of the budget at which only a gross departure passes a limit
FAR = 1e6  # deviations; anything further is no more anomalous, and would overflow

Key = tuple[str, str]  # a signal's node and name
Counts = dict[str, dict[str, Count]]  # by node and channel, of the running totals
Declared = Mapping[str, Mapping[str, Channel]]  # by node and name, as the nodes have said


@dataclass(frozen=True)
class Ticks:
    """Closed ticks as dense arrays, with NaN for what is missing or invalid."""

    times: Ints  # (ticks,)
    signals: Floats  # (ticks, signals), in the channels' own units
    residuals: Floats  # (ticks, the bundle's nodes): what each node's DBN left unexplained
    scores: Floats  # (ticks, the bundle's nodes): each node's own score
    # For a node that sends only codes, the position of its least usual channel, or −1 for none.
    worst: Floats

    def take(self, rows: slice | Ints) -> "Ticks":
        return Ticks(*(table[rows] for table in vars(self).values()))

    def put(self, row: int, ticks: "Ticks") -> None:
        rows = slice(row, row + len(ticks.times))
        for own, new in zip(vars(self).values(), vars(ticks).values(), strict=True):
            own[rows] = new


def signal_names(spec: NodeSpec) -> tuple[str, ...]:
    if spec.raw:
        return tuple(channel.name for channel in spec.channels)
    return (*code_names(spec), *(spec.channels[i].name for i in spec.plain))


def code_names(spec: NodeSpec) -> tuple[str, ...]:
    """Those of its signals that are not channels."""
    if spec.raw:
        return ()
    return (*(f"code {i + 1}" for i in range(spec.code_size)), *[LASTING.name] * spec.spectral)


class Signals:
    def __init__(self, specs: Collection[NodeSpec], bundle: str, others: Iterable[Key] = ()):
        self.specs, self.bundle = {spec.name: spec for spec in specs}, bundle
        self.position = {node: i for i, node in enumerate(self.specs)}
        modelled = [(spec.name, name) for spec in specs for name in signal_names(spec)]
        self.keys, self.modelled = list(dict.fromkeys([*modelled, *others])), len(modelled)
        self.column = {key: i for i, key in enumerate(self.keys)}
        self.of_node: dict[str, list[int]] = {}
        for column, (node, _) in enumerate(self.keys):
            self.of_node.setdefault(node, []).append(column)
        self.names = {
            node: tuple(self.keys[i][1] for i in own) for node, own in self.of_node.items()
        }
        numbers = {node: i for i, node in enumerate(self.of_node)}
        self.owner = np.array([numbers[node] for node, _ in self.keys], np.int64)  # into `of_node`
        # Equal for the signals of one name, which measure the same thing in different places.
        self.kind_of_channel = np.unique([name for _, name in self.keys], return_inverse=True)[1]
        self.coded = np.zeros(len(self.keys), np.bool_)
        self.coded[: self.modelled] = [name in code_names(self.specs[n]) for n, name in modelled]
        # The signals that all speak of one machine: the code of a spectrum, and each axis's RMS.
        spectral, rms = np.zeros((2, len(self.keys)), np.bool_)
        spectral[: self.modelled] = [self.specs[node].spectral for node, _ in modelled]
        rms[:] = [name.endswith(" rms") for _, name in self.keys]
        self.of_machine = spectral & (self.coded | rms)
        self._slow = spectral & ~self.of_machine
        self._channels = {(spec.name, one.name): one for spec in specs for one in spec.channels}
        self._channels |= {(spec.name, LASTING.name): LASTING for spec in specs if spec.spectral}
        seen = (sum(one.kind not in CONVERTED for one in spec.channels) for spec in specs)
        self._heeded = [n >= FEWEST or not spec.raw for n, spec in zip(seen, specs, strict=True)]
        self._places: dict[str, tuple[tuple[str, ...], Ints, Ints]] = {}
        self.declare({})

    def __len__(self) -> int:
        return len(self.keys)

    def channel(self, key: Key) -> Channel:
        return as_judged(self._described(key))

    def shares(self) -> Floats:
        """Each signal's share of its node's budget of false incidents.

        A machine's code and RMS go wherever its speed and load take them, and its lasting misfit
        does not. So that has nearly all of the machine's share.
        """
        lasting = np.array([name == LASTING.name for _, name in self.keys], np.bool_)
        weights = np.where(self.of_machine & ~lasting, SLIGHT, 1)
        return weights / np.bincount(self.owner, weights)[self.owner]

    def declare(self, declared: Declared) -> None:
        """Take the nodes' word for the channels that the bundle lacks."""
        self.declared = declared
        self.described = described = [self._described(key) for key in self.keys]
        kinds = np.array([channel.kind for channel in described], np.str_)
        self.turns = np.array([full_turn(one) * (one.kind == ANGLE) for one in described])
        self.mostly_zero, self._converted = kinds == MOSTLY_ZERO, np.isin(kinds, CONVERTED)
        self.may_repeat = np.isin(kinds, REPEATING)
        self._angles, self._totals = kin(described, ANGLE), kinds == TOTAL
        self._converting = {self.keys[i][0] for i in np.flatnonzero(self._converted).tolist()}

    def newcomers(self, parts: Iterable[Part]) -> list[Key]:
        """The channels of these reports that should become signals."""
        new: dict[Key, None] = {}
        for part in parts:
            known = self._places.get(part.node)
            if self._has_readings(part) and not (known and known[0] == part.reports.channels):
                keys = [(part.node, name) for name in part.reports.channels]
                keys = [key for key in keys if key not in self._channels][:MOST_OF_A_NODE]
                new |= dict.fromkeys(key for key in keys if key not in self.column)
        return list(new)[: max(0, MOST_OF_A_SITE + self.modelled - len(self))]

    def runs_the_bundle(self, part: Part) -> bool:
        """Whether its codes and scores come from the bundle's model of its node."""
        spec, reports = self.specs.get(part.node), part.reports
        if spec is None or reports.bundle != self.bundle:
            return False
        misfits = reports.misfits["channel"]
        return reports.frames["code"].shape[1] == spec.code_width and not (
            len(misfits) and misfits.max() >= len(spec.channels)
        )

    @np.errstate(invalid="ignore", over="ignore")  # values that large are flagged
    def gather(self, times: Ints, parts: Iterable[Part], counts: Counts | None = None) -> Ticks:
        """The rates of totals go on from these `counts`, which are brought up to date."""
        counts = {} if counts is None else counts
        signals = np.full((len(times), len(self)), np.nan)
        residuals, scores, worst = np.full((3, len(times), len(self.specs)), np.nan)
        for part in parts:
            frames, flags, rows = part.reports.frames, part.reports.flags, part.rows
            if self._has_readings(part):
                taken, columns = self._place(part)
                signals[rows[:, None], columns] = _values(part)[:, taken]
                if part.node in self._converting:
                    self._convert(part, signals, counts.setdefault(part.node, {}))
            if self.runs_the_bundle(part):
                spec, node = self.specs[part.node], self.position[part.node]
                # The encoder saw a stand-in for a flagged value. Where the gateway has the
                # readings it can do without the node's verdict, and otherwise it cannot.
                if len(flags):
                    own = flags["row"][flags["channel"] < len(spec.channels)]
                    spoiled = np.bincount(own, minlength=len(rows))
                    valid = spoiled < (1 if spec.raw else len(spec.channels))
                    frames, rows = frames[valid], rows[valid]
                residuals[rows, node], scores[rows, node] = frames["residual"], frames["score"]
                if not spec.raw:
                    first = self.of_node[part.node][0]
                    signals[rows, first : first + spec.signals] = frames["code"]
                    invalid = flags[flags["health"] != Health.STUCK]
                    for column, channel in enumerate(spec.plain, first + len(code_names(spec))):
                        lacking = invalid["row"][invalid["channel"] == channel]
                        signals[part.rows[lacking], column] = np.nan
                    misfits = part.reports.misfits[::-1]  # so that each frame's worst is set last
                    worst[part.rows, node] = -1
                    worst[part.rows[misfits["row"]], node] = misfits["channel"]
        signals[~(np.abs(signals) <= Channel("").high)] = np.nan
        return Ticks(times, signals, residuals.clip(-FAR, FAR, out=residuals), scores, worst)

    def judged(self, ticks: Ticks) -> Ticks:
        """The ticks as the models and the evidence take them."""
        if not self._converting:
            return ticks
        signals = np.where(self.mostly_zero, 0 * ticks.signals, ticks.signals)
        for own in self._angles:
            signals[:, own] = without_cut(signals[:, own], [self.described[i] for i in own])
        return replace(ticks, signals=signals)

    def as_read(self, expected: Floats, read: Floats, judged: Floats) -> Floats:
        """Expected values of the judged signals, in the terms of those that were gathered."""
        if not self._converting:
            return expected
        angles = self.turns > 0
        expected = np.where(self.mostly_zero, np.nan, expected)
        expected[:, angles] = (expected + read - judged)[:, angles] % self.turns[angles]
        return expected

    def of_their_nodes(self, ticks: Ticks, network: Floats) -> Floats:
        """(ticks, 4, signals): its node's own score, A-GNN score, residual and worst channel."""
        spheres = np.where(self._heeded, ticks.scores, np.nan)
        network = np.where(np.isnan(ticks.scores), np.nan, network)
        by_node = spheres, network, ticks.residuals, ticks.worst
        table = np.full((len(ticks.times), len(by_node), len(self)), np.nan)
        table[:, :, : self.modelled] = np.stack(by_node, axis=1)[:, :, self.owner[: self.modelled]]
        table[:, :, self._converted | self._slow] = np.nan  # its node's encoder does not see it
        return table

    def follows(self, part: Part) -> bool:
        """Whether the signals of its node stand for these reports."""
        spec = self.specs.get(part.node)
        if spec and not spec.raw:
            return self.runs_the_bundle(part)
        names = part.reports.channels
        return self._has_readings(part) and 0 < len(self._place(part)[0]) == len(names)

    def _described(self, key: Key) -> Channel:
        node, name = key
        return self._channels.get(key) or self.declared.get(node, {}).get(name) or Channel(name)

    def _convert(self, part: Part, signals: Floats, counts: dict[str, Count]) -> None:
        """Put a total's rate in place of its mean, and an angle's mean direction."""
        readings = part.reports.readings["values"]
        readings = readings.reshape(len(part.rows), -1, readings.shape[1])
        places: list[list[int]] = np.column_stack(self._place(part)).tolist()
        for taken, column in places:
            name, frames = self.keys[column][1], readings[:, :, taken]
            flagged = 0 * signals[part.rows, column]  # NaN, or else 0
            if self._totals[column]:
                found, count = rates(part.reports.times, frames[:, -1] + flagged, counts.get(name))
                signals[part.rows, column] = found
                counts |= {name: count} if count else {}
            elif (turn := float(self.turns[column])) and frames.shape[1] > 1:
                signals[part.rows, column] = mean_direction(frames, turn) % turn + flagged

    def _has_readings(self, part: Part) -> bool:
        readings = len(part.reports.readings)
        return readings > 0 and readings % len(part.reports) == 0

    def _place(self, part: Part) -> tuple[Ints, Ints]:
        """Which of its channels are signals, and their columns."""
        names, known = part.reports.channels, self._places.get(part.node)
        if known is None or known[0] != names:
            columns = np.array([self.column.get((part.node, name), -1) for name in names], np.int64)
            known = self._places[part.node] = (
                names,
                np.flatnonzero(columns >= 0),
                columns[columns >= 0],
            )
        return known[1:]


def _values(part: Part) -> Floats:
    """Each channel's mean over each frame. A stuck value is still a value."""
    reports, values = part.reports, part.reports.readings["values"]
    if len(values) > len(reports):
        values = values.reshape(len(reports), -1, values.shape[1]).mean(axis=1)
    if len(flags := reports.flags):
        flags = flags[(flags["channel"] < values.shape[1]) & (flags["health"] != Health.STUCK)]
        values = values.copy()
        values[flags["row"], flags["channel"]] = np.nan
    return values
