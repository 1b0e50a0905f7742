"""What a station works with: units in slots, the sources with their gauge, and a clock."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from rbfhil.calibrate.procedure import Procedure
from rbfhil.connect import open_device
from rbfhil.errors import DeviceError, InputError, RbfhilError
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.opening import OpenSources, check_sources, open_sources
from rbfhil.instruments.sources import check_limits
from rbfhil.link.device import Device
from rbfhil.link.port import BAUD, canonical_name

SourceOpener = Callable[[Sequence[str], Mapping[str, str]], AbstractContextManager[OpenSources]]
"""Is given the names of the true values, and the unit of each name that has one. Its block begins
with the sources started, and ends with them safe. The gauge's readings have the clock's times."""


@dataclass(frozen=True)
class Fixture:
    """One thread uses the sources, the gauge and `clock.sleep`. Each unit has a thread of its own,
    which a clock that stands still between sleeps waits for."""

    units: Mapping[str, Device | RbfhilError]
    """By port, in the order of the slots. An error says why that port could not be opened."""
    open_sources: SourceOpener
    """It is called once, when the units have been checked."""
    clock: Clock = field(default_factory=Clock)
    simulated: bool = False


@contextmanager
def open_fixture(procedure: Procedure, ports: Sequence[str], baud: int = BAUD) -> Iterator[Fixture]:
    """With the procedure's own sources. What is wrong with those or the ports is refused first."""
    document = procedure.document
    _check_ports(procedure, ports)
    _check_sources(procedure)

    def sources(
        outputs: Sequence[str], units: Mapping[str, str]
    ) -> AbstractContextManager[OpenSources]:
        folder = procedure.paths[0].parent
        return open_sources(document.sources, document.gauge, outputs, units, folder)

    with ExitStack() as opened:

        def connect(port: str) -> Device | RbfhilError:
            try:
                return opened.enter_context(open_device(port=port, baud=baud))
            except DeviceError as error:
                return error

        with ThreadPoolExecutor(len(ports)) as pool:  # Each silent port takes seconds.
            units = dict(zip(ports, pool.map(connect, ports), strict=True))
        yield Fixture(units, sources)


def _check_ports(procedure: Procedure, ports: Sequence[str]) -> None:
    if isinstance(ports, str) or not ports:
        raise InputError("name each unit's port, as in --port A --port B")
    document = procedure.document
    taken = {
        canonical_name(each.port): f"is that of {each.label}"
        for each in document.sources
        if each.port
    }
    if document.gauge and document.gauge.port:
        taken[canonical_name(document.gauge.port)] = "is the gauge's"
    for port in ports:
        if port == "auto":
            raise InputError("--port auto can't tell one slot from another: name each port")
        if why := taken.get(canonical_name(port)):
            raise InputError(f"the port {port} {why}")
        taken[canonical_name(port)] = "is given twice"


def _check_sources(procedure: Procedure) -> None:
    document = procedure.document
    check_limits(document.sources, document.points)
    for name in document.points[0]:
        varies = len({point[name] for point in document.points}) > 1
        if varies and not any(each.sets == name for each in document.sources):
            raise InputError(
                f"{procedure.mark.name} has no [[source]] that sets {name}. Add one, or follow it "
                "by hand with `rbfhil calibrate --procedure`"
            )
    outputs = procedure.model.outputs if procedure.model else ()
    check_sources(document.sources, document.gauge, [output.name for output in outputs])
