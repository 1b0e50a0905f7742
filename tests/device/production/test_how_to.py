"""docs/how-to/production.md, word for word, and its units against the simulation's truth."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np

from rbfhil.api import load_model, load_procedure, predict
from rbfhil.fitting.spread import on_a_grid
from rbfhil.production.simulation import simulated_fixture
from support.manual import shows, steps

PAGE = (Path(__file__).parents[3] / "docs" / "how-to" / "production.md").read_text()
TOLERANCE = 0.5
EVERYWHERE = on_a_grid(np.array([0.0, -20.0]), np.array([200.0, 80.0]), 21)


def rows_of(path):
    lines = Path(path).read_text("utf-8-sig").splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))


def test_it_leads_from_no_data_to_units_that_are_truly_within_tolerance(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("family.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    for command, shown in steps(PAGE):
        result = cli(*shlex.split(command)[1:])
        assert result.exit_code == 0, result.output
        assert shows(result.output, shown), result.output

    lot, page = rows_of("records/lots/A1.csv"), Path("records/lots/A1.html").read_text()
    assert not {row["unique_id"] for row in lot} & {row["serial"] for row in rows_of("family.csv")}
    certificates = [Path("records/lots", link) for link in re.findall(r'href="(.*?)"', page)]
    assert [path.parent.name for path in certificates] == [row["unique_id"] for row in lot]
    for path in *certificates, Path("records/lots/A1.html"), Path("family.csv"):
        assert "simulated" in path.read_text().lower(), path
    assert cli("history").exit_code == 0

    # The family had the first seed, and the lot the second.
    with simulated_fixture(
        load_procedure("procedure.toml"), len(lot), "records", seed=2
    ) as fixture:
        for unit, row in zip(fixture.units.values(), lot, strict=True):
            assert unit.info.unique_id == row["unique_id"]
            inputs = [unit.sensor.exact(settings) for settings in EVERYWHERE]
            unit.load(unit.live_model())
            found, left = (
                np.abs(each.outputs[:, 0] - EVERYWHERE[:, 0]).max()
                for each in (predict(load_model("model.json"), inputs), unit.predict(inputs))
            )
            assert left <= float(row["as_left"]) <= TOLERANCE < found
