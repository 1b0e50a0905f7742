"""`push --keep-calibration`, against a thermometer whose true curve only these tests know."""

import itertools
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import (
    CheckFailedError,
    Input,
    InputError,
    Output,
    Terms,
    calibrate,
    emulate,
    open_device,
    predict,
    push,
    roll_back,
    save_model,
)
from rbfhil.calibrate.archive import Archive
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.keeping import keep_for_update
from rbfhil.calibrate.laboratory import Laboratory, ReferenceStandard
from rbfhil.calibrate.record import now
from rbfhil.calibrate.run import Run
from rbfhil.calibrate.wording import kept_note
from rbfhil.deploy import make_live, same_bits
from rbfhil.exact.compiler import compile_model
from rbfhil.model import formula
from rbfhil.model.file import from_document, load_model
from support.applications import HEAT, SOC, build_application, shifted
from support.records import as_released

pytestmark = pytest.mark.usefixtures("no_charts")

TOLERANCE = 0.5
COUNTS = np.linspace(500, 3500, 301)[:, None]
ZERO = np.array([[1220.0]])
BETTER = replace(HEAT, weights=0.9 * HEAT.weights, bias=HEAT.bias + 1)
# It has a bump between two of nine points, which they can't see.
WRONG = replace(
    HEAT,
    centers=np.vstack([HEAT.centers, [[0.125]]]),
    sigmas=np.append(HEAT.sigmas, 0.06),
    weights=np.append(HEAT.weights, [[0.9]], axis=1),
)
# The same, but within the tolerance. It has a dip too, at DIP.
RIPPLED = replace(
    BETTER,
    centers=np.vstack([BETTER.centers, [[0.1875], [-0.5625]]]),
    sigmas=np.append(BETTER.sigmas, [0.02, 0.02]),
    weights=np.append(BETTER.weights, [[0.36, -0.36]], axis=1),
)
DIP = np.array([[1156.0]])


def truth(counts):
    """Off in zero and gain, and by a cubic that the ends and the middle don't show."""
    level = (counts - 2000) / 1500
    return 1.02 * formula.evaluate(BETTER, counts) + 1 + 3 * level * (level**2 - 1)


def true_error(model, drift=0.0):
    return np.abs(predict(model, COUNTS).outputs - truth(COUNTS) - drift).max()


class Bench:
    """A connected unit that holds HEAT, and its records."""

    def __init__(self, device, folder):
        self.device, self.records, self._backups = device, folder / "records", folder / "backups"
        self.archive = Archive(self.records, device.info.unique_id)

    def calibrate(self, counts=9, drift=0.0, tolerance=TOLERANCE, **terms):
        counts = np.linspace(500, 3500, counts)[:, None] if np.isscalar(counts) else counts
        true, terms = truth(counts) + drift, Terms(tolerance, **terms)
        return calibrate(self.device, counts, true, terms, records=self.records)

    def keep(self, model, **options):
        folders = {"records": self.records, "backups": self._backups}
        return push(model, self.device, keep_calibration=True, **folders, **options)

    def for_update(self, model):
        return keep_for_update(model, self.device.info.unique_id, records=self.records)

    def held(self):
        live = self.device.live_model()
        return compile_model(live).image.tolist(), self.device.status().stamp

    def standing(self):
        history = self.archive.history_of(self.device)
        assert history.mismatch(self.device) is None
        return standing(history)


@pytest.fixture
def bench(site):
    site.store(HEAT)
    with open_device(port=site.emulator.port) as device:
        yield Bench(device, site.folder)


def test_old_points_serve_a_new_curve_and_renew_nothing(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rbfhil.calibrate.archive.now", lambda: now() - timedelta(days=400))
        first = bench.calibrate()
    before, calibrated = bench.standing(), bench.held()
    kept = bench.keep(BETTER)
    assert true_error(bench.device.live_model()) < TOLERANCE < true_error(BETTER)
    assert (bench.standing(), before.state) == (before, "overdue")
    assert bench.device.status().stamp.time == first.stamp_as_left.time
    assert true_error(load_model(kept.backup)) < TOLERANCE
    assert bench.keep(BETTER).was_live
    assert len(bench.archive.history().records) == 2

    later = bench.calibrate(11, drift=0.8)
    assert same_bits(later.found, from_document(kept.record.new_model))
    assert bench.standing().drift_per_year == pytest.approx(-0.8 * 365 / 400, abs=0.02)
    roll_back(bench.device, bench.records)
    assert bench.device.status().stamp.id == kept.record.id
    roll_back(bench.device, bench.records)
    assert bench.held() == calibrated


def test_a_chain_keeps_the_curve_of_its_first_run_and_the_zero_of_its_last(bench):
    runs = [bench.calibrate(), bench.calibrate(3, 0.01, adjust="none")]
    bench.keep(shifted(HEAT, 2))
    runs.append(bench.calibrate(ZERO, drift=1.5))
    before = bench.standing()
    kept = bench.keep(BETTER).record
    assert [run.id for run in kept.keeping.runs] == [run.id for run in runs]
    assert true_error(bench.device.live_model(), drift=1.5) < TOLERANCE
    assert bench.standing() == before


def test_a_rolled_back_adjustment_is_no_part_of_it(bench):
    first = bench.calibrate()
    assert bench.calibrate(ZERO, drift=0.3, adjust="zero").committed
    roll_back(bench.device, bench.records)
    assert [run.id for run in bench.keep(BETTER).record.keeping.runs] == [first.id]
    assert true_error(bench.device.live_model()) < 0.2


@pytest.mark.parametrize(
    ("model", "words"),
    [(WRONG, "inconclusive.*further point"), (shifted(HEAT, 25), "limit is 20%")],
)
def test_a_wrong_curve_changes_neither_the_unit_nor_its_standing(bench, model, words):
    bench.calibrate()
    before = bench.held(), bench.standing()
    with pytest.raises(CheckFailedError, match=f"{words}.*--force"):
        bench.keep(model)
    with pytest.raises(CheckFailedError, match=words):
        bench.for_update(model)
    assert (bench.held(), bench.standing()) == before
    assert bench.keep(BETTER).record.passed


def test_the_stated_error_includes_what_lies_between_the_points(bench):
    bench.calibrate(17)
    for tare in False, True:
        if tare:
            assert bench.calibrate(np.array([[1250.0]]), drift=1.5).committed
        record = bench.keep(RIPPLED).record
        true = true_error(bench.device.live_model(), drift=1.5 * tare)
        stated = record.findings.as_left
        assert stated == record.results[0].as_left.bound <= TOLERANCE
        assert (true > 0.25, stated) == (True, pytest.approx(true, abs=0.02))
        page = bench.archive.certificate_path(record.id).read_text("utf-8")
        assert f"largest error {stated:.3g} degC with its uncertainty" in page


@pytest.mark.parametrize(("adjust", "drift"), [("zero", 0.1), ("zero", 1.5), ("none", -0.3)])
def test_the_last_model_answers_for_the_whole_range_whatever_came_later(bench, adjust, drift):
    """A tare in the dip doubles the bump, and so does a drift that a check let pass."""
    bench.calibrate(17)
    assert bench.calibrate(
        DIP if adjust == "zero" else np.array([[1250.0]]), drift, adjust=adjust
    ).passed
    before = bench.held(), bench.standing()
    for attempt in bench.keep, bench.for_update:
        with pytest.raises(
            CheckFailedError, match=r"is 0\.[56].*can't say which is right.*celsius 3\d"
        ):
            attempt(RIPPLED)
    assert (bench.held(), bench.standing()) == before
    record = bench.keep(BETTER).record
    assert true_error(bench.device.live_model(), drift) <= record.findings.as_left <= TOLERANCE


def test_a_tighter_tare_is_not_set_beside_the_error_over_the_range(bench):
    bench.calibrate(17)
    assert bench.calibrate(np.array([[1250.0]]), drift=1.5, tolerance=0.1).committed
    record = bench.keep(RIPPLED).record
    assert record.findings.as_left < 0.1
    assert true_error(bench.device.live_model(), 1.5) <= 1.01 * record.keeping.runs[0].as_left
    assert f"largest error {record.keeping.runs[0].as_left:.3g}" in kept_note(record)


def test_a_calibration_that_a_span_has_spoiled_is_not_kept(bench):
    bench.calibrate()
    assert bench.calibrate(np.array([[1350.0]]), drift=0.3, adjust="span").committed
    assert true_error(bench.device.live_model(), 0.3) > 2 * TOLERANCE
    for attempt in bench.keep, bench.for_update:
        with pytest.raises(CheckFailedError, match="more than its points account for"):
            attempt(BETTER)
    roll_back(bench.device, bench.records)
    assert bench.keep(BETTER).record.passed


def test_a_repeated_run_leaves_a_newer_calibration_alone(bench, monkeypatch, tmp_path):
    def killed(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("rbfhil.calibrate.archive.now", lambda: now() - timedelta(hours=1))
        patch.setattr(Run, "_check", killed)
        with pytest.raises(KeyboardInterrupt):
            bench.calibrate(drift=1)
    newer = Bench(bench.device, tmp_path / "other laptop").calibrate(11, drift=3)
    for _ in range(2):
        with pytest.raises(InputError, match=f"before the unit's calibration {newer.id}"):
            bench.calibrate(drift=1)
    assert true_error(bench.device.live_model(), 3) < TOLERANCE
    assert bench.calibrate(drift=3).passed


def test_points_that_a_later_run_has_disproved_are_refused(bench):
    bench.calibrate()
    failure = bench.calibrate(5, drift=2, adjust="none")
    before = bench.held(), bench.standing()
    with pytest.raises(CheckFailedError, match=f"no longer stands.*{failure.id}"):
        bench.keep(BETTER)
    assert (bench.held(), bench.standing()) == before


@pytest.mark.parametrize("state", ["missing", "damaged"])
def test_a_pass_as_found_does_not_stand_in_for_the_record_of_the_curve(bench, state):
    path = bench.archive.record_path(bench.calibrate().id)
    assert bench.calibrate(3, 0.01, adjust="none").passed
    before = bench.held()
    path.unlink() if state == "missing" else path.write_text("{")
    with pytest.raises(InputError, match=f"{path.stem}, whose record is {state}"):
        bench.keep(BETTER)
    assert bench.held() == before


def test_a_wider_model_gets_the_same_range_tolerance_and_uncertainty(bench):
    laboratory = Laboratory(references=(ReferenceStandard("Bath", "0.1%fs"),))
    first = bench.calibrate(tolerance="0.4%fs+0.1%rdg", laboratory=laboratory)
    wider = replace(
        BETTER.with_range(np.array([-1000.0]), np.array([5000.0])),
        outputs=(Output("celsius (degC)", "degC", -75.0, 125.0),),
    )
    kept = bench.keep(wider).record
    assert kept.allowed(kept.references) == pytest.approx(first.allowed(first.references))
    (then, *_), (today, *_) = (each.results[0].budget.components for each in (first, kept))
    assert (today.source, today.uncertainty) == (then.source, pytest.approx(then.uncertainty))
    (then,), (today,) = first.findings.range, kept.findings.range
    assert (today.low, today.high) == pytest.approx((then.low, then.high), abs=0.1)
    assert true_error(bench.device.live_model()) < 0.44
    assert bench.calibrate(ZERO, drift=1).passed
    assert bench.standing().record == first.id


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        (BETTER.with_range(np.array([1500.0]), np.array([2500.0])), CheckFailedError, "not kept"),
        (replace(BETTER, outputs=(Output("celsius", "K"),)), InputError, r"has celsius \(K\)"),
        (replace(BETTER, inputs=(Input("ohms", 0, 1, 0, 9),)), InputError, "inputs counts"),
    ],
)
def test_a_model_that_the_points_do_not_suit_is_refused(bench, model, error, words):
    bench.calibrate()
    with pytest.raises(error, match=words):
        bench.for_update(model)


def test_an_update_is_recognized_whether_it_is_installed_or_not(bench):
    first = bench.calibrate()
    before, calibrated = bench.standing(), bench.held()
    spare, update = bench.for_update(shifted(HEAT, 1)), bench.for_update(BETTER)
    assert update.replaces == (first.id, spare.stamp.id)
    assert "may not be installed" in bench.archive.certificate_path(update.stamp.id).read_text(
        "utf-8"
    )
    assert bench.standing() == before
    for each in spare, update, spare:
        make_live(each.model, bench.device, each.stamp)
        assert true_error(bench.device.live_model()) < TOLERANCE
        assert bench.standing() == before
        roll_back(bench.device, bench.records)
        assert bench.held() == calibrated
    make_live(update.model, bench.device, update.stamp)
    assert bench.keep(HEAT).record.keeping.calibration == update.stamp.id
    roll_back(bench.device, bench.records)
    assert bench.calibrate(ZERO, drift=1).passed
    assert bench.standing().due == before.due
    make_live(spare.model, bench.device, spare.stamp)  # It lacks that tare.
    assert "no longer holds" in bench.archive.history().mismatch(bench.device)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_record_is_kept(site, version):
    site.store(SOC)
    site.facts("calibrate", *site.points(SOC, 1, 3)[:3], "0.5", "--yes")
    old = as_released(site, version)
    if version == 1:
        site.store(site.live())  # That release left no stamp.
    (before,) = site.facts("history")["units"]
    save_model(shifted(SOC, -2), site.folder / "new.json")
    facts = site.facts("push", site.folder / "new.json", "--keep-calibration")
    assert facts["kept_from"] == old.id
    assert site.facts("history")["units"] == [before | {"name": "model"}]
    assert predict(site.live(), old.inputs).outputs == pytest.approx(old.references, abs=0.1)


def test_the_command_says_what_it_did_and_serves_a_unit_with_no_calibration(site):
    site.store(SOC)
    model = site.folder / "new.json"
    save_model(shifted(SOC, 1), model)
    assert "no calibration to keep" in site.run("push", model, "--keep-calibration").stdout
    first = site.facts("calibrate", *site.points(SOC, 1, 3)[:3], "0.5", "--yes")
    save_model(shifted(SOC, 2), model)
    assert "--keep-calibration" in site.run("push", model).stderr
    said = site.run("push", model, "--keep-calibration").stdout
    page = Path(said.split("Wrote ")[-1].strip()).read_text("utf-8")
    for text in said, page, site.run("history").stdout:
        assert f"Nothing was measured anew. The points of run {first['id']}, of " in text
    assert "OUT OF TOLERANCE" not in said + page
    assert [each["points"] for each in site.facts("history")["records"]] == [16, 0]
    save_model(shifted(SOC, 60), model)
    assert site.run("push", model, "--keep-calibration").exit_code == 1


SWAPPED_SOC = compile_model(
    replace(SOC, inputs=SOC.inputs[::-1], centers=SOC.centers[:, ::-1], linear=SOC.linear[:, ::-1]),
    "fixed",
).model


@pytest.fixture
def after_update(tmp_path):
    """Starts a calibrated unit again, with firmware whose contract is another."""
    options = {"state": tmp_path / "unit.state"}
    inputs = np.array(list(itertools.product(np.linspace(3, 4.2, 4), np.linspace(0, 3, 4))))
    with (
        emulate("native", firmware=build_application(), **options) as unit,
        open_device(port=unit.port) as device,
    ):
        true = formula.evaluate(SOC, inputs) + 3
        assert calibrate(device, inputs, true, Terms(0.5), records=tmp_path / "records").passed
    return lambda firmware: emulate("native", firmware=firmware, **options)


def test_it_is_the_way_back_after_firmware_changes_the_contract(after_update, tmp_path):
    firmware = build_application("swapped", soc=SWAPPED_SOC)
    with after_update(firmware) as unit, open_device(port=unit.port) as device:
        bench, stored = Bench(device, tmp_path), device.stored_model()
        assert device.status().has_dormant_model
        kept = bench.keep(SWAPPED_SOC)
        assert same_bits(load_model(kept.backup), stored)
        assert predict(device.live_model(), [[1.0, 3.9]]).outputs == pytest.approx(
            formula.evaluate(SOC, np.array([[3.9, 1.0]])) + 3, abs=0.1
        )
        assert (bench.standing().state, device.status().warning) == ("in date", None)
        with pytest.raises(InputError, match="held no model"):
            roll_back(device, bench.records)


def test_a_fit_that_is_undone_leaves_the_record_that_the_firmware_cannot_run(
    after_update, tmp_path
):
    firmware = build_application("baked_in", fixed=True)
    with after_update(firmware) as unit, open_device(port=unit.port) as device:
        bench, stored = Bench(device, tmp_path), device.dormant_record()
        model = compile_model(SOC, "fixed").model
        for each, words in (model, "undone"), (shifted(model, -25), "limit is 20%"):
            with pytest.raises(CheckFailedError, match=words):
                bench.keep(each)
            assert device.dormant_record() == stored
            assert device.status().has_dormant_model


@pytest.mark.parametrize("by_update", [False, True])
def test_a_calibration_follows_its_model_to_a_new_name_on_the_users_word(
    after_update, tmp_path, cli, by_update
):
    with after_update(build_application(soc_name="cell")) as unit:
        assert "under another name, so" in cli("info", "--port", unit.port).stdout
        with open_device(port=unit.port) as device:
            bench, stored = Bench(device, tmp_path), device.dormant_record()
            (before,) = map(standing, bench.archive.history().by_model())
            for word in None, "heat":
                with pytest.raises(InputError, match="add --renamed-from soc"):
                    bench.keep(SOC, renamed_from=word)
            with pytest.raises(CheckFailedError, match="limit is 20%"):
                bench.keep(shifted(SOC, -25), renamed_from="soc")
            update = keep_for_update(
                SOC, device.info.unique_id, name="cell", renamed_from="soc", records=bench.records
            )
            assert list(map(standing, bench.archive.history().by_model())) == [before]
            assert device.dormant_record() == stored

            if by_update:
                make_live(update.model, device, update.stamp, force=True)
                assert bench.standing() == replace(before, name="cell")
            other = replace(SOC, sigmas=1.002 * SOC.sigmas)  # A mere shift is fitted away.
            bench.keep(shifted(other, 1), renamed_from=None if by_update else "soc")
            after = list(map(standing, bench.archive.history().by_model()))
            assert after == [bench.standing()] == [replace(before, name="cell")]
            assert predict(device.live_model(), [[3.9, 1.0]]).outputs == pytest.approx(
                formula.evaluate(SOC, np.array([[3.9, 1.0]])) + 3, abs=0.1
            )
            with pytest.raises(InputError, match="no calibration of 'cell'"):
                bench.keep(HEAT, name="heat", renamed_from="cell")


@pytest.mark.parametrize("step", ["_store", "_check", "_stamp", "close"])
def test_the_same_call_finishes_one_that_was_interrupted(bench, monkeypatch, step):
    bench.calibrate()
    before = bench.standing()

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Run, step, interrupt)
        with pytest.raises(KeyboardInterrupt, match="same command"):
            bench.keep(BETTER)
    kept = bench.keep(BETTER).record
    assert [each.id for each in bench.archive.history().records if each.passed][1:] == [kept.id]
    assert (bench.standing(), bench.device.status().stamp) == (before, kept.stamp_as_left)
