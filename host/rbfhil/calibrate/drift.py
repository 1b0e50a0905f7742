"""How far a sensor has drifted between two runs, and how soon it would leave its tolerance."""

from datetime import timedelta

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import Domain, errors_of
from rbfhil.calibrate.record import Record, names_in
from rbfhil.fitting.places import nearest
from rbfhil.model.file import from_document
from rbfhil.model.model import Model

YEAR = timedelta(days=365.25)

# Two runs closer than this show the noise of measuring, and no rate.
_SHORTEST_FOR_A_RATE = timedelta(days=7)


class Drift:
    """How the sensor changed since an earlier pass, whatever models it has held in between.
    With none, it is the error as found."""

    def __init__(self, record: Record, earlier: Record | None = None) -> None:
        assert record.findings
        changes, years = np.array(record.findings.errors_as_found), None
        left = earlier and earlier.model_as_left
        if earlier and left and names_in(left) == names_in(record.model_as_found):
            changes = _changes_since(earlier, record, from_document(left))
            elapsed = record.measured - earlier.measured
            years = elapsed / YEAR if elapsed >= _SHORTEST_FOR_A_RATE else None
        rows = record.judged
        allowed = record.allowed(record.references[rows]).clip(np.finfo(np.float32).tiny)
        changes = changes[rows]
        worst = np.unravel_index((np.abs(changes) / allowed).argmax(), changes.shape)
        output = record.found.outputs[worst[1]]
        self.output, self.unit = output.name, output.unit
        self.size, self.allowed = float(changes[worst]), float(allowed[worst])
        """Signed, where it is the most of the tolerance, and that tolerance."""
        self.rate = None if years is None else self.size / years
        self.years_left = np.inf
        if years and record.findings.errors_as_left:
            room = allowed - np.sign(changes) * np.array(record.findings.errors_as_left)[rows]
            fastest = (np.abs(changes) / room.clip(1e-9 * allowed)).max()
            self.years_left = years / fastest if fastest else np.inf


def _changes_since(earlier: Record, record: Record, left: Model) -> Floats:
    """The errors of the model that was left then, less those that it had at the nearest point."""
    fractions = Domain(left).fractions
    before, after = (errors_of(left, run.inputs, run.references) for run in (earlier, record))
    rows = nearest(fractions(record.inputs), fractions(earlier.inputs))
    today, then = (ratios.sizes(left, run.references) for run in (record, earlier))
    changes: Floats = after - before[rows] * (today / then[rows])
    return changes
