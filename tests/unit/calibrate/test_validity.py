"""What clears a failure, and what renews a due date."""

import json
from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from rbfhil.calibrate import history, load_record
from rbfhil.calibrate.archive import Archive, History
from rbfhil.model.tolerance import Tolerance
from support.records import FIRST_DAY, FOLDER, RERATED, SAMPLE, in_a_row, rollback, run

LESSER = {
    "a tare": ({"pressures": (0, 0)}, "pressure 0 to 200 kPa"),
    "ten times the tolerance": ({"tolerance": 5}, "a tolerance of 0.5 kPa"),
    "looser at the top": ({"tolerance": Tolerance(0.1, 1)}, "a tolerance of 0.5 kPa"),
    "a narrower range": ({"pressures": (0, 170)}, "pressure 0 to 200 kPa"),
    "one temperature": ({"ambient": (23, 23)}, "ambient 0 to 60 °C"),
}
AS_MUCH = {
    "the same": {},
    "other ends": {"pressures": (4, 193), "ambient": (1, 58)},
    "more": {"pressures": (-5, 210), "tolerance": 0.2},
    "another spelling": {"tolerance": Tolerance(percent_of_full_scale=0.25, full_scale=200.3)},
}


@pytest.fixture(autouse=True)
def _in_june(monkeypatch):
    monkeypatch.setattr(history, "now", lambda: FIRST_DAY + timedelta(days=160))


def after(*records, damaged=()):
    return history.standing(History("a1", in_a_row(*records), [], damaged))


def due_from(day):
    return date(2027, 1, 1) + timedelta(days=day - 1)


@pytest.mark.parametrize(("less", "lacking"), LESSER.values(), ids=LESSER)
def test_a_lesser_run_clears_no_failure_and_renews_no_date(less, lacking):
    failed = after(run(1, verdict="failed"), run(2, **less))
    assert (failed.due, failed.state) == (None, "FAILED, and not cleared")
    assert f"failure of run 20260101-000000, which had {lacking}." in failed.why
    kept = after(run(1), run(100, **less))
    assert (kept.due, kept.state) == (due_from(1), "in date")
    assert f"does not renew the due date, since run 20260101-000000 had {lacking}." in kept.why


@pytest.mark.parametrize("first", ["failed", "adjusted"])
@pytest.mark.parametrize("as_much", AS_MUCH.values(), ids=AS_MUCH)
def test_a_run_that_covers_as_much_does_both(first, as_much):
    renewed = after(run(1, verdict=first), run(2, (0, 0), 0.01), run(3, **as_much))
    assert (renewed.due, renewed.state, renewed.why) == (due_from(3), "in date", "")


def test_points_alone_stand_only_for_the_same_points():
    assert "a verdict between its points" in after(run(1), run(2, ranged=False)).why
    assert "other places" in after(run(1, (30, 30)), run(2, (0, 180), ranged=False)).why
    tared = after(run(1, (0, 0), verdict="failed"), run(2, (0.1, 0.1)))
    assert (tared.due, tared.state) == (due_from(2), "in date, at its points only")


def test_a_tare_that_fails_is_cleared_by_a_tare_and_the_old_date_returns():
    assert after(run(1), run(50, (0, 0), verdict="failed"), run(51, (0, 0))).due == due_from(1)


def test_runs_cannot_shrink_bit_by_bit():
    assert after(run(1), run(2, (0, 192)), run(3, (0, 184))).due == due_from(2)
    assert after(run(1, (0, 100)), run(2), run(3, (0, 100))).due == due_from(2)


def test_a_tare_does_not_put_off_a_unit_that_drifts_fast():
    drifting = run(1), run(100, drift=4)
    assert after(*drifting, run(101, (0, 0))).due == after(*drifting).due < date(2026, 6, 1)


def test_a_mistyped_reference_sets_no_range_that_none_could_reach():
    failed = run(1, verdict="failed")
    slip = replace(failed.points[-1], reference=(2000.0,))
    assert after(replace(failed, points=(*failed.points[:-1], slip)), run(2)).due == due_from(2)


def test_a_rerating_starts_afresh():
    records = run(1), run(2, verdict="failed"), run(3, (0, 100), 5, terms=RERATED)
    assert after(*records).due == due_from(3)
    assert after(*records, run(4, (0, 100), 5)).due == due_from(4)


@pytest.mark.parametrize("verdict", ["inconclusive", "declined", "unfinished", "abandoned"])
def test_a_run_with_no_verdict_counts_only_if_it_found_the_unit_out(verdict):
    open_ended = run(2, verdict=verdict, as_found="marginal")
    assert after(run(1), open_ended).due == due_from(1)
    assert after(run(1, verdict="failed"), open_ended).due is None
    assert after(open_ended).state == "never passed"
    assert after(run(1), run(2, verdict=verdict)).state == "FAILED as found"


def test_a_rollback_brings_back_the_failure_that_was_adjusted_away():
    first, mended = run(1), run(3)
    records = first, run(2, verdict="failed"), mended, rollback(4, to=first)
    assert after(*records).due is None
    assert after(*records, rollback(5, to=mended)).due == due_from(3)
    assert after(first, run(3, as_found="pass"), rollback(4, to=first)).due == due_from(1)
    assert after(first, rollback(2), run(3, (0, 0))).state == "rolled back"


def test_released_records_are_covered_by_their_points():
    old = load_record(FOLDER / "record_v1.json")
    assert not after(old, run(400, (11, 190), ambient=(3, 57))).why
    assert "does not renew" in after(old, run(400, (0, 0))).why
    assert not after(old, SAMPLE).why


def test_an_angle_is_covered_through_its_seam():
    def turned(record):
        model = record.model_as_found
        outputs = (replace(model.outputs[0], period=200.0),)
        return replace(record, model_as_found=replace(model, outputs=outputs, version=2))

    assert not after(turned(run(1, (-20, 20))), turned(run(2, (180, 220)))).why
    assert after(turned(run(1, (-20, 20))), turned(run(2, (20, 180)))).why


def test_a_damaged_record_may_have_been_a_failure():
    damaged = (run(2).id,)
    for later in [], [run(3, (0, 0))]:
        doubtful = after(run(1), *later, damaged=damaged)
        assert (doubtful.due, doubtful.state) == (None, "record damaged")
    assert after(run(3, (0, 0)), damaged=damaged).due is None
    assert after(run(1), run(3), damaged=damaged).due == due_from(3)


def test_a_unit_whose_only_record_is_damaged_is_listed_as_due(tmp_path, cli):
    archive = Archive(tmp_path / "records", SAMPLE.unit.unique_id)
    path = archive.record_path(archive.save(run(1)).id)
    path.with_stem(f"{path.stem} (copy)").write_bytes(path.read_bytes())
    lost = Archive(tmp_path / "records", "b2").record_path(run(1).id)
    lost.parent.mkdir()
    lost.write_text("{")
    options = "history", "--records", tmp_path / "records"
    units = json.loads(cli(*options, "--json").stdout)["units"]
    assert [(u["state"], u["due"]) for u in units] == [
        ("record damaged", None),
        ("in date", "2027-01-01"),
    ]
    table, page = tmp_path / "runs.csv", tmp_path / "runs.html"
    alone = cli(*options, "--unit", "b2", "--name", "model", "--csv", table, "--report", page)
    assert "b2: Record 20260101-000000 is damaged, and may have been a failure" in alone.stdout
    assert "damaged,b2" in table.read_text()
