"""The failures that a user can act on. Each carries its command's exit status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

UNCHANGED = "The unit's live model was not changed"
OLD_OR_NEW = "The unit has the old model or the new one: `rbfhil pull` shows which"


class RbfhilError(Exception):
    """A failure whose message is complete without a traceback."""

    exit_status = 1
    unit_state = ""
    """A sentence on what the unit holds now, if one was being worked on."""

    def __str__(self) -> str:
        message = super().__str__()
        return f"{message.rstrip('.')}. {self.unit_state}" if self.unit_state else message


class CheckFailedError(RbfhilError):
    """The work ran, and its result is not acceptable."""


class InputError(RbfhilError):
    """A file, name or option can't be used as given."""

    exit_status = 2


class DeviceError(RbfhilError):
    """There is no device, a tool that provides one is missing, or the link is dead."""

    exit_status = 3


@contextmanager
def unit_is(state: str) -> Iterator[None]:
    """Have any failure inside, Ctrl-C included, say this sentence. The innermost one counts."""
    try:
        yield
    except RbfhilError as error:
        error.unit_state = error.unit_state or state
        raise
    except KeyboardInterrupt as interrupt:
        interrupt.args = interrupt.args or (state,)
        raise
    except OSError as error:
        failure = from_system(error)
        failure.unit_state = state
        raise failure from error


@contextmanager
def unit_is_by_then(state: Callable[[], str]) -> Iterator[None]:
    """As `unit_is`, but it overrules any inside, with the sentence that holds when it fails. A call
    that changed nothing itself may have come after one that did."""
    try:
        with unit_is(UNCHANGED):  # This also puts the computer's own failures into words.
            yield
    except RbfhilError as error:
        error.unit_state = state()
        raise
    except KeyboardInterrupt as interrupt:
        interrupt.args = (state(),)
        raise


def from_system(error: OSError) -> InputError:
    """A failure of the computer itself, such as a full disk, that no caller had words for."""
    place = f"{error.filename}: " if error.filename else ""
    return InputError(f"{place}{error.strerror or error}")
