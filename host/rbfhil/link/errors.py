"""What the far end of the link can do wrong, or decline to do."""

from rbfhil.errors import CheckFailedError, DeviceError, InputError, RbfhilError
from rbfhil.protocol.messages import Message, Refusal, protocol_name


class LinkError(DeviceError):
    """The connection has ended. The device may or may not have served the unanswered requests."""


class ConnectionLostError(LinkError):
    """The device answers, but no longer knows this connection. The staged model is gone."""


class OtherUnitError(DeviceError):
    """The port leads to another unit than it did."""


_REFUSALS: dict[int, tuple[type[RbfhilError], str]] = {
    Refusal.MALFORMED: (DeviceError, "it found the request malformed"),
    Refusal.UNSUPPORTED: (InputError, "its firmware does not offer that"),
    Refusal.TOO_BIG: (InputError, "it has too little memory"),
    Refusal.INVALID_MODEL: (DeviceError, "it can't validate the model. Flash the present firmware"),
    Refusal.NO_MODEL: (InputError, "no model is loaded"),
    Refusal.INVALID_LEARNER: (InputError, "it has no learning rule that suits the model"),
    Refusal.LOCKED: (DeviceError, "its application has locked the link"),
    Refusal.NOT_ACCEPTED: (
        InputError,
        "its application can't run a model with this arithmetic, these inputs or these outputs",
    ),
    Refusal.NOT_STORED: (
        CheckFailedError,
        "the save did not stick in flash, or its banks overlap another model's, so the live model "
        "is unchanged",
    ),
}


def refusal_error(request: Message, reason: int) -> RbfhilError:
    kind, why = _REFUSALS.get(reason, (DeviceError, f"reason {reason}"))
    return kind(f"the device refused to {protocol_name(type(request)).lower()}: {why}")
