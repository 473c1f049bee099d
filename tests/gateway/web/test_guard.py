import socket
from base64 import b64encode

import pytest

from oddmote.core.errors import InputError, OddmoteError
from oddmote.gateway.store.feedback import verdict
from oddmote.gateway.web.server import PASSWORD_VARIABLE, Address, dashboard
from stored import ask, incident, on_sqlite, put

PASSWORD = "a löng password"


def login(password):
    return "Basic " + b64encode(f"anyone:{password}".encode()).decode()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec_fetch_site": "cross-site"}, 403),
        ({"sec_fetch_site": "same-site"}, 403),  # another port of this machine
        ({"content_type": "text/plain"}, 415),
        ({"host": "other.example"}, 400),
    ],
)
@on_sqlite
def test_another_web_site_cannot_act(store, url, headers, status):
    history = put(store, "s", incident("a", "n1"))
    assert ask(f"{url}api/incidents/a", {"false": True}, **headers).status == status
    assert not verdict(history, "a").false
    assert ask(f"{url}api/incidents/a", {"false": True}, origin=url.rstrip("/")).json["false"]


@on_sqlite
def test_another_web_site_cannot_read_or_frame(store, url):
    put(store, "s")
    assert ask(f"{url}api/site", host="other.example").status == 400
    assert ask(f"{url}api/site", host="localhost:9").status == 200
    headers = ask(url, origin="https://other.example").headers
    assert "access-control-allow-origin" not in headers
    assert "frame-ancestors 'none'" in headers["content-security-policy"]


@on_sqlite
def test_with_a_password_all_but_health_needs_it(store):
    put(store, "s")
    with dashboard(store, Address(port=0, password=PASSWORD)) as url:
        for path in ("", "api/site", "metrics", "static/live.js"):
            for wrong in ("", "Basic ?", login(""), login(PASSWORD[:-1])):
                assert ask(url + path, authorization=wrong).status == 401
            assert ask(url + path, authorization=login(PASSWORD), host="pi.example").status == 200
        assert ask(url).headers["www-authenticate"].startswith("Basic")
        assert ask(f"{url}healthz").status == 200


def test_only_loopback_goes_without_a_password(monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    assert Address.parse("off") is None
    hosts = [Address.parse(text).host for text in (None, "localhost:1", "[::1]:1")]
    assert hosts == ["127.0.0.1", "localhost", "::1"]
    for text in ("0.0.0.0:80", "[::]:80", "pi.example:80"):
        with pytest.raises(InputError, match=PASSWORD_VARIABLE):
            Address.parse(text)
    for text in ("8080", ":8080", "localhost:http", "localhost:70000"):
        with pytest.raises(InputError, match="HOST:PORT"):
            Address.parse(text)
    monkeypatch.setenv(PASSWORD_VARIABLE, "short")
    with pytest.raises(InputError, match="12 characters"):
        Address.parse("0.0.0.0:80")
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    assert Address.parse("0.0.0.0:80").password == PASSWORD


@on_sqlite
def test_a_taken_port_is_an_error_only_if_it_was_chosen(store, caplog):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with dashboard(store, Address(port=port)) as url:
            assert "No gateway has started" in ask(url).text
        assert f"cannot listen on 127.0.0.1:{port}" in caplog.text
        with pytest.raises(OddmoteError, match="in use"):
            dashboard(store, Address(port=port, chosen=True)).__enter__()
