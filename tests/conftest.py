import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def need(present, reason):
    """Skip on a user's machine; in CI nothing may skip."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    need(folder.is_dir(), "the public data sets are not in ../shared/data")
    return folder
