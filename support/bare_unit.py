"""Links tests/c/link/bare_unit.c around a model, to see what a unit takes."""

import atexit
import math
import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from rbfhil.conformance.models import random_table
from rbfhil.cost.program import build_program, compile_objects
from rbfhil.exact.compiler import compile_model
from rbfhil.export import export
from rbfhil.model.model import Feature, Input
from rbfhil.model.stages import Logarithm
from support.applications import HEAT
from support.link_programs import INCLUDES, LIBRARIES, PROGRAMS

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
_LOGARITHM = Feature("counts", 7.2, 1.0, math.log(500), math.log(3500), (Logarithm(),))
LOGGED_HEAT = replace(
    HEAT, inputs=(Input("counts", 0.0, 1.0, 500.0, 3500.0),), features=(_LOGARITHM,)
)
HEAT_TABLE = replace(random_table({"counts": 33}), outputs=HEAT.outputs)


def bare_unit(model, arithmetic, core, *defines, with_parts=(), flags=("-Os",)):
    """The `Executable`. `defines` are for the program, and `flags` for the libraries too."""
    model = compile_model(model, arithmetic).model
    defines += ("FIXED",) * (arithmetic == "fixed")
    with tempfile.TemporaryDirectory() as folder:
        export(model, folder, unit=True, with_parts=with_parts)
        sources = [PROGRAMS / "bare_unit.c", Path(folder, "model.c"), *_libraries(core, flags)]
        own = [f"-I{folder}", *(f"-D{name}" for name in defines)]
        return build_program(core, sources, ["main"], [*STRICT, *INCLUDES, *flags, *own])


@cache
def _libraries(core, flags):
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return compile_objects(core, sorted(LIBRARIES.glob("*/src/*.c")), folder, [*INCLUDES, *flags])
