"""Calibrating a fixture of units, unattended."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace as replace_fields
from functools import partial
from typing import Any

from msgspec.structs import replace

from rbfhil.calibrate.prescribed import settings_of
from rbfhil.calibrate.procedure import Procedure, load_procedure
from rbfhil.errors import InputError, RbfhilError, unit_is
from rbfhil.files import PathLike
from rbfhil.interrupts import ended_like_ctrl_c
from rbfhil.link.port import BAUD
from rbfhil.production.conductor import Tell
from rbfhil.production.fixture import Fixture, open_fixture
from rbfhil.production.lot import Lot
from rbfhil.production.lot_book import LotBook, began, check_lot_name
from rbfhil.production.lot_logging import record_lot
from rbfhil.production.lot_report import write_lot
from rbfhil.production.simulation import for_simulated_log, simulated_fixture
from rbfhil.production.slot import give_serials, refuse_if_all_dropped, slots_of, work_on
from rbfhil.production.unit_calibration import UnitCalibration

_RESUME = (
    "Every point is saved: run the same command again to finish the lot, or give another --lot "
    "to measure anew"
)


def station(
    procedure: PathLike,
    ports: Sequence[str] = (),
    *,
    record: PathLike | None = None,
    baud: int = BAUD,
    simulate: int | None = None,
    qemu: str | None = None,
    seed: int | None = None,
    records: PathLike = "records",
    lot: str = "",
    serials: Sequence[str] = (),
    force: bool = False,
    operator: str = "",
    instrument: str = "",
    customer: str = "",
    conditions: str = "",
    notes: str = "",
    tell: Tell = lambda _: None,
    deliver: Callable[[Lot], object] | None = None,
) -> Lot:
    """Calibrate the units on `ports` by a procedure's file, or with `record` only log them there.

    The keywords are the options of `rbfhil station`. `tell` is told of each slot's progress, and
    `deliver` is given the lot in place of writing its page and CSV. The lot is returned whatever
    became of its units: test `lot.passed`. After an interruption or an error, call it again.
    """
    texts = {"instrument": instrument, "customer": customer, "conditions": conditions}
    texts |= {"operator": operator, "notes": notes}
    given = [name for name, text in {"lot": lot, **texts}.items() if text]
    if record is not None and given:
        raise InputError(f"--record writes no certificate, so it takes no --{given[0]}")
    loaded = load_procedure(procedure)
    if simulate is not None:
        if ports:
            raise InputError("--simulate makes its own units, so it takes no --port")
        board, loaded = qemu or "native", loaded if record is None else for_simulated_log(loaded)
        opening = simulated_fixture(loaded, simulate, records, board, seed, record is not None)
    elif qemu is None and seed is None:
        opening = open_fixture(loaded, ports, baud)
    else:
        raise InputError("--qemu and --seed go with --simulate N")
    if record is None:
        _ = loaded.terms  # One that only records is refused before any port is opened.
    with ended_like_ctrl_c(), opening as fixture:
        common: dict[str, Any] = {"serials": serials, "force": force, "tell": tell}
        if record is not None:
            return record_lot(fixture, loaded, record, **common)
        common |= {"deliver": deliver or partial(write_lot, records=records), **texts}
        return run_lot(fixture, loaded, records=records, lot=lot, **common)


def run_lot(
    fixture: Fixture,
    procedure: Procedure,
    *,
    records: PathLike = "records",
    lot: str = "",
    serials: Sequence[str] = (),
    force: bool = False,
    tell: Tell = lambda _: None,
    deliver: Callable[[Lot], object] = lambda _: None,
    **texts: Any,
) -> Lot:
    """`deliver` is given the lot before that counts as finished, so that no interruption can lose
    its result. It is also given one that an error has stopped. `texts` go into the terms."""
    terms = replace(procedure.terms, **texts)
    assert procedure.model
    check_lot_name(lot)
    start, slots = fixture.clock.now(), slots_of(fixture, tell)
    refuse_if_all_dropped(slots)
    with unit_is("No unit was changed"):
        book = LotBook(records)
        give_serials(slots, serials, book.serials, force)
        present = {slot.result.unique_id: slot.result.serial for slot in slots if slot.device}
        entry = book.begin(lot, procedure.mark, len(slots), present)
    units = {
        slot: UnitCalibration(slot, procedure, terms, records, member.since)
        for slot in slots
        if (member := entry.members.get(slot.result.unique_id))
    }

    def ended(stopped: str = "") -> Lot:
        for unit in units.values():
            unit.close()
        results, seconds = tuple(slot.result for slot in slots), fixture.clock.now() - start
        outcome = Lot(entry.name, procedure.mark, results, began(entry), seconds, terms.operator)
        outcome = replace_fields(outcome, simulated=fixture.simulated, stopped=stopped)
        deliver(outcome)
        return outcome

    jobs = {slot: unit.work for slot, unit in units.items() if unit.check()}
    refuse_if_all_dropped(slots)
    quantities = [item.name for item in procedure.model.outputs], settings_of(procedure.model)[0]
    with unit_is(_RESUME):
        try:
            has_moved = work_on(fixture, procedure.document, quantities, jobs, tell)
        except RbfhilError as error:
            error.unit_state = ""  # The unit that noticed it does not speak for the lot.
            with suppress(InputError):  # A page that can't be written must not hide this.
                ended(str(error))
            raise
        except KeyboardInterrupt:
            with suppress(InputError):
                ended("it was interrupted")
            raise
        if not has_moved:
            refuse_if_all_dropped(slots)
        outcome = ended()
    if all(slot.result.record for slot in slots):
        book.finish(entry)
    return outcome
