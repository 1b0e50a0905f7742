"""The most cycles that a table's own C file takes, from its numbers alone."""

from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core, parts_of_table, priced
from rbfhil.exact.table_network import TableNetwork
from rbfhil.export.table_numbers import OctaveSearch, PackedMap, packed_outputs
from rbfhil.model.model import Model


def exported_cycles(table: Model, core: Core) -> int:
    """An estimate at zero wait states, for any input, and never below `rbfhil bench`'s."""
    return priced(parts_of_export(table), core, "exported table")


def parts_of_export(table: Model) -> dict[str, int]:
    """The kernel's, and what depends on how the file holds its numbers."""
    network = compile_model(table)
    assert isinstance(network, TableNetwork)
    parts, packed, axes = parts_of_table(table), packed_outputs(network), network.axes
    between = [each for each in packed if not each.as_lines]
    search = OctaveSearch.of(axes)
    sides = [side for each in network.maps for side in PackedMap.of(each, axes).sides]
    return parts | {
        "output between knots": len(between),
        "line between words": sum(each.width == 32 for each in between) * 2 ** (len(axes) - 1),
        "octave's further try": parts["input in octaves"] * (len(search.shifts) - 1)
        if search
        else 0,
        "followed input": sum(bool(each.circle.turns) for each in packed),
        "output of several turns": sum(each.extra_turns > 2 for each in packed),
        "map's gain": sum(len(side.terms) for side in sides),
        "input's mix with a map": len(axes) * parts["region"],
    }
