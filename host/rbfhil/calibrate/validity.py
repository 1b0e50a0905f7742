"""Which calibration of a unit stands, and which failures, after all its runs.

A pass clears a failure only if it covers that run. It renews the calibration, and so the due date,
only if no failure is left and it covers the calibrations before it. A rerating starts afresh.
A kept calibration measured nothing, so it changes none of this, whether it passed or not.
"""

from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import History, is_live
from rbfhil.calibrate.coverage import Coverage
from rbfhil.calibrate.overreach import margins, overreach, vouched_for
from rbfhil.calibrate.record import Record, rollback_command
from rbfhil.model.file import from_document

_WAY_FORWARD = (
    "Calibrate it as widely and as tightly. If less is now asked of it, say why with --rerate."
)


@dataclass(frozen=True)
class Validity:
    calibration: Record | None = None
    """The pass that the due date counts from."""
    previous: Record | None = None
    """The calibration that this one renewed."""
    failures: tuple[Coverage, ...] = ()
    """The runs that found the unit out, and that no pass has cleared."""
    damaged: tuple[str, ...] = ()
    """Files since the last calibration that can't be read. Each may have been a failure."""
    to_cover: Coverage | None = None
    """The most demanding calibration, and not the last, so that runs can't shrink bit by bit."""
    lesser: Coverage | None = None
    """The last pass, if it renewed nothing."""
    void: str = ""
    """Why the last calibration no longer describes the unit, if it doesn't."""
    overreach: Floats | float = 0.0
    """That of all the lesser runs since, so that they can't spoil it bit by bit."""

    @property
    def stands(self) -> bool:
        return bool(self.calibration) and not (self.failures or self.damaged)

    def explanation(self) -> str:
        """Why the unit is still failed or due, or nothing."""
        lesser = self.lesser
        if self.failures and lesser:
            failure = self.failures[0]
            if failure.record.started < lesser.record.started:
                return (
                    f"Run {lesser.record.id} does not clear the failure of run "
                    f"{failure.record.id}, which had {lesser.shortfall(failure)}. {_WAY_FORWARD}"
                )
        if self.failures:
            return f"No pass has cleared the failure of run {self.failures[0].record.id}."
        if self.damaged:
            return (
                f"Record {self.damaged[-1]} is damaged, and may have been a failure. "
                "Restore it from a copy, or calibrate the unit over its range."
            )
        if self.void:
            return f"{self.void}, so it is due now. {_WAY_FORWARD}"
        if lesser and self.to_cover:
            return (
                f"Run {lesser.record.id} does not renew the due date, since run "
                f"{self.to_cover.record.id} had {lesser.shortfall(self.to_cover)}. {_WAY_FORWARD}"
            )
        return ""


def validity(history: History) -> Validity:
    state = Validity()
    after_pass: dict[str, tuple[int, Validity]] = {}
    damaged = sorted(history.damaged)
    for number, record in enumerate(history.records):
        while damaged and damaged[0] < record.id:  # A file's name is its time.
            state = replace(state, damaged=(*state.damaged, damaged.pop(0)))
        if record.keeping:
            if record.passed and not (state.calibration or state.damaged):
                void = f"The record of run {record.keeping.calibration} is missing"
                state = replace(state, void=void)
            after_pass[record.id] = number, state
            continue
        before = replace(history, records=history.records[:number])
        if state.calibration and _was_replaced(record, before):
            void = f"Run {record.id} found another model in the unit"
            state = replace(state, calibration=None, previous=None, void=void)
        if record.passed:
            state = _after_pass(state, Coverage(record))
            after_pass[record.id] = number, state
        elif found_out(record):
            state = replace(state, failures=(*state.failures, Coverage(record)))
        elif record.committed:
            restored = after_pass.get(record.new_stamp.id) if record.new_stamp else None
            if restored:
                state = _restored(state, restored[1], history.records[restored[0] + 1 : number])
            else:
                void = (
                    _pushed_out(record, history.name)
                    if record.verdict == "replaced"
                    else state.void
                )
                state = replace(state, calibration=None, previous=None, lesser=None, void=void)
    return replace(state, damaged=(*state.damaged, *damaged))


def would_void(history: History, outcome: Record) -> str:
    """A warning, if a run that ended so would cost the unit its calibration."""
    before, after = validity(history), validity(history.including(outcome))
    if before.calibration is None or after.calibration:
        return ""
    return (
        f"Storing this voids calibration {before.calibration.id}, and the unit will be due now. "
        f"{after.void}. To avoid that, take points over the whole of its range."
    )


def found_out(record: Record) -> bool:
    """Whether a run failed, or found the unit out of tolerance however it ended."""
    has_failed = record.verdict == "failed" and record.findings is not None
    return not record.keeping and (has_failed or record.conformity_as_found == "fail")


def rerating(record: Record) -> str:
    """Why the range and the tolerance of earlier runs no longer apply, if the user has said so."""
    return record.terms.rerate.strip() if record.terms else ""


def _pushed_out(push: Record, name: str) -> str:
    if push.pushed_as:  # The firmware has no model to roll back.
        return f"Push {push.id}, for {push.pushed_as!r}, replaced its dormant calibration"
    if push.model_as_found is None:
        return f"Push {push.id} replaced its calibration"
    way_back = f"{rollback_command(push.id, name, as_found=True)} brings it back"
    return f"Push {push.id} replaced its calibration ({way_back})"


def _was_replaced(record: Record, before: History) -> bool:
    """Whether it found what no earlier run had left. Learning in service keeps the stamp."""
    last = before.changes(record.stamp_as_found)[-1]
    if record.stamp_as_found and record.stamp_as_found == last.stamp_as_left:
        return False
    found = record.model_as_found
    return not is_live(last.model_as_left, from_document(found) if found else None)


def _after_pass(state: Validity, run: Coverage) -> Validity:
    if rerating(run.record):
        return Validity(run.record, state.calibration, to_cover=run)
    failures = tuple(each for each in state.failures if run.shortfall(each))
    to_cover = state.to_cover
    # What a damaged record covered is not known, but a tare can't be enough for it.
    in_doubt = state.damaged and not run.has_range
    if failures or in_doubt or (to_cover and run.shortfall(to_cover)):
        return replace(_after_lesser(state, run), failures=failures, lesser=run)
    if to_cover is None or to_cover.shortfall(run):
        to_cover = run
    return Validity(run.record, state.calibration, to_cover=to_cover)


def _after_lesser(state: Validity, run: Coverage) -> Validity:
    if (calibration := state.calibration) is None:
        return state
    if run.leaves_out(Coverage(calibration)):
        void = f"Run {run.record.id} found the unit outside its calibration's tolerance"
    else:
        total = state.overreach + overreach(run.record, calibration)
        spoiled = np.abs(total) * (np.abs(total) > margins(calibration))
        if not spoiled.any():
            return replace(state, overreach=total)
        row, column = np.unravel_index(spoiled.argmax(), spoiled.shape)
        unit = calibration.found.outputs[column].unit
        at = vouched_for(calibration)[1][row, column]
        void = (
            f"Run {run.record.id} leaves the reading at {wording.error(at, unit)} moved by "
            f"{wording.error(spoiled.max(), unit)} more than its points account for"
        )
    return replace(state, calibration=None, previous=None, void=void)


def _restored(state: Validity, then: Validity, since: list[Record]) -> Validity:
    """A rollback undoes the adjustments that cleared whatever was found since."""
    failures = (*then.failures, *(Coverage(each) for each in since if found_out(each)))
    return replace(then, failures=failures, damaged=(*then.damaged, *state.damaged))
