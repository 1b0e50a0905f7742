"""The dialogue with an application whose sensors can't be set, so that it is only watched."""

import numpy as np
import pytest

from rbfhil.cli.console import Console
from rbfhil.model import formula
from support.applications import FILTERED_SOC, SOC, build_moved_application

pytestmark = pytest.mark.usefixtures("no_charts")
VOLTS = 4.19, 3.9, 3.6, 3.3, 3.01


@pytest.fixture
def calibrated(site_with, monkeypatch):
    """Gives the record of a guided run at these voltages, on a unit that reads `low` too low."""
    monkeypatch.setattr("rbfhil.verify.exercise.WATCH_SECONDS", 0.1)
    monkeypatch.setattr("rbfhil.verify.exercise.WATCH_SECONDS_WITH_FILTERS", 0.1)

    def calibrated(model, clamp, low, *options, volts=VOLTS, obeys=True):
        site, left, applied = site_with(build_moved_application(model, clamp)), list(volts), [0]

        asked, units = [], []

        def true(value):
            return formula.evaluate(model, np.array([[value, 1.2]]))[0, 0] + low

        def answer(console, question):
            asked.append(question)
            if question.startswith("Reference"):
                return str(true(applied[0]))
            if question.startswith("Point") and not left:
                return "done"
            if question.startswith("Point"):
                applied[0] = left.pop(0)
            elif "pply charge" in question and obeys:
                wanted = float(question.partition("charge ")[2].split()[0])
                applied[0] = min(volts, key=lambda value: abs(true(value) - wanted))
            units[:] = [console._device]
            if applied[0]:
                console._device.custom(np.float32(applied[0]).tobytes())
            return "n" if question.startswith("Go back") else ""

        def waiting(_, label, *__):
            if label == "Waiting for the sensors to move" and "apply" in asked[-1] and obeys:
                asked.append("moved")
                applied[0] = 3.6
                units[0].custom(np.float32(applied[0]).tobytes())

        monkeypatch.setattr(Console, "ask", answer)
        monkeypatch.setattr("rbfhil.cli.calibrate._Waiting.__call__", waiting)
        monkeypatch.setattr("rbfhil.calibrate.evidence._MOVING_SECONDS", 60 if obeys else 0.1)
        quickly = "--settle", "0.05", "--lag", "0.05", "--yes", "--instrument", "Gauge"
        site.run("calibrate", "--tolerance", "0.5", "--allow-low-coverage", *quickly, *options)
        return site.records()[-1]

    return calibrated


@pytest.mark.parametrize("model", [SOC, FILTERED_SOC], ids=["plain", "filtered"])
@pytest.mark.parametrize(("low", "verdict"), [(0, "unadjusted"), (-3, "adjusted")])
class TestAtThePoints:
    def test_the_right_one_passes(self, calibrated, model, low, verdict):
        record = calibrated(model, None, low)
        assert (record.verdict, record.reasons) == (verdict, ())

    def test_a_clamp_fails(self, calibrated, model, low, verdict):
        record = calibrated(model, 80, low)
        assert (record.verdict, "showed charge 80 %" in record.reasons[0]) == ("failed", True)


@pytest.mark.parametrize(
    ("low", "obeys", "verdict"),
    [(0, True, "failed"), (-3, True, "failed"), (-3, False, "inconclusive")],
)
def test_a_clamp_that_shows_only_past_the_models_range_is_not_excused(
    calibrated, low, obeys, verdict
):
    volts = 4.21, 3.9, 3.6, 3.3, 3.01
    assert calibrated(SOC, 80, low, volts=volts, obeys=obeys).verdict == verdict


def test_a_limit_beyond_every_true_value_does_no_harm(calibrated):
    top = formula.evaluate(SOC, np.array([[4.19, 1.2]]))[0, 0]
    assert calibrated(SOC, round(top - 2), -3).verdict == "adjusted"


def test_readings_that_were_never_seen_are_named_until_they_are(calibrated):
    assert calibrated(SOC, None, 0).application_part == ""
    assert calibrated(SOC, None, 3).application_part.startswith("charge ")
    assert calibrated(SOC, None, 3, "--recheck").application_part == ""
