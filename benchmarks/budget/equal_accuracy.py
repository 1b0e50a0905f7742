"""Error against cycles and flash on the real tasks, for rbfhil's exports and for their rivals."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks._harness import heading, row
from benchmarks.accuracy.tasks import real_tasks
from benchmarks.budget import fixed_polynomials, hand_tables
from benchmarks.budget.points import COMPARED, NEAR, OUR_TABLES, OURS, Point, cheapest, points_of
from rbfhil.exact.cycles import CORES, Core

STYLES = {
    OURS: ("#0b62c4", "o"),
    OUR_TABLES: ("#0aa5c9", "P"),
    "MLP": ("#d9730d", "s"),
    "Trees": ("#2f8f4e", "^"),
    "Polynomial": ("#8a4fb8", "D"),
    fixed_polynomials.FAMILY: ("#d1439a", "v"),
    hand_tables.FAMILY: ("#555555", "x"),
}
_CROWDED = (fixed_polynomials.FAMILY, hand_tables.FAMILY)
"""They come in so many variants that only the best at each cost is drawn."""
_IMAGES = Path(__file__).parents[2] / "docs" / "images"

Results = dict[tuple[str, Core], list[Point]]


def main() -> None:
    """Prints the tables, and rewrites the manual's plots."""
    results: Results = {}
    for task in real_tasks():
        for core, found in points_of(task).items():
            results[task.name, core] = found
    if results:
        report(results)


def report(results: Results) -> None:
    for core in COMPARED:
        by_task = {task: found for (task, each), found in results.items() if each == core}
        _tabulate(core, by_task)
    for measure in ("cycles", "flash_bytes"):
        _plot(results, measure).savefig(_IMAGES / f"budget-{measure.partition('_')[0]}.png", dpi=80)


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
        own = [point for point in found if point.is_ours]
        ours = cheapest(own, NEAR * best.rmse) or min(own, key=lambda point: point.rmse)
        other = cheapest(found, NEAR * best.rmse)
        assert other is not None
        cheaper = f"{other.family}, {other.name}: {other.cycles:,.0f}"
        share = f"{ours.cycles / best.cycles:.1%}" if ours.rmse <= NEAR * best.rmse else "missed"
        cells = [
            cell for p in (best, ours) for cell in (p.name, f"{p.rmse:.3g}", f"{p.cycles:,.0f}")
        ]
        row(task, *cells, share, "" if other is ours else cheaper)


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
                own = [point for point in results[task, core] if point.family == family]
                if not own:
                    continue
                costs, errors = np.transpose(sorted((getattr(p, measure), p.rmse) for p in own))
                best = np.minimum.accumulate(errors)
                if family in _CROWDED:
                    costs, best, errors = (each[errors == best] for each in (costs, best, errors))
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
        marks = {line.get_label(): line for axes in panels for line in axes.lines}
        shown = [marks[family] for family in STYLES if family in marks]
        panels[-1].legend(handles=shown, loc="center", frameon=False)
    return figure
