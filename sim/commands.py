"""What `backtest`, `sim` and `demo` do."""

import logging
import secrets
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.bundle import Bundle
from ..core.link import Broker
from ..core.times import SECOND
from ..gateway.results import Results
from ..gateway.store import open_store
from ..training.data import Recording
from ..training.faults import Fault
from ..training.progress import progress_bars
from ..training.replay import conform
from .backtest import backtest
from .broker import embedded_broker
from .console import show
from .network import simulate
from .report import write_report
from .runs import Player, Run, play, play_with_faults, write


def run_backtest(recording: Recording, bundle: Bundle, out: Path, inject: bool, seed: int) -> None:
    def player(recording: Recording, _name: str) -> tuple[Results, None]:
        return backtest(recording, bundle), None

    _replay(player, recording, bundle, out, inject, seed)


def run_sim(
    recording: Recording,
    bundle: Bundle,
    out: Path,
    inject: bool,
    seed: int,
    broker: Broker | None,
    speed: float,
) -> None:
    with _over_mqtt(bundle, broker, speed) as player:
        _replay(player, recording, bundle, out, inject, seed)


def run_demo(
    recording: Recording, faults: list[Fault], bundle: Bundle, out: Path, seconds: float
) -> None:
    speed = (recording.stop - recording.start) / SECOND / seconds
    with _over_mqtt(bundle, None, speed) as player, progress_bars():
        run = play(player, "demo", recording, bundle, faults)
    _finish(run, None, out)


@contextmanager
def _over_mqtt(bundle: Bundle, broker: Broker | None, speed: float) -> Generator[Player]:
    logging.getLogger("oddmote.gateway").setLevel(logging.WARNING)  # the summary says it all
    with ExitStack() as stack:
        # On a broker that others use, a simulation must not be mistaken for one of their sites.
        suffix = f"-{secrets.token_hex(3)}" if broker else ""
        address = broker or stack.enter_context(embedded_broker())
        store = open_store(Path(stack.enter_context(TemporaryDirectory())), create=True)
        stack.callback(store.dispose)

        def player(recording: Recording, name: str) -> tuple[Results, int]:
            traffic = simulate(recording, bundle, address, store, name + suffix, speed)
            return traffic.results, traffic.payload_bytes

        yield player


def _replay(
    player: Player, recording: Recording, bundle: Bundle, out: Path, inject: bool, seed: int
) -> None:
    with progress_bars():
        run = play(player, "sim", conform(recording, bundle.manifest), bundle)
        injected = play_with_faults(player, run, seed) if inject else None
    _finish(run, injected, out)


def _finish(run: Run, injected: Run | None, out: Path) -> None:
    write(run, out)
    write_report(out / "report.html", run, injected)
    show(run, "As recorded")
    if injected:
        write(injected, out / "injected")
        write_report(out / "injected" / "report.html", injected)
        show(injected, "With injected faults")
    print(f"\nReport: {out / 'report.html'}")
