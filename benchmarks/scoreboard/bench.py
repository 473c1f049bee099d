"""The data folder, and the bundles that the parts of the scoreboard share."""

from dataclasses import dataclass
from pathlib import Path

from oddmote.core.bundle import Bundle
from oddmote.training.data import Recording
from oddmote.training.pipeline import train
from oddmote.training.settings import Settings


@dataclass(frozen=True)
class Bench:
    data: Path
    bundles: Path

    def bundle(self, name: str, training: Recording) -> Bundle:
        """Trained once, with the default settings."""
        self.bundles.mkdir(parents=True, exist_ok=True)
        if not (path := self.bundles / f"{name}.bundle").exists():
            train(training, Settings()).bundle().save(path)
        return Bundle.load(path)
