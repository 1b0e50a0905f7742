"""How far a sensor has drifted between two runs, and how soon it would leave its tolerance."""

from datetime import timedelta

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.coverage import tolerances
from rbfhil.calibrate.domain import Domain, errors_of
from rbfhil.calibrate.record import Record
from rbfhil.fitting.places import nearest
from rbfhil.model.file import from_document
from rbfhil.model.tolerance import allowed_at

YEAR = timedelta(days=365.25)

# Two runs closer than this show the noise of measuring, and no rate.
_SHORTEST_FOR_A_RATE = timedelta(days=7)


class Drift:
    """How the sensor changed since an earlier pass, whatever models it has held in between."""

    def __init__(self, record: Record, earlier: Record | None) -> None:
        assert record.findings
        assert record.model_as_found
        changes, years = np.array(record.findings.errors_as_found), None
        if earlier and (since := _changes_since(earlier, record)) is not None:
            changes, elapsed = since, record.measured - earlier.measured
            years = elapsed / YEAR if elapsed >= _SHORTEST_FOR_A_RATE else None
        allowed = allowed_errors(record)
        shares = np.abs(changes) / allowed
        shares[list(record.findings.outside)] = 0
        worst = np.unravel_index(shares.argmax(), shares.shape)
        output = record.model_as_found.outputs[worst[1]]
        self.output, self.unit, self.size = output.name, output.unit, float(changes[worst])
        self.rate = None if years is None else self.size / years
        self.years_left = np.inf
        if years and record.findings.errors_as_left:
            room = allowed - np.sign(changes) * np.array(record.findings.errors_as_left)
            fastest = (shares * allowed / room.clip(1e-9 * allowed)).max()
            self.years_left = years / fastest if fastest else np.inf


def _changes_since(earlier: Record, record: Record) -> Floats | None:
    """The errors of the model that was left then, less those that it had at the nearest point."""
    then, today = earlier.model_as_left, record.model_as_found
    assert then
    assert today
    if [i.name for i in then.inputs + then.outputs] != [
        i.name for i in today.inputs + today.outputs
    ]:
        return None
    model = from_document(then)
    fractions = Domain(model).fractions
    before, after = (errors_of(model, r.inputs, r.references) for r in (earlier, record))
    changes: Floats = after - before[nearest(fractions(record.inputs), fractions(earlier.inputs))]
    return changes


def allowed_errors(record: Record) -> Floats:
    allowed = allowed_at(tolerances(record), record.references)
    return allowed.clip(np.finfo(np.float32).tiny)
