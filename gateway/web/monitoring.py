"""For the machines that watch the gateway: `/healthz`, and `/metrics` for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from ..display.overview import UNREACHABLE, SiteView, broker_lost, running, survey
from ..store.journal import wall_clock
from .replies import json, sites_of

_SITE = {
    "gateway_up": "Whether the site's gateway has written to the store within a minute.",
    "broker_up": "Whether the site's gateway is at work and has its broker.",
    "open_incidents": "Incidents that are open.",
    "open_major_incidents": "Major incidents that are open.",
    "budget": "The false incidents per node-week at which the limits aim.",
}
_NODE = {
    "node_open_incidents": "Open incidents that the node is in.",
    "node_last_contact_seconds": "When the node was last heard, as Unix time.",
    "node_backlog_reports": "Reports that wait on the node.",
    "node_dropped_reports": "Reports that the node has lost for good.",
    "node_warnings": "Warnings about the node.",
}
# These start at 0, since Prometheus sees no increase in a series' first sample.
_EVENTS = dict.fromkeys(("reports", "late", "refused", "deferred", "store_failures", "setbacks"), 0)


def health(request: Request) -> Response:
    """Well if the store answers and a gateway has its broker. `/metrics` tells the sites apart."""
    now = wall_clock()
    working = [history for history in sites_of(request) if running(history, now)]
    if any(not broker_lost(history, now) for history in working):
        return json({"status": "ok"}, 200)
    return json({"status": UNREACHABLE if working else "no gateway is running"}, 503)


def metrics(request: Request) -> Response:
    views = [survey(history, wall_clock()) for history in sites_of(request)]
    return Response(generate_latest(_Sites(views)), media_type=CONTENT_TYPE_LATEST)


@dataclass
class _Sites(Collector):
    views: list[SiteView]

    def collect(self) -> Iterator[Metric]:
        of_site, of_node = _gauges(_SITE, "site"), _gauges(_NODE, "site", "node")
        (states,) = _gauges({"nodes": "Nodes in each state."}, "site", "state")
        meaning = "Channels that are not watched fully. A node as a whole counts as one."
        (cover,) = _gauges({"node_cover_gaps": meaning}, "site", "node", "extent", "reason")
        events = CounterMetricFamily(
            "oddmote_events", "What the gateway has counted.", labels=["site", "event"]
        )
        for view in self.views:
            up = view.gateway == "online"
            major = sum(one.incident.severity == "major" for one in view.incidents)
            figures = up, up and not view.broker_lost, len(view.incidents), major, view.budget or 0
            _add(of_site, [view.site], *figures)
            for state, count in view.counts.items():
                states.add_metric([view.site, state], count)
            for event, count in (_EVENTS | view.counters).items():
                events.add_metric([view.site, event], count)
            for node in view.nodes:
                heard = node.last_contact.timestamp() if node.last_contact else 0
                values = len(node.incidents), heard, node.backlog, node.dropped, len(node.warnings)
                _add(of_node, [view.site, node.node], *values)
                for gap, count in Counter((one.extent, one.reason) for one in node.cover).items():
                    cover.add_metric([view.site, node.node, *gap], count)
        yield from (*of_site, states, events, *of_node, cover)


def _gauges(meanings: dict[str, str], *labels: str) -> list[GaugeMetricFamily]:
    return [GaugeMetricFamily(f"oddmote_{k}", text, labels=labels) for k, text in meanings.items()]


def _add(gauges: list[GaugeMetricFamily], labels: list[str], *values: float) -> None:
    for gauge, value in zip(gauges, values, strict=True):
        gauge.add_metric(labels, value)
