"""A device with the machinery of a node around it, on the bridge's one link."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...core.errors import InputError
from ...core.link import Link, Message
from ...core.manifest import Channel
from ..clock import wall_clock
from ..outbox import Outbox
from ..reporter import Reporter
from ..settings import NodeSettings
from ..sources.jsonlines import Reading
from .device import Device
from .dialect import Update


class _SparingOutbox(Outbox):
    """Its file is open only while in use. Hundreds of open ones would take more memory than the
    models do, and more descriptors than the MQTT client's `select` can get past."""

    def release(self) -> None:
        self._spool.release()


class HostedNode:
    def __init__(self, device: Device, settings: NodeSettings, link: Link) -> None:
        self.device, self._period = device, settings.period
        self.bridge_warnings: Iterable[str] = ()
        settings.state.mkdir(parents=True, exist_ok=True)
        self._outbox = _SparingOutbox(settings.state / "outbox.db", settings.outbox_size << 20)
        self._outbox.notices.prefix = f"{device.node}: "
        # The channels that the device has not mentioned yet are missing, and no reason to refuse.
        wanted = settings.bundle.manifest.nodes[0].channels if settings.bundle else ()
        channels = [Channel(one.name) for one in wanted if one.name not in device.fields]
        channels += device.channels
        try:
            self.reporter = Reporter(settings, channels, self._outbox, link)
        except InputError as error:
            self._outbox.notices.add("model", f"cannot use --bundle: {error}")
            settings = replace(settings, bundle=None)
            self.reporter = Reporter(settings, device.channels, self._outbox, link)
        self.reporter.uplink.warnings = self._warnings
        self.turn([], None)

    @property
    def period(self) -> int:
        """That of the model or else of the user; 0 leaves it to the device."""
        return self.reporter.runner.period or self._period or 0

    def take(self, update: Update, now: int, listening_since: int) -> None:
        self._report(self.device.take(update, now, listening_since, self.period))

    def turn(self, messages: Sequence[Message], now: int | None) -> None:
        """Handle the site's messages to this node. Given the time, also make a due reading."""
        if now:
            self._report(self.device.due(now, self.period))
        self.reporter.listen(messages)
        self._outbox.release()

    def _report(self, readings: Sequence[Reading]) -> None:
        if readings:
            self.reporter.declare(self.device.channels)
            self.reporter.report(readings)
            self._outbox.release()

    def _warnings(self) -> Iterator[str]:
        yield from self.bridge_warnings
        yield from self.device.warnings(wall_clock())
        yield from self._outbox.notices
