"""Mosquitto's config and ACL for one site. A client's name is the one in its certificate."""

import getpass
from pathlib import PurePath

from ..core.messages import MAX_MESSAGE
from ..core.topics import Topics

# A node's name is percent-encoded, so none can have a colon in it.
GATEWAY, OPERATOR, VIEWER = "oddmote:gateway", "oddmote:operator", "oddmote:viewer"
SERVICE_FOLDER = PurePath("/etc/mosquitto/oddmote")


def service_config(port: int, local: bool, folder: PurePath = SERVICE_FOLDER) -> str:
    """For the system's Mosquitto, whose own config sets its user and its persistence."""
    return f"""\
listener {port}{" 127.0.0.1" * local}
cafile {folder}/ca.crt
certfile {folder}/broker.crt
keyfile {folder}/broker.key
require_certificate true
use_identity_as_username true
allow_anonymous false
acl_file {folder}/acl

max_packet_size {MAX_MESSAGE + 4096}
max_queued_messages 20000
set_tcp_nodelay true
autosave_interval 300
"""


def standalone_config(port: int, local: bool, folder: PurePath) -> str:
    return f"""\
{service_config(port, local, folder)}
# Deployments wait here for nodes that are offline.
persistence true
persistence_location {folder}/
user {getpass.getuser()}
"""


def acl(topics: Topics) -> str:
    root = topics.root
    return f"""\
# A node may use only the topics under its own name, so a new node needs no change here.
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
topic read homeassistant/#
topic write homeassistant/status

# To shut out a lost node, add these two lines with its name, and reload Mosquitto:
# user attic
# topic deny #
"""
