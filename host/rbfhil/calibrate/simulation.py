"""The factory's model for the emulated firmware's drifting sensor."""

from pathlib import Path

from rbfhil.deploy import make_live
from rbfhil.errors import InputError
from rbfhil.link.device import Device
from rbfhil.model.contract import by_bare_name
from rbfhil.model.file import load_model
from rbfhil.model.model import Model

FACTORY_MODEL = Path(__file__).with_name("simulated_sensor.json")


def give_factory_model(device: Device, own: Model | None = None) -> None:
    """Or the user's `own` model of this sensor. A unit that has a model for it keeps that."""
    factory, live = load_model(FACTORY_MODEL), device.live_model()
    if own and (names := list(by_bare_name(own.channels))) != list(by_bare_name(factory.channels)):
        raise InputError(
            f"--simulate has a sensor that gives {' and '.join(by_bare_name(factory.channels))}, "
            f"and this model takes {' and '.join(names)}"
        )
    if live is None:
        make_live(own or factory, device)
    elif list(by_bare_name(live.channels)) != list(by_bare_name(factory.channels)):
        raise InputError("--simulate needs a fresh unit: this one holds another sensor's model")
