"""A table in words and in a chart: its knots, what it costs, and the cell of one sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data.table import count
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_table
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.exact.table_image import FRACTION_BITS
from rbfhil.export.table_cycles import exported_cycles
from rbfhil.export.table_numbers import packed_outputs, table_bytes
from rbfhil.model.knots import KnotLine, Spacing
from rbfhil.model.model import Core, Model
from rbfhil.model.table import corners, interpolate
from rbfhil.report.chart import MODEL, Chart
from rbfhil.report.page import Block, Grid, figure
from rbfhil.report.plots import MOST_OUTPUTS, by_ratios, label, set_input_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS = 100  # Along each side. Colors blend between them, which is true only over a short way.


@dataclass(frozen=True)
class KnotRow:
    """The knots of one input."""

    input: str
    knots: int
    spacing: Spacing
    step: float
    """In the input's unit, or in octaves."""
    first: float
    last: float

    @classmethod
    def of(cls, table: Model, column: int) -> KnotRow:
        item, knots = table.inputs[column], table.knots[column]
        step = (item.period or 1) / table.network_inputs[column].scale
        first, last = KnotLine(table, column).values[[0, knots - 1]].tolist()
        return cls(item.name, knots, KnotLine(table, column).spacing, step, first, last)

    def __str__(self) -> str:
        knots = f"{self.input} has {self.knots:,} knots"
        if self.spacing == "turn":
            return f"{knots} to a turn, {self.step:g} apart"
        apart = f"{self.step:g} apart"
        if self.spacing == "octaves":
            apart = f"{self.step:g} octaves apart" if self.step > 1 else ""
            apart = apart or f"{1 / self.step:g} to an octave"
        return f"{knots}, {apart}, from {self.first:.7g} to {self.last:.7g}"


@dataclass(frozen=True)
class TableFacts:
    entries: int
    """For each output."""
    axes: list[KnotRow]
    entry_bits: list[int]
    """For each output, in the table's own C file."""
    constant_bytes: int | None
    """Of its entries and its region, there."""
    obstacle: str | None
    """Why it can't have such a file."""
    exported_cycles_by_core: dict[Core, int]

    @classmethod
    def of(cls, model: Model) -> TableFacts | None:
        if not model.is_table:
            return None
        axes = [KnotRow.of(model, column) for column in range(len(model.inputs))]
        try:
            network = compile_table(model)
            widths = [each.width for each in packed_outputs(network)]
            cycles = {core: exported_cycles(model, core) for core in CORES}
        except InputError as error:
            return cls(model.size, axes, [], None, str(error), {})
        return cls(model.size, axes, widths, table_bytes(network), None, cycles)


@dataclass(frozen=True)
class CellCorner:
    """A knot that has a share in one sample."""

    knot: list[int]
    """Along each input, counted from 1."""
    at: list[float]
    share: float
    entries: list[float]
    """For each output."""


def corners_at(table: Model, point: Floats) -> list[CellCorner]:
    """By the device's own arithmetic, so that a sample on a cell's edge has the device's cell."""
    network = compile_table(table)
    positions = np.ldexp(network.positions(network.encode_inputs(point[None])), -FRACTION_BITS)
    (indices,), (shares,) = corners(table.knots, positions)
    along = [KnotLine(table, column).values for column in range(len(table.inputs))]
    found = []
    for index, share in zip(indices[shares > 0], shares[shares > 0].tolist(), strict=True):
        knot = [int(each) for each in np.unravel_index(index, table.knots)]
        at = [float(values[each]) for values, each in zip(along, knot, strict=True)]
        entries = table.weights[:, index].tolist()
        found.append(CellCorner([each + 1 for each in knot], at, share, entries))
    return found


def cell_blocks(table: Model, found: Sequence[CellCorner]) -> Iterator[Block]:
    added = [f"the bias ({', '.join(map(figure, table.bias))})"] * bool(table.bias.any())
    added += [f"the angle of {item.follows}" for item in table.outputs if item.follows]
    plus = "".join(f", plus {each}" for each in dict.fromkeys(added))
    yield f"It takes the entries at the corners of its cell, each by its share{plus}."
    header = ["Knot", *(f"At {item.name}" for item in table.inputs), "Share"]
    rows = [
        [
            ", ".join(map(str, each.knot)),
            *(figure(value, digits=7) for value in each.at),
            figure(each.share),
            *(figure(value, digits=7) for value in each.entries),
        ]
        for each in found
    ]
    yield Grid([*header, *(f"Entry for {item.name}" for item in table.outputs)], rows)


def in_words(model: Model) -> Iterator[str]:
    if not (facts := TableFacts.of(model)):
        return
    yield f"{'; '.join(map(str, facts.axes))}."
    if facts.constant_bytes is None:
        yield f"It can't be exported as C of its own: {facts.obstacle}."
        return
    pairs = zip(facts.entry_bits, model.outputs, strict=True)
    widths = " and ".join(f"{bits} bits for {item.name}" for bits, item in pairs)
    yield (
        f"In its own exported C, an entry has {widths}, and the table takes "
        f"{count(facts.constant_bytes, 'byte')}{' with its region' * bool(model.region)}. "
        "The kernel holds each entry in 32 bits."
    )


def cycles_in_words(table: Model, core: Core | None) -> str:
    cores: list[Core] = [core] if core else ["m4f", "m0plus"]
    in_kernel = " and ".join(f"{worst_cycles(table, c):,} cycles on a {CORES[c]}" for c in cores)
    text = f"Through the kernel, as a unit runs it, a prediction takes at most {in_kernel}"
    if (facts := TableFacts.of(table)) and (own := facts.exported_cycles_by_core):
        text += f". Its own exported C takes {' and '.join(f'{own[each]:,}' for each in cores)}"
    return f"{text} (estimates at zero wait states)."


def charts(table: Model) -> Iterator[Chart]:
    for index in range(min(len(table.outputs), MOST_OUTPUTS)):
        yield _entry_chart(table, index)


def _entry_chart(table: Model, index: int) -> Chart:
    """Of three inputs, it shows the plane at the middle knot of the last."""
    output, inputs = table.outputs[index], len(table.inputs)
    along = [KnotLine(table, column).values[:knots] for column, knots in enumerate(table.knots)]
    grid = table.weights[index].reshape(table.knots) + table.bias[index]
    caption = f"The entries for {output.name}, with a dot for each knot"
    if inputs == 3:
        middle = table.knots[2] // 2
        grid = grid[..., middle]
        caption += f", where {table.inputs[2].name} is {along[2][middle]:g}"
    if output.follows:
        caption += f". The angle of {output.follows} is added to them"

    def draw(panels: Sequence[Axes]) -> None:
        (axes,) = panels
        if inputs == 1:
            axes.plot(along[0], grid, ".-", color=MODEL, linewidth=0.8, markersize=4)
            axes.set_ylabel(label(output))
        else:
            _draw_plane(axes, along[:2], grid, label(output))
            axes.set_ylabel(label(table.inputs[1]))
            if KnotLine(table, 1).spacing == "octaves":
                by_ratios(axes, "y")
        set_input_axis(axes, table, 0)

    return Chart(f"{caption}.", draw, row_inches=2.6 if inputs == 1 else 4.0)


def _draw_plane(axes: Axes, along: Sequence[Floats], grid: Floats, name: str) -> None:
    steps = [np.linspace(0, knots - 1, max(_PIXELS, knots)) for knots in grid.shape]
    positions = np.column_stack([each.ravel() for each in np.meshgrid(*steps)])
    values = interpolate(grid.shape, grid.reshape(1, -1), positions).reshape(len(steps[1]), -1)
    x, y = (np.interp(at, range(len(own)), own) for at, own in zip(steps, along, strict=True))
    mesh = axes.pcolormesh(x, y, values, shading="gouraud", rasterized=True)
    axes.figure.colorbar(mesh, label=name)
    axes.plot(*np.meshgrid(*along), ".", color="white", markersize=2, rasterized=True)
