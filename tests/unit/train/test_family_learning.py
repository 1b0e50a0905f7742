"""Learning a family, from logs whose laws are known."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.fitting import tables
from rbfhil.train.family.learning import NoFamilyError, learn_family
from support.families import PRODUCTS

THERMISTOR, BRIDGE, HALL = (PRODUCTS[name] for name in ("thermistor", "bridge", "hall travel"))


def logged(product=THERMISTOR, count=16, **options):
    return product.log(np.random.default_rng(0), count, **options)


def in_tolerances(family, table, product=THERMISTOR):
    slopes = family.slopes(family.typical, tables.grid(family.knots))
    return np.abs(np.asarray(table) / slopes) / product.tolerance


def test_a_thermistor_differs_in_two_ways_and_each_table_is_its_unit():
    rng = np.random.default_rng(0)
    units = [THERMISTOR.unit(rng) for _ in range(16)]  # The log draws these first.
    family = learn_family(logged()).family
    truths = [unit.inputs(tables.grid(family.knots))[:, 0] for unit in units]
    assert family.clear_ways == 2
    assert len(family.ordinary) == 16
    assert in_tolerances(family, family.typical + family.deviations - truths).max() < 0.4


def test_a_spike_is_left_out_and_its_unit_is_not():
    log = logged(BRIDGE, 8, settings=BRIDGE.grid((6, 4)))
    log.signals[[5, 100]] += 1, -300
    learned = learn_family(log)
    assert learned.spikes.tolist() == [5, 100]
    assert len(learned.family.ordinary) == 8
    assert in_tolerances(learned.family, learned.family.scatter, BRIDGE).max() < 0.1


@pytest.mark.parametrize("fault", ["stuck", "noisy", "reversed", "bent"])
def test_a_faulty_unit_is_odd_and_spoils_nothing(fault):
    log, first = logged(laws=[THERMISTOR.bent] * (fault == "bent")), slice(13)
    noise = np.random.default_rng(1).normal(0, 300, 13)
    faults = {"stuck": 4e4, "noisy": log.signals[first] + noise, "reversed": -log.signals[first]}
    log.signals[first] = faults.get(fault, log.signals[first])
    family = learn_family(log).family
    assert [member.name for member in family.members if member.odd] == ["S0"]
    assert family.clear_ways == 2
    assert in_tolerances(family, family.scatter).max() < 0.3


def test_two_units_under_one_name_are_one_odd_member():
    log = logged()
    log.units[log.units == 5] = 4
    family = learn_family(log).family
    assert [member.name for member in family.members if member.odd] == ["S4"]
    assert in_tolerances(family, family.scatter).max() < 0.3


def test_the_references_noise_is_not_spread_from_where_the_curve_is_steep():
    def ohms(rng):
        size = rng.normal(1e4, 200)
        return lambda celsius: size * np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))

    family = learn_family(logged(replace(THERMISTOR, law=ohms, noise=0.05))).family
    assert in_tolerances(family, family.scatter) == pytest.approx(0.05, abs=0.03)


def test_hysteresis_counts_as_scatter():
    up = THERMISTOR.grid()
    log = logged(settings=np.vstack([up, up[-2::-1]]))
    log.settings[:, 0] += np.tile(np.r_[[1] * 12, 0, [-1] * 12], 16) * 0.5 * THERMISTOR.tolerance
    family = learn_family(log).family
    assert np.median(in_tolerances(family, family.scatter)) == pytest.approx(0.5, rel=0.25)


def test_hysteresis_in_alternating_sweeps_is_no_ripple_along_the_temperature():
    sweeps, sides = BRIDGE.grid((6, 5)).reshape(5, 6, 2), np.repeat([1, -1, 1, -1, 1], 6)
    sweeps[1::2] = sweeps[1::2, ::-1]
    log = logged(BRIDGE, 6, settings=sweeps.reshape(-1, 2))
    plain, load = learn_family(log).family, log.settings[:, 0] / 1000
    log.signals[:] -= np.tile(sides, 6) * 4 * load * (1 - load) * 0.125  # Half a tolerance.
    family = learn_family(log).family
    assert in_tolerances(family, family.scatter, BRIDGE).max() == pytest.approx(0.55, rel=0.2)
    assert in_tolerances(family, np.subtract(family.typical, plain.typical), BRIDGE).max() < 0.1


@pytest.mark.parametrize("levels", [5, 7, 21])
def test_what_lies_between_the_levels_is_within_what_is_left_open(levels):
    rng = np.random.default_rng(0)
    units = [HALL.unit(rng) for _ in range(16)]
    family = learn_family(logged(HALL, settings=HALL.grid((levels,)))).family
    truth = np.mean([unit.inputs(tables.grid(family.knots))[:, 0] for unit in units], axis=0)
    left_open = np.linalg.norm([*family.unseen, family.scatter], axis=0)
    assert (np.abs(family.typical - truth) < 3 * left_open).all()
    assert (in_tolerances(family, left_open, HALL).max() > 1) == (levels == 5)


def test_too_few_levels_or_units_are_no_family():
    assert (
        "3 levels of celsius" in learn_family(logged(BRIDGE, 6, settings=BRIDGE.grid((5, 2)))).lacks
    )
    assert "5 units are too few" in learn_family(logged(count=5)).lacks


def test_a_signal_that_turns_back_is_refused():
    log = logged()
    with pytest.raises(NoFamilyError, match="does not only rise or only fall"):
        learn_family(replace(log, signals=(log.signals - 4e4) ** 2))
