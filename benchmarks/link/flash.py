"""The flash that a whole unit takes, with its link and its store."""

from benchmarks._harness import heading, row
from support.applications import HEAT
from support.bare_unit import HEAT_TABLE, LOGGED_HEAT, bare_unit

BUILDS = ("fixed", "m0plus"), ("float32", "m4f"), ("float32", "m0plus")
UNITS = {
    "As exported": (HEAT, (), {}),
    "That installs updates": (HEAT, ("INSTALL",), {}),
    "That learns in service": (HEAT, ("SERVICE",), {}),
    "With a logarithm": (LOGGED_HEAT, (), {}),
    "With a logarithmic output": (HEAT, (), {"with_parts": ["exp"]}),
    "With a backlash": (HEAT, (), {"with_parts": ["backlash"]}),
    "With the guard": (HEAT, (), {"with_parts": ["guard"]}),
    "`--with table`": (HEAT, (), {"with_parts": ["table"]}),
    "`--with all`": (HEAT, (), {"with_parts": ["all"]}),
    "As exported, at `-O2`": (HEAT, (), {"flags": ("-O2",)}),
    "As exported, at `-O0`": (HEAT, (), {"flags": ("-O0",)}),
}


def sizes() -> None:
    titles = (f"{arithmetic} on the {core}" for arithmetic, core in BUILDS)
    heading("Bytes of flash for 8 centers and one input, at -Os", "A unit", *titles)
    for title, (model, defines, options) in UNITS.items():
        built = (bare_unit(model, *build, *defines, **options) for build in BUILDS)
        row(title, *(f"{program.flash_bytes:,}" for program in built))
    heading("Likewise for a table of 33 entries", "A unit", "m0plus", "m4f")
    for title, defines in ("As exported", ()), ("That learns in service", ("SERVICE",)):
        built = (bare_unit(HEAT_TABLE, "fixed", core, *defines) for core in ("m0plus", "m4f"))
        row(title, *(f"{program.flash_bytes:,}" for program in built))
