"""What needs no Arduino core. tests/ports builds the sketches and runs them."""

import re
from dataclasses import replace

import pytest

from rbfhil.api import InputError, export
from rbfhil.conformance.models import random_model
from rbfhil.model.model import Output

MODEL = random_model(2, 5)


def test_the_library_has_its_manifest_its_sketches_and_every_header_that_it_includes(tmp_path):
    files = export(MODEL, tmp_path, format="arduino", name="pump")
    assert files[0] == tmp_path / "examples/pump_predict/pump_predict.ino"
    assert "\nincludes=pump.h\n" in (tmp_path / "library.properties").read_text()
    included = {
        name for file in files for name in re.findall(r'(?m)^#include "(.*)"', file.read_text())
    }
    assert "rbf_arduino.h" in included
    assert [name for name in included if not (tmp_path / "src" / name).is_file()] == []


def test_an_export_replaces_an_earlier_one_and_nothing_else(tmp_path):
    files = export(MODEL, tmp_path, format="arduino")
    stale = tmp_path / "src/rbf_old.cpp"
    stale.write_text(files[0].read_text())
    assert export(MODEL, tmp_path, format="arduino") == files
    assert not stale.exists()

    (tmp_path / "library.properties").write_text("name=Servo\n")
    before = [file.read_text() for file in files]
    with pytest.raises(InputError, match="no earlier export"):
        export(random_model(1, 2), tmp_path, format="arduino")
    assert [file.read_text() for file in files] == before


@pytest.mark.parametrize("name", ["time", "math", "arduino", "Pump", "../pump"])
def test_a_name_that_would_break_the_build_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"--name|prefix"):
        export(MODEL, tmp_path, format="arduino", name=name)
    assert not list(tmp_path.iterdir())


def test_a_wide_model_gets_frames_that_hold_its_samples(tmp_path):
    export(random_model(60, 2, 8), tmp_path, format="arduino")
    sizes = re.findall(
        r"#define RBF_BODY_WORDS (\d+)", (tmp_path / "src/rbf_unit_types.h").read_text()
    )
    assert set(sizes) == {"100"}


def test_a_name_stays_text_in_the_sketches(tmp_path):
    model = replace(MODEL, outputs=(Output('a"); evil(); //\nevil();', "\\"),))
    for sketch in export(model, tmp_path, format="arduino")[:2]:
        assert "evil(" not in re.sub(r'"(?:[^"\\\n]|\\.)*"', "", sketch.read_text())
