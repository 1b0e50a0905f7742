"""Opens a device, in QEMU or on a port. Neither ever stands in for the other."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rbfhil import boards
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core
from rbfhil.files import PathLike
from rbfhil.link.channel import PATIENCE_SECONDS, Channel
from rbfhil.link.device import Device
from rbfhil.link.info import DeviceInfo
from rbfhil.link.port import BAUD, Port
from rbfhil.link.traffic import Traffic
from rbfhil.model.model import Arithmetic, Model
from rbfhil.protocol.messages import FeatureFlag

if TYPE_CHECKING:
    from rbfhil.cost import Cost


class ConnectedDevice(Device):
    """A device as users get it, under the name `api.Device`: the link's, with the estimator."""

    def cost(
        self, model: Model, arithmetic: Arithmetic | None = None, *, core: Core | None = None
    ) -> "Cost":
        """What `rbfhil bench` shows. Cycles are estimated for `core`, or else this device's own."""
        from rbfhil.cost import cost_of  # Its emulator is slow to import.

        return cost_of(compile_model(model, arithmetic), self, core)

    def _identify(self) -> DeviceInfo:
        """Firmware may not know that it is emulated, but its emulator does."""
        info = super()._identify()
        if boards.leads_to_emulator(self.channel.port.name):
            return replace(info, features=info.features | FeatureFlag.EMULATED)
        return info


@contextmanager
def open_device(
    *,
    qemu: str | None = None,
    port: str | None = None,
    firmware: PathLike | None = None,
    baud: int = BAUD,
    traffic: PathLike | None = None,
    patience: float = PATIENCE_SECONDS,
) -> Iterator[ConnectedDevice]:
    """Connect to the board `qemu` in an emulator, or to whatever is on `port`.

    `firmware` is an ELF to emulate in place of the reference firmware, `traffic` a file for the log
    of the line, and `patience` the seconds for which the line may make no progress.
    """
    if (qemu is None) == (port is None):
        raise InputError("name one device: either --qemu BOARD or --port PORT")
    if firmware is not None and qemu is None:
        raise InputError("a firmware file can only be run with --qemu")
    with ExitStack() as stack:
        log = stack.enter_context(closing(Traffic(traffic)))
        if qemu is not None:
            image = None if firmware is None else Path(firmware)
            emulator = stack.enter_context(boards.emulate(qemu, firmware=image))
            channel = Channel(Port(lambda: emulator.port, baud), log, patience, emulator.failure)
            place = "a process on this computer" if qemu == "native" else "QEMU"
        else:
            locate = boards.auto_port if port == "auto" else lambda: str(port)
            channel, place = Channel(Port(locate, baud), log, patience), None
        stack.callback(channel.port.close)
        stack.callback(channel.disconnect)
        yield ConnectedDevice(channel, place)
