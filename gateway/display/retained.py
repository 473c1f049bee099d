"""How a site is doing, from what its broker retains, for an operator who lacks the store.

The broker knows nothing of mutes, verdicts, cover or the gateway's counts, and a node's last
contact is by the node's own clock.
"""

from collections.abc import Mapping
from contextlib import suppress

from ...core.errors import InputError
from ...core.messages import GatewayStatus, Incident, NodeStatus, from_json
from ...core.topics import Topics
from ..store.feedback import Verdict
from .overview import SiteView, node_view, troubles_of, urgency


def subscriptions(topics: Topics) -> list[str]:
    return [topics.gateway_status, topics.every_node("status"), topics.incident("+")]


def survey_retained(topics: Topics, retained: Mapping[str, bytes], now: int) -> SiteView:
    gateway, incidents = GatewayStatus("offline"), list[Verdict]()
    statuses: dict[str, NodeStatus] = {}
    for topic, payload in retained.items():
        with suppress(InputError):
            if topic == topics.gateway_status:
                gateway = from_json(payload, GatewayStatus)
            elif topic.startswith(topics.incident("")):
                incidents.append(Verdict(from_json(payload, Incident)))
            else:
                statuses[topics.parse(topic)[0]] = from_json(payload, NodeStatus)
    still_open = [one for one in incidents if not one.incident.closed]
    still_open.sort(key=lambda one: one.incident.opened, reverse=True)
    troubles = troubles_of(still_open)
    nodes = [
        node_view(name, (min(status.clock, now), status), troubles.get(name, []), now)
        for name, status in statuses.items()
    ]
    return SiteView(
        site=topics.site,
        gateway=gateway.state,
        bundle=gateway.bundle or None,
        state=None,
        muted_until=None,
        counters={},
        incidents=still_open,
        nodes=sorted(nodes, key=urgency),
    )
