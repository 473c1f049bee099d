"""What one might use in place of oddmote, in the interface of `oddmote.sim.baselines`.

Each peer learns from a training recording and then scores every reading of another. It has no
opinion on a missing value, nor on a node or a channel that training lacked.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from ioos_qc import qartod
from river.anomaly import HalfSpaceTrees
from scipy.ndimage import maximum_filter1d
from sklearn.covariance import LedoitWolf

from oddmote.core.arrays import Bools, Floats, Ints
from oddmote.core.manifest import LARGEST
from oddmote.core.times import DAY, SECOND, nearest_tick
from oddmote.sim.baselines import HIGH, Detector, NodeScores, smallest_steps, three_rules
from oddmote.training.data import Recording, Track

Peer = Callable[[Recording], Detector | None]
# A model learns from complete rows in time order, and from the columns of each node. It then
# scores rows that may lack values, with a column for each node.
Model = Callable[[Floats, list[Ints]], Callable[[Floats], Floats]]

COMPLETE = 0.25  # of the training rows; the emptiest signals are left out until this many are whole
FAR = (
    1e6  # deviations, beyond which a value would spoil running sums; 1 / FAR is the least variance
)
FEWEST = 100  # complete rows, below which no model is fitted
STATES, SIMILAR = 2000, 10  # past states that are remembered, and how many of them set a bandwidth
BLOCKS = 10  # stretches of training, each of which is estimated from the others
SEQUENCE = 24  # readings over which a residual is also averaged, in place of MSET's sequential test
WARM_UP = 2000  # readings that fill the trees and show their usual scores: eight of River's windows
STRICTNESS = 2 ** (np.arange(-4, 41) / 4)  # multiples of the QARTOD thresholds, from 0.5 to 1,024
FLAT_READINGS = 48  # at most in a flat-line window, since the test's cost grows with their number


def mahalanobis(known: Floats, nodes: list[Ints]) -> Callable[[Floats], Floats]:
    """How much of a row's distance goes when a node's values are left out of it, under Ledoit and
    Wolf's covariance. For a node on its own, that is the whole distance."""
    covariance = LedoitWolf().fit(known).covariance_ + np.eye(known.shape[1]) / FAR

    def distances(rows: Floats) -> Floats:
        scores = np.full((len(rows), len(nodes)), np.nan)
        for same in pd.DataFrame(np.isnan(rows)).groupby([*range(rows.shape[1])]).indices.values():
            present = np.flatnonzero(~np.isnan(rows[same[0]]))
            precision = np.linalg.inv(covariance[np.ix_(present, present)])
            pull = rows[np.ix_(same, present)] @ precision
            for node, columns in enumerate(nodes):
                if (own := np.isin(present, columns)).any():
                    white = np.linalg.cholesky(np.linalg.inv(precision[np.ix_(own, own)]))
                    scores[same, node] = np.linalg.norm(pull[:, own] @ white, axis=1)
        return scores

    # No node is held to less than the distance that Gaussian noise reaches.
    usual = np.maximum(np.quantile(distances(known), HIGH, axis=0), 3)

    def blamed(rows: Floats) -> Floats:
        """A fault also moves the nodes that depend on it, so only the farthest gets its score."""
        far = distances(rows) / usual
        return np.where(far == np.fmax.reduce(far, axis=1, keepdims=True), far, np.nan)

    return blamed


def similar_states(known: Floats, nodes: list[Ints]) -> Callable[[Floats], Floats]:
    """Auto-associative kernel regression, as in MSET: a row's estimate is a weighted mean of the
    past states that resemble it. Residuals count against those of unseen training rows."""
    extremes = [*known.argmin(axis=0), *known.argmax(axis=0)]
    kept = np.union1d(extremes, np.linspace(0, len(known) - 1, STATES).astype(int))

    def residuals(rows: Floats, states: Floats) -> Floats:
        # Clipped to the known range, one wild signal does not choose the states for the others.
        near = np.nan_to_num(rows.clip(states.min(axis=0), states.max(axis=0)))
        squares = ~np.isnan(rows) @ (states**2).T - 2 * near @ states.T
        squares -= squares.min(axis=1, keepdims=True)
        bandwidth = np.partition(squares, SIMILAR, axis=1)[:, [SIMILAR]] + 1e-9
        weights = np.exp(-np.minimum(squares / bandwidth, 50).astype(np.float32))
        return rows - weights @ states.astype(np.float32) / weights.sum(axis=1, keepdims=True)

    def in_chunks(rows: Floats, states: Floats) -> Floats:
        chunks = np.array_split(rows, 1 + len(rows) // 256)
        return np.vstack([residuals(chunk, states) for chunk in chunks])

    def sizes(left: Floats) -> Floats:
        mean = pd.DataFrame(left).rolling(SEQUENCE, SEQUENCE // 2).mean()
        return np.abs([left, np.where(np.isnan(left), np.nan, mean)])

    blocks = np.array_split(np.arange(len(known)), BLOCKS)
    unseen = [in_chunks(known[block], known[np.setdiff1d(kept, block)]) for block in blocks]
    usual = np.nanquantile(sizes(np.vstack(unseen)), HIGH, axis=1, keepdims=True).clip(min=0.1)

    def scores(rows: Floats) -> Floats:
        far = np.fmax.reduce(sizes(in_chunks(rows, known[kept])) / usual)
        return np.column_stack([np.fmax.reduce(far[:, own], axis=1) for own in nodes])

    return scores


def half_space_trees(known: Floats, nodes: list[Ints]) -> Callable[[Floats], Floats]:
    """One forest with River's defaults, which goes on learning. It cannot tell nodes apart."""
    low, span = known.min(axis=0), np.ptp(known, axis=0).clip(min=1)

    def scores(rows: Floats) -> Floats:
        forest, found, warm = HalfSpaceTrees(seed=0), [], known[-WARM_UP:]
        # The trees span twice the known range, so that another season still falls inside them.
        for row in (0.25 + (np.vstack([warm, rows]) - low) / span / 2).tolist():
            present = {column: value for column, value in enumerate(row) if value == value}
            found.append(forest.score_one(present) if present else np.nan)
            if present:
                forest.learn_one(present)
        usual = found[min(forest.window_size, len(warm) - 1) : len(warm)]
        middle, high = np.quantile(usual, [0.5, HIGH])
        above = (np.array(found[len(warm) :]) - middle) / max(high - middle, 0.01)
        return np.tile(above[:, None], len(nodes))

    return scores


def whole_site(model: Model, training: Recording) -> Detector | None:
    """Fits one model to all signals side by side, each in its own deviations."""
    table = _side_by_side(training).dropna(how="all").dropna(how="all", axis=1)
    while table.size and table.notna().all(axis=1).mean() < COMPLETE:
        table = table.drop(columns=[table.count().idxmin()])
    if len(known := table.dropna()) < FEWEST:
        return None
    centre, scale = known.mean(), np.maximum(known.std(), smallest_steps(known.to_numpy()))
    owners = known.columns.get_level_values(0)
    nodes = {node: np.flatnonzero(owners == node) for node in owners.unique()}
    judge = model(((known - centre) / scale).to_numpy(), list(nodes.values()))

    def detect(recording: Recording) -> NodeScores:
        rows = (_side_by_side(recording).reindex(columns=known.columns) - centre) / scale
        scores = pd.DataFrame(judge(rows.to_numpy().clip(-FAR, FAR)), rows.index, list(nodes))
        return {
            node: scores.loc[nearest_tick(track.times, recording.period), node].to_numpy()
            for node, track in recording.tracks.items()
            if node in nodes
        }

    return detect


def each_node(model: Model, training: Recording) -> Detector | None:
    """Fits a model to each node's own channels."""

    def alone(recording: Recording, node: str) -> Recording:
        return Recording({node: recording.tracks[node]}, recording.period)

    fitted = {node: whole_site(model, alone(training, node)) for node in training.tracks}

    def detect(recording: Recording) -> NodeScores:
        nodes = filter(fitted.get, recording.tracks)
        return {node: fitted[node](alone(recording, node))[node] for node in nodes}

    return detect if any(fitted.values()) else None


def ioos_qc(training: Recording) -> Detector:
    """Five QARTOD tests, with thresholds from training. They give flags, so a reading's score is
    the largest multiple of those thresholds at which some test still flags it."""
    tests = {
        (node, channel): _qartod_tests(values, times, training.period)
        for node, track in training.tracks.items()
        for channel, _, values, times in _channels(track)
        if len(values) >= FEWEST
    }

    def score(node: str, track: Track) -> Floats:
        scores = np.full(len(track.times), np.nan)
        for channel, present, values, times in _channels(track):
            for test in tests.get((node, channel), ()):
                scores[present] = np.fmax(scores[present], _strictest(*test, values, times))
        return scores

    return lambda recording: {node: score(node, track) for node, track in recording.tracks.items()}


PEERS: dict[str, Peer] = {
    "Three rules": three_rules,
    "Mahalanobis, each node": partial(each_node, mahalanobis),
    "Mahalanobis, whole site": partial(whole_site, mahalanobis),
    "Similar states": partial(whole_site, similar_states),
    "Half-Space Trees": partial(each_node, half_space_trees),
    "ioos_qc": ioos_qc,
}


def _qartod_tests(known: Floats, times: np.ndarray, period: int) -> list[tuple[Callable, Callable]]:
    """For each test, its flags and the readings that it looks back over, both at a strictness."""
    step, seconds = smallest_steps(known), period / SECOND
    day = max(SEQUENCE, DAY // period)  # readings

    def high(values: Floats, floor: float) -> float:
        return max(np.quantile(values, HIGH), floor)

    middle, (low, top) = np.median(known), np.quantile(known, [1 - HIGH, HIGH])
    reach = np.array([min(low - middle, -step), max(top - middle, step)])
    spike = high(np.abs(np.diff(known, 2)) / 2, step)
    rate = high(np.abs(np.diff(known)) / (np.diff(times) / np.timedelta64(1, "s")), step / seconds)
    changed = np.diff(known, prepend=np.nan) != 0
    flat = high(pd.Series(changed).groupby(changed.cumsum()).cumcount(), 2)
    calm = np.nan_to_num(pd.Series(known).rolling(day).std(ddof=0).quantile(1 - HIGH))

    def evenly(values: Floats) -> np.ndarray:
        """A second for each reading, so that the tests' windows count readings."""
        return np.arange(len(values)).astype("datetime64[s]")

    def flat_line(values: Floats, _: np.ndarray, strictness: float) -> np.ndarray:
        stride = 1 + int(strictness * flat / FLAT_READINGS)
        some, count = values[::stride].copy(), round(strictness * flat / stride)
        flags = qartod.flat_line_test(some, evenly(some), count, count, tolerance=step / 2)
        return flags.repeat(stride)[: len(values)]

    def attenuated(values: Floats, _: np.ndarray, strictness: float) -> np.ndarray:
        least = calm / strictness
        return qartod.attenuated_signal_test(values, evenly(values), least, least, day, day)

    return [
        (lambda x, _, s: qartod.gross_range_test(x, tuple(middle + s * reach)), lambda _: 0),
        (lambda x, _, s: qartod.spike_test(x, fail_threshold=s * spike), lambda _: 1),
        (lambda x, t, s: qartod.rate_of_change_test(x, t, s * rate, s * rate), lambda _: 1),
        (flat_line, lambda s: round(1.1 * s * flat) + 1),
        *([(attenuated, lambda _: day)] if calm > step / 2 else []),
    ]


def _strictest(test: Callable, context: Callable, values: Floats, times: np.ndarray) -> Floats:
    """Each stricter run sees only the readings that are still flagged, and those around them."""
    scores, flagged = np.zeros(len(values)), np.ones(len(values), bool)
    for strictness in STRICTNESS:
        if not flagged.any():
            break
        rows: Bools = maximum_filter1d(flagged, 2 * context(strictness) + 1)
        flags = test(values[rows], times[rows], strictness)
        flagged[rows] &= np.asarray(flags) == qartod.QartodFlags.FAIL
        scores[flagged] = strictness
    return scores


def _channels(track: Track):
    """Each channel's name, which readings hold it, and their values and times."""
    for channel, values in zip(track.channels, track.values.T, strict=True):
        present = np.isfinite(values)
        yield channel, present, values[present], track.times[present].view("datetime64[us]")


def _side_by_side(recording: Recording) -> pd.DataFrame:
    """A row for each period, and a column for each node and channel."""
    tables = {
        node: pd.DataFrame(own.values, nearest_tick(own.times, recording.period), own.channels)
        for node, own in recording.tracks.items()
    }
    latest = {node: table.groupby(level=0).last() for node, table in tables.items()}
    return pd.concat(latest, axis=1, sort=True).clip(-LARGEST, LARGEST)
