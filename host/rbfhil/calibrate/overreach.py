"""How much further an adjustment moved a calibrated curve than its own points account for.

Points account for the change at the place nearest to zero, and for as much again, either way, as
it varies among them. A span at a twentieth of the range moves full scale twenty times as far.
"""

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.coverage import PLAY
from rbfhil.calibrate.domain import Domain, steady, steady_readings
from rbfhil.calibrate.quantities import columns_of
from rbfhil.calibrate.record import Record, names_in
from rbfhil.calibrate.scope import NEAR_AN_END
from rbfhil.model import formula
from rbfhil.model.file import from_document

# A change this small beside the tolerance may be rounding, and spoils no calibration.
_LEAST_MARGIN = 0.05


def vouched_for(calibration: Record) -> tuple[Floats, Floats]:
    """Inputs and true values: those of its judged points, and then, if it leans on a family and
    so holds beyond them, those of the model that it left, all over its range."""
    rows, left = calibration.judged, calibration.model_as_left
    inputs, true = calibration.inputs[rows], calibration.references[rows]
    if not (calibration.family_units and left):
        return inputs, true
    model = from_document(left)
    spread = Domain(model).covered
    readings, inside = steady_readings(model, spread), np.ones(len(spread), bool)
    names = [item.name for item in model.outputs] + [item.name for item in model.channels]
    for name, column in zip(names, np.hstack([readings, spread]).T, strict=False):
        if ends := calibration.ends_beyond_points(name):
            inside &= np.abs(column - np.mean(ends)) <= (1 + PLAY) * np.ptp(ends) / 2
    return np.vstack([inputs, spread[inside]]), np.vstack([true, readings[inside]])


def overreach(run: Record, calibration: Record) -> Floats:
    """Signed, at each place that the calibration vouches for. Both have the same outputs."""
    true = vouched_for(calibration)[1]
    if not (run.committed and run.findings):
        return np.zeros_like(true)
    if not run.found.exponentiates:
        return _unaccounted(run, true, _changes(run, calibration), _uncertainties(run))
    # A change of the exponent grows downwards in ratios, as one of the gain does upwards in units.
    sizes = [ratios.sizes(run.found, rows) for rows in (run.references[run.judged], true)]
    relative = _changes(run, calibration)
    in_units = [changes * size for changes, size in zip(relative, sizes, strict=True)]
    upwards = _unaccounted(run, true, in_units, _uncertainties(run))
    downwards = _unaccounted(run, true, relative, _uncertainties(run) / sizes[0]) * sizes[1]
    return np.where(np.abs(upwards) > np.abs(downwards), upwards, downwards)


def _unaccounted(run: Record, true: Floats, changes: list[Floats], expanded: Floats) -> Floats:
    assert run.findings
    at_points, over_range = changes
    own = np.abs(run.references[run.judged])
    if run.findings.adjustment == "zero":  # Away from zero, the error may be one of gain.
        is_away = own.min(axis=0) > np.abs(true).min(axis=0) + PLAY * np.ptp(true, axis=0)
        return np.where(is_away, over_range, 0.0)
    offset = at_points[own.argmin(axis=0), np.arange(own.shape[1])]
    if run.findings.adjustment == "span":
        offset = np.zeros_like(offset)
    moved = over_range - offset
    measured = np.abs(at_points - offset).max(axis=0) / (1 - NEAR_AN_END)
    beyond = (np.abs(moved) - measured).clip(0)
    # The points' uncertainty is magnified as their errors are, but harms only as far as it moved.
    carried = expanded.max(axis=0) * beyond / np.where(measured > 0, measured, np.inf)
    return np.asarray(np.sign(moved) * np.minimum(beyond + carried, np.abs(moved)))


def margins(calibration: Record) -> Floats:
    """What its errors and their uncertainty left of the tolerance, at each place that it vouches
    for. Away from its points, that is the least that they left anywhere."""
    findings, rows = calibration.findings, calibration.judged
    assert findings
    allowed = calibration.allowed(vouched_for(calibration)[1])
    errors = np.abs(findings.errors_as_left or findings.errors_as_found)[rows]
    used = errors + _uncertainties(calibration)
    if len(allowed) > len(rows):
        shares = [(each.as_left or each.as_found).bound_share for each in findings.results]
        used = np.vstack([used, allowed[len(rows) :] * shares])
    return np.maximum(allowed - used, _LEAST_MARGIN * allowed)


def _changes(run: Record, calibration: Record) -> list[Floats]:
    """Of the reading, at the true values of the run's points and of the calibration's. For a
    logarithmic output, of its logarithm."""
    assert run.new_model
    found, left = run.found, from_document(run.new_model)
    earlier, vouched = vouched_for(calibration)
    if names_in(run.model_as_found) != names_in(calibration.model_as_found):
        earlier = earlier[:, columns_of(calibration, found)[0]]
    # Beyond its range the model as found is clamped, and shows nothing.
    inputs = np.vstack([run.inputs[run.judged], earlier]).clip(*found.input_range)
    true = ratios.logarithms(found, np.vstack([run.references[run.judged], vouched]))
    readings = steady(left, inputs)
    changes = formula.difference(found, readings, steady(found, inputs))
    # Since the sensor drifted, the same raw inputs have meant other true values.
    centered = readings - readings.mean(axis=0)
    gains = (centered * changes).sum(axis=0) / (centered**2).sum(axis=0).clip(1e-300)
    changes -= gains * formula.difference(found, readings, true)
    return np.split(changes, [len(run.judged)])


def _uncertainties(record: Record) -> Floats:
    """Expanded, at each judged point. Version 1 has none."""
    stated = record.findings and record.findings.uncertainties
    return (np.array(stated) if stated else np.zeros_like(record.references))[record.judged]
