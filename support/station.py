"""A fixture of `native` units, whose simulated sensors feel what a bench applies.

As a program it is `rbfhil`, with units that feel what the file named by its first argument says.
"""

import sys
from pathlib import Path

import msgspec

from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.cli.main import main
from rbfhil.instruments import Bench
from rbfhil.link.device import Device

YEARS = 3
POINTS = [
    {"pressure": pressure, "ambient": ambient}
    for ambient, pressures in ((0, (0, 100, 200)), (30, (200, 100, 0)), (60, (0, 100, 200)))
    for pressure in pressures
]


def feeling(applied, sense=Device.sense):
    """A stand-in for `Device.sense`. `applied` gives a device's kilopascals and degrees."""

    def felt(device):
        if (values := applied(device)) != getattr(device, "felt", None):
            Bench(device, YEARS).apply(*values)
            device.felt = values
            for _ in range(18):  # The firmware's own lag counts readings, and not time.
                sense(device)
            while device.poll_snapshots():  # On a real bench, these came before the soak.
                pass
        return sense(device)

    return felt


def write_procedure(path, sources=(), **keys):
    usual = {"model": str(FACTORY_MODEL), "tolerance": 2.0, "points": POINTS}
    tree = {key: value for key, value in (usual | keys).items() if value is not None}
    tables = {**tree, "source": msgspec.to_builtins(list(sources))}
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in tables.items()), "utf-8")
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(each)}' for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return msgspec.json.encode(value).decode()


if __name__ == "__main__":
    _file = Path(sys.argv[1])
    Device.sense = feeling(lambda _: tuple(map(float, _file.read_text().split())))
    main(sys.argv[2:])
