"""What other users of the machine can read."""

import os
import shutil
from contextlib import closing

import pytest

from harness import ROOT, oddmote
from oddmote.core.process import sole_use
from oddmote.gateway.store import open_store
from oddmote.node.outbox import Outbox
from oddmote.ops.init import init


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("older", [False, True])
def test_the_store_and_the_outbox_are_private(older, tmp_path):
    state = tmp_path / "state"
    if older:
        shutil.copytree(ROOT / "tests/fixtures/store-1", state, copy_function=shutil.copyfile)
        shutil.copyfile(ROOT / "tests/fixtures/outbox-1.db", state / "outbox.db")
    with sole_use(state, "node"), closing(Outbox(state / "outbox.db")):
        store = open_store(state, create=True)
        modes = {file.name: file.stat().st_mode & 0o777 for file in state.glob("*.db*")}
        store.dispose()
    assert modes.keys() >= {"gateway.db", "gateway.db-wal", "outbox.db", "outbox.db-wal"}
    assert set(modes.values()) == {0o600}
    assert state.stat().st_mode & 0o777 == (0o755 if older else 0o700)


def test_configs_are_private_and_one_that_exposes_an_alert_url_is_named(tmp_path, webhook):
    init(tmp_path, ["a"], None)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.rglob("*.toml")} == {0o600}
    config = tmp_path / "gateway/gateway.toml"
    config.write_text(f'{config.read_text()}alert = "{webhook.url}"\n')
    config.chmod(0o644)
    assert f"chmod 600 {config}" in oddmote("test-alert", "--config", config).stderr
