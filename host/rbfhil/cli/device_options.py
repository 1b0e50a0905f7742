"""The options that name a device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from rbfhil.cli.options import EXISTING_FILE, FILE, option_group
from rbfhil.connect import open_device
from rbfhil.errors import UNCHANGED, unit_is
from rbfhil.link.device import Device
from rbfhil.link.port import BAUD


@dataclass(frozen=True)
class DeviceChoice:
    qemu: str | None
    port: str | None
    firmware: Path | None
    baud: int
    traffic: Path | None

    @property
    def named(self) -> bool:
        return self.qemu is not None or self.port is not None

    def open(self) -> AbstractContextManager[Device]:
        return open_device(**vars(self))

    @contextmanager
    def open_to_read(self) -> Iterator[Device]:
        """For a command that stores nothing on the unit. A failure says so."""
        with self.open() as device, unit_is(UNCHANGED):
            yield device


device_options = option_group(
    "choice",
    DeviceChoice,
    click.option("--qemu", metavar="BOARD", help="Build for BOARD and run it in QEMU."),
    click.option("--port", metavar="PORT", help="A serial port, a pyserial URL, or auto."),
    click.option(
        "--firmware",
        type=EXISTING_FILE,
        help="With --qemu: run this ELF in place of the reference firmware.",
    ),
    click.option("--baud", type=click.IntRange(300, 20_000_000), default=BAUD, metavar="RATE"),
    click.option("--traffic", type=FILE, help="Append every byte on the line to this log."),
)
