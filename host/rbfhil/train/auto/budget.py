"""The model with the least held-out error among those that fit a budget of cycles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, get_args

from rbfhil.arrays import figures
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, Core, exported_cycles, worst_cycles
from rbfhil.exact.table_network import TableNetwork
from rbfhil.export.table_numbers import table_bytes
from rbfhil.model.model import Arithmetic
from rbfhil.progress import Progress
from rbfhil.train.auto.method import Method
from rbfhil.train.columns import suits_fixed_point
from rbfhil.train.holdout import NEGLIGIBLE
from rbfhil.train.network.geometry import LOOSE, TIGHTER
from rbfhil.train.recipe import Recipe
from rbfhil.train.table.method import TableMethod, TrainedTable
from rbfhil.train.trained import Trained

SIZES = (*range(9), 10, 12, 14, 16, 20, 24, 28, 32)  # Leaves at most a fifth of a budget unused.
BEYOND_THE_BUDGET = 2.0  # How far the search goes on, to show what more cycles would buy.

_Offer = TypeVar("_Offer", bound="Entrant")


@dataclass(frozen=True, eq=False)
class Entrant:
    trained: Trained
    cycles: int

    @property
    def loss(self) -> float:
        return self.trained.loss(self.trained.stated.rmse)

    @property
    def is_table(self) -> bool:
        return self.trained.model.is_table

    @cached_property
    def constant_bytes(self) -> int:
        """In its export: a network's image, or a table's entries and maps."""
        network = compile_model(self.trained.model)
        return table_bytes(network) if isinstance(network, TableNetwork) else network.image.nbytes

    def facts(self, core: Core) -> dict[str, Any]:
        model = self.trained.model
        return {
            "cycles": self.cycles,
            "arithmetic": model.arithmetic,
            "centers": model.size,
            "stages": model.novelties.removeprefix("its table").removeprefix(", "),
            "rmse": figures(self.trained.stated.rmse),
            "constant_bytes": self.constant_bytes,
        } | ({"exported_cycles": exported_cycles(model, core)} if self.is_table else {})


def within_budget(
    recipe: Recipe, methods: Sequence[Method], for_tables: Method | None, progress: Progress
) -> Trained:
    """With no budget, the cheapest of the best. Its facts list what other budgets would buy."""
    assert recipe.core
    offers: list[Entrant] = []
    for done, method in enumerate(methods):
        progress("Trying each size", done, len(methods))
        offers += offers_of(recipe, recipe.core, method)
    if for_tables:
        progress("Trying tables", 0, 1)
        offers += table_offers(recipe, recipe.core, for_tables)
    best = frontier_of(affordable(recipe, offers))[-1]
    return replace(best.trained, facts=best.trained.facts | budget_facts(recipe, offers, best))


def affordable(recipe: Recipe, offers: Sequence[_Offer]) -> list[_Offer]:
    """At least one, or else it says why there is none. A budget counts the kernel's call, which
    serves everywhere. If no model fits that way, a table may as its own exported C."""
    if not offers:
        raise InputError("fixed point can't represent any model of these rows: use float32")
    cheapest = min(offer.cycles for offer in offers)
    if recipe.core and recipe.budget and cheapest > recipe.budget:
        tables = (each for each in offers if each.is_table)
        exported = {each: exported_cycles(each.trained.model, recipe.core) for each in tables}
        if (cheapest := min([cheapest, *exported.values()])) <= recipe.budget:
            return [each for each, cycles in exported.items() if cycles <= recipe.budget]
        raise InputError(
            f"no model fits in {recipe.budget:,} cycles on a {CORES[recipe.core]}: the cheapest "
            f"takes an estimated {cheapest:,}"
        )
    return [offer for offer in offers if offer.cycles <= (recipe.budget or offer.cycles)]


def budget_facts(recipe: Recipe, offers: Sequence[Entrant], best: Entrant) -> dict[str, Any]:
    assert recipe.core
    listed = sorted(dict.fromkeys([*worth_listing(offers), best]), key=lambda offer: offer.cycles)
    return {
        "core": recipe.core,
        "budget": recipe.budget,
        "cycles": best.cycles,
        "offers": [offer.facts(recipe.core) for offer in listed],
    }


def worth_listing(offers: Sequence[Entrant]) -> list[Entrant]:
    """Every table is, as a larger one costs bytes and no cycles."""
    networks = frontier_of([offer for offer in offers if not offer.is_table])
    return networks + [offer for offer in offers if offer.is_table]


def arithmetics_of(recipe: Recipe) -> Sequence[Arithmetic]:
    """Those to choose among. Only a core's cycles can decide between the two."""
    given = recipe.arithmetic or (recipe.like and recipe.like.arithmetic)
    return [given] if given else get_args(Arithmetic) if recipe.core else ["float32"]


def frontier_of(offers: Sequence[Entrant]) -> list[Entrant]:
    """Those that some budget buys, from the cheapest to the best."""
    frontier: list[Entrant] = []
    for offer in sorted(offers, key=lambda offer: (offer.cycles, offer.loss)):
        if not frontier or offer.loss < (1 - NEGLIGIBLE) * frontier[-1].loss:
            frontier.append(offer)
    return frontier


def compiled_tables(recipe: Recipe, method: Method) -> Iterator[TrainedTable]:
    """Where tables are only weighed, one that its formats can't hold is left out."""
    for table in TableMethod(recipe, method).ladder():
        try:
            yield table.compiled(replace(recipe, arithmetic="fixed"))
        except InputError:
            if recipe.is_table:
                raise


def table_offers(recipe: Recipe, core: Core, method: Method) -> Iterator[Entrant]:
    for table in compiled_tables(recipe, method):
        yield Entrant(table, worst_cycles(table.model, core))


def offers_of(recipe: Recipe, core: Core, method: Method) -> Iterator[Entrant]:
    arithmetics = arithmetics_of(recipe)
    # In fixed point, a loose network's rounding may outweigh its fit.
    for limits in LOOSE, TIGHTER[2]:
        all_suited = True
        for network in method.ladder(SIZES, limits):
            whole = network.whole
            costs = {each: worst_cycles(whole, core, each) for each in arithmetics}
            for arithmetic in arithmetics:
                try:
                    trained = network.finished(replace(recipe, arithmetic=arithmetic))
                except InputError:  # Fixed point can't represent it.
                    continue
                yield Entrant(trained, worst_cycles(trained.model, core))
            if "fixed" in costs and costs["fixed"] <= min(
                *costs.values(), recipe.budget or costs["fixed"]
            ):
                all_suited &= suits_fixed_point(whole, recipe)
            if recipe.budget and min(costs.values()) > BEYOND_THE_BUDGET * recipe.budget:
                break
        if all_suited:
            return
