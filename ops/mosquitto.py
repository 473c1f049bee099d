"""Mosquitto's config and ACL for one site. A client's name is the one in its certificate."""

import getpass
import re
from collections.abc import Iterable
from pathlib import PurePath

from ..core.errors import InputError
from ..core.messages import MAX_MESSAGE
from ..core.topics import Topics

# A node's name is percent-encoded, so none can have a colon in it.
GATEWAY, OPERATOR, VIEWER = "oddmote:gateway", "oddmote:operator", "oddmote:viewer"
BRIDGE = "oddmote:bridge:"  # and then its name
_BEGIN = (
    "# The bridges. `oddmote init` writes this part anew each time, so make no changes in it.\n"
)
_END = "# End of the bridges.\n"
# As in deploy/oddmote-broker.service.
SERVICE_FILES, SERVICE_STATE = PurePath("/etc/oddmote/broker"), PurePath("/var/lib/oddmote-broker")


def service_config(port: int, local: bool) -> str:
    return _config(port, local, SERVICE_FILES, SERVICE_STATE)


def standalone_config(port: int, local: bool, folder: PurePath) -> str:
    return f"{_config(port, local, folder, folder)}user {getpass.getuser()}\n"


def _config(port: int, local: bool, files: PurePath, state: PurePath) -> str:
    return f"""\
listener {port}{" 127.0.0.1" * local}
cafile {files}/ca.crt
certfile {files}/broker.crt
keyfile {files}/broker.key
require_certificate true
use_identity_as_username true

# The rest applies to every listener, so this file is for a Mosquitto of its own, not for conf.d.
allow_anonymous false
# Mosquitto 2.1 deprecates acl_file for a plugin that 2.0 lacks. From 3.0 on, write instead:
#   plugin /PATH/TO/mosquitto_acl_file.so
#   plugin_opt_acl_file {files}/acl
acl_file {files}/acl

max_packet_size {MAX_MESSAGE + 4096}
max_queued_messages 20000
set_tcp_nodelay true

# Deployments wait here for nodes that are offline.
autosave_interval 300
persistence true
persistence_location {state}/
"""


def apparmor_rules(folder: PurePath) -> str:
    """AppArmor's profile for Mosquitto, which Ubuntu enforces, admits only Mosquitto's folders."""
    literal = re.sub(r'[][{}*?^"\\,@]', lambda sign: f"\\{sign[0]}", str(folder))
    return f"""\
# For /etc/apparmor.d/local/mosquitto: oddmote's broker as a service, and as started by hand.
{SERVICE_FILES}/* r,
{SERVICE_STATE}/mosquitto.db{{,.new}} rwk,
"{literal}/*" r,
"{literal}/mosquitto.db{{,.new}}" rwk,
"""


def acl(topics: Topics) -> str:
    root = topics.root
    return f"""\
# A node may use only the topics under its own name, so a new node needs no rule of its own.
pattern write {root}/nodes/%u/reports
pattern write {root}/nodes/%u/status
pattern write {root}/nodes/%u/holding
pattern readwrite {root}/nodes/%u/echo
pattern read {root}/nodes/%u/ack
pattern read {root}/nodes/%u/refill
pattern read {root}/nodes/%u/order
pattern read {root}/nodes/%u/model/#
# Mosquitto warns that this has no %u, but only a pattern applies to every user.
pattern read {root}/gateway/status

user {GATEWAY}
topic read {root}/#
topic write {root}/nodes/+/ack
topic write {root}/nodes/+/refill
topic write {root}/nodes/+/condition
topic write {root}/nodes/+/quality
topic write {root}/gateway/status
topic write {root}/gateway/holding
topic write {root}/incidents/+
topic readwrite homeassistant/#

user {OPERATOR}
topic read {root}/#
topic write {root}/echo
topic write {root}/nodes/+/refill
topic write {root}/nodes/+/order
topic write {root}/nodes/+/model/#
topic write {root}/gateway/order
topic write {root}/gateway/model/#

user {VIEWER}
topic read {root}/incidents/+
topic read {root}/nodes/+/status
topic read {root}/nodes/+/condition
topic read {root}/nodes/+/quality
topic read homeassistant/#
topic write homeassistant/status

# To shut out a lost node, add these two lines with its name, and reload Mosquitto:
# user attic
# topic deny #
"""


def with_bridges(acl: str, topics: Topics, bridges: Iterable[str], nodes: Iterable[str]) -> str:
    """The ACL with its part for the bridges brought up to date, and all else as it was. A bridge
    cannot know its devices beforehand, so it may be any node but these. Names are topic levels."""
    root = topics.root
    rules = [
        *(f"write {root}/nodes/+/{leaf}" for leaf in ("reports", "status", "holding")),
        *(f"read {root}/nodes/+/{leaf}" for leaf in ("ack", "refill", "order", "model/#")),
        f"read {topics.gateway_status}",
        *(f"deny {root}/nodes/{node}/#" for node in sorted(nodes)),
    ]
    lines = "".join(f"topic {rule}\n" for rule in rules)
    part = "".join(f"user {BRIDGE}{name}\n{lines}" for name in sorted(bridges))
    before, found, rest = acl.partition(_BEGIN)
    if found and _END not in rest:
        raise InputError(f"the broker's acl has lost the line {_END.strip()!r}: put it back")
    if not found and not part:
        return acl
    return "".join([before, "" if found else "\n", _BEGIN, part, _END, rest.partition(_END)[2]])


def bridges_in(acl: str) -> set[str]:
    part = acl.partition(_BEGIN)[2].partition(_END)[0]
    return set(re.findall(rf"^user {BRIDGE}(.+)$", part, re.M))


def nodes_in(acl: str) -> set[str]:
    """Those that the bridges are kept from."""
    part = acl.partition(_BEGIN)[2].partition(_END)[0]
    return set(re.findall(r"^topic deny .*/nodes/([^/]+)/#$", part, re.M))
