"""Error against cycles and flash on the real tasks, for rbfhil's exports and for their rivals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import emlearn
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks._harness import heading, row
from benchmarks.accuracy.tasks import Task, real_tasks
from benchmarks.budget.rivals import Rival, rivals_for
from rbfhil.api import fit, predict
from rbfhil.arrays import Floats
from rbfhil.cost.calls import exported_call
from rbfhil.cost.program import build_program
from rbfhil.cost.trace import Machine
from rbfhil.data.table import count
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, Core, worst_cycles
from rbfhil.model.model import Model
from rbfhil.train.auto import budget

COMPARED: tuple[Core, ...] = ("m0plus", "m4f")
OURS = "rbfhil"
STYLES = {
    OURS: ("#0b62c4", "o"),
    "MLP": ("#d9730d", "s"),
    "Trees": ("#2f8f4e", "^"),
    "Polynomial": ("#8a4fb8", "D"),
}
NEAR = 1.1
"""An error within this factor counts as equal."""
SAMPLES = 8
_IMAGES = Path(__file__).parents[2] / "docs" / "images"
_NUMPY_DEFAULTS = np.errstate(
    all="warn", under="ignore"
)  # Importing emlearn changes them. / "images"


@dataclass(frozen=True)
class Point:
    family: str
    name: str
    rmse: float
    cycles: float
    flash_bytes: int


Results = dict[tuple[str, Core], list[Point]]


def main() -> None:
    """Prints the tables, and rewrites the manual's plots."""
    results: Results = {}
    for task in real_tasks():
        for core, models in offered_models(task).items():
            results[task.name, core] = points(task, models, core)
    if results:
        report(results)


def report(results: Results) -> None:
    for core in COMPARED:
        by_task = {task: found for (task, each), found in results.items() if each == core}
        _tabulate(core, by_task)
    for measure in ("cycles", "flash_bytes"):
        _plot(results, measure).savefig(_IMAGES / f"budget-{measure.partition('_')[0]}.png", dpi=80)


@_NUMPY_DEFAULTS
def offered_models(task: Task) -> dict[Core, list[Model]]:
    """The model that each budget gives. One search tries them all, and serves both cores."""
    tried: list[budget.Entrant] = []
    offers_of = budget.offers_of

    def noting(*arguments: object) -> Iterator[budget.Entrant]:
        for offer in offers_of(*arguments):
            tried.append(offer)
            yield offer

    with mock.patch.object(budget, "offers_of", noting):
        fit(task.training[:, :-1], task.training[:, -1], core=COMPARED[0])
    offered = {}
    for core in COMPARED:
        priced = [replace(each, cycles=worst_cycles(each.trained.model, core)) for each in tried]
        offered[core] = [offer.trained.model for offer in budget.frontier_of(priced)]
    return offered


@_NUMPY_DEFAULTS
def points(task: Task, models: list[Model], core: Core) -> list[Point]:
    rows = np.linspace(0, len(task.test) - 1, SAMPLES).astype(int)
    ours = [_our_point(model, task, rows, core) for model in models]
    return ours + [_rival_point(rival, task, rows, core) for rival in _contenders(task)]


def _contenders(task: Task) -> Iterator[Rival]:
    """Without those that a smaller one of the same kind beats."""
    least: dict[str, float] = {}
    for rival in rivals_for(task):
        error = _rmse(np.array(rival.outputs), task)
        kind = rival.name.rpartition(" ")[2] if rival.family == "MLP" else rival.family
        if error < least.get(kind, np.inf):
            least[kind] = error
            yield rival


def _our_point(model: Model, task: Task, rows: Floats, core: Core) -> Point:
    network = compile_model(model)
    call = exported_call(network, core)
    samples = network.encode_inputs(task.test[rows, :-1])
    cycles = []
    for sample, expected in zip(samples, network.predict(samples).outputs, strict=True):
        cycles.append(call.run(sample).cycles)
        if call.machine.read(call.outputs, 4) != expected.tobytes():
            raise CheckFailedError(f"the export for {task.name} computed something else")
    name = f"{count(len(model.centers), 'center')}, {model.arithmetic}"
    name += ", projected" if model.projection is not None else ""
    error = _rmse(predict(model, task.test[:, :-1]).outputs[:, 0], task)
    return Point(OURS, name, error, float(np.mean(cycles)), call.machine.program.flash_bytes)


def _rival_point(rival: Rival, task: Task, rows: Floats, core: Core) -> Point:
    with TemporaryDirectory() as folder:
        source = Path(folder, "rival.c")
        source.write_text(rival.source, "utf-8")
        # GNU mode lets GCC fuse multiply-add, as it does by default.
        flags = ["-std=gnu11", f"-I{emlearn.includedir}", "-lm"]
        machine = Machine(build_program(core, [source], ["rival"], flags))
    sample, result = machine.place(task.test[0].tobytes()), machine.place(bytes(4))
    cycles, outputs = [], []
    for values in task.test[rows, :-1]:
        # On a tree's threshold, scikit-learn goes left and emlearn right.
        machine.write(sample, np.nextafter(values.astype("<f4"), -np.inf).tobytes())
        cycles.append(machine.call("rival", sample, result).cycles)
        outputs.append(np.frombuffer(machine.read(result, 4), "<f4")[0])
    expected = np.array(rival.outputs)
    # The median, because emlearn rounds a tree's thresholds, and a row near one may change sides.
    if np.median(np.abs(outputs - expected[rows])) > 1e-4 * np.ptp(task.test[:, -1]):
        raise CheckFailedError(f"{rival.name} for {task.name} computed something else")
    flash = machine.program.flash_bytes
    return Point(rival.family, rival.name, _rmse(expected, task), float(np.mean(cycles)), flash)


def _rmse(outputs: Floats, task: Task) -> float:
    return float(np.sqrt(np.mean((outputs - task.test[:, -1]) ** 2)))


def _tabulate(core: Core, by_task: dict[str, list[Point]]) -> None:
    columns = (
        "Best MLP",
        "RMSE",
        "Cycles",
        "rbfhil",
        "RMSE",
        "Cycles",
        "Share",
        "Anything cheaper",
    )
    heading(f"On the {CORES[core]}, within 10% of the best MLP's error", "Task", *columns)
    for task, found in by_task.items():
        best = min((point for point in found if point.family == "MLP"), key=lambda p: p.rmse)
        own = [point for point in found if point.family == OURS]
        ours = _cheapest(own, NEAR * best.rmse) or min(own, key=lambda point: point.rmse)
        other = _cheapest(found, NEAR * best.rmse)
        assert other is not None
        cheaper = f"{other.family}, {other.name}: {other.cycles:,.0f}"
        share = f"{ours.cycles / best.cycles:.1%}" if ours.rmse <= NEAR * best.rmse else "missed"
        cells = [
            cell for p in (best, ours) for cell in (p.name, f"{p.rmse:.3g}", f"{p.cycles:,.0f}")
        ]
        row(task, *cells, share, "" if other is ours else cheaper)


def _cheapest(candidates: Iterable[Point], most_error: float) -> Point | None:
    good = (point for point in candidates if point.rmse <= most_error)
    return min(good, key=lambda point: point.cycles, default=None)


def _plot(results: Results, measure: str) -> Figure:
    """Two rows of five tasks for each core. A line joins a family's best at each cost."""
    tasks = list(dict.fromkeys(task for task, _ in results))
    figure = Figure(figsize=(13, 10.5), layout="constrained")
    for core, half in zip(COMPARED, figure.subfigures(len(COMPARED)), strict=True):
        half.suptitle(CORES[core], fontweight="bold")
        half.supxlabel("Estimated cycles" if measure == "cycles" else "Bytes of flash")
        half.supylabel("RMSE on the test rows")
        panels = half.subplots(2, 5).ravel()
        for task, axes in zip(tasks, panels, strict=False):
            for family, (color, marker) in STYLES.items():
                own = (point for point in results[task, core] if point.family == family)
                costs, errors = np.transpose(sorted((getattr(p, measure), p.rmse) for p in own))
                best = np.minimum.accumulate(errors)
                axes.step(costs, best, where="post", color=color, linewidth=1.2)
                axes.plot(costs, errors, marker, color=color, markersize=4, label=family)
            least = min(point.rmse for point in results[task, core])
            axes.set(title=task, xscale="log", yscale="log")
            axes.set_ylim(top=min(axes.get_ylim()[1], 12 * least), bottom=0.93 * least)
            wide = axes.get_ylim()[1] > 3 * least
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if wide else np.arange(1, 10)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.grid(alpha=0.25)
        for spare in panels[len(tasks) :]:
            spare.axis("off")
        panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    return figure
