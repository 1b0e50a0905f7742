from unittest.mock import patch

import numpy as np
import pytest

from rbfhil.api import fit, predict
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import worst_cycles
from rbfhil.export.table_cycles import exported_cycles, parts_of_export
from rbfhil.export.table_numbers import packed_outputs, table_bytes
from rbfhil.fitting.entries import EntrySolver
from rbfhil.model import formula
from rbfhil.model.contract import Contract
from rbfhil.model.model import Input
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.model.table import corners
from rbfhil.model.training import HeldOut
from rbfhil.report import tolerance
from rbfhil.train.auto.screening import Screening
from rbfhil.train.table.binary_cells import on_binary_cells
from rbfhil.train.table.grid import GridAxis
from support import tables

RNG = np.random.default_rng


def bowed(rows=120, noise=0.01):
    x = RNG(0).uniform(0, 10, rows)
    return {"x": x}, {"y": np.sqrt(x + 1) + RNG(1).normal(0, noise, rows)}


def widths(model):
    return [each.width for each in packed_outputs(compile_model(model))]


def test_a_thermistor_is_within_its_tolerance_at_every_count_and_never_turns_back():
    inputs, targets = (
        {name: values[::5] for name, values in each.items()} for each in tables.thermistor_log()
    )
    model = fit(inputs, targets, kernel="table", tolerance="0.1")
    counts = np.arange(model.inputs[0].min, model.inputs[0].max + 1)
    found = predict(model, counts)
    errors = np.abs(found.outputs[:, 0] - tables.thermistor_celsius(counts))
    assert model.training["tolerance"][0]["met"]
    assert found.in_range.all()
    assert 0.025 < errors.max() <= min(0.1, 1.05 * model.training["max_error"][0])
    assert (np.diff(found.outputs[:, 0]) <= 0).all()
    assert table_bytes(compile_model(model)) < 500


def test_an_encoder_is_corrected_across_its_wrap_and_on_later_turns():
    inputs, targets = (
        {name: values[:250] for name, values in each.items()} for each in tables.encoder_log(0)
    )
    periods = {"counts": tables.ENCODER_COUNTS, "degrees": 360}
    model = fit(inputs, targets, kernel="table", tolerance="0.013", period=periods)
    counts = np.arange(-tables.ENCODER_COUNTS, 2 * tables.ENCODER_COUNTS)[:, None]
    found = predict(model, counts)
    assert found.in_range.all()
    assert (
        np.abs(formula.difference(model, found.outputs, tables.encoder_degrees(counts))).max()
        < 0.013
    )
    assert 0 <= found.outputs.min() <= found.outputs.max() < 360
    assert model.size <= 64


def test_a_looser_tolerance_takes_fewer_and_narrower_entries():
    tight, loose = (fit(*bowed(noise=1e-4), kernel="table", tolerance=t) for t in ("0.002", "0.05"))
    assert loose.size < tight.size / 2
    assert (widths(loose), widths(tight)) == ([8], [16])


def test_too_few_entries_are_not_called_met_and_their_error_is_stated():
    x = np.linspace(0.5, 9.5, 500)
    for options in {}, {"tolerance": "0.005"}:
        model = fit(*bowed(noise=1e-4), kernel="table", entries=4, **options)
        largest = np.abs(predict(model, x).outputs[:, 0] - np.sqrt(x + 1)).max()
        assert model.size <= 4
        assert 0.01 < largest <= model.training["max_error"][0]
        assert options or model.training["too_few_entries"]
    assert model.training["tolerance"][0]["obstacle"] == "size"


def test_decades_of_an_input_get_knots_by_octaves():
    celsius = np.linspace(-40, 150, 39)
    ohms = 1e4 * np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))
    model = fit({"ohms": ohms}, {"celsius": celsius}, kernel="table", tolerance="0.1")
    between = np.geomspace(ohms.min(), ohms.max(), 5000)
    truth = 1 / (1 / 298.15 + np.log(between / 1e4) / 3950) - 273.15
    assert "octaves(ohms)" in model.novelties
    assert np.abs(predict(model, between).outputs[:, 0] - truth).max() < 0.1
    assert not predict(model, [0, -5, 1e7]).in_range.any()


def test_octaves_are_taken_where_they_pay_though_the_teacher_has_no_logarithm():
    ohms = np.geomspace(340, 336_000, 30)
    with patch.object(Screening, "with_logarithms", lambda self: list(self.path.chains)):
        model = fit(ohms, np.log(ohms), kernel="table", tolerance="0.01")
    assert "octaves" in model.novelties
    assert model.training["tolerance"][0]["met"]


def test_rounding_at_the_top_of_four_decades_does_not_count_against_the_bottom():
    volts, between = np.linspace(0.1, 3.2, 150), np.linspace(0.1, 3.2, 3001)
    lux = 10 ** (1.5 * volts - 1) * RNG(0).normal(1, 0.001, 150)
    model = fit(volts, lux, kernel="table", tolerance="1%rdg")
    assert model.training["tolerance"][0]["met"]
    assert (
        np.abs(predict(model, between).outputs[:, 0] / 10 ** (1.5 * between - 1) - 1).max() < 0.01
    )


def test_a_target_over_decades_needs_its_tolerance_also_under_like():
    volts = np.linspace(0.1, 3.2, 80)
    lux = 10 ** (1.5 * volts - 1) * RNG(0).normal(1, 0.001, 80)
    old = fit(volts, lux, kernel="table", logarithmic=False, entries=8)
    for options in {"kernel": "table"}, {"like": old}:
        with pytest.raises(InputError, match="--tolerance in percent of reading"):
            fit(volts, lux, **options)


def test_a_verdict_on_counts_says_that_it_is_for_whole_values():
    counts = np.arange(0, 4000, 100.0)
    model = fit({"rpm": counts}, {"y": counts / 7}, kernel="table", tolerance="0.01")
    assert "at whole values of rpm:" in next(tolerance.blocks(model, HeldOut.of(model)))


def test_fine_ripple_goes_into_the_entries_and_angles_that_were_not_logged_are_flagged():
    angles, probes = RNG(0).uniform(0, 120, 500), np.linspace(2, 118, 999)
    amps = np.sin(np.radians(36 * angles)) + RNG(1).normal(0, 0.05, 500)
    model = fit({"angle": angles}, {"amps": amps}, kernel="table", period={"angle": 360})
    found = predict(model, probes + 720)
    assert found.in_range.all()
    assert np.abs(found.outputs[:, 0] - np.sin(np.radians(36 * probes))).max() < 0.05
    assert not predict(model, np.linspace(190, 290, 50)).in_range.any()


def test_a_corner_that_the_log_left_out_is_flagged_behind_a_logarithm_too():
    shares = RNG(0).random((260, 2))
    shares = shares[shares.min(axis=1) < 0.35]
    inputs = {"ohms": 10 ** (1 + 4 * shares[:, 0]), "celsius": 50 * shares[:, 1]}
    targets = {"y": shares[:, 0] * (1 + shares[:, 1] ** 2) + RNG(1).normal(0, 1e-3, len(shares))}
    model = fit(inputs, targets, kernel="table")
    assert "octaves(ohms)" in model.novelties
    assert predict(model, np.column_stack(list(inputs.values()))).in_range.all()
    assert not predict(model, [[5e4, 45]]).in_range.any()


def test_a_map_is_laid_for_shifts_and_keeps_every_row_but_not_the_hole():
    shares = RNG(0).random((260, 2))
    inputs = shares[shares.sum(axis=1) < 1.2] * [70, 3] + [-20, 1]
    model = fit(inputs, np.sin(inputs[:, 0] / 30) + inputs[:, 1], kernel="table")
    assert model.region
    assert parts_of_export(model)["map's gain"] == 0
    assert predict(model, inputs).in_range.all()
    assert not predict(model, [[45, 3.7]]).in_range.any()


def test_but_not_if_a_row_would_then_open_more_than_half_a_cell():
    grid = [GridAxis(Input(name, 0.0, 1.0, 0.0, 32.0), None, 1) for name in "xy"]
    axes = MapAxis((1.0, 0.0), -0.1, 32.1), MapAxis((0.0, 1.0), -0.1, 32.1)
    corner = np.zeros((32, 32), bool)
    corner[:9, :9] = True
    source = RegionMap.of(*axes, corner)
    assert on_binary_cells(source, grid, np.array([[1.0, 1.0]])) != source
    source = RegionMap.of(MapAxis((1.0, 0.0), -0.8, 31.4), axes[1], corner)
    assert on_binary_cells(source, grid, np.array([[8.1, 1.0]])) == source


def test_only_the_input_that_bends_gets_knots_and_each_output_has_its_own_width():
    x = RNG(0).random((80, 3))
    noise = RNG(1).normal(0, 1, (80, 2)) * [3e-3, 0.15]
    model = fit(
        x, np.column_stack([np.sin(3 * x[:, 1]) + x[:, 0], x[:, 2]]) + noise, kernel="table"
    )
    assert model.knots[1] > 4 * max(model.knots[0], model.knots[2])
    assert widths(model) == [16, 8]


def test_a_core_weighs_tables_against_gaussians_unless_told_not_to():
    chosen = fit(*bowed(), core="m0plus", budget=2000)
    kinds = {"exported_cycles" in offer for offer in chosen.training["offers"]}
    assert chosen.is_table
    assert kinds == {True, False}
    assert chosen.training["cycles"] == worst_cycles(chosen, "m0plus")
    for options in {"kernel": "gaussian"}, {"arithmetic": "float32"}:
        assert not fit(*bowed(), core="m4f", **options).is_table


def test_a_budget_that_nothing_else_fits_takes_a_tables_export_and_a_smaller_one_is_refused():
    model = fit(*bowed(), core="m0plus", budget=70)
    assert exported_cycles(model, "m0plus") <= 70 < model.training["cycles"]
    with pytest.raises(InputError, match=f"takes an estimated {exported_cycles(model, 'm0plus')}"):
        fit(*bowed(), core="m0plus", budget=10)


def test_a_model_like_a_table_is_one_that_its_unit_has_room_for():
    old = fit(*bowed(), kernel="table", entries=6)
    new = fit(*bowed(noise=1e-5), like=old)
    assert old.size < new.size <= 2 * old.size
    assert Contract.of(new) == Contract.of(old)
    with pytest.raises(InputError, match="built without table"):
        fit(*bowed(), like=fit(*bowed(), arithmetic="fixed"), kernel="table")


def test_an_input_that_never_varies_does_no_harm():
    inputs, targets = bowed()
    model = fit(inputs | {"fixed": np.full(120, 3.3)}, targets, kernel="table")
    assert abs(predict(model, [[3, 3.3][: len(model.inputs)]]).outputs.item() - 2) < 0.02


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"arithmetic": "float32"}, "float32"),
        ({"centers": 8}, "--centers: its size is --entries"),
        ({"filters": "auto"}, "--filters"),
        ({"solver": "rls"}, "--solver"),
        ({"logarithmic": True}, "logarithmic target"),
        ({"entries": 1}, "raise --entries"),
        ({"entries": 9000}, "at most 8192"),
        ({"kernel": None, "entries": 9}, "--kernel table"),
    ],
)
def test_what_a_table_does_not_take_is_refused_by_name(options, name):
    with pytest.raises(InputError, match=name):
        fit(*bowed(), **{"kernel": "table"} | options)


def test_four_inputs_are_refused():
    with pytest.raises(InputError, match="1 to 3 inputs, not 4"):
        fit(RNG(0).random((50, 4)), RNG(1).random(50), kernel="table")


@pytest.mark.parametrize("seed", range(5))
def test_entries_keep_their_directions_whatever_the_points_and_their_weights(seed):
    rng, knots = RNG(seed), (7, 5)
    positions = rng.random((60, 2)) * [3, 4]  # Half of the entries have no point.
    solver = EntrySolver(knots, *corners(knots, positions))
    grid = solver.solve(rng.normal(size=60), 10 ** rng.uniform(-6, 6, 60), (1, -1)).reshape(knots)
    assert np.diff(grid, axis=0).min() >= 0 >= np.diff(grid, axis=1).max()
    plane = solver.solve(positions @ [2.0, -3.0], np.ones(60), (1, -1))
    assert np.allclose(solver.design @ plane, positions @ [2.0, -3.0], atol=1e-4)
