"""What `backtest` and `sim` do."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from ..core.bundle import Bundle
from ..gateway.rules import NO_RULES, Rules
from ..training.data import Recording
from ..training.faults import Fault
from ..training.progress import progress_bars
from ..training.replay import conform
from .backtest import check_rules, offline
from .console import show
from .report import Entry, Origin, compare, verdict_on, write_report
from .runs import Player, Run, Trial, clear, play, play_with_faults, write


def run_backtest(
    recording: Recording,
    bundle: Bundle | None,
    out: Path,
    inject: bool,
    seed: int,
    other: Bundle | None = None,
    budget: float | None = None,
    rules: Rules = NO_RULES,
    origin: Origin | None = None,
) -> None:
    """`other` is a bundle to compare with, on the same readings and the same faults."""
    for_other = other and conform(recording, other.manifest)  # a mismatch is told at once
    recording = _prepare(recording, bundle, out)
    check_rules(rules, recording)
    trial = _try(offline(bundle, budget, rules), recording, bundle, inject, seed, budget)
    rival = None
    if other and for_other:
        faults = [catch.fault for catch in trial.faulty.catches] if trial.faulty else []
        if len(for_other.tracks) == 1:  # each bundle has its own name for a lone node
            faults = [replace(fault, node=next(iter(for_other.tracks))) for fault in faults]
        rival = _try(offline(other, budget, rules), for_other, other, inject, seed, budget, faults)
    _finish(trial, out, origin, rival)


def run_sim(
    recording: Recording,
    bundle: Bundle,
    out: Path,
    inject: bool,
    seed: int,
    network: AbstractContextManager[Player],
    origin: Origin | None = None,
) -> None:
    recording = _prepare(recording, bundle, out)
    with network as player:
        _finish(_try(player, recording, bundle, inject, seed), out, origin)


def _prepare(recording: Recording, bundle: Bundle | None, out: Path) -> Recording:
    """Whatever is wrong with the data or the folder is told before the replay."""
    recording = conform(recording, bundle.manifest) if bundle else recording
    out.mkdir(parents=True, exist_ok=True)
    return recording


def _try(
    player: Player,
    recording: Recording,
    bundle: Bundle | None,
    inject: bool,
    seed: int,
    budget: float | None = None,
    faults: Sequence[Fault] = (),
) -> Trial:
    with progress_bars():
        run = play(player, "sim", recording, bundle, budget=budget)
        return Trial(run, play_with_faults(player, run, seed, faults) if inject else None)


def _finish(trial: Trial, out: Path, origin: Origin | None, rival: Trial | None = None) -> None:
    entries = compare(trial, rival)
    clear(out)
    publish(trial.untouched, "As recorded", out, entries, origin, rival and rival.untouched)
    if trial.faulty:
        other = rival and rival.faulty
        publish(trial.faulty, "With injected faults", out / "injected", entries, origin, other)
    verdict = verdict_on(entries, trial.untouched.budget)
    print("", f"{verdict.headline}.", *verdict.reasons, sep="\n")
    print(f"\nReport: {out / 'report.html'}")


def publish(
    run: Run,
    title: str,
    out: Path,
    entries: Sequence[Entry],
    origin: Origin | None = None,
    rival: Run | None = None,
) -> None:
    write(run, out)
    write_report(out / "report.html", run, entries, rival, origin)
    show(run, title)
    if rival:
        write(rival, out / "compared")
        show(rival, f"{title}, under {rival.name}")
