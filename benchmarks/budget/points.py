"""Each model's error on a task's test rows, and its cost on a core: ours and the rivals' alike."""

import hashlib
import json
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from unittest import mock

import emlearn
import numpy as np
import sklearn

from benchmarks.accuracy.tasks import Task
from benchmarks.budget.fixed_polynomials import fixed_polynomials
from benchmarks.budget.hand_tables import hand_tables
from benchmarks.budget.integer_rival import IntegerRival
from benchmarks.budget.rivals import Rival, rivals_for
from benchmarks.budget.small_tasks import AngleTask, is_small
from rbfhil.api import fit, predict
from rbfhil.arrays import Floats, rms
from rbfhil.cost import program, timing, trace
from rbfhil.cost.calls import exported_call
from rbfhil.cost.trace import Execution, Machine
from rbfhil.data.table import count
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core, worst_cycles
from rbfhil.model.model import Model
from rbfhil.train.auto import budget
from rbfhil.words import Integers

COMPARED: tuple[Core, ...] = ("m0plus", "m4f")
OURS, OUR_TABLES = "rbfhil", "rbfhil table"
NEAR = 1.1
"""An error within this factor counts as equal."""
SAMPLES = 8
_MOST_CHECKED = 64
_NUMPY_DEFAULTS = np.errstate(all="warn", under="ignore")  # Importing emlearn changes them.
_RIVALS_RECIPE = ("points", "rivals", "integer_rival", "hand_tables", "fixed_polynomials")


@dataclass(frozen=True)
class Point:
    family: str
    name: str
    rmse: float
    cycles: float
    instructions: float
    flash_bytes: int

    @property
    def is_ours(self) -> bool:
        return self.family in (OURS, OUR_TABLES)


def cheapest(candidates: Iterable[Point], most_error: float) -> Point | None:
    good = (point for point in candidates if point.rmse <= most_error)
    return min(good, key=lambda point: (point.cycles, point.flash_bytes), default=None)


@_NUMPY_DEFAULTS
def points_of(task: Task) -> dict[Core, list[Point]]:
    rivals = rival_points(task)
    return {
        core: [_our_point(model, task, core) for model in models] + rivals[core]
        for core, models in offered_models(task).items()
    }


@_NUMPY_DEFAULTS
def offered_models(task: Task) -> dict[Core, list[Model]]:
    """The models that `train --core` lists. One search tries them all, and serves both cores."""
    options = {"period": {"x": task.period}} if isinstance(task, AngleTask) else {}
    with mock.patch.object(budget, "affordable", wraps=budget.affordable) as weighed:
        fit(task.training[:, :-1], task.training[:, -1], core=COMPARED[0], **options)
    offered, tried = {}, weighed.call_args.args[1]
    for core in COMPARED:
        priced = [replace(each, cycles=worst_cycles(each.trained.model, core)) for each in tried]
        offered[core] = [offer.trained.model for offer in budget.worth_listing(priced)]
    return offered


@_NUMPY_DEFAULTS
def rival_points(task: Task) -> dict[Core, list[Point]]:
    """Kept until the rows, the rivals, the compiler or the estimator change. Ours never are."""
    files = [Path(__file__).with_stem(name) for name in _RIVALS_RECIPE]
    files += [Path(module.__file__) for module in (program, timing, trace)]
    compiler = subprocess.check_output([program.COMPILER, "--version"])
    recipe = [file.read_bytes() for file in files], compiler, task
    key = hashlib.sha256(repr((recipe, sklearn.__version__, emlearn.__version__)).encode())
    key.update(task.training.tobytes() + task.test.tobytes())
    path = Path(gettempdir(), "rbfhil-rivals", f"{task.name}-{key.hexdigest()[:16]}.json")
    if not path.exists():
        rivals = list(_contenders(task))
        found = {c: [astuple(_rival_point(each, task, c)) for each in rivals] for c in COMPARED}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(found))
    kept = json.loads(path.read_text())
    return {core: [Point(*fields) for fields in kept[core]] for core in COMPARED}


def _contenders(task: Task) -> Iterator[Rival | IntegerRival]:
    """Without those that a smaller one of the same kind beats."""
    least: dict[str, float] = {}
    tables = hand_tables(task) if is_small(task) else ()
    for rival in (*rivals_for(task), *fixed_polynomials(task), *tables):
        error = _rmse(np.array(rival.outputs), task)
        if error < least.get(rival.kind, np.inf):
            least[rival.kind] = error
            yield rival


def _our_point(model: Model, task: Task, core: Core) -> Point:
    network = compile_model(model)
    call = exported_call(network, core)
    samples = network.encode_inputs(task.test[_spread_rows(task, SAMPLES), :-1])
    calls = []
    for sample, expected in zip(samples, network.predict(samples).outputs, strict=True):
        calls.append(call.run(sample))
        if call.machine.read(call.outputs, 4) != expected.tobytes():
            raise CheckFailedError(f"the export for {task.name} computed something else")
    if model.kernel == "table":
        family, name = OUR_TABLES, f"table of {model.weights.shape[1]} entries"
    else:
        family, name = OURS, f"{count(len(model.centers), 'center')}, {model.arithmetic}"
        name += ", projected" if model.projection is not None else ""
    error = _rmse(predict(model, task.test[:, :-1]).outputs[:, 0], task)
    return Point(family, name, error, *_costs(calls, call.machine))


def _rival_point(rival: Rival | IntegerRival, task: Task, core: Core) -> Point:
    # GNU mode lets GCC fuse multiply-add, as it does by default.
    float_flags = ["-std=gnu11", f"-I{emlearn.includedir}", "-lm"]
    with TemporaryDirectory() as folder:
        source = Path(folder, "rival.c")
        source.write_text(rival.source, "utf-8")
        flags = float_flags if isinstance(rival, Rival) else []
        machine = Machine(program.build_program(core, [source], ["rival"], flags))
    rows, expected = _spread_rows(task, SAMPLES), np.array(rival.outputs)
    if isinstance(rival, IntegerRival):
        beyond = np.arange(len(task.test), len(rival.samples))
        checked = np.union1d(_spread_rows(task, _MOST_CHECKED), beyond)
        words = _run(machine, rival.samples[checked].astype("<i4"))[1]
        is_right = np.array_equal(words, rival.words[checked])
        calls = _run(machine, rival.samples[rows].astype("<i4"))[0]
    else:
        # On a tree's threshold, scikit-learn goes left and emlearn right.
        calls, outputs = _run(machine, np.nextafter(task.test[rows, :-1].astype("<f4"), -np.inf))
        # The median, because emlearn rounds the thresholds, and a row near one may change sides.
        is_right = np.median(np.abs(outputs - expected[rows])) <= 1e-4 * np.ptp(task.test[:, -1])
    if not is_right:
        raise CheckFailedError(f"{rival.name} for {task.name} computed something else")
    return Point(rival.family, rival.name, _rmse(expected, task), *_costs(calls, machine))


def _run(machine: Machine, samples: Floats | Integers) -> tuple[list[Execution], Floats | Integers]:
    """Each sample's call, and its output, which is of the inputs' type."""
    inputs, output = machine.place(samples[0].tobytes()), machine.place(bytes(4))
    calls, outputs = [], b""
    for sample in samples:
        machine.write(inputs, sample.tobytes())
        calls.append(machine.call("rival", inputs, output))
        outputs += machine.read(output, 4)
    return calls, np.frombuffer(outputs, samples.dtype)


def _spread_rows(task: Task, rows: int) -> Integers:
    return np.linspace(0, len(task.test) - 1, rows).astype(int)


def _costs(calls: list[Execution], machine: Machine) -> tuple[float, float, int]:
    cycles, instructions = np.mean([(call.cycles, call.instructions) for call in calls], axis=0)
    return float(cycles), float(instructions), machine.program.flash_bytes


def _rmse(outputs: Floats, task: Task) -> float:
    return float(rms(outputs - task.test[:, -1]))
