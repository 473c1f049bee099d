"""What runs on a Pi: sources → sampler → health → encoder → guarded sphere → outbox → uplink."""

from .detector import Detector, Verdict
from .sphere import QuarterSphere

__all__ = ["Detector", "QuarterSphere", "Verdict"]
