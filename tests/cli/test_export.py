import json

import pytest

from rbfhil.model.file import save_model
from support.kernel_cases import make_model


@pytest.fixture
def model(tmp_path):
    save_model(make_model(2, 4), tmp_path / "model.json")
    return tmp_path / "model.json"


def test_export_lists_what_it_wrote(cli, model, tmp_path):
    result = cli(
        "export", model, "--format", "c", "--arithmetic", "fixed", "-o", tmp_path / "c", "--json"
    )
    assert sorted(json.loads(result.stdout)["files"]) == sorted(
        map(str, (tmp_path / "c").iterdir())
    )
    assert "typedef int32_t" in (tmp_path / "c" / "model.h").read_text()


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        (["--format", "onnx"], "model.json", "one of this command's inputs"),
        (["--format", "onnx"], ".", "folder"),
        (["--format", "onnx", "--arithmetic", "fixed"], "model.onnx", "float32"),
        (["--format", "c"], "model.json/c", "cannot write"),
    ],
)
def test_bad_requests_write_nothing(cli, model, tmp_path, options, output, message):
    result = cli("export", model, *options, "-o", tmp_path / output)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [model])
    assert message in result.stderr
