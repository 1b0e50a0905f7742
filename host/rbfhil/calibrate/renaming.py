"""The calibrations of models whose names a unit's firmware has dropped.

A renamed model takes any record with its contract, so the place of a calibration in flash does not
say which sensor it is of. Only the user can.
"""

from dataclasses import dataclass

from rbfhil.calibrate.archive import Archive, History
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, is_calibration


@dataclass(frozen=True)
class FormerModel:
    history: History
    waiting: Stamp | None
    """Its last calibration, if that is dormant in the unit, or was set aside by a twin's rescue."""


def former_models(archive: Archive, device: Device) -> dict[str, FormerModel]:
    """By name. It asks each of the unit's models, so call it while none is held."""
    named = [each for each in archive.history().by_model() if each.name]
    histories = [each for each in named if each.name not in device.names]
    dormant = _dormant_calibrations(device) if histories else []
    return {each.name: FormerModel(each, _waiting(each, dormant)) for each in histories}


def dormant_calibration(device: Device) -> Stamp | None:
    """That in the flash of the selected model."""
    stamp = device.stored_stamp() if device.status().has_dormant_model else None
    return stamp if is_calibration(stamp) else None


def owner(former: dict[str, FormerModel], stamp: Stamp | None) -> History | None:
    """The records of the former model whose last calibration this is."""
    return next((each.history for each in former.values() if stamp and each.waiting == stamp), None)


def ways_on(former: dict[str, FormerModel]) -> str:
    """Every name that the sensor may have had, even one with no calibration left to keep."""
    otherwise = "push with --force alone, and calibrate"
    if not former:
        return f"It is of no use here: {otherwise}"
    options = " or ".join(f"--renamed-from {name}" for name in former)
    return (
        f"To `rbfhil push --keep-calibration`, add {options}, but only the name that this very "
        f"sensor had: a calibration's place in flash does not tell. If it had no such name, "
        f"{otherwise}"
    )


def _dormant_calibrations(device: Device) -> list[Stamp]:
    selected, stamps = device.name, []
    for name in device.names:
        device.select(name)
        stamps.append(dormant_calibration(device))
    device.select(selected)
    return [each for each in stamps if each]


def _waiting(history: History, dormant: list[Stamp]) -> Stamp | None:
    held = (each for each in dormant if history.stamp_as_left(each) == each)
    return next(held, history.stamp_as_left() if history.set_aside_by else None)
