"""What runs on a Pi: sources → health → encoder → guarded sphere → agent → outbox → service."""

from .detector import Detector, Verdict
from .sphere import QuarterSphere

__all__ = ["Detector", "QuarterSphere", "Verdict"]
