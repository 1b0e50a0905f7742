"""A model's errors against targets, output by output, and the limits that they must keep."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Mask, finite_rows
from rbfhil.errors import InputError
from rbfhil.model import formula
from rbfhil.model.model import Model, Output
from rbfhil.model.tolerance import Tolerance, ToleranceSpec, tolerances_for


@dataclass(frozen=True)
class Score:
    """Errors against the targets, one for each output. NaN for an output that no row scores."""

    rmse: list[float]
    largest: list[float]
    accuracy: float | None
    """For a classifier."""
    scored: list[int]
    """The rows that have both a result and a target."""
    rows: int
    rmse_percent: list[float | None]
    largest_percent: list[float | None]
    """These two are of the reading, for a logarithmic output with a target above zero."""

    @classmethod
    def of(cls, model: Model, outputs: Floats, targets: Floats) -> "Score":
        known = _known(outputs, targets)
        distances = _distances(model, outputs, targets)
        errors = [column[rows] for column, rows in zip(distances.T, known.T, strict=True)]
        labelled = known.all(axis=1)
        correct = outputs[labelled].argmax(axis=1) == targets[labelled].argmax(axis=1)
        percents = [
            100 * distances[rows, index] / targets[rows, index]
            for index, item in enumerate(model.outputs)
            for rows in [known[:, index] & (targets[:, index] > 0) & item.logarithmic]
        ]
        return cls(
            [_root_mean_square(each) if each.size else np.nan for each in errors],
            [float(each.max()) if each.size else np.nan for each in errors],
            float(correct.mean()) if model.classifies and correct.size else None,
            [each.size for each in errors],
            len(targets),
            [_root_mean_square(each) if each.size else None for each in percents],
            [float(each.max()) if each.size else None for each in percents],
        )

    def describe(self, model: Model) -> str:
        if self.accuracy is not None:
            return f"{self.accuracy:.1%} classified rightly ({self._coverage(0)})"
        return "; ".join(self._describe(*each) for each in enumerate(model.outputs))

    def loss_since(self, before: "Score", model: Model) -> str | None:
        """How this is worse than `before`, on the same rows, if it is by enough to show."""
        for index, output in enumerate(model.outputs):
            if lost := max(before.scored[index] - self.scored[index], 0):
                return f"it gives no result for {lost:,} of the rows that had one"
            old, new = before.rmse[index], self.rmse[index]
            amount = _amount(new, output)
            if output.logarithmic:  # It learns by ratios, and so is judged by them.
                old, new = (score.rmse_percent[index] or 0 for score in (before, self))
                amount = f"{new:.4g}% of reading"
            if new > old and f"{new:.4g}" != f"{old:.4g}":
                return f"the RMSE of {output.name} grew from {old:.4g} to {amount}"
        old, new = before.accuracy or 0, self.accuracy or 0
        if new < old and f"{new:.1%}" != f"{old:.1%}":
            return f"it classifies {new:.1%} rightly, down from {old:.1%}"
        return None

    def _describe(self, index: int, output: Output) -> str:
        if not self.scored[index]:
            return f"{output.name}: not scored, as no row has both a result and a target"
        sizes = f"RMSE {self.rmse[index]:.4g}, largest {_amount(self.largest[index], output)}"
        if (percent := self.rmse_percent[index]) is not None:
            largest = self.largest_percent[index]
            sizes = f"RMSE {percent:.4g}% of reading, largest {largest:.4g}%, or {sizes}"
        return f"{output.name}: {sizes} ({self._coverage(index)})"

    def _coverage(self, index: int) -> str:
        return f"{self.scored[index]:,} of {self.rows:,} rows scored"


@dataclass(frozen=True)
class Shortfall:
    """A limit that was not kept, or could not be checked."""

    reason: str
    sample: int | None = None
    """The worst row, counted from 1."""


class ErrorLimits:
    """For each output, a tolerance on every row's error and a limit on the RMSE, where given."""

    def __init__(
        self, model: Model, tolerance: ToleranceSpec | None, max_rmse: ToleranceSpec | None
    ) -> None:
        self._model = model
        self.tolerances = tolerances_for(model, tolerance)
        self.max_rmse = tolerances_for(model, max_rmse, "--max-rmse")
        if any(limit and limit.percent_of_reading for limit in self.max_rmse):
            raise InputError("--max-rmse takes no %rdg: an RMSE belongs to no single reading")

    def __bool__(self) -> bool:
        return bool(self.checked)

    @property
    def checked(self) -> list[str]:
        """The outputs that have a limit."""
        return [output.name for output, *limits in self._by_output() if any(limits)]

    def shortfall(self, outputs: Floats, targets: Floats) -> Shortfall | None:
        score, known = Score.of(self._model, outputs, targets), _known(outputs, targets)
        errors, gaps = _distances(self._model, outputs, targets), []
        for index, (output, tolerance, max_rmse) in enumerate(self._by_output()):
            rows = known[:, index]
            if tolerance and (
                worst := _worst_row(output, tolerance, errors[:, index], targets[:, index], rows)
            ):
                return worst
            if max_rmse and score.rmse[index] > max_rmse.constant:
                rmse = _amount(score.rmse[index], output, digits=6)
                return Shortfall(f"the RMSE of {output.name}, {rmse}, is over the limit {max_rmse}")
            if (tolerance or max_rmse) and 2 * score.scored[index] < score.rows:
                gaps.append(
                    f"{output.name} was scored on {score.scored[index]:,} of {score.rows:,} rows, "
                    "and a pass needs at least half of them"
                )
        return Shortfall(gaps[0]) if gaps else None

    def coverage(self, rows: str = "On the scored rows") -> str:
        """What a pass says about accuracy, as sentences."""
        if not self:
            return "Accuracy was not checked: that takes data, and --tolerance or --max-rmse"
        kept = [
            f"{output.name} {claim}"
            for output, tolerance, max_rmse in self._by_output()
            for claim in (
                tolerance and f"is within {tolerance}",
                max_rmse and f"has an RMSE of at most {max_rmse}",
            )
            if claim
        ]
        others = [output.name for output in self._model.outputs if output.name not in self.checked]
        unchecked = f". Accuracy was not checked for {', '.join(others)}" if others else ""
        return f"{rows}, {'; '.join(kept)}{unchecked}"

    def facts(self) -> dict[str, object]:
        """Plain data, for JSON. `tolerance` is a number where one number says it all."""
        first = self.tolerances[0]
        single = len(set(self.tolerances)) == 1 and first and not first.percent_of_reading
        return {
            "tolerance": first.constant if single and first else None,
            "tolerances": [each and str(each) for each in self.tolerances],
            "max_rmse": [each and each.constant for each in self.max_rmse],
            "accuracy_checked": self.checked,
        }

    def _by_output(self) -> Iterator[tuple[Output, Tolerance | None, Tolerance | None]]:
        return zip(self._model.outputs, self.tolerances, self.max_rmse, strict=True)


def _known(outputs: Floats, targets: Floats) -> Mask:
    return np.asarray(finite_rows(outputs)[:, None] & np.isfinite(targets))


@np.errstate(invalid="ignore")
def _distances(model: Model, outputs: Floats, targets: Floats) -> Floats:
    return np.abs(formula.difference(model, outputs, targets))


def _root_mean_square(errors: Floats) -> float:
    return float(np.hypot.reduce(errors) / np.sqrt(len(errors)))  # Squares could overflow.


def _worst_row(
    output: Output, tolerance: Tolerance, distances: Floats, true: Floats, known: Mask
) -> Shortfall | None:
    errors = distances[known]
    excess = errors - tolerance.at(true[known])
    over = int((excess > 0).sum())
    if not over:
        return None
    worst = excess.argmax()
    return Shortfall(
        f"{output.name} is over the tolerance {tolerance} in {over:,} of {len(errors):,} scored "
        f"rows. The worst is {_amount(errors[worst], output, digits=6)} off, "
        f"where the target is {true[known][worst]:.6g}",
        int(np.flatnonzero(known)[worst]) + 1,
    )


def _amount(value: float, output: Output, digits: int = 4) -> str:
    return f"{value:.{digits}g} {output.unit}".rstrip()
