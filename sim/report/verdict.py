"""Whether a replay speaks for a deployment, in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...gateway.display.wording import headline, printable
from .comparison import Entry

CHANCE = 0.05  # below which so many incidents would not have come at the budget's rate
MOST_TIME = 0.2  # of the nodes' time in an incident, beyond which an alarm is no longer news
FEWEST_CAUGHT = 0.5  # of the injected faults, which are all large

State = Literal["alarm", "learning", "ok"]  # as the page colours them
_HEADLINES: dict[State, str] = {
    "alarm": "Do not deploy this yet",
    "learning": "This replay is not enough to decide on",
    "ok": "This replay speaks for a deployment",
}


@dataclass(frozen=True)
class Verdict:
    state: State
    headline: str
    reasons: list[str]  # the gravest first


def verdict_on(entries: Sequence[Entry], budget: float) -> Verdict:
    """On the first of the entries."""
    found = [*_on_catches(entries), *_on_quiet(entries[0], budget)]
    found.sort(key=lambda one: list(_HEADLINES).index(one[0]))
    return Verdict(found[0][0], _HEADLINES[found[0][0]], [reason for _, reason in found])


def _on_catches(entries: Sequence[Entry]) -> Iterator[tuple[State, str]]:
    tallies = {one.name: one.faulty.faults for one in entries if one.faulty and one.faulty.faults}
    if not (ours := tallies.pop(entries[0].name, None)):
        yield (
            "learning",
            "No faults were injected, so nothing shows what it would catch: add --inject.",
        )
        return
    caught = f"It caught {ours.caught} of {ours.injected} injected faults"
    if ours.caught < FEWEST_CAUGHT * ours.injected:
        yield "alarm", f"{caught}, which is too few to rely on."
    else:
        yield "ok", f"{caught}."
    for name, theirs in tallies.items():
        if theirs.caught > ours.caught:
            yield "ok", f"{name} caught more of them: {theirs.caught}."


def _on_quiet(ours: Entry, budget: float) -> Iterator[tuple[State, str]]:
    untouched = ours.untouched
    allowed, count = budget * untouched.node_weeks, untouched.incidents
    raised = (
        f"With no injected faults it raised {count:,} incident{'s' * (count != 1)}, where the "
        f"budget allows {round(allowed, 1):,g} false ones"
    )
    if _chance_of(count, allowed) < CHANCE:
        advice = "If they are real faults, leave those times out with --exclude, and run again."
        yield "alarm", f"{raised}. {advice} If not, train on more of the site's normal modes."
    elif allowed < 1:
        needed = f"That takes {1 / budget:.3g} node-weeks, and it has {untouched.node_weeks:.2g}"
        yield "learning", f"{raised}. The recording is too short to confirm the budget. {needed}."
    else:
        yield "ok", raised + (". Chance can explain the difference." if count > allowed else ".")
    if (share := min(1, untouched.share_of_time_in_incident)) > MOST_TIME and ours.longest:
        yield (
            "alarm",
            f"With no injected faults, nodes spent {share:.0%} of the time in incidents. "
            f"The longest was {printable(headline(ours.longest))}. If that sensor is faulty, mend "
            "it or train with --ignore. If not, the model does not fit this stretch of time.",
        )


def _chance_of(count: int, mean: float) -> float:
    """Of so many or more, by Poisson's law. A backtest does not wait for scipy to load."""
    return 1 - sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count))
