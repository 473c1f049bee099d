import pytest

from oddmote.gateway.web.server import Address, dashboard


@pytest.fixture
def url(store):
    with dashboard(store, Address(port=0)) as address:
        yield address
