"""Calibrating a model whose log left holes, on units whose truth the calibration doesn't know."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from msgspec import structs

from rbfhil.calibrate import Terms, wording
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.setpoints import next_setpoint
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.fitting.spread import on_a_grid
from rbfhil.model import formula
from rbfhil.model.region import MapAxis, RegionMap
from support.sensors import Thermistor, as_points, fitted

TOLERANCE = 0.5
BOX = on_a_grid(np.array([0.0, -10]), np.array([100.0, 70]), 41)
"""Settings: kilopascals and degrees."""
FINE = on_a_grid(BOX.min(axis=0), BOX.max(axis=0), 161)


@dataclass(frozen=True)
class Bridge:
    offset: float = 0.0
    gain: float = 0.0
    """Each as a share of full scale."""
    warmer: float = 0.0
    """What its thermometer reads too high."""
    fading: float = 0.001
    """The share of its gain that it loses with each degree."""

    def raw(self, settings):
        kpa, celsius = np.transpose(settings)[:2]
        load = (30 * kpa * (1 - self.fading * (celsius - 25)) - 0.02 * kpa**2) * (1 + self.gain)
        counts = 400 + 2800 * self.offset + load + 3 * (celsius - 25)
        return np.column_stack([counts, celsius + self.warmer, *np.transpose(settings)[2:]])

    def points(self, settings):
        settings = np.asarray(settings, float)
        noise = np.random.default_rng(0).normal(0, 0.02, (len(settings), 1))
        return as_points(self.raw(settings).tolist(), (settings[:, :1] + noise).tolist())


def path(*corners, steps=60):
    return np.linspace(corners[:-1], corners[1:], steps).reshape(-1, len(corners[0]))


def mapped(rows, across, down):
    """32 by 32 cells, of which those near a row are covered."""
    along = rows @ np.transpose([down, across])
    margin = np.maximum(
        0.025 * np.ptp(along, axis=0), 0.02 * np.abs([down, across]) @ np.ptp(rows, axis=0)
    )
    low, high = along.min(axis=0) - margin, along.max(axis=0) + margin
    covered = np.zeros((32, 32), bool)
    for nudge in on_a_grid(np.full(2, -0.2), np.full(2, 0.2), 2):
        covered[tuple((32 * (along - low) / (high - low) + nudge).astype(int).T)] = True
    axes = map(MapAxis, (tuple(across), tuple(down)), low[::-1].tolist(), high[::-1].tolist())
    return RegionMap.of(*axes, covered)


def factory(logged, *views):
    """Right where the log went, and several times the tolerance off in its holes."""
    rows, names = Bridge().raw(logged), ["counts", "celsius", "supply"][: logged.shape[1]]
    model = fitted(rows, logged[:, :1], (names, [("kpa", "")]), 0)
    centers = on_a_grid(-np.ones(len(names)), np.ones(len(names)), 3)
    model = replace(
        model,
        centers=centers,
        sigmas=np.full(len(centers), 2.0),
        weights=np.zeros((1, len(centers))),
    )
    design = np.c_[formula.activations(model, rows), np.ones(len(rows)), formula.scale(model, rows)]
    ridge = 1e-3 * np.eye(len(centers), design.shape[1])
    best = np.linalg.lstsq(np.r_[design, ridge], np.r_[logged[:, 0], 0 * ridge[:, 0]])[0][None]
    weights, bias, linear = np.split(best, [len(centers), len(centers) + 1], axis=1)
    region = tuple(mapped(rows, *view) for view in views or [((1.0, 0.0), (0.0, 1.0))])
    return replace(model, weights=weights, bias=bias[0], linear=linear, region=region)


CROSS = np.r_[path((0, 25), (100, 25)), path((0, -10), (0, 70))]
ELL = BOX[(BOX[:, 0] <= 30) | (BOX[:, 1] <= 10)]
BAND = np.concatenate([path((0, -7 + side), (100, 67 + side)) for side in np.linspace(-3, 3, 25)])
LOGS = {
    "cross": (CROSS, factory(CROSS)),
    "L": (ELL, factory(ELL)),
    "band": (BAND, factory(BAND, ((1.0, 0.0), (-0.0255, 1.0)))),
}
ON_THE_CROSS = [(kpa, 25) for kpa in np.linspace(0, 100, 7)] + [(0, t) for t in (-10, 8, 48, 70)]


def distance(settings, logged):
    """As a share of the range."""
    return np.abs((settings[:, None] - logged)[..., :2] / (100, 80)).max(axis=2).min(axis=1)


def followed(model, unit, **terms):
    """As a technician does who takes ten suggested points, and then any that is asked for."""
    settings, terms, domain = np.zeros((0, 2)), Terms(TOLERANCE, **terms), Domain(model)
    decision = None
    while len(settings) < 20 and (decision is None or decision.findings.wanted):
        wanted = decision.findings.wanted if decision else None
        wanted = wanted or next_setpoint(domain, terms, unit.raw(settings), settings[:, :1])
        settings = np.r_[settings, [[wanted.outputs[0], wanted.inputs[1]]]]
        decision = decide(model, unit.points(settings), terms) if len(settings) >= 10 else None
    return decision, settings


def readings(model, unit, settings):
    """Which are in range, and their errors."""
    inputs = unit.raw(settings)
    return formula.in_range(model, inputs), formula.evaluate(model, inputs)[:, 0] - settings[:, 0]


@pytest.mark.parametrize("unit", [Bridge(0.05, -0.04), Bridge(-0.04, 0.06)])
@pytest.mark.parametrize("shape", LOGS)
def test_the_region_moves_with_the_unit_and_its_holes_stay(shape, unit):
    logged, model = LOGS[shape]
    decision, settings = followed(model, unit)
    assert (decision.reasons, len(settings) <= 14) == ((), True)
    assert distance(settings, logged).max() < 0.04
    new = decision.new_model
    assert readings(new, unit, settings)[0].all()
    assert readings(new, unit, logged)[0].mean() > 0.97 > readings(model, unit, logged)[0].mean()
    inside, errors = readings(new, unit, BOX)
    assert np.abs(errors[inside]).max() < TOLERANCE
    assert distance(BOX[inside], logged).max() < 0.08
    assert wording.stated_range(decision.findings).endswith("only where the model is in range")


def test_a_sweep_beside_the_logs_is_covered_between_its_points():
    unit, model = Bridge(0.03, 0.03, warmer=-4), LOGS["cross"][1]
    wanted = decide(model, unit.points(ON_THE_CROSS), Terms(TOLERANCE)).findings.wanted
    assert wanted.inputs[1] == pytest.approx(25, abs=4)  # The log's own sweep stays in range.
    settings = [*ON_THE_CROSS, (wanted.outputs[0], wanted.inputs[1] + 4)]
    decision = decide(model, unit.points(settings), Terms(TOLERANCE))
    assert decision.reasons == ()
    inside, errors = readings(decision.new_model, unit, CROSS)
    assert inside.all()
    assert np.abs(errors).max() < TOLERANCE
    assert distance(BOX[readings(decision.new_model, unit, BOX)[0]], CROSS).max() < 0.1 + 1 / 32


def settled(model, unit, settings, terms, jitter=0.0):
    """Each decision, as the points that are asked for are taken. The thermometer may jitter."""
    decisions = []
    while len(decisions) < 5:
        errors = np.random.default_rng(1).normal(0, jitter, len(settings)).tolist()
        points = [
            structs.replace(point, inputs=(point.inputs[0], point.inputs[1] + error))
            for point, error in zip(unit.points(settings), errors, strict=True)
        ]
        decisions.append(decide(model, points, terms))
        if not (wanted := decisions[-1].findings.wanted):
            break
        settings = [*settings, (wanted.outputs[0], wanted.inputs[1])]
    return decisions


DIAGONAL = path((0, -10), (100, 70))


@pytest.mark.parametrize(("drift", "jitter"), [((0, 0), 0.15), ((0.03, 0.04), 0)])
@pytest.mark.parametrize(
    ("logged", "settings"), [(CROSS, ON_THE_CROSS), (DIAGONAL, np.linspace((0, -10), (100, 70), 9))]
)
def test_the_width_of_a_strip_passes_only_once_a_point_has_seen_it(logged, settings, drift, jitter):
    model = replace(factory(BOX), region=factory(logged).region)
    unit = Bridge(*drift, fading=0.003)
    first, *_, last = settled(model, unit, settings, Terms(0.3), jitter)
    assert first.check.finding == "inconclusive"
    assert last.reasons == ()
    inside, errors = readings(last.new_model or model, unit, FINE)
    assert np.abs(errors[inside]).max() < 0.3


def test_a_sweep_alone_passes_for_its_own_temperature():
    model, unit = LOGS["cross"][1], Bridge(0.03, 0.04, fading=0.004)
    counts, celsius = model.inputs
    model = replace(model, inputs=(counts, structs.replace(celsius, name="room (°C)", unit="°C")))
    points = unit.points(ON_THE_CROSS)
    assert decide(model, points, Terms(0.3)).reasons[0].endswith("or state less with --range.")
    decision = decide(model, points, Terms(0.3, range=("room=25:25",)))
    assert decision.reasons == ()
    assert "to 100, room 25 to 25 °C" in wording.stated_range(decision.findings)
    assert np.abs(readings(decision.new_model, unit, path((0, 25), (100, 25)))[1]).max() < 0.3


@pytest.mark.parametrize(
    ("shape", "settings", "ranges", "helps"),
    [
        ("cross", ON_THE_CROSS, (), False),
        (
            "L",
            [*ON_THE_CROSS[:1], (0, -10), (0, 70), (30, 70), (30, 25), (30, -10)],
            ("0:100",),
            False,
        ),
        (
            "whole",
            [
                (0, -10),
                (0, 30),
                (0, 70),
                (25, 5),
                (25, 45),
                (50, -10),
                (50, 10),
                (50, 30),
                (75, -10),
                (100, -10),
            ],
            (),
            True,
        ),
    ],
)
def test_low_coverage_is_advised_only_where_it_gives_a_pass(shape, settings, ranges, helps):
    model = LOGS[shape][1] if shape in LOGS else replace(factory(BOX), region=())
    points = Bridge(0.03, 0.04).points(settings)
    strict, lenient = (
        decide(model, points, Terms(TOLERANCE, range=ranges, allow_low_coverage=allowed))
        for allowed in (False, True)
    )
    assert strict.check.finding == "inconclusive"
    assert ("--allow-low-coverage" in strict.reasons[0]) == (lenient.reasons == ()) == helps


def test_a_point_in_a_hole_covers_itself_and_no_more():
    unit, model = Bridge(0.03, 0.03), LOGS["cross"][1]
    settings = np.array([*ON_THE_CROSS, (100, 70), (100, -10), (50, 70), (50, -10)])
    decision = decide(model, unit.points(settings), Terms(1.0))
    assert decision.reasons == ()
    assert readings(decision.new_model, unit, settings)[0].all()
    inside, errors = readings(decision.new_model, unit, BOX)
    assert distance(BOX[inside], np.r_[CROSS, settings]).max() < 0.08
    assert np.abs(errors[inside]).max() < 1.0


@pytest.mark.parametrize(
    ("unit", "settings", "adjust"),
    [
        (Bridge(offset=0.06), [(0, 25)], "zero"),
        (Bridge(0.06, -0.06), [(0, 25), (100, 25)], "zero-span"),
    ],
)
def test_a_tare_or_a_span_moves_the_region_too(unit, settings, adjust):
    model = LOGS["cross"][1]
    new = decide(model, unit.points(settings), Terms(TOLERANCE, adjust=adjust)).new_model
    assert readings(new, unit, path((0, -10), (0, 70)))[0].all()
    assert not readings(new, unit, path((-6, 40), (-6, 70)))[0].any()


def test_a_unit_within_tolerance_is_adjusted_if_its_points_are_flagged():
    model = LOGS["cross"][1]
    good = decide(model, Bridge().points(ON_THE_CROSS), Terms(8.0))
    moved = decide(model, Bridge(warmer=4).points([*ON_THE_CROSS, (100, 21)]), Terms(8.0))
    assert (good.reasons, good.new_model, moved.reasons) == ((), None, ())
    assert readings(moved.new_model, Bridge(warmer=4), np.array(ON_THE_CROSS))[0].all()


def test_an_arm_without_points_is_asked_for_on_that_arm():
    decision = decide(LOGS["cross"][1], Bridge(0.03).points(ON_THE_CROSS[:7]), Terms(TOLERANCE))
    wanted = decision.findings.wanted
    assert (wanted.outputs[0], wanted.inputs[1]) in [(0, -10), (0, 70)]


def test_a_fault_on_one_arm_is_not_passed():
    points = Bridge(0.03).points(ON_THE_CROSS)
    points[-2] = Bridge(0.05).points([ON_THE_CROSS[-2]])[0]
    decision = decide(LOGS["cross"][1], points, Terms(TOLERANCE))
    wanted = decision.findings.wanted
    assert decision.check.finding == "inconclusive"
    assert distance(np.array([[wanted.outputs[0], wanted.inputs[1]]]), CROSS) < 0.04


def test_no_point_is_demanded_between_two_islands():
    logged = np.r_[path((0, -10), (100, -10)), path((0, 70), (100, 70))]
    decision, settings = followed(factory(logged), Bridge(0.03, 0.03))
    assert decision.reasons == ()
    assert distance(settings, logged).max() < 0.04


def test_a_range_that_lies_in_a_hole_is_refused():
    terms = Terms(TOLERANCE, range=("50:100", "celsius=50:70"))
    with pytest.raises(InputError, match="out of range all over --range"):
        decide(LOGS["cross"][1], Bridge().points([(50, 50), (100, 70), (75, 60)]), terms)


def test_calibrating_again_and_again_does_not_grow_the_region():
    model, sizes = LOGS["cross"][1], []
    for unit in Bridge(0.03, 0.02), Bridge(-0.02, 0.04), Bridge(0.04, -0.03):
        model = decide(model, unit.points(ON_THE_CROSS), Terms(TOLERANCE)).new_model
        sizes.append(model.region[0].covered.sum())
    assert max(sizes) <= 1.1 * LOGS["cross"][1].region[0].covered.sum()


def test_points_in_the_holes_of_several_maps_open_no_place_between_them():
    logged = np.r_[np.c_[CROSS, np.full(len(CROSS), 5.0)], path((0, 25, 4), (0, 25, 6))]
    axes = np.eye(3).tolist()
    model = factory(logged, *((axes[a], axes[b]) for a, b in [(0, 1), (0, 2), (1, 2)]))
    unit, arms = Bridge(0.03, 0.03), [(*each, 5) for each in ON_THE_CROSS]
    arms += [(0, 25, 4), (0, 25, 6), (100, 23, 5), (100, 25, 4.95)]
    decision = decide(model, unit.points(arms), Terms(1.0))
    assert decision.reasons == ()
    assert readings(decision.new_model, unit, logged)[0].all()
    apart = [(100, 70, 5), (97, 25, 6), (100, 25, 6), (103, 25, 6), (0, 70, 6)]
    new = decide(model, unit.points(arms + apart), Terms(1.0)).new_model
    assert not readings(new, unit, np.array([(100, 70, 6.0)]))[0].any()


def with_tangents(model):
    (low,), (high,) = model.input_range
    step = 1e-5 * (high - low)
    ends = formula.evaluate(model, np.array([[low], [low + step], [high - step], [high]]))
    slopes = np.diff(ends[:, 0])[::2] / step / model.inputs[0].scale - model.linear[0, 0]
    return replace(model, end_slopes=slopes.reshape(2, 1, 1))


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize(
    ("adjust", "baths"), [("full", np.linspace(-10, 90, 9)), ("zero-span", [-10, 90])]
)
def test_past_an_end_an_adjusted_model_goes_on_along_its_own_curve(adjust, baths, arithmetic):
    model = compile_model(with_tangents(Thermistor().model()), arithmetic).model
    points = Thermistor(ohms=10_600, beta=3800).points(baths)
    new = decide(model, points, Terms(TOLERANCE, adjust=adjust)).new_model
    assert new.end_slopes == pytest.approx(with_tangents(new).end_slopes, rel=0.02)
    assert new.end_slopes != pytest.approx(model.end_slopes, rel=0.05)
    assert predict(new, [point.inputs for point in points]).in_range.all()


def test_an_adjustment_keeps_the_version():
    points = Thermistor(ohms=10_600).points(np.linspace(-10, 90, 9))
    assert decide(Thermistor().model(), points, Terms(TOLERANCE)).new_model.version == 1
