"""The reference firmware with one fault put into its source."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rbfhil.boards import build, project_root


@dataclass(frozen=True)
class Fault:
    file: str
    right: str
    wrong: str
    board: str = "native"
    flags: tuple = ()

    def build(self):
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder)
            shutil.copy(project_root() / "platformio.ini", project)
            skipped = shutil.ignore_patterns(".pio", "__pycache__")
            shutil.copytree(project_root() / "firmware", project / "firmware", ignore=skipped)
            (path,) = (project / "firmware").rglob(self.file)
            source = path.read_text()
            assert self.right in source, (
                f"{self.file} no longer has the text that this fault alters"
            )
            path.write_text(source.replace(self.right, self.wrong))
            return build(self.board, project=project, flags=["-Wno-error", *self.flags])


FUSED = Fault(
    "rbf_float.h",
    '__asm__("" : FLOAT_REGISTER(rounded));',
    "",
    board="mps2_an386",
    flags=("-ffp-contract=fast",),
)
FROZEN_BIAS = Fault("rbf_float.c", "row[model->padded].real += step;", "")
ONE_ULP_IN_AN_UPDATE = Fault(
    "rbf_float.c",
    "row[model->padded].real += step;",
    "row[model->padded].real += step; static int calls; if (++calls % 700 == 0) row[1].bits++;",
)
ONE_ULP_IN_A_LOADED_WEIGHT = Fault(
    "rbf_requests.c",
    "    return slot->valid ?",
    "    slot->model.learnable[2].bits ^= 1;\n    return slot->valid ?",
)
DISTRIBUTED_SCALING = Fault(
    "rbf_float.h",
    "product(x - row.offset, row.scale)",
    "product(x, row.scale) - product(row.offset, row.scale)",
)
WRONG_POLYNOMIAL = Fault("rbf_power.h", "#define EXP2_C2 ", "#define EXP2_C2 100 + ")
BIAS_ADDED_TWICE = Fault("rbf_float.c", "return sum + bias->real;", "return sum + 2 * bias->real;")
NO_RANGE_FLAG = Fault("rbf_float.h", "*status = RBF_OUT_OF_RANGE;", "")
NO_HOLES = Fault("rbf_range.c", "!is_covered(placing, place)", "false")
WRONG_LOGARITHM = Fault("rbf_stage_log.h", "UINT32_C(11629080)", "UINT32_C(11629580)")
STUCK_DIFFERENCE = Fault("rbf_stage_diff.c", "x->real -= before;", "x->real = before;")
STUCK_DELAY_LINE = Fault(
    "rbf_samples.c",
    "rbf_shift(job->model, job->link->window, inputs);",
    "*job->link->window = *inputs;",
)
WRONG_OCTAVES = Fault("rbf_table.c", "value << 1 >> (32 - FEATURE_BITS)", "value << 1 >> 20 << 12")
NO_WRAP = Fault("rbf_table.h", "? 1 : -(int32_t)lower", "? 1 : 0")
FLAGGED_AT_THE_END = Fault("rbf_table.c", "|| x > INPUT_MAX(row))", "|| x >= INPUT_MAX(row))")
WRONG_ON_A_KNOT = Fault(
    "rbf_table.c",
    "+ high * fraction + ",
    "+ high * fraction + (!fraction && position->bits) + ",
)
TRUNCATED_ENTRY = Fault("rbf_table_learning.c", " + 0x8000) >> 16", ") >> 16")
WRONG_FOR_RARE_INPUTS = Fault(
    "rbf_float.h",
    "*clamped = u;",
    "*clamped = magnitude(x) % 40009 == 7 ? u + 0.01f : u;",
)
