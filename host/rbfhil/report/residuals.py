"""How a model's outputs compare with a file's targets."""

from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, finite_rows
from rbfhil.data import Samples
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.scoring import shares_of_reading


@dataclass(frozen=True)
class OutputErrors:
    name: str
    rmse: float
    mean_error: float
    max_error: float
    max_error_line: int
    rows: int
    percent_of_full_scale: float | None
    """The largest error. None if the output has no range."""
    rmse_percent: float | None = None
    max_error_percent: float | None = None
    max_error_percent_line: int | None = None
    """Of reading, for a logarithmic output, on the rows whose target is above zero."""


@dataclass(frozen=True, eq=False)
class Residuals:
    """The rows of a file that have a result and a target. Other outputs' targets may be NaN."""

    model: Model
    inputs: Floats
    targets: Floats
    outputs: Floats
    lines: Indices
    in_range: Mask

    @classmethod
    def of(
        cls, model: Model, samples: Samples, outputs: Floats | None = None
    ) -> "Residuals | None":
        """None if no row can be scored. `outputs` replace the reference's, row for row."""
        if samples.targets is None:
            return None
        found = predict(model, samples.inputs, starts=samples.starts)
        outputs = found.outputs if outputs is None else outputs
        rows = finite_rows(outputs) & np.isfinite(samples.targets).any(axis=1)
        columns = samples.inputs[rows], samples.targets[rows], outputs[rows], samples.lines[rows]
        return cls(model, *columns, found.in_range[rows]) if rows.any() else None

    @property
    def errors(self) -> Floats:
        return formula.difference(self.model, self.outputs, self.targets)

    @property
    def judged_errors(self) -> Floats:
        """A logarithmic output's are in percent of reading, and NaN for a target of zero."""
        logged, errors = [item.logarithmic for item in self.model.outputs], self.errors
        return np.where(logged, 100 * shares_of_reading(errors, self.targets), errors)

    @property
    def scored_outputs(self) -> list[int]:
        return [int(index) for index in np.flatnonzero(np.isfinite(self.targets).any(axis=0))]

    def of_output(self, index: int) -> "Residuals":
        """The rows that have this output's target."""
        return self.of_rows(np.isfinite(self.targets[:, index]))

    def of_rows(self, rows: Mask) -> "Residuals":
        columns = self.inputs[rows], self.targets[rows], self.outputs[rows]
        return Residuals(self.model, *columns, self.lines[rows], self.in_range[rows])

    def by_output(self) -> list[OutputErrors]:
        """For each output that has targets, on its own rows."""
        spans = full_scale(self.model)
        return [self.of_output(index)._errors(index, spans[index]) for index in self.scored_outputs]

    def _errors(self, index: int, span: float) -> OutputErrors:
        errors = self.errors[:, index]
        found = OutputErrors(
            self.model.outputs[index].name,
            rmse=float(np.sqrt(np.mean(errors**2))),
            mean_error=float(errors.mean()),
            max_error=float(np.abs(errors).max()),
            max_error_line=int(self.lines[np.abs(errors).argmax()]),
            rows=len(errors),
            percent_of_full_scale=float(100 * np.abs(errors).max() / span) if span else None,
        )
        sizes = np.abs(self.judged_errors[:, index])
        if not self.model.outputs[index].logarithmic or np.isnan(sizes).all():
            return found
        return replace(
            found,
            rmse_percent=float(np.sqrt(np.nanmean(sizes**2))),
            max_error_percent=float(np.nanmax(sizes)),
            max_error_percent_line=int(self.lines[np.nanargmax(sizes)]),
        )

    def confusion(self) -> Indices:
        """How often each true class (row) got each answer (column)."""
        counts = np.zeros((len(self.model.outputs),) * 2, np.intp)
        np.add.at(counts, (self.targets.argmax(axis=1), self.outputs.argmax(axis=1)), 1)
        return counts

    def accuracy(self) -> float:
        return float(self.confusion().trace() / len(self.lines))


def full_scale(model: Model) -> Floats:
    """The span of each output: of its training targets, or else of what the model reaches."""
    low, high = formula.output_range(model)
    return high - low
