"""Which node each device is. A node keeps its first name, and so its history, through renames."""

import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from ...core.errors import OddmoteError
from ...core.files import write_atomically
from .device import Device
from .dialect import Update

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, path: Path, prefix: str, has_left: Callable[[str], bool]) -> None:
        self._path, self._prefix, self._has_left = path, prefix, has_left
        self.devices: dict[str, Device] = {}  # by node
        self.unsaved = False  # whether it has news of who is who
        self._by_address: dict[str, Device] = {}
        try:
            stored = msgspec.msgpack.decode(path.read_bytes(), type=list[Device])
        except FileNotFoundError:
            return
        except msgspec.DecodeError as error:
            raise OddmoteError(
                f"{path} is damaged ({error}). Remove it to find the devices afresh; those that "
                "have been renamed then become new nodes"
            ) from error
        for device in stored:
            self.add(device)

    def find(self, update: Update) -> Device:
        """The device that the update is about, or else a new one that has yet to be added."""
        if device := self._by_address.get(update.address):
            return device
        node = self._prefix + update.name
        if not (namesake := self.devices.get(node)):
            return Device(node, update.address)
        if not update.address:
            return namesake
        if namesake.address and not self._has_left(namesake.address):
            return Device(f"{node}-{update.address}", update.address)
        if namesake.address:
            log.info(
                "%s takes the place of %s as the node %r", update.address, namesake.address, node
            )
            del self._by_address[namesake.address]
        namesake.address = update.address
        self.add(namesake)
        return namesake

    def add(self, device: Device) -> None:
        self.devices[device.node], self.unsaved = device, True
        if device.address:
            self._by_address[device.address] = device

    def save(self) -> None:
        self.unsaved = False
        write_atomically(self._path, msgspec.msgpack.encode(list(self.devices.values())))
