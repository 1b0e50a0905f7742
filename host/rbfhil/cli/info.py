"""rbfhil info"""

from collections.abc import Iterable
from dataclasses import asdict

import click
import msgspec
from msgspec import structs

from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import json_option
from rbfhil.cli.output import emit, labelled
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.parts import EVERY_PART, in_order
from rbfhil.link.device import Device
from rbfhil.link.info import USUAL_DESCRIPTION_BYTES, DeviceInfo
from rbfhil.link.service import OBSTACLES, named_counts
from rbfhil.link.unit import Signal, Signals
from rbfhil.model.contract import Contract, ContractSignal, without_unit
from rbfhil.model.model import Model
from rbfhil.protocol.messages import STACK_OVERFLOW, Condition, FeatureFlag, Origin, Stored

_INPUT_COUNTS = (1, 4, 8, 16)
_STORAGE = {
    Stored.NOTHING: "nothing stored",
    Stored.LIVE: "holds the live model",
    Stored.OLDER: "holds the live model as it was at the last save",
    Stored.UNUSABLE: "holds a model that this firmware can't run",
}
_ORIGINS: dict[Origin | None, str] = {
    Origin.FLASH: "flash",
    Origin.FACTORY: "the factory model in the firmware",
    Origin.OLDER_RECORD: "an older record in flash",
    Origin.RAM: "RAM only: a reset loses it",
}


@click.command()
@device_options
@json_option
def command(choice: DeviceChoice, as_json: bool) -> None:
    """Describe a device: which unit it is, what it can hold, and each live model."""
    with choice.open_to_read() as device:
        info, where, condition = device.info, device.where, device.condition()
        models, texts = zip(*(_describe_model(device, name) for name in device.names), strict=True)
    # A unit with a contract takes only models that are named as its own is.
    own_names = condition.live_description_bytes if models[0]["contract"] else 0
    capacity = {
        inputs: info.most_centers(inputs, 1, own_names or USUAL_DESCRIPTION_BYTES)
        for inputs in _INPUT_COUNTS
    }
    entries = info.most_entries(own_names or USUAL_DESCRIPTION_BYTES)
    features = [
        name.lower() for name, flag in FeatureFlag.__members__.items() if flag in info.features
    ]
    health = _health(info, condition)
    facts = {
        **{name: value for name, value in asdict(info).items() if name != "linked"},
        **structs.asdict(condition),
        **health,
        "emulated": info.emulated,
        "where": where,
        "features": features,
        "parts": in_order(info.parts),
        "centers_by_inputs": capacity,
        "table_entries": entries,
        "live_model": models[0]["live_model"],
        "models": models,
    }
    holds = ", ".join(f"{centers} by {inputs}" for inputs, centers in capacity.items() if centers)
    lines = {
        "Device": where,
        "Unique id": info.unique_id,
        "Build": ", ".join(filter(None, [info.build_id, f"protocol {info.protocol}"])),
        "Features": ", ".join(features) or "none",
        "Parts": "all" if info.parts == EVERY_PART else ", ".join(in_order(info.parts)),
        "Holds": holds and f"{holds} (centers by inputs, for one output)",
        "Tables": f"up to {entries:,} entries, for one input and one output" if entries else None,
        **_health_lines(condition.damaged_frames, **health),
    }
    rows = labelled(lines)
    for text in texts:
        rows += ["", *text]
    emit(as_json, facts, rows)


def _health(info: DeviceInfo, condition: Condition) -> dict[str, int | None]:
    """None for what the firmware did not give. A 0 is news only from firmware that diagnoses."""
    diagnoses = FeatureFlag.DIAGNOSIS in info.features or condition.stack_peak > 0
    zero = 0 if diagnoses else None
    return {
        "overruns": condition.overruns or zero,
        "stack_peak": condition.stack_peak or None,
        "crash_address": condition.crash_address or zero,
    }


def _health_lines(
    damaged_frames: int, overruns: int | None, stack_peak: int | None, crash_address: int | None
) -> dict[str, str | None]:
    line = f"{damaged_frames} damaged frames"
    crashes = {None: None, 0: "none", STACK_OVERFLOW: "a stack overflow"}
    return {
        "Line": line if overruns is None else f"{line}, {overruns} overruns",
        "Stack": f"{stack_peak} bytes at most" if stack_peak else None,
        "Last crash": crashes.get(crash_address, f"at address {crash_address or 0:#010x}"),
    }


def _describe_model(device: Device, name: str) -> tuple[dict[str, object], list[str]]:
    """One of the unit's models, as facts and as lines."""
    device.select(name)
    status, contract = device.status(), device.contract
    warnings = [warning] if (warning := device.warning()) else []
    try:
        live = device.live_model()
        outline = _outline(live) if live else None
    except InputError as error:
        live, outline = None, str(error)
    # A record of the first release has no contract, so the device could check only its shape.
    if live and contract and (found := Contract.of(live).differences_from(contract)):
        warnings.append(f"the live model breaks the firmware's contract: {'; '.join(found)}")
    can_store, learning = device.info.can_store, named_counts(device.service_counts())
    obstacle, hindrance = _obstacle(device, live)
    origin, signals = status.origin, device.signals
    dormant = status.has_dormant_model
    dormant_stamp = device.dormant_record().stamp if dormant and device.gives_records else None
    facts = {
        "name": name,
        "live_model": outline,
        "origin": None if origin is None else origin.name.lower(),
        "trouble": status.trouble.name.lower(),
        "warnings": warnings,
        "can_store": can_store,
        "learning": learning or None,
        "obstacle": obstacle,
        "dormant_stamp": msgspec.to_builtins(dormant_stamp),
        **msgspec.to_builtins({"stamp": status.stamp, "contract": contract, "signals": signals}),
    }
    flash = _STORAGE[status.stored] if can_store else "none"
    if dormant and status.stored is Stored.OLDER:
        flash = "holds a model that the application has set aside"
    if dormant_stamp:
        flash += f", from the {dormant_stamp}"
    lines = {
        "Name": None if origin is None else name,
        "Live model": outline or "none",
        "Warning": "; ".join(warnings),
        "Origin": _ORIGINS.get(origin),
        "Made by": str(status.stamp) if status.stamp else None,
        "Flash": None if origin is Origin.OLDER_RECORD else flash,
        "Contract": _promise(contract) if contract else None,
        "Sensors": _signal_line(signals) if signals else None,
        "Learning": _learning_line(learning),
        "Obstacle": hindrance,
    }
    return facts, labelled(lines)


def _listed(items: Iterable[Signal | ContractSignal]) -> str:
    named = ((without_unit(item.name, item.unit), item.unit) for item in items)
    return ", ".join(f"{name} [{unit}]" if unit else name for name, unit in named)


def _signal_line(signals: Signals) -> str:
    parts = [_listed(signals.sensors) or "none"]
    parts += ["a test may set them"] if signals.settable else []
    parts += [f"the application reads {_listed(signals.readings)}"] if signals.readings else []
    return "; ".join(parts)


def _obstacle(device: Device, live: Model | None) -> tuple[str | None, str | None]:
    """To learning in service, by name and in words. The unit's own may be an earlier model's."""
    if (service := device.service()) is None:
        return None, None
    if found := live and service.obstacle_to(compile_model(live)):
        return found, OBSTACLES[found]
    if (status := device.status()).has_dormant_model or status.warning:
        return None, "nothing is saved, as that would hide what is in flash"
    if (last := service.last_obstacle) and last != "none":
        return last, f"at the last sample, {OBSTACLES[last]}"
    return None, None


def _learning_line(counts: dict[str, int]) -> str:
    shown = ((name, count) for name, count in counts.items() if count or name == "learned")
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in shown)


def _promise(contract: Contract) -> str:
    return f"{_listed(contract.outputs)} from {_listed(contract.inputs)}, in {contract.arithmetic}"


def _outline(model: Model) -> str:
    inputs = ", ".join(item.name for item in model.channels)
    outputs = ", ".join(item.name + " (logarithmic)" * item.logarithmic for item in model.outputs)
    return f"{outputs} from {inputs}; {model.size_in_words} in {model.arithmetic}"
