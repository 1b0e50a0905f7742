"""Every command keeps the one rule for writing, and none ends in a traceback on the way out."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rbfhil import files
from rbfhil.api import load_model, open_device, push, save_model
from rbfhil.boards import emulate
from rbfhil.errors import InputError

LOG = "celsius,drift\n" + "".join(f"{t},{3 + t / 40 + (t / 50) ** 2}\n" for t in range(-10, 60, 2))
WRITERS = [
    "predict model.json log.csv -o",
    "pull --port PORT -o",
    "verify model.json log.csv --port PORT --learn rls -o",
    "verify model.json --port PORT --report",
    "train log.csv --target drift --centers 3 -o",
    "train log.csv --target drift --centers 3 -o new.json --report",
    "inspect model.json --report",
    "export model.json --format onnx -o",
]
needs_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full here")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    model = load_model(Path(__file__).parents[2] / "support" / "handwritten.json")
    with emulate("native") as unit:
        with open_device(port=unit.port) as device:
            push(model, device, backups=tmp_path_factory.mktemp("backups"))
        yield unit.port


@pytest.fixture
def words(port, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model_file.rename("model.json")
    Path("log.csv").write_text(LOG)
    return lambda line: line.replace("PORT", port).split()


@pytest.fixture
def run(cli, words):
    return lambda line: cli(*words(line))


@pytest.fixture
def run_apart(words):
    """In a process of its own, with real streams."""

    def run(line, stdout=subprocess.PIPE, **environment):
        command = [sys.executable, "-m", "rbfhil", *words(line)]
        streams = {"stdout": stdout, "stderr": subprocess.PIPE}
        return subprocess.run(command, **streams, env=os.environ | environment)

    return run


@pytest.mark.parametrize("writer", WRITERS)
def test_only_its_own_kind_of_file_is_replaced(run, writer):
    out = Path("out")
    out.write_text(LOG)
    refused = run(f"{writer} out")
    assert (refused.exit_code, refused.stdout, out.read_text()) == (2, "", LOG)
    assert "--force" in refused.stderr

    out.chmod(0o600)
    assert run(f"{writer} out --force").exit_code == 0
    assert out.read_bytes() != LOG.encode()
    assert run(f"{writer} out").exit_code == 0
    assert out.stat().st_mode & 0o777 == 0o600

    out.chmod(0o444)
    written = out.stat().st_ino
    refused = run(f"{writer} out --force")
    assert (refused.exit_code, out.stat().st_ino) == (2, written)
    assert "read-only" in refused.stderr


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("predict model.json log.csv -o log.csv --force", "inputs"),
        ("verify model.json log.csv --port PORT --learn rls -o a --report ./a --force", "two of"),
        ("pull --port PORT -o a --traffic a", "two of"),
        ("pull --port PORT -o a --traffic model.json --force", "not a traffic log"),
        ("pull --port PORT -o log.csv/a", "not a folder"),
    ],
)
def test_what_force_cannot_allow(run, line, says):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert (result.exit_code, says in result.stderr) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("kind", "content", "replaced"),
    [
        (files.MODEL, "", True),
        (files.MODEL, '\ufeff{"version": 1, "format": "rbfhil-model"}', True),
        (files.MODEL, '{"new_model": {"format": "rbfhil-model"}}', False),
        (files.MODEL, "rbfhil-state\1\0\0\0", False),
        (files.PREDICTIONS, '\ufeffΔT_predicted,"a,b_predicted",in_range\r\n1,2,1\r\n', True),
        (files.PREDICTIONS, "counts,celsius_predicted,in_range\n1,2,1\n", False),
        (files.PREDICTIONS, "celsius_predicted,in_range,measured\n1,1,2\n", False),
        (files.REPORT, "<title>Verification</title><footer>Made by rbfhil 0.1.0.", True),
        (
            files.REPORT,
            "<title>Calibration certificate</title><footer>Made by rbfhil 0.1.0.",
            False,
        ),
        (files.REPORT, "<title>My notes on rbfhil</title>", False),
        (files.MEASUREMENTS, LOG, False),
    ],
)
def test_a_kind_is_told_by_content(tmp_path, kind, content, replaced):
    path = tmp_path / "file"
    path.write_bytes(content.encode())
    if replaced:
        files.check_output(path, kind)
    else:
        with pytest.raises(InputError, match="--force"):
            files.check_output(path, kind)


def test_a_program_cannot_save_a_model_over_a_log_either(words):
    with pytest.raises(InputError, match="not a model file"):
        save_model(load_model("model.json"), "log.csv")


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    files.write_atomically(tmp_path / "link", "new")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "real").read_text()) == (True, "new")


def test_a_windows_code_page_takes_any_name(run_apart):
    text = Path("model.json").read_text().replace('"drift"', '"ΔT in Ω"')
    Path("model.json").write_text(text, encoding="utf-8")
    Path("log.csv").write_text(LOG.replace("drift", "ΔT in Ω"), encoding="utf-8")
    line = "verify model.json log.csv --port PORT --tolerance 9"
    shown = run_apart(line, PYTHONIOENCODING="cp1252")
    assert (shown.returncode, rb"\u0394T in \u03a9 is within" in shown.stdout) == (0, True)
    facts = json.loads(run_apart(f"{line} --json", PYTHONIOENCODING="cp1252").stdout)
    assert facts["accuracy_checked"] == ["ΔT in Ω"]


@needs_full_disk
@pytest.mark.parametrize(("line", "says"), [("push model.json --port PORT", "is live"), ("-h", "")])
def test_a_full_disk_at_standard_output_still_tells_the_result(run_apart, line, says):
    with Path("/dev/full").open("w") as full:
        result = run_apart(line, stdout=full)
    message = result.stderr.decode()
    assert (result.returncode, message[:6]) == (2, "Error:")
    assert ("No space left" in message, says in message) == (True, True)
    assert "Exception" not in message


@needs_full_disk
def test_a_full_disk_at_the_report_still_tells_the_verdict(run):
    result = run("verify model.json --port PORT --report /dev/full")
    assert result.exit_code == 2
    assert "No space left on device. The verdict was PASS" in result.stderr
    assert "live model was not changed" in result.stderr
