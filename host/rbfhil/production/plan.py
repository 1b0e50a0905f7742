"""The fewest points at which nearly every unit passes, and the procedure that takes them."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rbfhil.calibrate.laboratory import Laboratory, load_laboratory
from rbfhil.calibrate.measurement import tolerances_of
from rbfhil.calibrate.procedure import ProcedureDocument
from rbfhil.calibrate.procedure_text import write_procedure
from rbfhil.calibrate.record import Terms
from rbfhil.calibrate.toml_files import read_toml
from rbfhil.errors import InputError
from rbfhil.files import PROCEDURE, PathLike, check_outputs
from rbfhil.model.file import load_model
from rbfhil.model.model import Model
from rbfhil.model.tolerance import ToleranceSpec
from rbfhil.production.family_points import family_offers
from rbfhil.production.layout import Layouts
from rbfhil.production.offers import SAFE, WANTED, Offer
from rbfhil.production.order import Route
from rbfhil.production.settings import SettingSpace
from rbfhil.production.unknown_unit import SimulatedUnits, unknown_offers
from rbfhil.progress import Progress, silent

# How many offers past the choice are worked out, to show what they would buy.
_FURTHER = 2


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    points: tuple[dict[str, float], ...]
    """In order. Each gives the true value of every output and condition, by name. There are none if
    no number of points would do."""
    offers: tuple[Offer, ...]
    """What each number of points buys."""
    choice: Offer | None
    family_units: int
    """How many units are behind the family that verdicts will lean on, or 0 if they won't."""
    slow: str | None
    """The setting that takes each of its levels once."""
    assumed: str
    """A sentence on what the pass shares rest on."""
    reasons: tuple[str, ...]
    """Why there are no points."""


def plan(
    model: Model | PathLike,
    tolerance: ToleranceSpec,
    path: PathLike | None = None,
    *,
    range: Sequence[str] = (),
    lab: PathLike | None = None,
    instrument: str = "",
    slow: str | None = None,
    family: bool = True,
    force: bool = False,
    progress: Progress = silent,
) -> Plan:
    """Choose the points, as `rbfhil plan` does. Each keyword is one of its options.

    If some points would do and there is a `path`, the procedure is written there. It names its
    model's file, so `model` must then be that file's path.
    """
    if isinstance(model, Model):
        if path is not None:
            raise InputError(
                "a procedure names its model's file: save the model, and give its path"
            )
        model_path = None
    else:
        model_path, model = model, load_model(model)
    check_outputs({PROCEDURE: path}, inputs=[model_path, lab], force=force)
    laboratory, kept = None if lab is None else load_laboratory(lab), _kept_laboratory(path)
    if kept and laboratory and kept != laboratory:
        raise InputError(f"{path} has another lab than {lab}: take that out of it, or omit --lab")
    terms = Terms(
        _as_stored(tolerance),
        adjust="full",
        range=range,
        laboratory=_in_use(kept or laboratory, instrument, model),
        family=model.family if family else None,
    )
    made = _planned(model, terms, slow, progress)
    if path is not None and made.choice:
        document = ProcedureDocument(
            model=str(model_path),
            tolerance=_as_stored(tolerance),
            range=tuple(range),
            family=bool(made.family_units) or not model.family,
            points=made.points,
            lab=None if lab is None or kept else str(lab),
        )
        write_procedure(path, document, [summary(made), made.assumed], force)
    return made


def summary(made: Plan) -> str:
    assert made.choice
    return (
        f"{len(made.points)} points, with one to spare. "
        f"{made.choice.pass_share:.0%} of the simulated units pass at them."
    )


def choose(offers: Iterable[Offer]) -> tuple[list[Offer], Offer | None]:
    """The offers that were looked at, and the first that is safely enough. If there is none, the
    best that is enough."""
    seen: list[Offer] = []
    for offer in offers:
        seen.append(offer)
        if any(map(_is_safe, seen[:-_FURTHER])):
            break
    enough = [offer for offer in seen if offer.has_spare and offer.pass_share >= WANTED]
    best = max(enough, key=lambda offer: offer.pass_share, default=None)
    return seen, next(filter(_is_safe, seen), best)


def _is_safe(offer: Offer) -> bool:
    return offer.has_spare and offer.pass_share >= SAFE


def _planned(model: Model, terms: Terms, slow: str | None, progress: Progress) -> Plan:
    space = SettingSpace(model, terms)
    tolerances_of(model, terms)
    route, members = Route(space, slow), len(terms.family.ordinary) if terms.family else 0
    if terms.family:
        offers = family_offers(model, terms)
        assumed = (
            f"Verdicts will lean on the model's family of {members} units. "
            "The shares are for new units like those."
        )
    else:
        units = SimulatedUnits(space, terms)
        layouts = Layouts(space, units.priors)
        offers = unknown_offers(space, terms, units, layouts, route)
        assumed = f"Verdicts will lean on no family. The shares are for {units.description}."
        if gaps := layouts.gaps:
            assumed += (
                f" The model's log is too coarse for this tolerance, which costs {gaps} of the "
                "points, and real units may fail at them. Train it on more levels."
            )
    if not (terms.laboratory and terms.laboratory.references):
        assumed += " The reference is taken to be exact: --lab gives its uncertainty."

    def shown() -> Iterator[Offer]:
        for offer in offers:
            progress(f"Judged {len(offer.settings)} points", 0, 0)
            yield offer

    seen, choice = choose(shown())
    if not choice and seen and seen[-1].is_family_thin:
        alone = _planned(model, replace(terms, family=None), slow, progress)
        if alone.choice:
            return dataclasses.replace(alone, assumed=f"{seen[-1].obstacle} {alone.assumed}")
    points = space.points(route.through(choice.settings)) if choice else ()
    reasons = () if choice else tuple(_reasons(seen, bool(terms.family)))
    return Plan(points, tuple(seen), choice, members, route.slow, assumed, reasons)


def _reasons(offers: Sequence[Offer], has_family: bool) -> Iterator[str]:
    yield f"No number of points lets {WANTED:.0%} of the units pass, with one to spare."
    yield from [offer.obstacle for offer in offers if offer.obstacle][-1:]
    if has_family and not (offers and offers[-1].is_family_thin):  # That has been tried.
        yield "--no-family plans without the family."


def _kept_laboratory(path: PathLike | None) -> Laboratory | None:
    """That of the procedure which is planned anew, since its verdicts will go on using it."""
    if path is None or not Path(path).is_file():
        return None
    lab = None
    with suppress(InputError):  # It is no procedure, or writing it will say what is wrong.
        lab = read_toml(path, ProcedureDocument, "procedure")[0].lab
    return load_laboratory(Path(path).parent / lab) if isinstance(lab, str) else lab


def _in_use(laboratory: Laboratory | None, instrument: str, model: Model) -> Laboratory | None:
    if laboratory is None:
        if instrument:
            raise InputError("--instrument chooses among the references of --lab, so give that too")
        return None
    return laboratory.using(instrument, "", [output.name for output in model.outputs])


def _as_stored(
    tolerance: ToleranceSpec,
) -> float | str | tuple[float | str, ...] | dict[str, float | str]:
    """In the types that a file holds. numpy's numbers are not among them."""
    if isinstance(tolerance, Mapping):
        return {name: str(value) for name, value in tolerance.items()}
    if isinstance(tolerance, str) or not isinstance(tolerance, Iterable):
        return tolerance if isinstance(tolerance, str) else float(tolerance)
    texts = tuple(map(str, tolerance))
    return texts[0] if len(texts) == 1 else texts
