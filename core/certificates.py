"""When certificates expire. A node has no X.509 library, and `ssl` shows only a peer's dates."""

import re
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

NOTICE = timedelta(days=21)  # under the 30 days at which public certificates renew themselves

_PEM = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)
# In DER, the validity is a sequence of two times, each with a year of two digits or of four
# (RFC 5280, section 4.1.2.5).
_TIME = rb"(?:\x17\x0d|\x18\x0f)(\d{12}|\d{14})Z"
_VALIDITY = re.compile(rb"\x30[\x1e\x20\x22]" + _TIME + _TIME)


def expiry(der: bytes) -> datetime | None:
    if not (validity := _VALIDITY.search(der)):
        return None
    digits = validity[2].decode()
    century = "" if len(digits) == 14 else "19" if digits >= "50" else "20"
    return datetime.strptime(century + digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC)


def expiries(file: Path) -> list[datetime]:
    """Of the certificates in a PEM file, in its order."""
    blocks = _PEM.findall(file.read_text(encoding="latin-1"))
    return [end for block in blocks if (end := expiry(ssl.PEM_cert_to_DER_cert(block)))]


def time_left(end: datetime) -> timedelta:
    return end - datetime.now(UTC)


def expiry_in_words(name: str, end: datetime) -> str:
    verb = "expires" if time_left(end) > timedelta() else "expired"
    return f"{name} {verb} on {end:%Y-%m-%d at %H:%M} UTC"
