"""What the charts show as in range is what the model flags so."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from rbfhil.data import Samples
from rbfhil.model import formula
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.report import Inspection, plots
from rbfhil.report.model_report import sections
from rbfhil.report.page import as_lines
from support.kernel_cases import make_model

L_SHAPE = np.minimum.outer(np.arange(32), np.arange(32)) < 8


def axis(inputs, index):
    return MapAxis(tuple(np.eye(inputs)[index]), 20.0 * index - 25, 20.0 * index + 25.001)


def l_shaped(inputs, *more, **changes):
    region = RegionMap.of(axis(inputs, 0), axis(inputs, 1), L_SHAPE)
    return make_model(inputs, 3, region=(region, *more), **changes)


def drawn(chart):
    panels = Figure().subplots(1, chart.panels, squeeze=False)[0]
    chart.draw(panels)
    return panels


def region_panels(model, samples=None):
    (part,) = (each for each in sections(Inspection(model, samples)) if each.heading == "Region")
    return drawn(part.blocks[0])


def is_shaded(axes, points):
    return axes.collections[0].get_paths()[0].contains_points(points)


def test_the_plane_of_two_inputs_has_the_region_the_rows_and_where_to_measure():
    model = l_shaped(2, training={"rmse": [1], "max_error": [2], "measure_next": [[24, 44]]})
    rows = np.array([[-20.0, 40], [20, 0], [20, 40]])
    samples = Samples(rows, None, np.arange(3))
    (axes,) = region_panels(model, samples)
    assert is_shaded(axes, rows).tolist() == [True, True, False]
    assert axes.collections[1].get_offsets().tolist() == rows[:2].tolist()
    marks = {line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert marks == {"x": [[20, 40]], "*": [[24, 44]]}
    assert Inspection(model, samples).out_of_range == 1


def test_with_more_inputs_a_reading_in_range_is_shaded_in_every_panel():
    across, down = MapAxis((1.0, 1.0, -1.0), -40, 10), axis(3, 2)
    slab = RegionMap.of(MapAxis((0.0, 1.0, -1.0), -45, 5), axis(3, 1), np.ones((1, 1), bool))
    model = l_shaped(3, slab, RegionMap.of(across, down, np.tri(8, 8, 3, dtype=bool)))
    points = formula.spread_inputs(model, 400)
    columns = dict(zip(("x0 (°C)", "x1 (°C)", "x2 (°C)"), points.T, strict=True))
    shaded = [
        is_shaded(axes, np.c_[x, columns[axes.get_ylabel()]])
        for axes in region_panels(model)
        for x in [columns.get(axes.get_xlabel(), points @ across.weights)]
    ]
    assert len(shaded) == 3
    assert np.mean(np.all(shaded, axis=0) == formula.in_range(model, points)) > 0.98


def test_a_curve_is_solid_only_where_it_is_in_range():
    rows = np.array([[-20.0, 40]])
    along_x0, along_x1 = drawn(plots.response_chart(l_shaped(2), rows, [0]))
    x, y = along_x0.lines[-1].get_data()
    assert x[np.isfinite(y)].max() == pytest.approx(-12.5, abs=0.2)
    assert np.isfinite(along_x1.lines[-1].get_ydata()).all()


def test_the_region_and_end_slopes_are_among_the_facts():
    found = Inspection(l_shaped(2, end_slopes=np.zeros((2, 1, 2))))
    assert found.facts()["region"] == pytest.approx(L_SHAPE.mean(), abs=0.02)
    text = "\n".join(as_lines(sections(found)))
    assert "region of 1 map" in text
    assert "end slopes" in text
