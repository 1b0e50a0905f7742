"""What the tests of the link and the store share."""

import re
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rbfhil.boards import build, emulate
from rbfhil.conformance.models import random_model
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import RULES, Learning
from rbfhil.link.batches import to_bytes
from rbfhil.model.model import Output
from rbfhil.protocol.messages import Measure, Mode, Region
from rbfhil.verify import verify
from rbfhil.verify.samples import drifted_targets, ordinary_inputs

TESTBED = Path(__file__).parents[1] / "tests" / "c" / "link" / "testbed"
SETTINGS = re.findall(r"^    ([A-Z_]+),$", (TESTBED / "src" / "main.c").read_text(), re.MULTILINE)
MODEL = random_model(4, 32)
COLUMNS = [
    ("ambient_temperature", "°C"),
    ("relative_humidity", "%"),
    ("barometric_pressure", "hPa"),
    ("supply_voltage", "V"),
    ("heater_current", "mA"),
    ("tin_oxide_resistance", "kΩ"),
    ("titania_response", "counts"),
    ("tungsten_oxide_nox", "ppb"),
    ("indium_oxide_ozone", "ppb"),
    ("fan_speed", "rpm"),
    ("inlet_flow_rate", "L/min"),
    ("dew_point", "°C"),
    ("carbon_monoxide", "mg/m³"),
    ("wind_direction", "degrees"),
    ("hours_since_service", "h"),
    ("solar_irradiance", "W/m²"),
]


def emulate_testbed(board="native", flags=(), **options):
    return emulate(board, firmware=build(board, project=TESTBED, flags=flags), **options)


class Seen(NamedTuple):
    erases: int
    interrupts: int
    answers: set[int]


def arrange(device, setting="REPORT", value=1):
    """Change one of the testbed's settings, and get its counters."""
    reply = device.custom(struct.pack("<2I", SETTINGS.index(setting), value))
    erases, interrupts, count, *answers = np.frombuffer(reply, "<u4").tolist()
    return Seen(erases, interrupts, set(answers[:count]))


def image_of(model):
    return to_bytes(compile_model(model).image)


def store(device, model):
    device.load(model)
    device.commit()


def named_model(inputs, centers):
    """With a linear term, and the names and units of a real log."""
    model = random_model(inputs, centers, linear=True)
    named = zip(model.inputs, COLUMNS[:inputs], strict=True)
    return replace(
        model,
        inputs=tuple(structs.replace(item, name=name, unit=unit) for item, (name, unit) in named),
        outputs=(Output("benzene_concentration", "µg/m³", 0.1, 63.7),),
    )


def exercise(device):
    """Every request with every arithmetic and rule, so that the stack reaches its depth."""
    model = random_model(1, 8, linear=True)
    for arithmetic, rules in ("float32", RULES), ("fixed", RULES[:3]):
        for rule in rules:
            assert verify(model, device, learning=Learning(rule), arithmetic=arithmetic, soak=20)
            device.call(Measure(Mode.LEARN, bytes(8)))
    device.sense()
    with suppress(CheckFailedError):  # Some twins have no flash.
        device.commit()


class Lesson:
    """LMS updates, in which a sample that is lost, doubled or out of turn changes the bits."""

    def __init__(self, updates):
        raw = ordinary_inputs(MODEL, updates)
        self.network = compile_model(MODEL)
        self.learner = self.network.learner(Learning("lms", 0.01))
        self.inputs = self.network.encode_inputs(raw)
        self.targets = self.network.encode_targets(drifted_targets(MODEL, raw))
        reference = compile_model(MODEL)
        outputs = reference.learn(self.learner, self.inputs, self.targets).outputs
        self.clean_bits = to_bytes(outputs), to_bytes(reference.image)

    def bits_on(self, device, midway=None):
        """The outputs and the final image. `midway` is called once, with requests on their way."""
        device.stage(self.network, self.learner)
        outputs = b""
        for batch in device.stream(self.inputs, self.targets):
            outputs += to_bytes(batch.results.outputs)
            if midway and batch.rows.start <= len(self.inputs) // 2 < batch.rows.stop:
                midway()
        return outputs, to_bytes(device.read(Region.STAGED, len(self.network.image)))
