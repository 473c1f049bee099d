"""Training for tests in which the names of faults are not at stake."""

import pytest

from oddmote.training.fit import fault_names
from oddmote.training.pipeline import train


def quickly(recording, settings):
    """The GTN that names faults is half of the work."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fault_names, "STEPS", 20)
        patch.setattr(fault_names, "CASES", 200)
        return train(recording, settings).bundle()
