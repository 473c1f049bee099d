"""What runs on a Pi: sources → sampler → health → encoder → guarded sphere → outbox → uplink."""

from .detector import Detector, FrameResult
from .sphere import QuarterSphere

__all__ = ["Detector", "FrameResult", "QuarterSphere"]
