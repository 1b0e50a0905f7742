"""A product with two models, `soc` and `heat`: written rightly, or with one mistake in `soc`'s use.

Its sensors wander over most of their ranges in a few seconds, and it samples at about 300 Hz.
`baked_in` and `cached_pointer` read rightly until a model other than the factory's is live.

A second product has `soc` alone, with a filter, and sensors that sit at STEADY_SENSORS.
"""

import itertools
import re
import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from rbfhil.boards import build
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.export import export
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain

SOURCE = Path(__file__).parents[1] / "tests" / "c" / "link" / "application"
FAULTS = "swapped", "baked_in", "cached_pointer", "wrong_scale"
FILTER_FAULTS = (
    "clamp",
    "factory_constants",
    "periodic_restart",
    "slow_and_uncalibrated",
    "wrong_pace",
)
STEADY_SENSORS = 3.62, 1.2

SOC = Model(
    inputs=(Input("volts", 3.6, 1 / 0.6, 3.0, 4.2, "V"), Input("amps", 1.5, 1 / 1.5, 0, 3.0, "A")),
    outputs=(Output("charge", "%", 0.0, 100.0),),
    centers=np.array([[-0.6, -0.5], [-0.6, 0.5], [0.6, -0.5], [0.6, 0.5]]),
    sigmas=np.full(4, 0.7),
    weights=np.array([[-5.0, -3.0, 4.0, 6.0]]),
    bias=np.array([50.0]),
    linear=np.array([[38.0, 6.0]]),
)
HEAT = Model(
    inputs=(Input("counts", 2000.0, 1 / 1500, 500.0, 3500.0),),
    outputs=(Output("celsius", "degC", -30.0, 80.0),),
    centers=np.linspace(-1, 1, 8)[:, None],
    sigmas=np.full(8, 0.3),
    weights=np.array([[-4.0, 0.5, 1.0, 0.3, -0.3, -1.0, -0.5, 4.0]]),
    bias=np.array([25.0]),
    linear=np.array([[48.0]]),
)
FIXED_SOC = compile_model(SOC, "fixed").model
"""Its application shows the charge as an integer, in hundredths."""
FILTERED_SOC = SOC.with_stages(SOC.inputs, [Chain.parse("lowpass(volts,8)"), Chain("amps")], 0.002)


def shifted(model, by):
    """A model with the same contract that reads higher, as a recalibrated one might."""
    return replace(model, bias=model.bias + by)


def drifted_points(path, model):
    """A file of points over a model of two inputs, whose true values are 2 higher than it gives."""
    steps = np.linspace(*model.input_range, 4)
    inputs = np.array(list(itertools.product(*steps.T)))
    names = ",".join(item.name for item in (*model.inputs, *model.outputs))
    rows = np.hstack([inputs, predict(model, inputs).outputs + 2])
    np.savetxt(path, rows, delimiter=",", header=names, comments="")
    return path


def factory_model(fault=None, *, fixed=False):
    return FIXED_SOC if fixed or fault == "wrong_scale" else SOC


@cache
def build_application(
    fault=None,
    *,
    board="native",
    fixed=False,
    settable=True,
    locked=False,
    soc=None,
    soc_name="soc",
    flags=(),
    with_parts=(),
):
    """The firmware's path. `soc` is exported in place of `factory_model(fault, fixed=fixed)`."""
    assert fault is None or fault in FAULTS
    defines = [
        *([f"-D{fault.upper()}"] if fault else []),
        *([] if settable else ["-DSENSOR_ACCESS=RBF_READ_ONLY"]),
        *(["-DACCESS=RBF_LOCKED"] if locked else []),
    ]
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SOURCE, Path(folder) / "application"))
        for path in (project / "src").iterdir():
            text = re.sub(r"\bsoc(?![a-z])", soc_name, path.read_text("utf-8"))
            path.write_text(re.sub(r"\bSOC_", f"{soc_name.upper()}_", text), "utf-8")
        export(soc or factory_model(fault, fixed=fixed), project / "src", name=soc_name, unit=True)
        export(HEAT, project / "src", name="heat", unit=True, with_parts=with_parts)
        return build(board, project=project, flags=[*defines, *flags])


def filtered_model(fault=None):
    """The factory model of `build_filtered_application(fault)`."""
    slow = fault == "slow_and_uncalibrated"
    return replace(FILTERED_SOC, sample_period=1.0) if slow else FILTERED_SOC


@cache
def build_filtered_application(
    fault=None,
    *,
    settable=True,
    own_history=False,
    ripple=False,
    pauses=False,
    blanks=False,
    real_time=False,
    soc=None,
):
    """The firmware's path. `soc` is exported in place of `filtered_model(fault)`.

    With `own_history` it is right, but the unit can't restart its filters, as in older firmware.
    With `pauses` it rightly restarts them after each gap in its samples. `ripple` moves the sensors
    a little. The slow one takes a sample a second by its own clock, which runs fast unless
    `real_time`. With `blanks` it shows no reading while the model flags it.
    """
    assert fault is None or fault in FILTER_FAULTS
    period = {"slow_and_uncalibrated": 1000, "wrong_pace": 4}.get(fault, 2)
    chosen = {
        "CLAMP=80" if fault == "clamp" else str(fault).upper(): fault,
        "SENSOR_ACCESS=RBF_READ_ONLY": not settable,
        "OWN_HISTORY": own_history,
        "RIPPLE": ripple,
        "PAUSES": pauses,
        "BLANKS": blanks,
        f"CLOCK_MILLISECONDS={period}u": True,
        f"TIMER_MILLISECONDS={period}u": real_time,
    }
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SOURCE.with_name("filtered"), Path(folder) / "filtered"))
        export(soc or filtered_model(fault), project / "src", name="soc", unit=True)
        flags = [f"-D{name}" for name, wanted in chosen.items() if wanted]
        return build("native", project=project, flags=flags)


@cache
def build_moved_application(soc, clamp=None):
    """Its sensors can't be set, but a custom request of one float moves its voltage."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SOURCE.with_name("filtered"), Path(folder) / "filtered"))
        export(soc, project / "src", name="soc", unit=True)
        flags = ["-DSENSOR_ACCESS=RBF_READ_ONLY", *[f"-DCLAMP={clamp}"] * bool(clamp)]
        return build("native", project=project, flags=flags)


def build_small_unit(board="microbit"):
    """`heat` alone, with the smallest frames and a receive queue of 64 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SOURCE.with_name("small"), Path(folder) / "small"))
        export(HEAT, project / "src", name="heat", unit=True)
        return build(board, project=project)


@cache
def build_twins(*names):
    """Firmware for `native` with SOC under each name, and no snapshots."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SOURCE.with_name("lone"), Path(folder) / "twins"))
        main = project / "src" / "main.c"
        text = main.read_text("utf-8").replace("unit, model)", f"unit, {', '.join(names)})")
        text = text.replace('#include "model.h"', "\n".join(f'#include "{n}.h"' for n in names))
        main.write_text(text.replace("model_self_test", f"{names[0]}_self_test"), "utf-8")
        for name in names:
            export(SOC, project / "src", name=name, unit=True)
        return build("native", project=project)


def build_lone_unit(model, board="native", **options):
    """Firmware with this model alone, exported with `options`, and no snapshots."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(SOURCE.with_name("lone"), Path(folder) / "lone"))
        export(model, project / "src", unit=True, **options)
        return build(board, project=project)
