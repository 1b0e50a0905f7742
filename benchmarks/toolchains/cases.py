"""Models, rules and awkward samples as a C array, with the reference's checksum for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rbfhil.arrays import Words
from rbfhil.conformance.models import logarithmic, random_model, signal_paths, tables
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.export import export
from rbfhil.model.model import Model
from rbfhil.verify.samples import drifted_targets, edge_inputs, ordinary_inputs
from support.table_shapes import typical_tables, with_width

# Few enough that all the cases fit in the 64 KB of flash that an AVR's pointer reaches.
ORDINARY_SAMPLES, EDGE_SAMPLES = 24, 30


@dataclass(frozen=True)
class Case:
    name: str
    is_fixed: bool
    words: list[int]
    """In the order that checker/cases.c takes them."""
    largest_array: int
    checksum: str


def write_cases(folder: Path) -> list[Case]:
    """Write cases.h and the exports, and return all that the checker will report on."""
    cases = [_case(*settings) for settings in _settings()]
    (folder / "cases.h").write_text(_as_header(cases))
    for arithmetic in "fixed", "float32":
        model = random_model(2, 5, linear=True)
        export(model, folder / arithmetic, name=arithmetic, arithmetic=arithmetic)
        cases.append(Case(f"the export in {arithmetic}", arithmetic == "fixed", [], 0, "0" * 8))
    exported = {
        "line": typical_tables()["3 knots"],
        "decades": typical_tables()["5 decades"],
        "mapped": with_width(tables()["map"], 8, 32),
        "wrapped": with_width(tables()["periodic"], 16),
    }
    for name, table in exported.items():
        export(table, folder / "tables", name=name)
        cases.append(Case(f"the exported table {name}", True, [], 0, "0" * 8))
    return cases


def _as_header(cases: list[Case]) -> str:
    words = ",\n".join(f"{word:#x}" for case in cases for word in case.words)
    return (
        f"#define CASE_COUNT {len(cases)}\n"
        f"#define MOST_WORDS {max(case.largest_array for case in cases)}\n"
        f"static const uint32_t CASES[] PROGMEM = {{{words}}};\n"
    )


def _settings() -> Iterator[tuple[str, Model, Learning]]:
    plain, paths = random_model(3, 13, 2, linear=True), signal_paths()
    guarded = Learning("nlms", leak=0.01, dead_zone=0.001, largest_correction=0.05)
    for arithmetic in "float32", "fixed":
        for name, model, learning in [
            ("lms", plain, Learning("lms")),
            ("nlms", plain, Learning("nlms")),
            ("guard", random_model(1, 5), guarded),
            ("stages", paths["chained"], Learning("offset")),
            ("periodic", paths["periodic"], Learning("nlms")),
            ("logarithmic", logarithmic(plain), Learning("nlms")),
        ]:
            yield f"{name} {arithmetic}", replace(model, arithmetic=arithmetic), learning
    yield "table", tables()["octaves"], Learning("lms")
    yield "table of two inputs", typical_tables()["two inputs"], Learning("nlms")
    yield "guarded table", tables()["three inputs"], guarded
    yield "periodic table", tables()["periodic"], Learning("nlms")
    yield "rls", random_model(2, 6, 2, linear=True), Learning("rls", 0.99)
    yield "temporal", random_model(2, 3, kernel="temporal"), Learning("lms")
    small = random_model(1, 3, linear=True)
    scaled = {name: getattr(small, name) * 1e-40 for name in ("weights", "bias", "linear")}
    yield "subnormal", replace(small, **scaled), Learning("nlms")


def _case(name: str, model: Model, learning: Learning) -> Case:
    network = compile_model(model)
    learner, edges = network.learner(learning), edge_inputs(model)[:EDGE_SAMPLES]
    ordinary = ordinary_inputs(model, ORDINARY_SAMPLES)
    if model.arithmetic == "fixed":
        edges = np.nan_to_num(edges)
    inputs = network.encode_inputs(np.vstack([ordinary, edges]))
    targets = network.encode_targets(drifted_targets(model, ordinary))
    targets = np.resize(targets, (len(inputs), targets.shape[1]))

    words = [*_counted(network.image), learner.number, learner.rate, *_counted(learner.state)]
    words += [len(inputs), *(w for row in np.hstack([inputs, targets]) for w in _counted(row))]
    results = network.learn(learner, inputs, targets)
    checksum = 0
    replies = np.column_stack([results.outputs, results.status]).ravel()
    for word in np.concatenate([replies, network.parameters, learner.state]).tolist():
        checksum = ((checksum << 5 | checksum >> 27) * 31 + word) % 2**32
    largest = max(len(network.image), len(learner.state), network.work_words)
    return Case(name, model.arithmetic == "fixed", words, largest, f"{checksum:08x}")


def _counted(words: Words) -> list[int]:
    return [len(words), *words.tolist()]
