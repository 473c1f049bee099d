"""From a recording to its cleaned series."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...core.bundle import Bundle
from ...core.manifest import Manifest
from ...core.messages import Incident
from ...core.times import LATEST, from_datetime
from ...gateway.cleaning.cleaner import clean, mark_learning, series_of
from ...gateway.cleaning.series import Series
from ...gateway.store.feedback import Verdict
from ...training.data import Recording
from ...training.data.merge import own_periods
from ...training.prepare.channels import as_declared
from ...training.replay import conform
from ..backtest import backtest


def replayed(recording: Recording, bundle: Bundle | None) -> list[Verdict]:
    """The incidents of a backtest, the oldest first. Where people have judged an incident of the
    recording's own, that takes the place of any which the backtest finds there."""
    played = conform(recording, bundle.manifest) if bundle else recording
    found = backtest(played, bundle).incidents.values()
    if played.tracks.keys() != recording.tracks.keys():
        found = [_of_lone_node(one, *recording.tracks) for one in found]
    judged = [one for one in recording.verdicts if one.false or one.accepted or one.kind]
    new = [Verdict(a) for a in found if not any(_overlap(a, b.incident) for b in judged)]
    return sorted([*judged, *new], key=lambda one: (one.incident.opened, one.incident.id))


def clean_recording(
    recording: Recording, manifest: Manifest | None, verdicts: Sequence[Verdict]
) -> list[Series]:
    specs = {spec.name: spec for spec in manifest.nodes} if manifest else {}
    if len(specs) == len(recording.tracks) == 1:  # a lone file's name says nothing
        specs = dict(zip(recording.tracks, specs.values(), strict=True))
    periods, site = own_periods(recording), list[Series]()
    span = recording.start, recording.stop - recording.period // 2
    for node, track in recording.tracks.items():
        known = {one.name: one for one in specs[node].channels} if node in specs else {}
        channels = [known.get(one.name, one) for one in as_declared(track, {})]
        period = periods.get(node, recording.period)
        for series in series_of(node, channels, period, track.times, track.values, span):
            if series.channel.name not in known:
                mark_learning(series, int(track.times[0]), ignored=bool(known))
            site.append(series)
    clean(site, verdicts)
    return site


def _of_lone_node(incident: Incident, node: str) -> Incident:
    evidence = tuple(replace(one, node=node) for one in incident.evidence)
    return replace(incident, nodes=(node,), evidence=evidence)


def _overlap(one: Incident, other: Incident) -> bool:
    places = [{(e.node, e.channel) for e in each.evidence} for each in (one, other)]
    opened = from_datetime(max(one.opened, other.opened))
    closed = min(from_datetime(each.closed) if each.closed else LATEST for each in (one, other))
    return bool(places[0] & places[1]) and opened <= closed
