from contextlib import nullcontext
from pathlib import Path

import click

from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import arithmetic_option, json_option, model_argument
from rbfhil.cli.output import emit, labelled
from rbfhil.cost import Cost, Estimates, cost_of, kernel_flash_bytes
from rbfhil.cost.calls import Cycles
from rbfhil.data.table import count
from rbfhil.errors import RbfhilError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, Core
from rbfhil.exact.network import Network
from rbfhil.link.device import Device
from rbfhil.model.file import load_model
from rbfhil.model.model import Arithmetic

_Facts = dict[str, object]


@click.command()
@model_argument
@device_options
@click.option(
    "--core",
    type=click.Choice(list(CORES), case_sensitive=False),
    help="Estimate cycles for this core, in place of the device's own. It needs no device.",
)
@arithmetic_option
@json_option
def command(
    model_path: Path,
    choice: DeviceChoice,
    core: Core | None,
    arithmetic: Arithmetic | None,
    as_json: bool,
) -> None:
    """Measure what MODEL costs: instructions in QEMU or cycles on a board, and estimated cycles."""
    network = compile_model(load_model(model_path), arithmetic)
    model = network.model
    with nullcontext() if core and not choice.named else choice.open() as device:
        cost = cost_of(network, device, core)
    facts: _Facts = {"arithmetic": model.arithmetic}
    by = "over" if model.is_table else "by"
    shape = f"{model.size_in_words} {by} {count(len(model.inputs), 'input')}"
    lines = {"Model": f"{shape}, {model.arithmetic}"}
    if device:
        _add_counts(facts, lines, cost, device)
    if cost.estimates:
        _add_estimates(facts, lines, cost.estimates)
    else:
        facts |= {"cycles": None, "estimated_cycles": None}
        lines["Estimate"] = f"none: {cost.obstacle}"
    _add_memory(facts, lines, cost, network, device)
    emit(as_json, facts, labelled(lines))


def _add_counts(facts: _Facts, lines: dict[str, str], cost: Cost, device: Device) -> None:
    assert cost.predict is not None
    unit = "instructions" if device.info.emulated else "cycles"
    counts = {"predict": cost.predict, **cost.learning}
    facts |= {"unit": unit, "where": device.where, **device.info.facts()}
    facts["stack_bytes"] = max(counted.stack_bytes for counted in counts.values())
    lines["Ran on"] = device.where
    for name, counted in counts.items():
        facts |= {name: counted.mean, f"{name}_worst": counted.worst}
        lines[_heading(name)] = (
            f"{counted.mean:,.0f} {unit}, worst seen {counted.worst:,}; "
            f"{counted.stack_bytes} bytes of stack"
        )


def _add_estimates(facts: _Facts, lines: dict[str, str], estimates: Estimates) -> None:
    calls: dict[str, Cycles] = {"predict": estimates.predict}
    calls |= {**estimates.learning, "exported": estimates.exported}
    estimated: _Facts = {"core": estimates.core, "wait_states": 0}
    lines["Estimate"] = f"cycles on a {CORES[estimates.core]} at zero wait states"
    for name, cycles in calls.items():
        estimated |= {name: cycles.mean, f"{name}_worst": cycles.worst}
        lines[f"  {_heading(name)}"] = (
            f"about {cycles.mean:,.0f}, and at most {cycles.worst:,} for any input"
        )
    facts |= {"cycles": estimates.predict.worst, "estimated_cycles": estimated}
    facts["exported_instructions"] = estimates.exported.instructions
    facts["exported_flash_bytes"] = estimates.exported_flash_bytes
    lines[f"  {_heading('exported')}"] += f"; {estimates.exported.instructions:,.0f} instructions"


def _add_memory(
    facts: _Facts, lines: dict[str, str], cost: Cost, network: Network, device: Device | None
) -> None:
    is_table = network.model.is_table
    flash = [f"{cost.model_flash_bytes:,} bytes for the model" + " in the kernel" * is_table]
    facts["kernel_flash_bytes"] = None
    if device and device.info.board:
        try:
            kernel = kernel_flash_bytes(device.info.board, network.model)
            facts["kernel_flash_bytes"] = kernel
            flash.append(f"{kernel:,} for the kernel with lms")
        except RbfhilError as error:
            flash.append(f"the kernel's share is unknown ({error})")
    if cost.estimates:
        export = "its own C, with no kernel," if is_table else "the export"
        flash.append(f"{cost.estimates.exported_flash_bytes:,} in all for {export} to predict")
    scratch = 4 * network.work_words
    ram = [f"{scratch:,} bytes of scratch, and {cost.ram_bytes - scratch:,} more to learn"]
    if cost.unit_ram_bytes:
        ram.append(f"{cost.unit_ram_bytes:,} in all for a unit with its link, apart from the stack")
    facts |= {"model_flash_bytes": cost.model_flash_bytes, "ram_bytes": cost.ram_bytes}
    facts["unit_ram_bytes"] = cost.unit_ram_bytes
    lines |= {"Flash": "; ".join(flash), "RAM": "; ".join(ram)}


def _heading(call: str) -> str:
    return {"predict": "Predict", "exported": "Exported C"}.get(call, f"With {call}")
