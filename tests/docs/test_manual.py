"""What the manual shows works.

`sh` and `python` blocks are run, a page at a time, with `--port auto` leading to an emulated unit.
`console` blocks need hardware, a person or a long time, so only their options are checked.
tests/packaging follows the tutorial, dialogue and all.
"""

import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import numpy as np
import pytest

from rbfhil.api import load_model, open_device, push, save_model, train
from rbfhil.boards import emulate
from rbfhil.cli.main import main

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
# Few enough to train on in half a second.
LOG_ROWS = 30
# Several pages run the device suite. It runs whole elsewhere, so one test shows that they start it.
SUITE, ONE_TEST = "rbfhil.conformance", ["-k", "the_handshake_identifies_the_unit"]


def pages_with(*languages):
    chosen = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, textwrap.dedent(text)) for language, text in found if language in languages]


def files_to_save(page):
    """The name and text of each block that the page tells its reader to save."""
    saved = r"[Ss]ave (?:this|that) as `([\w.]+)`.*?^```\w*\n(.*?)^```"
    return re.findall(saved, page.read_text(), re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the heading, or "", of each link and picture."""
    found = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text())
    return [((page.parent / path).resolve() if path else page, heading) for path, heading in found]


def headings(page):
    """As GitHub spells them in a link."""
    found = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in found}


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def thermistor_log(rows, drift, seed):
    rng = np.random.default_rng(seed)
    counts = np.linspace(600, 3400, rows).round()
    supply = rng.permutation(np.linspace(3.2, 3.4, rows))
    celsius = 25 + 22 * np.log(counts / (4096 - counts)) + 3 * (supply - 3.3) + drift
    table = zip(counts, supply, celsius + rng.normal(0, 0.01, rows), strict=True)
    return "counts,supply,celsius\n" + "".join(f"{a:.0f},{b:.3f},{c:.3f}\n" for a, b, c in table)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    log = tmp_path_factory.mktemp("manual") / "log.csv"
    log.write_text(thermistor_log(LOG_ROWS, drift=0, seed=0))
    return train(log, "celsius")


@pytest.fixture
def port(model, tmp_path, monkeypatch):
    """Moves into a folder with the manual's files, and gives the port of their unit."""
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(thermistor_log(LOG_ROWS, drift=0, seed=0))
    Path("points.csv").write_text(thermistor_log(10, drift=1, seed=1))
    save_model(model, "model.json")
    with emulate("native") as unit:
        with open_device(port=unit.port) as device:
            push(model, device)
        yield unit.port


@pages_with("sh", "python")
def test_the_commands_run(page, port, cli):
    for name, text in files_to_save(page):
        Path(name).write_text(text)
    for language, text in blocks(page, "sh", "python"):
        text = re.sub(r'(?<=port )auto|(?<=port=")auto', port, text)
        for program, *arguments in commands(text) if language == "sh" else [["python", "-c", text]]:
            if program == "rbfhil":
                result = cli(*arguments)
                assert result.exit_code == 0, f"{arguments}\n{result.output}"
            else:
                if SUITE in arguments:
                    arguments += ONE_TEST
                subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)


@pages_with("console")
def test_the_other_commands_have_those_options(page):
    typed = re.findall(r"^ *\$ ((?:.*\\\n)*.*)", page.read_text(), re.MULTILINE)
    assert typed
    for words in commands("\n".join(typed)):
        if words[0] == "rbfhil":
            command = main.get_command(click.Context(main), words[1])
            known = {name for option in command.params for name in option.opts}
            assert {word for word in words if re.match(r"--?[a-z]", word)} <= known, words


def test_every_link_leads_somewhere():
    assert not [
        (page.name, path.name, heading)
        for page in PAGES
        for path, heading in links(page)
        if not path.exists() or (heading and heading not in headings(path))
    ]


def test_the_index_leads_to_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(index)} == {index}


def test_the_list_of_commands_is_whole():
    page = (DOCS / "reference" / "commands.md").read_text()
    assert not [name for name in main.list_commands(click.Context(main)) if f"`{name}`" not in page]


def test_the_firmware_shown_is_that_of_the_tested_example():
    example = (ROOT / "examples" / "own_firmware" / "src" / "main.c").read_text()
    shown = "".join(text for _, text in blocks(DOCS / "how-to" / "own-firmware.md", "c"))
    assert "RBF_UNIT" in shown
    assert not [line for line in shown.splitlines() if line.strip() not in example]


def test_the_handwritten_model_is_whole(model_file):
    (_, network), (_, table) = blocks(DOCS / "reference" / "formats.md", "json")
    assert network == model_file.read_text()
    assert load_model(model_file).outputs[0].name == "drift"
    model_file.write_text(table)
    assert load_model(model_file).predict([512]).outputs.item() == 12.25
