"""`rbfhil plan`: the fewest calibration points, as a procedure."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from rbfhil.calibrate.wording import percent
from rbfhil.cli.options import FILE, force_option, json_option, model_argument, tolerance_option
from rbfhil.cli.output import emit, progress_bar
from rbfhil.production.plan import Plan, plan, summary


@click.command()
@model_argument
@tolerance_option
@click.option("-o", "--output", type=FILE, help="Write the procedure here, as procedure.toml.")
@click.option(
    "--range",
    metavar="[COLUMN=]LOW:HIGH",
    multiple=True,
    help="Plan for only this part of the output's range, or of an input's.",
)
@click.option("--lab", type=FILE, metavar="FILE.toml", help="The laboratory and its references.")
@click.option("--instrument", metavar="NAME", default="", help="Which of --lab's references.")
@click.option(
    "--slow",
    metavar="NAME",
    help="What takes longest to change. Default: a temperature, or else the first condition.",
)
@click.option("--no-family", is_flag=True, help="Judge each unit without the model's family.")
@force_option
@json_option
def command(
    model_path: Path,
    tolerance: tuple[str, ...],
    output: Path | None,
    no_family: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Choose the fewest points at which 95% of units pass the tolerance, with one to spare.

    If no number of points would do, nothing is written, and the exit status is 1.
    """
    with progress_bar() as progress:
        made = plan(
            model_path, tolerance, output, family=not no_family, progress=progress, **options
        )
    facts = {
        "points": made.points,
        "pass_share": made.choice and made.choice.pass_share,
        "family_units": made.family_units,
        "slow": made.slow,
        "offers": [
            {
                "count": len(offer.settings),
                "pass_share": offer.pass_share,
                "bound": offer.bound,
                "has_spare": offer.has_spare,
            }
            for offer in made.offers
        ],
        "assumed": made.assumed,
        "reasons": made.reasons,
        "procedure": output if made.choice else None,
    }
    emit(as_json, facts, _lines(made, output), passed=made.choice is not None)


def _lines(made: Plan, output: Path | None) -> Iterator[str]:
    yield "Points  Units that pass  Usual error and uncertainty"
    for offer in made.offers:
        note = "the plan" if offer is made.choice else "none to spare" * (not offer.has_spare)
        bound = f"{percent(round(offer.bound, 2))} of the tolerance"
        yield f"{len(offer.settings):>6}  {offer.pass_share:>15.0%}  {bound:>27}  {note}".rstrip()
    yield from ("", made.assumed, "")
    if not made.choice:
        yield from made.reasons
        yield "Nothing was written."
        return
    yield summary(made)
    rows = [("Point", *made.points[0])]
    for number, point in enumerate(made.points, 1):
        rows.append((str(number), *(f"{value:.10g}" for value in point.values())))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.rjust, row, widths)) for row in rows)
    yield f"Wrote {output}." if output else "Nothing was written: -o procedure.toml does that."
