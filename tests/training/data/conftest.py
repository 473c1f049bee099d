import pytest

from oddmote.training.data import DataOptions, load


@pytest.fixture
def read(tmp_path):
    """Load the given text or bytes as one file."""

    def read(content, name="log.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load([str(path)], DataOptions(**options))

    return read
