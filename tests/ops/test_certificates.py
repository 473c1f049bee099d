"""Certificates near and past their end, and authorities that are gone or not ours."""

import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from oddmote.core.certificates import expiries
from oddmote.core.errors import InputError
from oddmote.core.topics import Topics
from oddmote.node.settings import NodeSettings
from oddmote.ops import authority, doctor
from oddmote.ops.connection import Connection
from oddmote.ops.init import init
from sites import SecureSite


def renew(folder, stem, days, monkeypatch):
    """As docs/security.md says, but for so many days."""
    (folder / f"{stem}.crt").unlink()
    monkeypatch.setattr(authority, "LIFE", timedelta(days=days))
    init(folder, ["a"], None)


@pytest.mark.parametrize("days", [-9000, 2, 20_000])  # years of two digits, and of four
def test_the_date_is_what_an_x509_library_reads(days, tmp_path, monkeypatch):
    monkeypatch.setattr(authority, "LIFE", timedelta(days=days))
    init(tmp_path, ["a"], None)
    chain = tmp_path / "chain.pem"
    chain.write_bytes(b"".join(path.read_bytes() for path in tmp_path.glob("nodes/a/*.crt")))
    certificates = x509.load_pem_x509_certificates(chain.read_bytes())
    assert expiries(chain) == [one.not_valid_after_utc for one in certificates]


def test_the_doctor_names_an_expiry_before_and_after(processes, tmp_path, monkeypatch):
    site = SecureSite(processes, tmp_path, ["a"])

    def findings(stem, days):
        renew(tmp_path, stem, days, monkeypatch)
        if "broker" in stem:
            site.mosquitto.kill()
            site.mosquitto.wait()
            site.start()
        settings = NodeSettings(
            "a", site.broker("a"), tmp_path, "default", None, [], None, True, (), 1
        )
        found = doctor._broker(settings, 60)
        return "\n".join(f"{one.verdict} {one.text}" for one in found if one.subject != "gateway")

    def day(days):
        return f"{datetime.now(UTC) + timedelta(days=days):%Y-%m-%d}"

    own = tmp_path / "nodes/a/node.crt"
    assert f"FIX {own} expires on {day(2)}" in findings("nodes/a/node", 2)
    assert f"{own} expired on {day(-1)}" in findings("nodes/a/node", -1)
    assert f"ok valid until {day(99)}" in findings("nodes/a/node", 99)
    assert f"note the broker's certificate expires on {day(14)}" in findings("broker/broker", 14)
    assert "(certificate has expired); renew it" in findings("broker/broker", -1)


def test_only_the_sites_own_authority_adds_a_node(processes, tmp_path):
    site, safe = SecureSite(processes, tmp_path / "site", []), tmp_path / "safe"
    init(tmp_path / "other", [], None)
    shutil.move(site.folder / "authority", safe)
    with pytest.raises(InputError, match="put it back, or name its folder with --authority"):
        init(site.folder, ["b"], None)
    with pytest.raises(InputError, match="not this site's authority"):
        init(site.folder, ["b"], tmp_path / "other/authority")
    assert not any((site.folder / name).exists() for name in ("authority", "nodes"))
    init(site.folder, ["b"], safe)
    with closing(Connection(site.broker("b"), [], Topics("default").node("b", "echo"), 60)):
        (safe / "ca.key").unlink()
    with pytest.raises(InputError, match=r"there is no .*ca\.key"):
        init(site.folder, ["c"], safe)
