"""The probes cover the range, and anything less is named."""

import numpy as np
import pytest

from rbfhil.exact.prediction import predict
from rbfhil.model.stages import Chain
from rbfhil.verify.probes import Probes, settling_samples
from support.applications import SOC


def part_seen(rows):
    return Probes(SOC).part_seen(np.array(rows), predict(SOC, rows).outputs)


def test_the_probes_cover_the_whole_range():
    probes = Probes(SOC)
    assert part_seen(np.vstack([probes.extremes, probes.across])) is None


def test_a_sensor_that_fell_short_is_named():
    assert part_seen([[3.61, 0], [3.63, 3]]) == "volts 3.61 to 3.63 V, 2% of its range"
    assert part_seen([[3.0, 1], [4.2, 1]]) == "amps 1 to 1 A, under 1% of its range"


def test_a_reading_that_fell_short_is_named_though_each_sensor_went_everywhere():
    assert part_seen([[3.0, 3], [4.2, 0]]).startswith("charge ")


@pytest.mark.parametrize(
    ("chain", "least", "most"),
    [
        ("volts", 0, 0),
        ("diff(volts)", 2, 2),
        ("delay(volts,300)", 301, 301),
        ("lowpass(log(volts),20)", 190, 210),
        ("lowpass(delay(volts,50),20)", 240, 260),
        ("diff(lowpass(volts,20))", 190, 210),
    ],
)
def test_the_settling_time_is_that_of_the_whole_chain(chain, least, most):
    model = SOC.with_stages(SOC.inputs, [Chain.parse(chain), Chain("amps")])
    assert least <= settling_samples(model) <= most
