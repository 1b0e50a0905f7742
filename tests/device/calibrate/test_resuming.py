"""A run must not pick up the wrong points, or overwrite a model that it has not seen."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from rbfhil.api import DeviceError, open_device
from rbfhil.boards import emulate
from rbfhil.calibrate import Terms
from rbfhil.calibrate.record import Point
from rbfhil.calibrate.visit import Visit
from rbfhil.conformance.models import random_model
from rbfhil.deploy import make_live

pytestmark = pytest.mark.usefixtures("no_charts")
POINT = Point((20.0,), (1.0,), shown=(0.5,))


@pytest.fixture
def visit(site, factory):
    """Each call is a new visit to a unit on which a run was left with one point."""

    @contextmanager
    def visit(port=site.emulator.port):
        with open_device(port=port) as device:
            if device.live_model() is None:
                make_live(factory, device)
            yield Visit(device, site.folder / "records")

    with visit() as first:
        first.begin_calibration(Terms(0.1)).add(POINT)
    return visit


def test_a_run_resumes_on_the_same_unit_only(site, visit):
    with emulate("native", state=site.folder / "other.state") as other, visit(other.port) as there:
        assert there.unfinished() is None
    with visit() as here:
        assert here.unfinished().points == (POINT,)


def test_a_file_is_never_mixed_with_earlier_points_and_a_pass_outdates_them(site, factory, visit):
    assert site.facts("calibrate", *site.points(factory), "--yes")["points"] == 8
    site.facts("rollback")
    with visit() as later:
        assert later.unfinished() is None


def test_points_outlast_a_model_that_has_learned_since(site, factory, visit):
    learned = site.store(replace(factory, bias=factory.bias + 0.01))
    with visit() as later:
        later.resume(later.unfinished(), Terms(0.1))
    old, new = site.records()
    assert (old.verdict, old.model_as_found.bias) == ("abandoned", factory.bias.tolist())
    assert (new.points, new.model_as_found.bias) == (
        (Point((20.0,), (1.0,)),),
        learned.bias.tolist(),
    )


def test_points_are_not_offered_for_another_sensors_model(site, visit):
    site.store(random_model(1, 3))
    with visit() as later:
        assert later.unfinished() is None


def test_a_model_that_changes_in_mid_run_is_not_overwritten(site, factory, visit):
    with visit() as later:
        run = later.resume(later.unfinished(), Terms(0.1, allow_large_correction=True))
        outcome = run.assess()
        make_live(replace(factory, bias=factory.bias + 1), later.device)
        with pytest.raises(DeviceError, match="changed during the run"):
            run.decide(outcome, lambda _: True)
