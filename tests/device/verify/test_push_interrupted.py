"""A push that is cut off says what is true, and the same command ends as it would have."""

import json
import shutil
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest

from rbfhil import deploy
from rbfhil.api import open_device, save_model
from rbfhil.boards import emulate
from rbfhil.deploy import make_live, same_bits
from rbfhil.link.channel import Channel
from rbfhil.link.errors import LinkError, refusal_error
from rbfhil.link.unit import Stamp
from rbfhil.protocol.messages import Commit, Inject, Origin, Refusal, Revert, Watch
from rbfhil.verify import exercise
from support.applications import SOC, build_application, shifted

CALIBRATED, NEW = shifted(SOC, 1), shifted(SOC, 2)
STAMP = Stamp("calibration", "0003")


class Killed(BaseException):
    """Nothing in the product handles it."""


class Unit:
    def __init__(self, port, cli, folder):
        self.port, self._cli, self._file = port, cli, folder / "new.json"
        self.backups = folder / "backups"

    def push(self, *options, model=NEW):
        save_model(model, self._file)
        return self._cli(
            "push", self._file, "--port", self.port, "--backups", self.backups, *options
        )

    def cut_off(self, *options, at="verify_live", by=Killed):
        def stop(*_, **__):
            raise by

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(deploy, at, stop)
            return self.push(*options)

    def calibrate(self):
        with open_device(port=self.port) as device:
            make_live(CALIBRATED, device, STAMP)

    def holds(self, model):
        with open_device(port=self.port) as device:
            return same_bits(device.live_model(), model)

    def status(self):
        with open_device(port=self.port) as device:
            return device.status()


@pytest.fixture
def unit_with(cli, tmp_path):
    @contextmanager
    def start(*fault, **options):
        with emulate("native", firmware=build_application(*fault, **options)) as emulator:
            yield Unit(emulator.port, cli, tmp_path)

    return start


def test_the_rerun_brings_back_the_factory_model(unit_with):
    with unit_with("baked_in") as unit:
        unit.cut_off()
        unit.cut_off()
        said = unit.push().stderr
        assert "earlier model is still in use" in said
        assert "has its earlier model again" in said
        assert (unit.holds(SOC), unit.status().origin) == (True, Origin.FACTORY)


def test_a_calibration_is_not_lost_in_silence(unit_with):
    with unit_with() as unit:
        unit.calibrate()
        said = unit.cut_off("--force", by=KeyboardInterrupt).stderr
        (backup,) = unit.backups.glob("*/*.json")
        assert f"from the {STAMP}, is saved as {backup}" in said
        assert "would lose the unit's calibration" in unit.push(model=shifted(SOC, 3)).stderr
        assert unit.push(model=CALIBRATED).exit_code == 0
        assert unit.status().stamp == STAMP
        unit.cut_off("--force")
        assert f"It replaced the {STAMP}" in unit.push("--force").stdout
        assert not list(unit.backups.glob("*/*.unfinished"))


def test_a_failure_outlasts_an_interrupted_undo(unit_with):
    with unit_with() as unit:
        unit.calibrate()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(deploy, "_reads_back", lambda *_: False)
            unit.cut_off("--force", at="make_live")
        assert "The change was undone" in unit.push("--force").stderr
        assert (unit.holds(CALIBRATED), unit.status().stamp) == (True, STAMP)


def test_an_undo_that_is_refused_does_not_call_the_unit_unchanged(unit_with):
    with unit_with("swapped") as unit:
        unit.calibrate()
        refusal = refusal_error(Commit(b""), Refusal.NOT_STORED)
        said = unit.cut_off("--force", at="make_live", by=refusal).stderr
    assert ("may still have the new model" in said, "unchanged" in said) == (True, False)


def test_no_rerun_passes_for_lack_of_the_earlier_model(unit_with, monkeypatch):
    monkeypatch.setattr(exercise, "WATCH_SECONDS", 0.01)
    # It differs from the factory model only at a corner, and nothing else is in doubt.
    bump = replace(
        SOC,
        centers=np.vstack([SOC.centers, [0.2, -0.85]]),
        sigmas=np.r_[SOC.sigmas, 0.02],
        weights=np.c_[SOC.weights, 3.0],
    )
    with unit_with("baked_in") as unit:
        with monkeypatch.context() as patch:
            check = deploy.verify_live

            def prove_too_little(*arguments, **options):
                return replace(check(*arguments, **options), failure=None, unchecked="too still")

            patch.setattr(deploy, "verify_live", prove_too_little)
            assert "NOT CHECKED" in unit.push(model=bump).stdout
        assert "The change was undone" in unit.push(model=bump).stderr
        assert unit.status().origin is Origin.FACTORY


@pytest.mark.parametrize("fault", ["swapped", None])
def test_without_its_note_a_rerun_says_that_the_model_was_live(unit_with, fault):
    with unit_with(fault) as unit:
        unit.cut_off()
        shutil.rmtree(unit.backups)
        result = unit.push("--json")
        (backup,) = unit.backups.glob("*/*.json")
        assert unit.holds(NEW)
    if fault:
        assert f"had this model already, and it stays. It is saved as {backup}" in result.stderr
    else:
        assert json.loads(result.stdout)["was_live"]


def test_a_note_does_not_outlast_another_change_to_the_unit(unit_with):
    with unit_with("swapped") as unit:
        unit.cut_off()
        unit.calibrate()
        unit.push("--force")
        assert (unit.holds(CALIBRATED), unit.status().stamp) == (True, STAMP)


@pytest.mark.parametrize("way", ["Ctrl-C", "cable"])
def test_each_message_is_true_from_the_commit_to_the_last_request(unit_with, monkeypatch, way):
    sent, stop_at, submit = [], [None], Channel._submit

    def risky_submit(channel, request, *limits):
        pending = submit(channel, request, *limits)
        # The number of polls depends on the machine's load.
        if not isinstance(request, Watch | Inject) and (sent or isinstance(request, Commit)):
            sent.append(type(request))
            if len(sent) == stop_at[0]:
                raise KeyboardInterrupt if way == "Ctrl-C" else channel._end(LinkError("no answer"))
        return pending

    def push_until(step):
        sent.clear()
        stop_at[0] = step
        with monkeypatch.context() as patch:
            patch.setattr(Channel, "_submit", risky_submit)
            return unit.push("--force").stderr

    with unit_with("swapped") as unit:
        unit.calibrate()
        push_until(None)
        steps = list(sent)
        assert (steps.count(Commit), steps.count(Revert)) == (2, 0)
        firsts = [n + 1 for n, kind in enumerate(steps[:-1]) if n == 0 or kind is not steps[n - 1]]
        for step in firsts:
            said = push_until(step)
            assert "was not changed" not in said, steps[step - 1]
            assert unit.holds(CALIBRATED) if "was undone" in said else "is saved as" in said
            assert "The change was undone" in unit.push("--force").stderr
            assert (unit.holds(CALIBRATED), unit.status().stamp) == (True, STAMP)
