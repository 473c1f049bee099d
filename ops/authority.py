"""A site's own certificate authority."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..core.errors import InputError
from ..core.files import PRIVATE, write_atomically

# A Pi has no clock chip, and must be able to connect before it has learned the date.
VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
LIFE = timedelta(days=20 * 365)

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, folder: Path, *, create: bool) -> None:
        """The one in this folder. With `create`, a folder that has none gets a new one."""
        key_file, self.file = folder / "ca.key", folder / "ca.crt"
        if create and not self.file.exists():
            key, name = _new_key(key_file), _name("oddmote site authority")
            usage = x509.KeyUsage(
                False, False, False, False, False, True, True, False, False
            )  # signs
            builder = _builder(name, key).issuer_name(name).add_extension(usage, critical=True)
            builder = builder.add_extension(x509.BasicConstraints(True, 0), critical=True)
            write_atomically(self.file, builder.sign(key, hashes.SHA256()).public_bytes(_PEM))
        for file in (self.file, key_file):
            if not file.exists():
                raise InputError(
                    f"there is no {file}, and only the site's own authority can admit a member: "
                    "put it back, or name its folder with --authority"
                )
        try:
            loaded = serialization.load_pem_private_key(key_file.read_bytes(), None)
            certificate = x509.load_pem_x509_certificate(self.file.read_bytes())
            if not isinstance(loaded, ec.EllipticCurvePrivateKey):
                raise ValueError("its key is of another kind")
            if loaded.public_key() != certificate.public_key():
                raise ValueError("its key and its certificate are not a pair")
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot use the authority in {folder}: {error}") from error
        self._key, self._name = loaded, certificate.subject

    def issue(self, stem: Path, name: str, hosts: Sequence[str] = ()) -> None:
        """Write `stem.key` and `stem.crt`: a server's if it has hosts, and otherwise a client's."""
        key = _new_key(stem.with_suffix(".key"))
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        extensions: list[x509.ExtensionType] = [
            x509.BasicConstraints(False, None),
            x509.ExtendedKeyUsage([purpose]),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *([x509.SubjectAlternativeName(map(_host, hosts))] if hosts else []),
        ]
        builder = _builder(_name(name), key).issuer_name(self._name)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        certificate = builder.sign(self._key, hashes.SHA256())
        write_atomically(stem.with_suffix(".crt"), certificate.public_bytes(_PEM))


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    write_atomically(path, key.private_bytes(_PEM, *plain), PRIVATE)
    return key


def _builder(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(VALID_FROM)
        .not_valid_after(datetime.now(UTC) + LIFE)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
