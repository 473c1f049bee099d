"""Where a broker is, and how to prove oneself to it."""

import os
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from .certificates import expiries
from .errors import InputError
from .files import warn_if_exposed

PASSWORD_VARIABLE = "ODDMOTE_PASSWORD"

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    spares: tuple[tuple[str, int], ...] = ()  # other members of its cluster
    retain: bool = True  # a simulation leaves nothing behind on a broker
    files: tuple[Path | None, ...] = ()  # from which another process can make `tls` again
    expiries: tuple[tuple[str, datetime], ...] = ()  # of the certificates in those files

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tls": bool(self.tls)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, tls=_context(*state["files"]) if state["tls"] else None)

    @property
    def addresses(self) -> list[tuple[str, int]]:
        return [(self.host, self.port), *self.spares]

    def url(self, host: str, port: int) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{f'[{host}]' if ':' in host else host}:{port}"

    def __str__(self) -> str:
        return ",".join(self.url(*address) for address in self.addresses)

    @classmethod
    def parse(
        cls,
        urls: str,
        ca_file: Path | None = None,
        cert_file: Path | None = None,
        key_file: Path | None = None,
        password_file: Path | None = None,
    ) -> Self:
        """From one URL, or from several with commas between them."""
        tls, users, hosts, ports = zip(*(_split(u.strip()) for u in urls.split(",")), strict=True)
        if len(set(tls)) > 1 or len(set(users) - {None}) > 1:
            raise InputError("a broker's addresses must agree on mqtt:// or mqtts://, and the user")
        if (ca_file or cert_file or key_file) and not tls[0]:
            raise InputError("a certificate needs a broker that starts with mqtts://")
        username: str | None = next((user for user in users if user), None)
        if password_file and not username:
            raise InputError("a password needs a user: write the broker as mqtts://USER@HOST")
        password = os.environ.get(PASSWORD_VARIABLE)
        if password_file:
            password = password_file.read_text(encoding="utf-8").rstrip("\r\n")
            warn_if_exposed(password_file, "the broker's password")
        files = ca_file, cert_file, key_file
        context = _context(*files) if tls[0] else None
        spares = tuple(zip(hosts[1:], ports[1:], strict=True))
        if key := key_file or cert_file:
            warn_if_exposed(key, "the private key")
        ends = tuple(_expiries(ca_file, cert_file))
        return cls(
            hosts[0], ports[0], context, username, password, spares, files=files, expiries=ends
        )


def _expiries(ca_file: Path | None, cert_file: Path | None) -> Iterator[tuple[str, datetime]]:
    # Any one of the authorities may do, but a client's chain needs every link.
    for file, deciding in ((ca_file, max), (cert_file, min)):
        if file and (ends := expiries(file)):
            yield str(file), deciding(ends)


def _split(url: str) -> tuple[bool, str | None, str, int]:
    # No message repeats the URL, which may hold a password.
    advice = "write the broker as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS"
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        port, host = parts.port, (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise InputError(advice) from None
    if parts.password is not None:
        raise InputError(
            f"put the broker's password in --password-file or {PASSWORD_VARIABLE}, not in its URL"
        )
    if parts.scheme not in _PORTS or not host:
        raise InputError(advice)
    username = unquote(parts.username) if parts.username else None
    return parts.scheme == "mqtts", username, host, port or _PORTS[parts.scheme]


def _context(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> ssl.SSLContext:
    """One that verifies the broker's certificate and its host name."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"cannot read a PEM certificate from {ca_file}: {error}") from error
    # Python 3.13 turns this on, and then refuses an authority that states no key usage, as one
    # made by Mosquitto's manual does. The chain, the dates and the name are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if key_file and not cert_file:
        raise InputError("--key-file needs the --cert-file that belongs to it")
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")  # never prompt
    except OSError as error:
        raise InputError(
            f"cannot use the certificate {cert_file} with the key in {key_file or cert_file}; "
            f"they must be a pair, in PEM, with no passphrase ({error})"
        ) from error
    return context
