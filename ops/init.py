"""`oddmote init`: a folder for each of a site's members, ready to be copied to its machine.

Running it again only adds nodes and bridges. All that it ever rewrites is the bridges' part of the
ACL.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ..core.broker import Broker
from ..core.errors import InputError
from ..core.files import PRIVATE, write_atomically
from ..core.topics import Topics, check_name, level
from . import mosquitto
from .authority import Authority

LOOPBACK = ("localhost", "127.0.0.1")
MAX_COMMON_NAME = 64  # X.509's limit

_SOURCES = """
# With no [[source]], the node reads JSON lines from standard input. This one would read a
# Raspberry Pi's own temperature; docs/sources.md has the other kinds.
#
# [[source]]
# type = "hwmon"
# device = "cpu_thermal"
# period = "10s"
# channels.cpu = { from = "temp1", valid = [-20, 110] }
"""


_DEVICES = """
# Say what its devices are, and which broker they are on. docs/bridge.md has the other kinds.
devices = "zigbee2mqtt"
from = "mqtt://localhost:1883"
"""


class SitePlan(msgspec.Struct, frozen=True):
    """What the first run settles."""

    site: str = "default"
    host: str = "localhost"
    port: int = 8883


def init(
    folder: Path,
    nodes: Sequence[str],
    authority_folder: Path | None,
    bridges: Sequence[str] = (),
    **chosen: str | int | None,
) -> bool:
    """`chosen` holds the fields of `SitePlan`, with None for those that the user left out. Returns
    whether an ACL that was there before has changed."""
    for what, prefix, names in (("node", "", nodes), ("bridge", mosquitto.BRIDGE, bridges)):
        for name in names:
            if len(prefix + level(check_name(name, what))) > MAX_COMMON_NAME or not name.strip("."):
                raise InputError(
                    f"{name!r} cannot name a certificate: it is too long, or only dots"
                )
    if not str(folder.resolve()).isprintable():
        raise InputError("Mosquitto's config cannot hold this folder's name")
    record = folder / "site.json"
    site = _settle(record, {k: v for k, v in chosen.items() if v is not None})
    authority = _authority(folder, authority_folder or folder / "authority", record.exists())
    _write(record, msgspec.json.encode(site).decode() + "\n")

    home, local = (folder / "broker").resolve(), site.host in LOOPBACK
    _certify(authority, home / "broker", "oddmote:broker", list({site.host, *LOOPBACK}))
    _write(home / "mosquitto.conf", mosquitto.standalone_config(site.port, local, home))
    _write(home / "systemd.conf", mosquitto.service_config(site.port, local))
    _write(home / "apparmor", mosquitto.apparmor_rules(home))
    had_acl = (home / "acl").exists()
    _write(home / "acl", mosquitto.acl(Topics(site.site)))
    _member(authority, site, folder / "gateway" / "gateway", mosquitto.GATEWAY, state="state")
    _member(authority, site, folder / "operator" / "operator", mosquitto.OPERATOR)
    _certify(authority, folder / "viewer" / "viewer", mosquitto.VIEWER)
    for node in nodes:
        stem = folder / "nodes" / level(node) / "node"
        _member(authority, site, stem, level(node), _SOURCES, id=node, state="state")
    for bridge in map(level, bridges):
        stem = folder / "bridges" / bridge / "bridge"
        _member(authority, site, stem, mosquitto.BRIDGE + bridge, _DEVICES, state="state")
    return _confine_bridges(folder, Topics(site.site)) and had_acl


def _confine_bridges(folder: Path, topics: Topics) -> bool:
    """A member whose folder has been moved to its machine still has its certificate, so the
    names that are in the ACL stay there."""
    path = folder / "broker" / "acl"
    old = path.read_text(encoding="utf-8")
    bridges = mosquitto.bridges_in(old) | _certified(folder, "bridge")
    nodes = mosquitto.nodes_in(old) | _certified(folder, "node")
    if (new := mosquitto.with_bridges(old, topics, bridges, nodes)) != old:
        write_atomically(path, new.encode(), path.stat().st_mode & 0o777)
    return new != old


def _certified(folder: Path, what: str) -> set[str]:
    return {file.parent.name for file in folder.glob(f"{what}s/*/{what}.crt")}


def _settle(path: Path, chosen: dict[str, str | int]) -> SitePlan:
    if path.exists():
        try:
            site = msgspec.json.decode(path.read_bytes(), type=SitePlan)
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}") from error
        for name, value in chosen.items():
            if value != getattr(site, name):
                raise InputError(f"{path.parent} was made with --{name} {getattr(site, name)}")
        return site
    site = msgspec.convert(chosen, SitePlan)
    check_name(site.site, "site")
    if not re.fullmatch(r"[A-Za-z0-9_.-]+|([0-9A-Fa-f.]*:){2,7}[0-9A-Fa-f.]*", site.host):
        raise InputError(f"--host takes a host name or an IP address alone, not {site.host!r}")
    return site


def _authority(site: Path, folder: Path, settled: bool) -> Authority:
    """Only a new site gets a new one, since its members trust no other than their own."""
    trusted = [file for name in ("broker", "gateway") if (file := site / name / "ca.crt").exists()]
    authority = Authority(folder, create=not settled and not trusted)
    for file in trusted:
        if authority.file.read_text().strip() not in file.read_text():
            raise InputError(f"{folder} is not this site's authority, whose certificate is {file}")
    return authority


def _member(
    authority: Authority, site: SitePlan, stem: Path, name: str, tail: str = "", **own: str
) -> None:
    _certify(authority, stem, name)
    settings = own | {
        "site": site.site,
        "broker": str(Broker(site.host, site.port)).replace("mqtt:", "mqtts:", 1),
        "ca_file": "ca.crt",
        "cert_file": f"{stem.name}.crt",
        "key_file": f"{stem.name}.key",
    }
    # Printable text is quoted in TOML as it is in JSON.
    lines = (f"{key} = {json.dumps(text, ensure_ascii=False)}\n" for key, text in settings.items())
    _write(stem.with_suffix(".toml"), "".join(lines) + tail, PRIVATE)  # users add secrets to it


def _certify(authority: Authority, stem: Path, name: str, hosts: Sequence[str] = ()) -> None:
    if not stem.with_suffix(".crt").exists():
        authority.issue(stem, name, hosts)
    _write(stem.parent / "ca.crt", authority.file.read_text())


def _write(path: Path, text: str, mode: int = 0o666) -> None:
    if not path.exists():
        write_atomically(path, text.encode(), mode)
