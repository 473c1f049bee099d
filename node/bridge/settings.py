"""What a user can say about a bridge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from ...core.broker import Broker
from ...core.bundle import Bundle
from ...core.errors import InputError
from ..settings import NodeSettings
from .dialect import Dialect
from .lorawan import ChirpStack, ThingsStack
from .plain import PlainJson
from .statestream import StateStream
from .zigbee2mqtt import Zigbee2Mqtt

DIALECTS: Mapping[str, Callable[[str | None], Dialect]] = {
    "zigbee2mqtt": Zigbee2Mqtt,
    "chirpstack": ChirpStack,
    "ttn": ThingsStack,
    "home-assistant": StateStream,
}


@dataclass(frozen=True)
class BridgeSettings:
    dialect: Dialect
    source: Broker | None  # where the devices are, if not on the site's broker
    prefix: str
    ignore: tuple[str, ...]
    max_devices: int
    bundle: Bundle | None
    nodes: NodeSettings  # what all of its nodes share

    @classmethod
    def parse(
        cls,
        devices: str | None,
        topic: str | None,
        base_topic: str | None,
        source: str | None,
        prefix: str,
        ignore: tuple[str, ...],
        max_devices: int,
        bundle: Path | None,
        **rest: Any,
    ) -> Self:
        if devices and topic is None:
            if base_topic and set(base_topic) & set("+#\0"):
                raise InputError("--base-topic cannot have a wildcard")
            dialect = DIALECTS[devices](base_topic and base_topic.rstrip("/"))
        elif topic is not None and not devices and not base_topic:
            dialect = PlainJson(topic)
        else:
            raise InputError("give either --devices, with its --base-topic if need be, or --topic")
        files = {
            name.removeprefix("from_"): rest.pop(name)
            for name in list(rest)
            if name.startswith("from_")
        }
        # Like lines on standard input, a device's readings set their own pace.
        nodes = NodeSettings.parse("bridge", None, ["stdin"], **rest)
        if not source and any(files.values()):
            raise InputError("the credentials of a second broker need its address in --from")
        other = Broker.parse(source, **files) if source else None
        if other and nodes.broker.username and not files["password_file"]:
            other = replace(other, password=None)  # the one in the environment is the site's
        return cls(
            dialect, other, prefix, ignore, max_devices, bundle and Bundle.load(bundle), nodes
        )

    def ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.ignore)

    def of_node(self, name: str, *, keeps_model_loaded: bool) -> NodeSettings:
        # A device's name is anyone's text, and so is kept out of paths.
        state = self.nodes.state / "nodes" / sha256(name.encode()).hexdigest()[:16]
        bundle = self.bundle
        modelled = bundle and any(spec.name == name for spec in bundle.manifest.nodes)
        own = bundle.part(name) if bundle and modelled else None
        return replace(
            self.nodes, name=name, state=state, bundle=own, keeps_model_loaded=keeps_model_loaded
        )
