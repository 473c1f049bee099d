"""What a node remembers from one run to the next. These dataclasses are the file's schema."""

from dataclasses import dataclass, field

from ..core.limits import Breach
from .detector import Detector, DetectorState
from .sources.jsonlines import Reading


@dataclass
class NodeMemory:
    """A field that a file lacks takes its default, and one that is not known is passed over. So a
    file of another release gives its waiting readings, and the detector starts as trained."""

    stopped: bool = True  # False from the start of a run, so that a kill shows
    owner: str = ""  # the bundle and the settings for which `detector` holds
    detector: DetectorState | None = None
    waiting: list[Reading] = field(default_factory=list[Reading])  # of a frame that is not full
    breaches: dict[str, list[Breach]] = field(default_factory=dict[str, list[Breach]])  # by channel

    def take_from(self, detector: Detector, owner: str) -> None:
        self.owner, self.detector = owner, detector.state()

    def give_to(self, detector: Detector, owner: str) -> None:
        if self.detector and owner == self.owner:
            detector.resume(self.detector)
