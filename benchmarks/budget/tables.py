"""On every real set with one or two inputs: our cycles over the cheapest rival's.

Accuracy is equal at NEAR times the worse of the two sides' best test errors, which both can reach.
Each side enters its cheapest model at or under that level.

For some sets only: python -m benchmarks.budget.tables copper servo
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks._harness import chosen, heading, row
from benchmarks.budget.points import COMPARED, NEAR, Point, cheapest, points_of
from benchmarks.budget.small_tasks import small_tasks
from rbfhil.exact.cycles import CORES, Core

MOST_RATIO = 2.0


@dataclass(frozen=True)
class Match:
    level: float
    ours: Point
    rival: Point
    our_best: Point
    best_rival: Point

    @property
    def ratio(self) -> float:
        return self.ours.cycles / self.rival.cycles


def match_of(found: list[Point]) -> Match:
    sides = [[point for point in found if point.is_ours == ours] for ours in (True, False)]
    bests = [min(side, key=lambda point: point.rmse) for side in sides]
    level = NEAR * max(best.rmse for best in bests)
    return Match(level, *(cheapest(side, level) for side in sides), *bests)


def main(names: Sequence[str] = ()) -> None:
    tasks = {task.name: task for task in small_tasks()}
    found = {name: points_of(tasks[name]) for name in chosen(list(names), tasks)}
    for core in COMPARED:
        _tabulate(core, {name: match_of(points[core]) for name, points in found.items()})


def _tabulate(core: Core, matches: dict[str, Match]) -> None:
    costs = "RMSE", "Instructions", "Cycles", "Bytes"
    title = f"On the {CORES[core]}, each side's cheapest at equal accuracy (cycles are estimates)"
    heading(title, "Set", "Level", "rbfhil", *costs, "Rival", *costs, "Ratio", "Lower best RMSE")
    for name, match in matches.items():
        ours = match.ours.name, *_figures(match.ours)
        rival = f"{match.rival.family}, {match.rival.name}", *_figures(match.rival)
        row(name, f"{match.level:.3g}", *ours, *rival, f"{match.ratio:.2f}", _lead(match))
    missed = [name for name, match in matches.items() if match.ratio > MOST_RATIO]
    met = f"{len(matches) - len(missed)} of {len(matches)} sets"
    print(f"\nAt most {MOST_RATIO:g} times the rival's cycles on {met}.")
    if missed:
        print(f"Missed on {', '.join(missed)}.")


def _figures(point: Point) -> list[str]:
    costs = point.instructions, point.cycles, point.flash_bytes
    return [f"{point.rmse:.3g}", *(f"{cost:,.0f}" for cost in costs)]


def _lead(match: Match) -> str:
    lower, higher = sorted([match.our_best, match.best_rival], key=lambda point: point.rmse)
    share = 1 - lower.rmse / higher.rmse
    return f"{lower.family}, by {share:.0%}: {lower.rmse:.3g} against {higher.rmse:.3g}"


if __name__ == "__main__":
    main(sys.argv[1:])
