"""The models that `--core` weighed against each other, in a grid and in a chart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rbfhil.data.table import count
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.model.model import Model
from rbfhil.model.training import HeldOut, PricedModel
from rbfhil.report import plots, scores
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart
from rbfhil.report.page import Block, Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TABLE = "#d9822b"


def remarks(model: Model, record: HeldOut) -> Iterator[str]:
    if model.is_table and not all(offer.is_table for offer in record.offers):
        yield "A table was chosen over Gaussians. To keep to those, give --kernel gaussian."
    yield from over_budget(model, record)


def over_budget(model: Model, record: HeldOut | None) -> Iterator[str]:
    """For a table that fits its budget only as its own C."""
    if not (model.is_table and record and record.core and record.budget):
        return
    if (in_kernel := worst_cycles(model, record.core)) > record.budget:
        yield (
            f"The budget of {record.budget:,} cycles holds only for the plain export (--format c, "
            f"with no --unit or --with). On a {CORES[record.core]}, a unit or any other use of the "
            f"kernel takes {in_kernel:,}."
        )


def blocks(model: Model, record: HeldOut) -> Iterator[Block]:
    yield _grid(model, record)
    if _has_tables(record):
        yield (
            "Cycles are the kernel's. Bytes are an export's constants: a network also links its "
            "kernel, 2 KB or more, and a table a few hundred bytes of code."
        )
    yield _chart(model, record)


def _has_tables(record: HeldOut) -> bool:
    return any(offer.is_table for offer in record.offers)


def _is_chosen(offer: PricedModel, model: Model, record: HeldOut) -> bool:
    """Tables of several sizes take the same cycles."""
    is_alike = offer.centers == model.size if offer.is_table else True
    return offer.cycles == record.cycles and offer.is_table == model.is_table and is_alike


def _listed(model: Model, record: HeldOut) -> list[PricedModel]:
    """Every network. Of the tables: the chosen one or else the finest, and its two neighbors."""
    tables = sorted((each for each in record.offers if each.is_table), key=lambda x: x.centers)
    chosen = (place for place, each in enumerate(tables) if _is_chosen(each, model, record))
    middle = next(chosen, len(tables) - 1)
    near = tables[max(middle - 1, 0) : middle + 2]
    return [offer for offer in record.offers if not offer.is_table or offer in near]


def _grid(model: Model, record: HeldOut) -> Grid:
    offers = _listed(model, record)
    error = "RMSE, typical unit" if record.family else "Stated RMSE"
    columns = {"Cycles": [f"{offer.cycles:,}" for offer in offers]}
    if _has_tables(record):
        columns["As its own C"] = [_number(offer.exported_cycles) for offer in offers]
        columns["Bytes"] = [_number(offer.constant_bytes) for offer in offers]
    columns[error] = [
        ", ".join(
            scores.judged(item, offer.rmse[index], offer.rmse_percent, index)
            for index, item in enumerate(model.outputs)
        )
        for offer in offers
    ]
    if any(offer.share is not None for offer in offers):
        columns["Of the tolerance"] = ["" if x.share is None else f"{x.share:.0%}" for x in offers]
    columns["Arithmetic"] = [offer.arithmetic for offer in offers]
    if _has_tables(record):
        columns["Size"] = list(map(_size, offers))
    else:
        columns["Centers"] = [str(offer.centers) for offer in offers]
    if any(offer.stages for offer in offers):
        columns["With"] = [offer.stages for offer in offers]
    columns[""] = ["chosen" * _is_chosen(offer, model, record) for offer in offers]
    return Grid(list(columns), list(zip(*columns.values(), strict=True)))


def _number(value: int | None) -> str:
    return "" if value is None else f"{value:,}"


def _size(offer: PricedModel) -> str:
    if offer.is_table:
        return f"table of {offer.centers:,}"
    return count(offer.centers, "center") if offer.centers else "linear"


def _by_round_ratios(axes: Axes) -> None:
    """Costs may span under a decade, which has too few powers of ten to label."""
    from matplotlib.ticker import LogLocator  # Slow to load, and the terminal never needs it.

    plots.by_ratios(axes, "x")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _chart(model: Model, record: HeldOut) -> Chart:
    """An older file has no bytes, so it gets the panels of cycles alone."""
    networks = [offer for offer in record.offers if not offer.is_table]
    tables = [offer for offer in record.offers if offer.is_table]
    chosen = next((each for each in record.offers if _is_chosen(each, model, record)), None)
    has_bytes = all(offer.constant_bytes for offer in record.offers)
    outputs, each_output = min(len(model.outputs), plots.MOST_OUTPUTS), 1 + has_bytes

    def draw_panel(axes: Axes, index: int, cost: str) -> None:
        def error(score: HeldOut | PricedModel) -> float:
            return scores.in_percent(score.rmse_percent, index) or score.rmse[index]

        def line(offers: Sequence[PricedModel], field: str) -> list[list[float]]:
            points = sorted((getattr(each, field), error(each)) for each in offers)
            return [[x for x, _ in points], [y for _, y in points]]

        if networks:
            style = ".-" if cost == "cycles" else "."  # Of two arithmetics, bytes have no order.
            axes.plot(
                *line(networks, cost), style, drawstyle="steps-post", color=MODEL, label="Gaussians"
            )
        if tables:
            axes.plot(*line(tables, cost), "s", markersize=3.5, color=_TABLE, label="tables")
            if cost == "cycles":
                own = line(tables, "exported_cycles")
                axes.plot(*own, "s", ms=3.5, color=_TABLE, mfc="none", label="as their own C")
                axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
            _by_round_ratios(axes)
        if spent := record.cycles if cost == "cycles" else chosen and chosen.constant_bytes:
            axes.scatter(spent, error(record), 70, "none", edgecolors=ALERT)
        if record.budget and cost == "cycles":
            axes.axvline(record.budget, color=DATA, linestyle=":")
        plots.logarithmic_if_wide(axes, list(map(error, record.offers)))
        axes.set_xlabel("estimated cycles" if cost == "cycles" else "bytes of constants")
        item = model.outputs[index]
        axes.set_ylabel(f"RMSE of {plots.error_label(item.name, item)}")

    def draw(panels: Sequence[Axes]) -> None:
        for place, axes in enumerate(panels):
            index, side = divmod(place, each_output)
            draw_panel(axes, index, "constant_bytes" if side else "cycles")

    budget = " The dotted line is the budget." if record.budget else ""
    costs = "cycles" + " and against bytes" * has_bytes
    caption = f"The held-out error against {costs}, with this model ringed.{budget}"
    return Chart(caption, draw, panels=outputs * each_output)
