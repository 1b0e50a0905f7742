"""The parts of the firmware that a unit may do without, and which of them a model needs."""

from collections.abc import Iterable
from dataclasses import replace

from rbfhil.errors import InputError
from rbfhil.exact.network import RULES, Learner
from rbfhil.model.model import Model
from rbfhil.model.stages import ROUTINES

Parts = frozenset[str]

_OTHERS = (
    "float32",
    "fixed",
    "temporal",
    "projection",
    "period",
    "end-slopes",
    "region",
    "warm-up",
    "guard",
    "soak",
    "bench",
    "exp",
    "table",
)
_FIRST_RULE, _FIRST_STAGE = 16, 22
BITS = {
    name: 1 << place
    for names, first in ((_OTHERS, 0), (RULES, _FIRST_RULE), (ROUTINES, _FIRST_STAGE))
    for place, name in enumerate(names, first)
}
"""Each part's bit in the handshake. A new one goes last among its kind."""
EVERY_PART: Parts = frozenset(BITS)

_PULLED_PARTS = "unit_parts"
_RANGE: Parts = frozenset({"end-slopes", "region", "warm-up"})
# What each part is built on. A projection is the least that a signal path can have.
_BASES = {
    "nlms": {"lms"},
    "region": {"end-slopes"},
    "warm-up": {"projection", "region", "end-slopes"},
    "exp": {"projection", "end-slopes"},
    "table": {"fixed", "end-slopes"},
    **{name: {"projection"} for name in ("period", *ROUTINES)},
}
_OF_VERSION_1: Parts = frozenset(
    {"float32", "fixed", "temporal", "soak", "bench", "lms", "nlms", "offset", "rls"}
)
_OF_VERSION_2 = _OF_VERSION_1.union(
    ["projection", "period", "guard", "log", "wave", "lowpass", "diff", "delay"]
)


def parts_of(model: Model) -> Parts:
    """What it takes to run this very model."""
    if model.is_table:
        return with_bases(["table", *["region"] * bool(model.region)])
    has = {
        model.arithmetic: True,
        "temporal": model.kernel == "temporal",
        "projection": model.has_signal_path,
        "period": model.wraps,
        "exp": model.exponentiates,
        "end-slopes": model.end_slopes is not None,
        "region": model.region,
        "warm-up": model.warm_up,
    }
    stages = {stage.routine for feature in model.features for stage in feature.stages}
    return with_bases(stages | {name for name, is_there in has.items() if is_there})


def parts_to_learn(learner: Learner) -> Parts:
    return with_bases([learner.rule, *["guard"] * learner.guarded])


def unit_parts(model: Model, more: Iterable[str] = ()) -> Parts:
    """What a unit links for this model: with the default rule, and the range that the next log of
    the same sensor may well call for."""
    listed = more if isinstance(more, str) else ",".join(more)
    asked = set(listed.lower().replace(",", " ").split())
    if unknown := sorted(asked - EVERY_PART - {"all"}):
        raise InputError(f"a unit has no part {unknown[0]!r}: there are {', '.join(BITS)} and all")
    if "all" in asked:
        return EVERY_PART
    asked.add("nlms")
    if model.lags == 1 and model.kernel != "temporal":
        asked.add("region" if len(model.features or model.inputs) > 1 else "end-slopes")
    if model.needs_sample_period:
        asked.add("warm-up")
    return with_bases(asked | parts_of(model))


def noting_parts(model: Model, parts: Parts | None) -> Model:
    """A pulled model, with what its unit links if that is known, for `parts_behind`."""
    return model if parts is None else replace(model, training={_PULLED_PARTS: in_order(parts)})


def parts_behind(model: Model) -> Parts:
    """What any unit that was built for this model has, whichever release built it."""
    pulled = model.training.get(_PULLED_PARTS)
    if isinstance(pulled, list):
        return frozenset(name for name in BITS if name in pulled)
    return unit_parts(model) - (_RANGE if model.version < 3 else frozenset())


def parts_of_version(image_version: int) -> Parts:
    """The most that firmware can have, by the latest image that it runs."""
    return {1: _OF_VERSION_1, 2: _OF_VERSION_2}.get(image_version, EVERY_PART)


def with_bases(names: Iterable[str]) -> Parts:
    return frozenset(each for name in names for each in (name, *_BASES.get(name, ())))


def to_ask_for(parts: Parts) -> list[str]:
    """The fewest names that bring all of these parts, in the handshake's order."""
    implied = {base for name in parts for base in _BASES.get(name, ())}
    return in_order(parts - implied)


def in_order(parts: Parts) -> list[str]:
    return [name for name in BITS if name in parts]


def parts_in(word: int) -> Parts:
    """Bits that this release does not know are left out."""
    return frozenset(name for name, bit in BITS.items() if word & bit)


def c_name(part: str) -> str:
    return f"RBF_PART_{part.upper().replace('-', '_')}"
