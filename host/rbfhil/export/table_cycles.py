"""The most cycles that a table's own C file takes, from its numbers alone."""

from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core, parts_of_table, priced
from rbfhil.exact.table_network import TableNetwork
from rbfhil.export.table_numbers import OctaveSearch, PackedMap, packed_outputs
from rbfhil.model.model import Model


def exported_cycles(table: Model, core: Core) -> int:
    """An estimate at zero wait states, for any input. GCC's code depends on the very constants, so
    on rare tables `rbfhil bench` finds a little more: see `./run bench budget fresh-tables`."""
    return priced(parts_of_export(table), core, "exported table")


def parts_of_export(table: Model) -> dict[str, int]:
    """The kernel's, and what depends on how the file holds its numbers."""
    network = compile_model(table)
    assert isinstance(network, TableNetwork)
    parts, packed, axes = parts_of_table(table), packed_outputs(network), network.axes
    between = [each for each in packed if not each.as_lines]
    search = OctaveSearch.of(axes)
    sides = [side for each in network.maps for side in PackedMap.of(each, axes).sides]
    tries = len(search.shifts) - 1 if search else 0
    followed = [each.circle for each in packed if each.circle.turns]
    return parts | {
        "output between knots": len(between),
        "line between words": sum(each.width == 32 for each in between) * 2 ** (len(axes) - 1),
        "octave's further try": parts["input in octaves"] * tries,
        "period of no power of two": sum(axis.wraps and axis.setting.second > 0 for axis in axes),
        "followed input": len(followed),
        "other turns than one": sum(circle.turns != 1 for circle in followed),
        "period's low half": sum(circle.period % 2**16 > 0 for circle in followed),
        "turn taken off": sum(each.extra_turns for each in packed if each.extra_turns <= 2),
        "output of several turns": sum(each.extra_turns > 2 for each in packed),
        "map's gain": sum(side.gains for side in sides),
    }
