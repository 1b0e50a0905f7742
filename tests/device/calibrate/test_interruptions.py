"""A run is cut off at each of its steps, in each way, and the same command is run again.

By default that is at each change of file and at a sample of the requests. With
RBFHIL_EVERY_REQUEST=1 it is at every request, which takes over an hour.
"""

import itertools
import json
import multiprocessing
import os
import signal
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import open_device
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.deploy import same_bits
from rbfhil.link.channel import Channel
from rbfhil.link.device import Device
from rbfhil.link.errors import LinkError
from rbfhil.model.file import from_document, load_model
from rbfhil.protocol.messages import Commit, Goodbye, Inject, Revert, Sense, Watch
from support.applications import (
    FILTERED_SOC,
    HEAT,
    SOC,
    build_application,
    build_filtered_application,
)
from support.faulty_firmware import BIAS_ADDED_TWICE
from support.hands import QUICKLY, Hands

pytestmark = [
    pytest.mark.usefixtures("no_charts"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
WAYS = "Ctrl-C", "kill", "cable", "power"
EVERY_REQUEST = bool(os.environ.get("RBFHIL_EVERY_REQUEST"))
SAMPLED = 3


class Saboteur:
    """Counts a run's steps: each request once it is sent, and each side of a file's change."""

    def __init__(self, site, monkeypatch):
        self.site, self.steps, self.at, self.way = site, [], None, None
        rename, submit = Path.replace, Channel._submit

        def risky_rename(*arguments):
            self._step("file", None)
            rename(*arguments)
            self._step("file", None)

        def risky_submit(channel, request, *limits):
            pending = submit(channel, request, *limits)
            self._step(type(request), channel)
            return pending

        monkeypatch.setattr(Path, "replace", risky_rename)
        monkeypatch.setattr(Channel, "_submit", risky_submit)

    def run(self, command, at=None, way=None):
        """The command's result, or None if it was killed."""
        self.steps, self.at, self.way = [], at, way
        try:
            if way != "kill":
                return self.site.run(*command, "--json")
            process = multiprocessing.get_context("fork").Process(
                target=lambda: self.site.run(*command)
            )
            process.start()
            process.join()
            return None
        finally:
            self.at = None

    def _step(self, kind, channel):
        self.steps.append(kind)
        if len(self.steps) - 1 != self.at:
            return
        if self.way == "Ctrl-C":
            raise KeyboardInterrupt
        if self.way == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.way == "power":
            self.site.emulator.reset()
        elif channel:
            raise channel._end(LinkError("no answer"))


@dataclass
class Case:
    site: object
    command: tuple
    verdict: str
    name: str | None = None
    reason: str = ""


def from_points(site, model, verdict, offset=3, tolerance="0.5", name=None, more=(), reason=""):
    points = site.points(model, 1, offset)[:3]
    named = ("--name", name) if name else ()
    return Case(
        site, ("calibrate", *points, tolerance, "--yes", *named, *more), verdict, name, reason
    )


def good(site_with, _):
    return from_points(site_with(build_application()), HEAT, "adjusted", name="heat")


def good_as_found(site_with, _):
    return from_points(site_with(build_application()), HEAT, "unadjusted", 0, name="heat")


def out_of_tolerance(site_with, _):
    site = site_with(build_application())
    return from_points(site, HEAT, "failed", name="heat", more=("--adjust", "none"))


def too_few_points(site_with, _):
    site = site_with(build_application())
    case = from_points(site, HEAT, "inconclusive", name="heat")
    path = site.folder / "points.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:6]))
    return case


def coarse_display(site_with, _):
    return from_points(
        site_with(build_application(fixed=True)), SOC, "failed", tolerance="0.003", reason="steps"
    )


def wrong_arithmetic(site_with, _):
    site = site_with(BIAS_ADDED_TWICE.build())
    return from_points(site, site.store(HEAT), "failed", reason="trusted")


def ignores_the_calibration(site_with, _):
    return from_points(site_with(build_application("baked_in")), SOC, "failed", reason="undone")


def clamps_a_filtered_reading(site_with, monkeypatch):
    monkeypatch.setattr("rbfhil.verify.exercise._JUDGE_EVERY_SECONDS", 0.02)
    return from_points(
        site_with(build_filtered_application("clamp")), FILTERED_SOC, "failed", reason="undone"
    )


def wrong_at_one_point(site_with, monkeypatch):
    def glitch(device, values, *more, set_sensors=Device.set_sensors, **options):
        snapshot = set_sensors(device, values, *more, **options)
        snapshot.readings[np.abs(snapshot.sensors[:, 0] - (500 + 9000 / 7)) < 0.01] += 1
        return snapshot

    monkeypatch.setattr(Device, "set_sensors", glitch)
    return from_points(
        site_with(build_application()), HEAT, "failed", 0, name="heat", reason="own reading"
    )


def guided(site_with, monkeypatch, years, verdict):
    site = site_with()
    site.store(load_model(FACTORY_MODEL))
    hands = Hands(monkeypatch)
    command = "calibrate", *QUICKLY, "--instrument", "Gauge", "--recheck"

    def answer(question):
        """As a technician who reads each question would."""
        assert not question.startswith("Go back"), site.records()[-1].points
        if question.startswith("Point"):
            hands.years, taken = 3.0, len(site.records()[-1].points)
            return "done" if taken == 2 else 190 * taken
        if question.startswith("Apply"):
            hands.years = years
            return float(question.split()[2])
        return str(hands.kilopascals) if question.startswith("Reference") else "y"

    hands.answer = answer
    return Case(site, command, verdict)


def guided_and_good(site_with, monkeypatch):
    return guided(site_with, monkeypatch, 3.0, "adjusted")


def wrong_when_measured_again(site_with, monkeypatch):
    return guided(site_with, monkeypatch, 3.7, "failed")


def rolled_back(site_with, monkeypatch):
    site, command = (case := good(site_with, monkeypatch)).site, case.command
    site.facts(*command)
    return replace(case, command=("rollback", "--name", "heat"), verdict="restored")


CASES = (
    good,
    good_as_found,
    out_of_tolerance,
    too_few_points,
    coarse_display,
    wrong_arithmetic,
    ignores_the_calibration,
    clamps_a_filtered_reading,
    wrong_at_one_point,
    guided_and_good,
    wrong_when_measured_again,
    rolled_back,
)


class Start:
    """The unit and its records before the run."""

    def __init__(self, case):
        self.case, self.files = case, set(case.site.folder.glob("records/*/*"))
        self.model, self.status = self.held()

    def held(self):
        with open_device(port=self.case.site.emulator.port) as device:
            device.select(self.case.name)
            return device.live_model(), device.status()

    def restore(self):
        for path in set(self.case.site.folder.glob("records/*/*")) - self.files:
            path.unlink()
        with open_device(port=self.case.site.emulator.port) as device:
            device.select(self.case.name)
            if self.status.origin.name == "FACTORY":
                device.revert()
            else:
                device.load(self.model)
                device.commit(self.status.stamp)


def interruptions(steps, seed):
    """Pairs of a step and a way. A sample gives the ways turns, at the steps that change something
    and at a few others."""
    if EVERY_REQUEST:
        # Hundreds of polls differ only in their number, so at those the ways take turns.
        return [
            (at, way)
            for at, kind in enumerate(steps)
            for way in (WAYS[:2] if kind == "file" else WAYS)
            if kind not in (Sense, Watch, Inject) or way == WAYS[(at + at // 4) % 4]
        ]
    chosen = [at for at, kind in enumerate(steps) if kind in (Commit, Revert, Goodbye)]
    files = [at for at, kind in enumerate(steps) if kind == "file"]
    rng = np.random.default_rng(seed)

    def spread(among):
        """One from each part, as the number of polls varies and must not move all to the end."""
        return [int(rng.choice(part)) for part in np.array_split(among, SAMPLED)]

    chosen += spread(np.arange(len(steps)))
    ways = itertools.islice(itertools.cycle(WAYS), seed, None)
    by_file = zip(spread(files), itertools.cycle(WAYS[1::-1]))
    return [*zip(chosen, ways, strict=False), *by_file]


def assert_true(message, start, record):
    live, status = start.held()
    if "was not changed" in message:
        assert same_bits(live, start.model), message
    if "HAS the new model" in message:
        assert same_bits(live, from_document(record.new_model)), message
    if "old model or the new one" in message or "may still have" in message:
        assert any(same_bits(live, m) for m in (start.model, from_document(record.new_model)))
    if record and record.kind == "calibration" and status.stamp and status.stamp.id == record.id:
        assert status.stamp.kind == "unfinished run" or record.phase in ("checked", "closed")


@pytest.mark.parametrize("make", CASES)
def test_after_any_interruption_the_same_command_ends_as_if_there_had_been_none(
    site_with, monkeypatch, make
):
    case = make(site_with, monkeypatch)
    site, start = case.site, Start(case)
    earlier, saboteur = len(site.records()), Saboteur(site, monkeypatch)
    status = saboteur.run(case.command).exit_code
    steps, (left, _) = list(saboteur.steps), start.held()
    assert site.records()[-1].verdict == case.verdict
    assert case.reason in " ".join(site.records()[-1].reasons)
    assert same_bits(left, start.model) == (case.verdict not in ("adjusted", "restored"))

    reruns = 0
    for at, way in interruptions(steps, CASES.index(make)):
        start.restore()
        result, where = saboteur.run(case.command, at, way), f"{way} at {at}, {steps[at]}"
        record = next(reversed(site.records()[earlier:]), None)
        if result and not result.stdout:
            assert result.exit_code in (1, 3, 130), (where, result.exception)
            assert isinstance(result.exception, SystemExit), (where, result.exception)
            assert_true(result.stderr, start, record)
        if not (record and record.phase == "closed"):
            assert not (result and result.stdout), where
            result, reruns = saboteur.run(case.command), reruns + 1
        if result and result.stdout:
            assert result.exit_code == status, (where, result.output)
            assert Path(json.loads(result.stdout)["record"]).exists()
        (record,) = [
            each
            for each in site.records()[earlier:]
            if each.verdict != "abandoned" and each.phase != "measuring"
        ]
        live, held = start.held()
        assert record.verdict == case.verdict, (where, record.reasons)
        assert same_bits(live, from_document(record.model_as_left)), where
        assert not record.source or same_bits(live, left), where  # Sensors give other noise.
        assert held.stamp == record.stamp_as_left, where
        if not (record.passed or record.committed):
            assert held.origin == start.status.origin, where
    print(f"{make.__name__}: {len(steps)} steps, {reruns} reruns after an interruption")
    assert reruns >= SAMPLED


def stopped_after_the_commit(case, monkeypatch):
    start, saboteur = Start(case), Saboteur(case.site, monkeypatch)
    saboteur.run(case.command)
    commits = [at for at, kind in enumerate(saboteur.steps) if kind in (Commit, Revert)]
    start.restore()
    saboteur.run(case.command, commits[0] + 1, "Ctrl-C")


def test_other_terms_close_the_interrupted_run_and_then_make_their_own(site_with, monkeypatch):
    site = site_with(build_application())
    loose = from_points(site, HEAT, "adjusted", 10, "5", "heat", ("--adjust", "zero"))
    site.points(HEAT, 1.01, 10)
    stopped_after_the_commit(loose, monkeypatch)
    facts = site.facts("history", "--name", "heat", status=1)
    assert (facts["units"][0]["state"], "is unfinished" in facts["mismatch"]) == (
        "UNFINISHED",
        True,
    )
    tight = ["0.05" if word == "5" else word for word in loose.command]
    assert site.facts(*tight, status=1)["tolerance"] == 0.05
    assert [(r.terms.tolerance, r.passed) for r in site.records()] == [(5, True), (0.05, False)]


def test_a_rollback_finishes_an_undo_and_goes_no_further(site_with, monkeypatch):
    case = ignores_the_calibration(site_with, monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr(Device, "revert", lambda _: signal.raise_signal(signal.SIGINT))
        result = case.site.run(*case.command)
    assert (result.exit_code, "may still have the new model" in result.stderr) == (130, True)
    assert not same_bits(case.site.live(), SOC)
    assert "had yet to be undone" in case.site.run("rollback").stdout
    assert same_bits(case.site.live(), SOC)
    assert [record.verdict for record in case.site.records()] == ["failed"]


def test_a_recheck_that_another_command_cannot_make_is_missing(site_with, monkeypatch):
    case = guided_and_good(site_with, monkeypatch)
    found = case.site.live()
    with monkeypatch.context() as patch:
        patch.setattr(
            "rbfhil.cli.measuring.Gauge._recheck", lambda *_: signal.raise_signal(signal.SIGINT)
        )
        assert case.site.run(*case.command).exit_code == 130
    case.site.facts("rollback")
    (record,) = case.site.records()
    assert (record.verdict, same_bits(case.site.live(), found)) == ("inconclusive", True)
