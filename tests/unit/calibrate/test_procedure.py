"""The procedure's file: reading it, writing it, and telling which of its points were taken."""

import hashlib
import re
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from rbfhil.api import InputError, load_procedure, save_model
from rbfhil.calibrate.domain import steady
from rbfhil.calibrate.laboratory import Laboratory, ReferenceStandard
from rbfhil.calibrate.prescribed import PrescribedPoints
from rbfhil.calibrate.procedure import ProcedureDocument
from rbfhil.calibrate.procedure_text import procedure_text, write_procedure
from rbfhil.calibrate.record import Point
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.instruments import Reference
from rbfhil.instruments.sources import Source
from support.sensors import encoder

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "procedures.md"
(EXAMPLE,) = re.findall(r"```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
HEAD = 'model = "model.json"\ntolerance = 0.5\n'
ONE_POINT = "points = [{ pressure = 0, ambient = 25 }]\n"
CHAMBER = '[[source]]\nsets = "{}"\nset = "oven {{value}}"\nsafe = "oven off"\nmin = 0\nmax = 70\n'


@pytest.fixture
def path(tmp_path):
    shutil.copy(FACTORY_MODEL, tmp_path / "model.json")
    return tmp_path / "procedure.toml"


@pytest.fixture
def loaded(path):
    def loaded(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return load_procedure(path)

    return loaded


def test_the_manuals_example_as_windows_saves_it(loaded, path):
    procedure = loaded(EXAMPLE.replace("\n", "\r\n"), "utf-8-sig")
    assert procedure.mark.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (procedure.terms.tolerance, procedure.terms.adjust) == ("0.25%fs", "full")
    inputs = np.array([each.inputs for each in procedure.setpoints])
    assert inputs[:, 1].tolist() == [0, 0, 60]
    assert steady(procedure.model, inputs)[:, 0] == pytest.approx([0, 200, 100], abs=0.3)


def test_a_change_in_a_file_that_it_names_shows(loaded, path):
    (lab := path.with_name("lab.toml")).write_text('name = "Bench 4"')
    before = loaded(EXAMPLE + 'lab = "lab.toml"').mark
    lab.write_text('name = "Bench 5"')
    after = load_procedure(path)
    assert (after.mark.sha256, after.laboratory.name) == (before.sha256, "Bench 5")
    assert [name for name in before.files if before.files[name] != after.mark.files[name]] == [
        "lab.toml"
    ]


def test_it_may_be_written_loosely(loaded):
    document = loaded(
        HEAD
        + 'range = "0:100"\n'
        + 'points = [{ "Pressure (kPa)" = 5, AMBIENT = 25, "Oven [°C]" = 26 },\n'
        + '  { pressure = 90, "ambient [degC]" = 50, oven = 52 }]\n'
        + CHAMBER.format("OVEN").replace("[[source]]", "[source]")
        + '[gauge]\nport = "COM9"\nfields = 2\n[lab]\nname = "Bench 4"\n'
    ).document
    assert document.points[1] == {"pressure": 90, "ambient": 50, "Oven [°C]": 52}
    assert (document.range, document.gauge.fields) == (("0:100",), (2,))
    assert (document.sources[0].sets, document.sources[0].safe) == ("Oven [°C]", ("oven off",))


def test_a_grid_changes_one_name_at_a_time_and_only_records(loaded):
    procedure = loaded("[grid]\nc = [0, 60]\nv = 5\nrh = [20, 80]\nkPa = [0, 1, 2]")
    rows = np.array([list(point.values()) for point in procedure.document.points])
    assert rows[:, 0].tolist() == [0] * 6 + [60] * 6
    assert rows[:, 3].tolist() == [0, 1, 2, 2, 1, 0] * 2
    assert len(np.unique(rows, axis=0)) == 12
    assert (np.count_nonzero(np.diff(rows, axis=0), axis=1) == 1).all()
    with pytest.raises(InputError, match="names no model"):
        _ = procedure.terms


MISTAKES = [
    (HEAD + ONE_POINT + "tolerence = 1", "unknown field `tolerence`"),
    (HEAD + ONE_POINT + '[gauge]\nport = "COM9"\nbaudrate = 300', "`baudrate` at `\\$.gauge`"),
    (HEAD + CHAMBER.format("ambient") + ONE_POINT, "`points`.*Move it above"),
    (HEAD + ONE_POINT + "[gauge]\nbaud = 300", "needs a port"),
    (HEAD + ONE_POINT + '[gauge]\nport = "COM9"\nfields = 0', "key field counts from 1"),
    (HEAD.replace("model.json", "other.json") + ONE_POINT, "cannot read .*other.json"),
    (HEAD.replace("model.json", r"\u0000") + ONE_POINT, "null"),
    (HEAD + ONE_POINT + 'lab = "lab.toml"', "cannot read .*lab.toml"),
    (HEAD + ONE_POINT + "[[lab.reference]]\nname = 'G'\nuncertainty = 'fine'", "fine"),
    (HEAD + ONE_POINT + "[lab]", "lab. is empty"),
    ('model = "model.json"\n' + ONE_POINT, "needs a tolerance"),
    ("tolerance = 1\n" + ONE_POINT, "needs a model"),
    (HEAD.replace("0.5", '"1%"') + ONE_POINT, ": tolerance 1%: percent of what"),
    (HEAD.replace("0.5", "nan") + ONE_POINT, "above zero"),
    (HEAD + ONE_POINT + 'range = "0:900"', "far past"),
    (HEAD + ONE_POINT + "settle = 0", "settle"),
    (HEAD, "1 to 1,000 points, not 0"),
    ("[grid]\n" + "".join(f"n{i} = [0, 1]\n" for i in range(40)), "1 to 1,000 points"),
    (HEAD + ONE_POINT + "[grid]\npressure = 1", "either points or"),
    (HEAD + "points = [{ pressure = 0 }]", "point 1 gives no ambient"),
    ("points = [{ a = 0 }, { a = 1, b = 1 }]", "point 1 gives no b"),
    (HEAD + ONE_POINT.replace("pressure", '"pressure (psi)"'), r"psi.*pressure \(in kPa\)"),
    (HEAD + ONE_POINT.replace("0,", "0, Pressure = 1,"), "gives pressure twice"),
    (HEAD + ONE_POINT.replace("0,", "0, oven = 1,"), "'oven', which no .*source"),
    (HEAD + ONE_POINT.replace("0,", "inf,"), "no usable value for pressure"),
    (HEAD + ONE_POINT.replace("0,", "2000,"), "pressure = 2000, far past"),
    (HEAD + ONE_POINT + CHAMBER.format("oven"), "sets 'oven', and the points give only"),
    (HEAD + ONE_POINT + CHAMBER.format("ambient") + CHAMBER.format("Ambient"), "two sources"),
    (HEAD + ONE_POINT.replace("25", "71") + CHAMBER.format("ambient"), "beyond its limits"),
    ("#" * 2**20 + "\n" + EXAMPLE, "larger than 1 MB"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[each[1] for each in MISTAKES])
def test_a_mistake_is_named_before_any_work(loaded, text, message):
    with pytest.raises(InputError, match=f"procedure.toml is not a usable procedure.*{message}"):
        loaded(text)


def unmet(procedure, *settings):
    points = [Point((0.0, *rest), (true,)) for true, *rest in settings]
    model = procedure.model
    points = [Point(each.inputs[-len(model.inputs) :], each.reference) for each in points]
    return PrescribedPoints(model, procedure.terms).unmet(points)


def test_a_point_is_met_by_one_near_it_in_any_order(loaded):
    procedure = loaded(EXAMPLE)
    assert unmet(procedure) == [0, 1, 2]
    assert unmet(procedure, (109, 55), (50, 30), (191, 5), (-9, -5)) == []
    assert unmet(procedure, (111, 60), (200, 7), (0, 0)) == [1, 2]
    assert unmet(loaded(EXAMPLE + 'range = "90:110"'), (102, 60)) == [0, 1, 2]


def test_a_point_that_is_listed_twice_is_taken_twice(loaded):
    procedure = loaded(HEAD + "[grid]\nambient = 25\npressure = [0, 100, 106, 100, 0]")
    assert unmet(procedure, (0, 25), (105, 25)) == [2, 3, 4]
    assert unmet(procedure, (0, 25), (100, 25), (114, 25), (100, 25)) == [4]


def test_an_angle_is_met_across_its_seam(loaded, path):
    save_model(encoder(), path.with_name("model.json"))
    procedure = loaded(HEAD + "[grid]\nangle = [0, 120, 240]")
    assert unmet(procedure, (359,), (180,), (-120,)) == [1]
    assert procedure.setpoints[1].inputs[0] == pytest.approx(120, abs=3)


def test_any_text_and_number_comes_back_as_it_was():
    rng = np.random.default_rng(0)
    letters = list("ab .=#\"'\\\n\r\t\0\x1b\x7f\x85\u2028{}[]é°温😀")

    def text():
        return "x" + "".join(letters[i] for i in rng.integers(len(letters), size=6))

    for _ in range(100):
        names, values = [text(), text()], rng.normal(size=(3, 2)) * 10.0 ** rng.integers(-20, 20)
        document = ProcedureDocument(
            model=text(),
            tolerance=[0.5, text(), (text(), 1.0), {text(): text()}][rng.integers(4)],
            range=(text(),),
            family=bool(rng.integers(2)),
            settle=1.5,
            points=tuple(dict(zip(names, row, strict=True)) for row in values.tolist()),
            gauge=[None, Reference(port=text(), fields=(2,))][rng.integers(2)],
            sources=(Source(sets=names[0], read="read.sh", safe=()),),
            lab=[None, text(), Laboratory(references=(ReferenceStandard(text(), 1.0),))][_ % 3],
        )
        written = procedure_text(document, [text(), "End of plan 0"])
        assert msgspec.toml.decode(written, type=ProcedureDocument) == document


def planned(path, *pressures):
    points = tuple({"pressure": each, "ambient": each / 4} for each in pressures)
    return ProcedureDocument(model=str(path.with_name("model.json")), tolerance=0.5, points=points)


def test_a_new_plan_keeps_the_sources_that_were_filled_in(path):
    target = path.parent / "line 2" / "procedure.toml"
    assert not write_procedure(target, planned(path, 0.0, 200.0), ["Two points."])
    filled = re.sub(r"(?m)^# (\[|(?!lab)\w+ = )", r"\1", target.read_text("utf-8")) + "# Mine.\n"
    target.write_bytes(filled.replace("\n", "\r\n").encode("utf-8-sig"))
    before = load_procedure(target).document
    assert (before.model, len(before.sources)) == ("../model.json", 2)
    assert write_procedure(target, planned(path, 0.0, 100.0, 200.0))
    after = load_procedure(target).document
    assert (len(after.points), after.sources, after.gauge) == (3, before.sources, before.gauge)
    assert target.read_text("utf-8").endswith("# Mine.\n")


def test_a_plan_replaces_nothing_that_was_typed_unless_forced(path):
    write_procedure(path, planned(path, 0.0, 200.0))
    edited = path.read_text("utf-8").replace("200.0, a", "190.0, a") + "settle = 5\n"
    for text, settle in (EXAMPLE, None), (edited, 5):
        path.write_text(text, "utf-8")
        with pytest.raises(InputError, match="--force"):
            write_procedure(path, planned(path, 100.0))
        assert path.read_text("utf-8") == text
        write_procedure(path, planned(path, 100.0), force=True)
        document = load_procedure(path).document
        assert (len(document.points), document.settle) == (1, settle)
