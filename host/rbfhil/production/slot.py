"""One place in the fixture, and how its unit drops out without the others."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from rbfhil.backups import has_own_id
from rbfhil.calibrate.procedure import ProcedureDocument
from rbfhil.errors import CheckFailedError, DeviceError, InputError, RbfhilError
from rbfhil.instruments.readings import ReadingError
from rbfhil.instruments.settling import UnsettledError
from rbfhil.link.device import Device
from rbfhil.link.errors import ConnectionLostError, LinkError, OtherUnitError
from rbfhil.production.conductor import Conductor, GaugeError, Job, News, Tell
from rbfhil.production.fixture import Fixture
from rbfhil.production.lot import Cause, SlotResult


class DropOutError(CheckFailedError):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(eq=False)
class Slot:
    result: SlotResult
    """As it stands. Until the slot has ended, that is what it is if the lot stops."""
    device: Device | None
    tell: Tell
    error: RbfhilError | None = None
    """Why it dropped out."""

    def say(self, text: str, lasting: bool = True) -> None:
        self.tell(News(f"Slot {self.result.number}", text, lasting))

    def drop(self, cause: Cause, error: RbfhilError) -> None:
        reason = f"{str(error)[:1].upper()}{str(error)[1:].rstrip('.')}."
        self.error, self.result = error, replace(self.result, cause=cause, reasons=(reason,))
        self.say(f"Dropped out. {reason}")

    @contextmanager
    def alone(self, checking: bool = False) -> Iterator[None]:
        """A failure of the unit ends the block and this slot, and no more. While `checking`, it is
        a refusal unless the link has failed."""
        try:
            yield
        except GaugeError:
            raise
        except RbfhilError as error:
            if isinstance(error, UnsettledError) and error.is_the_reference:
                raise GaugeError(error.args[0]) from error
            self.drop(_cause(error, checking), error)


def _cause(error: RbfhilError, checking: bool) -> Cause:
    if isinstance(error, DropOutError):
        return error.cause
    if isinstance(error, UnsettledError):
        return "noisy" if error.is_noisy else "not settled"
    if isinstance(error, OtherUnitError):
        return "swapped"
    if isinstance(error, LinkError):
        return "reset" if isinstance(error, ConnectionLostError) else "no answer"
    is_silent = isinstance(error, ReadingError | DeviceError) and not checking
    return "no reading" if is_silent else "unsuitable"


def slots_of(fixture: Fixture, tell: Tell) -> list[Slot]:
    """Two ports with one unit are refused."""
    slots, ports = [], dict[str, str]()
    for number, (port, unit) in enumerate(fixture.units.items(), 1):
        slot = Slot(SlotResult(number, port, "dropped", cause="stopped"), None, tell)
        slots.append(slot)
        if isinstance(unit, RbfhilError):
            slot.drop("no answer", unit)
        elif not has_own_id(unit):
            slot.drop("unsuitable", InputError("its firmware gives it no id of its own"))
        elif (first := ports.setdefault(unique_id := unit.info.unique_id, port)) != port:
            raise InputError(
                f"{first} and {port} both lead to unit {unique_id}. If those are two units, their "
                "firmware must give each an id of its own"
            )
        else:
            slot.device = unit
            slot.result = replace(slot.result, unique_id=unique_id, emulated=unit.info.emulated)
    return slots


def give_serials(
    slots: Sequence[Slot], given: Sequence[str], known: Mapping[str, str], force: bool
) -> None:
    """`known` has the serial that each unit had before, by its id. A serial follows its unit to
    another slot, and only with `force` goes to another unit."""
    if isinstance(given, str) or len(given) not in (0, len(slots)):
        raise InputError(f"give one --serial for each of the {len(slots)} ports, in their order")
    if len(set(given)) < len(given) or not all(s.strip() and s.isprintable() for s in given):
        raise InputError("each --serial is one line of text, and no two are the same")
    owners = {serial: unique_id for unique_id, serial in known.items()}
    for slot, serial in zip(slots, given or [""] * len(slots), strict=True):
        unique_id = slot.result.unique_id
        own = known.get(unique_id, "")
        if not serial or (own in given and not force):
            serial = own
        elif unique_id and owners.get(serial, unique_id) != unique_id and not force:
            raise InputError(
                f"--serial {serial} is that of unit {owners[serial]}, and slot "
                f"{slot.result.number} holds unit {unique_id}. If that is meant, add --force"
            )
        slot.result = replace(slot.result, serial=serial)


def refuse_if_all_dropped(slots: Sequence[Slot]) -> None:
    """For a lot that has measured nothing. Its trouble is then hardly that of single units."""
    if all(slot.error for slot in slots):
        error = slots[0].error
        assert error
        error.args = (f"no unit can be measured. Slot 1: {error.args[0]}",)
        raise error


def work_on(
    fixture: Fixture,
    document: ProcedureDocument,
    quantities: tuple[Sequence[str], Mapping[str, str]],
    jobs: Mapping[Slot, Job],
    tell: Tell,
) -> bool:
    """Do each slot's job beside the sources, and say whether a point was set. They are opened
    even for no job: a host that was killed has not left them safe."""
    conductor = None
    try:
        with fixture.open_sources(*quantities) as sources:
            conductor = Conductor(sources, document, fixture.clock, tell)
            conductor.run([(slot.device, job) for slot, job in jobs.items() if slot.device])
    finally:
        if conductor:
            conductor.join()
    tell(News("Bench", "The sources are safe"))
    return conductor.has_moved
