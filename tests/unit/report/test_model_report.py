import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest

from rbfhil.data import Samples
from rbfhil.model import formula
from rbfhil.report import Inspection, write_model_report
from support.kernel_cases import make_model

RECORD = {"rows": 9, "holdout": "blocks", "rmse": [1], "max_error": [2], "epochs": [3, 1, 0.01]}


def samples_of(model, rows=40):
    inputs = formula.spread_inputs(model, rows)
    targets = formula.evaluate(model, inputs)
    if model.classifies:
        targets = np.eye(len(model.outputs))[targets.argmax(axis=1)]
    return Samples(inputs, targets, np.arange(rows) + 2)


def page_and_charts(tmp_path, model, samples, title="Report", facts=None):
    """The page, and the text in each of its charts."""
    write_model_report(tmp_path / "report.html", Inspection(model, samples), title, facts)
    page = (tmp_path / "report.html").read_text()
    images = map(base64.b64decode, re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page))
    return page, [" ".join(ElementTree.fromstring(image).itertext()) for image in images]


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (make_model(1, 5, training=RECORD), ["predicted - measured", "epoch", "activation"]),
        (make_model(2, 5, 2), ["predicted y0", "predicted y1", "x1", "x1"]),
        (make_model(2, 3, lags=2, horizon=1, kernel="temporal"), ["line of the file", "x0[-1]"]),
        (make_model(2, 5, 3, classifies="state"), ["wrong answer", "score"]),
        (make_model(1, 0, training={"rmse": "good"}), ["measured"]),
    ],
)
def test_each_kind_of_model_gets_its_charts_in_one_offline_file(tmp_path, model, labels):
    page, charts = page_and_charts(tmp_path, model, samples_of(model))
    assert all(label in chart for label, chart in zip(labels, charts, strict=True))
    assert not re.search(r'<script|<link|https?:|src="(?!data:)', page)


def test_names_stay_text(tmp_path):
    name = "<script>$\\frac{$ 温\x1b&"
    model = make_model(1, 2)
    model = replace(model, inputs=(msgspec.structs.replace(model.inputs[0], name=name),))
    page, charts = page_and_charts(tmp_path, model, None, facts={name: name}, title=name)
    assert "<script>" not in page
    assert all(name.replace("\x1b", " ") in chart for chart in charts)


def test_given_outputs_are_scored_in_place_of_the_references():
    model = make_model(1, 2)
    samples = samples_of(model)
    (errors,) = Inspection(model, samples, outputs=samples.targets + 3).fit.by_output()
    assert (errors.rmse, errors.mean_error) == pytest.approx((3, 3))


def test_a_classifiers_answers_are_counted_by_true_class():
    model = make_model(1, 2, 2, classifies="state")
    samples = Samples(np.zeros((4, 1)), np.eye(2)[[0, 0, 0, 1]], np.arange(4))
    fit = Inspection(model, samples, outputs=np.eye(2)[[0, 1, 1, 1]]).fit
    assert (fit.confusion().tolist(), fit.accuracy()) == ([[1, 2], [0, 1]], 0.5)
