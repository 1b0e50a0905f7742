"""Learns each simulated product's family, plans for it, and calibrates new units at those points.

The verdicts are the product's own. The truth is the unit's law, all over the stated range.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks._harness import heading, row
from rbfhil.api import plan, predict
from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.exact.compiler import compile_model
from support.families import PRODUCTS

SEED = 31415  # It played no part in tuning.
NEW_UNITS, STRANGERS = 200, 60
MEMBERS = 24, 8


class Line(NamedTuple):
    """A production line that has been planned for."""

    product: object
    model: object
    terms: Terms
    settings: np.ndarray
    has_room: object = lambda _: True

    def outcome(self, unit, rng):
        decision = decide(self.model, unit.points(self.settings, rng), self.terms, self.has_room)
        if decision.reasons:
            return "unlike" if decision.findings.unlike_family else "no pass"
        stated = {each.name: (each.low, each.high) for each in decision.findings.range}
        ends = [stated[name] for name in self.product.names[1:]]
        settings = self.product.grid((41, 21)[: len(ends)], ends)
        settings[:, 1:] -= unit.thermometer  # The range is stated as that reads.
        read = predict(decision.new_model or self.model, unit.inputs(settings)).outputs[:, 0]
        if (error := np.abs(read - settings[:, 0]).max()) > self.product.tolerance:
            return "out"
        return "right" if error <= decision.findings.as_left else "understated"

    def outcomes(self, count, rng, law=None):
        return Counter(self.outcome(self.product.unit(rng, law), rng) for _ in range(count))


def planned_line(product, members, rng, **options):
    model = product.model(rng, members, **options)
    made = plan(model, product.tolerance)
    settings = np.array([[point[name] for name in product.names[1:]] for point in made.points])
    terms = Terms(product.tolerance, family=model.family if made.family_units else None)
    return Line(product, compile_model(model).model, terms, settings), model


def _in_brief(found):
    caught, right = found["unlike"] + found["no pass"], found["right"] + found["understated"]
    return f"{caught}, {right}, {found['out']}"


def main():
    for members in MEMBERS:
        strangers = ("Another supplier's: caught, right, out", "Bent: the same") * (members > 8)
        columns = "Ways", "Points", "With no family", "Pass", "Out", "Understated", *strangers
        heading(f"{members} units measured, {NEW_UNITS} new", "Product", *columns)
        for number, product in enumerate(PRODUCTS.values()):
            rng = np.random.default_rng([SEED, members, number])
            line, model = planned_line(product, members, rng)
            alone = len(plan(model, product.tolerance, family=False).points) or "none"
            found = line.outcomes(NEW_UNITS, rng)
            laws = (product.foreign, product.bent)[: len(strangers)]
            cells = [_in_brief(line.outcomes(STRANGERS, rng, law)) for law in laws]
            points = f"{len(line.settings)}{', without it' * (not line.terms.family)}"
            passes = found["right"] + found["understated"] + found["out"]
            figures = f"{passes / NEW_UNITS:.1%}", found["out"], found["understated"]
            row(product.name, model.family.clear_ways, points, alone, *figures, *cells)
