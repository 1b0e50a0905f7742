"""How to train. With nothing set, everything is chosen by validation."""

# ruff: noqa: RUF009  `_option` is a `field`, and makes no shared default.
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, Literal, get_args

from rbfhil.data.names import meant
from rbfhil.errors import InputError
from rbfhil.exact.parts import parts_behind
from rbfhil.model.model import MAX_CENTERS, Arithmetic, Core, Kernel, Model
from rbfhil.model.stages import check_period, split_at_commas
from rbfhil.model.table import MAX_ENTRIES
from rbfhil.model.tolerance import ToleranceSpec
from rbfhil.progress import Progress, silent

Placement = Literal["kmeans", "grid", "random"]
WidthRule = Literal["nearest", "mean", "max", "spread"]
Solver = Literal["ridge", "lms", "rls", "gradient"]

MOST_CHOSEN_CENTERS = 32  # Fits the smallest board, with four inputs.
MOST_CHOSEN_ENTRIES = 4096  # 8 KB of flash at 16 bits.
_MOST_REFINED_CENTERS = 256  # Moving more would take many minutes.
_MOST_EPOCHS = 100_000  # So would more passes.
_SOLVERS_USING = {
    "ridge": ("ridge", "rls"),
    "rate": ("lms",),
    "decay": ("lms",),
    "random_start": ("lms",),
    "epochs": ("lms", "gradient"),
}


def _option(help: str, default: object = None, **for_click: str) -> Any:
    """A field from which `rbfhil train` makes an option, of the same name and type."""
    return field(default=default, metadata={"help": help, **for_click})


@dataclass(frozen=True, kw_only=True)
class ClassicRecipe:
    """Any of these asks for a textbook method in place of the default."""

    placement: Placement | None = _option("Classic: where the centers go.")
    goal: float | None = _option("Classic: add centers until the training RMSE is this.")
    sigma: float | None = _option(
        "Classic: the width, in the unit of a single input, or in standard deviations of several."
    )
    width: WidthRule | None = _option("Classic: the rule for the widths.")
    solver: Solver | None = _option("Classic: how the weights are found.")
    ridge: float | None = _option("Classic: the penalty on squared weights.")
    rate: float | None = _option("LMS: the step size. Default: 0.05.")
    decay: float | None = _option("LMS: the step's factor per epoch. Default: 0.99.")
    epochs: int | None = _option("LMS or gradient: passes over the rows. Default: 100.")
    random_start: bool = _option("LMS: start from random normal weights.", False)


@dataclass(frozen=True, kw_only=True)
class Recipe(ClassicRecipe):
    """A field here is a keyword of `train` and of `fit`, and with a help text an option."""

    kernel: Kernel | None = _option(
        "A table is in fixed point, and temporal is classic. Default: gaussian, "
        "or with --core whichever of that and a table is better."
    )
    filters: Literal["auto"] | None = _option(
        "Add the filters that help against a lag, and the backlashes against hysteresis."
    )
    core: Core | None = _option("Weigh the error against cycles on this core.")
    budget: int | None = _option(
        "The most that a prediction may take on that core.", metavar="CYCLES"
    )
    centers: int | None = _option(
        "How many. Default: chosen by validation, up to 32 for each of three outputs."
    )
    entries: int | None = _option(
        "A table's: the finest grid within so many. Default: as few as the error allows.",
        metavar="COUNT",
    )
    linear: bool | None = _option("Default: chosen by validation.")
    harmonics: int | None = _option(
        "The most to take of a periodic input. Default: those that lower the error.",
        metavar="COUNT",
    )
    logarithmic: bool | None = _option(
        "Fit every target as log(TARGET), or none unasked. Default: where noise grows over decades."
    )
    seed: int = _option("Another seed gives another, similar model.", 0)
    arithmetic: Arithmetic | None = None
    monotonic: str | Sequence[str] | Literal[False] = ()
    """Inputs along which the model must not turn back, besides those found. False for none."""
    period: Mapping[str, float] | None = None
    """For each input or target that wraps around, the period."""
    tolerance: ToleranceSpec | None = None
    """The largest error allowed. The result is the cheapest model that meets it, or the nearest."""
    like: Model | None = None
    """A model whose contract is kept, so that firmware built for it runs the new one."""
    progress: Progress = silent

    def __post_init__(self) -> None:
        self._check_values()
        self._check_combinations()

    @property
    def is_classic(self) -> bool:
        return self.kernel == "temporal" or bool(self._given(*ClassicRecipe.__annotations__))

    @property
    def is_table(self) -> bool:
        """By name, or since the model that it is to be like is one."""
        inherits = self.like and self.like.is_table and not (self.kernel or self._for_gaussians)
        return self.kernel == "table" or bool(inherits)

    @property
    def weighs_tables(self) -> bool:
        """Whether a core's cycles are to decide between them and Gaussians."""
        arithmetic = self.arithmetic or (self.like and self.like.arithmetic)
        return bool(
            self.core and arithmetic != "float32" and not (self.kernel or self._for_gaussians)
        )

    @property
    def _for_gaussians(self) -> list[str]:
        """The options given that no table takes."""
        return self._given("centers", "linear", "filters", *ClassicRecipe.__annotations__)

    @property
    def monotonic_inputs(self) -> tuple[str, ...]:
        names = self.monotonic or ()
        return (names,) if isinstance(names, str) else tuple(names)

    @property
    def is_fixed(self) -> bool:
        return self.is_table or (self.arithmetic or (self.like and self.like.arithmetic)) == "fixed"

    def may_use(self, part: str) -> bool:
        """Whether the firmware that it is for is known to have this part."""
        return self.like is None or part in parts_behind(self.like)

    def for_model(self, model: Model) -> "Recipe":
        """With the columns that it names spelt as the model spells them."""
        if model.classifies and self.monotonic:
            raise InputError("a classifier's scores can't be monotonic")
        inputs = [item.name for item in model.channels]
        columns = inputs + [item.name for item in model.outputs if not model.classifies]
        texts = self.monotonic_inputs
        lists = ([text] if meant(text, inputs) else split_at_commas(text) for text in texts)
        monotonic = [_spelt(name, inputs, "--monotonic") for name in filter(None, chain(*lists))]
        periods = {
            _spelt(name, columns, "--period"): each for name, each in (self.period or {}).items()
        }
        for period in periods.values():
            check_period(period)
        return replace(self, monotonic=self.monotonic and monotonic, period=periods or None)

    @property
    def chosen_solver(self) -> Solver:
        stepwise = self._given("rate", "decay", "epochs", "random_start")
        return self.solver or ("lms" if stepwise else "ridge")

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) != getattr(Recipe, name)]

    def _check_values(self) -> None:
        for name in self._given(*CHOICES):
            if getattr(self, name) not in CHOICES[name]:
                raise InputError(f"{name} must be one of {', '.join(CHOICES[name])}")
        for name in self._given("goal", "sigma", "rate", "decay", "epochs", "budget", "entries"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above zero, not {getattr(self, name)}")
        for name in self._given("centers", "harmonics", "ridge", "seed"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be zero or more, not {getattr(self, name)}")
        refined = not self.is_classic or self.solver == "gradient"
        for name, most in (
            ("centers", _MOST_REFINED_CENTERS if refined else MAX_CENTERS),
            ("entries", MAX_ENTRIES),
            ("decay", 1),
            ("epochs", _MOST_EPOCHS),
        ):
            if (getattr(self, name) or 0) > most:
                raise InputError(f"{name} must be at most {most}, not {getattr(self, name)}")

    def _check_combinations(self) -> None:
        solver = self.chosen_solver
        if self.monotonic and not isinstance(self.monotonic, Iterable):
            raise InputError("monotonic takes the names of inputs, or False")
        if self.is_table and (unfit := self._for_gaussians):
            hint = ": its size is --entries" if unfit[0] == "centers" else ""
            raise InputError(f"a table takes no --{unfit[0].replace('_', '-')}{hint}")
        if self.is_table and self.arithmetic == "float32":
            raise InputError("a table is in fixed point, and has no form in float32")
        if self.entries and not self.is_table:
            raise InputError("only a table has entries: give --kernel table")
        if self.is_classic and (self.monotonic or self._given("filters", "core", "tolerance")):
            raise InputError("a classic method takes no monotonic, filters, core or tolerance")
        if self.harmonics and (self.is_classic or self.linear is False):
            raise InputError("harmonics are part of the default method's linear term")
        if self.budget and not self.core:
            raise InputError("a budget needs the core whose cycles it counts: give --core")
        if self.core and self.centers is not None and self.tolerance is None:
            raise InputError("give centers or core, not both: the core's budget chooses the size")
        if self.like and (self.filters or self.period):
            raise InputError("--like keeps the other model's filters and periods")
        if self.like and self.like.arithmetic == "fixed" and self.arithmetic == "float32":
            raise InputError("--like keeps the arithmetic, which is fixed")
        for first, second in (("sigma", "width"), ("goal", "placement")):
            if len(self._given(first, second)) == 2:
                raise InputError(f"give {first} or {second}, not both")
        for name in self._given(*_SOLVERS_USING):
            if solver not in _SOLVERS_USING[name]:
                raise InputError(f"{name} has no effect on the {solver} solver")
        if self.kernel == "temporal" and (solver == "gradient" or self.goal):
            raise InputError("the temporal kernel can't be grown to a goal or trained by gradient")
        if self.kernel == "temporal" and self.is_fixed:
            raise InputError("the temporal kernel needs float32")
        if self.kernel != "temporal" and self.width == "spread":
            raise InputError("the spread rule gives widths for the temporal kernel only")


def _words(kind: object) -> list[str]:
    """Those that a type allows, such as `Literal["a", "b"] | None`."""
    return [kind] if isinstance(kind, str) else [w for part in get_args(kind) for w in _words(part)]


CHOICES = {item.name: _words(item.type) for item in fields(Recipe) if _words(item.type)}


def _spelt(name: str, names: Sequence[str], option: str) -> str:
    if found := meant(name, names):
        return found
    raise InputError(f"{option} {name}: the model has only {', '.join(names)}")
