import os
from contextlib import closing
from pathlib import Path

import pytest

from harness import ROOT, Listener, Mosquitto, Processes, need, program
from oddmote.core.bundle import Bundle
from oddmote.core.times import DAY
from oddmote.gateway.store import open_store
from oddmote.training.data.plant import generate_plant
from servers import Postgres
from stored import Webhook


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("ODDMOTE_TEST_DATA") or ROOT.parent / "shared" / "data")
    need(folder.is_dir(), "ODDMOTE_TEST_DATA names no folder of the public data sets")
    return folder


@pytest.fixture(scope="session")
def plant():
    """Five rooms at a reading a minute: a week to train on, and the two healthy days after it."""
    whole = generate_plant(nodes=5, days=9, seed=7)
    return whole.split(whole.start + 7 * DAY)


@pytest.fixture(scope="session")
def bundle_path(plant, tmp_path_factory):
    """Trained on the plant's week. Name a file in ODDMOTE_TEST_BUNDLE to keep it between runs."""
    path = Path(os.environ.get("ODDMOTE_TEST_BUNDLE") or tmp_path_factory.mktemp("model") / "b")
    if not path.exists():
        from oddmote.training import checkpoint
        from oddmote.training.pipeline import train
        from oddmote.training.settings import Settings

        checkpoint.save(train(plant[0], Settings()), path)
    return path


@pytest.fixture(scope="session")
def bundle(bundle_path):
    return Bundle.load(bundle_path)


@pytest.fixture
def processes(tmp_path):
    with closing(Processes(tmp_path)) as started:
        yield started


@pytest.fixture
def mosquitto(processes, tmp_path):
    return Mosquitto(processes, tmp_path)


@pytest.fixture
def listener(mosquitto):
    with closing(Listener(mosquitto.port)) as client:
        yield client


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """An empty store, on each database in turn."""
    on_sqlite = request.param == "sqlite"
    place = tmp_path / "state" if on_sqlite else request.getfixturevalue("postgres").new_database()
    engine = open_store(place, create=True)
    yield engine
    engine.dispose()


@pytest.fixture
def webhook():
    with closing(Webhook()) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """A tab, far from UTC, in whose console no error may appear."""
    tab, errors = browser.new_page(timezone_id="Asia/Tokyo"), []
    tab.set_default_timeout(60_000)
    tab.on("console", lambda line: line.type == "error" and errors.append(line.text))
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors
