"""The tutorial, typed into a terminal word for word, with the package installed from its wheel."""

import re
from pathlib import Path

import pexpect
import pytest

from support.manual import shows, steps

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
PORT = r"socket://127\.0\.0\.1:\d+"
pytestmark = pytest.mark.xdist_group("packaging")


def attend(terminal):
    """Answers as the page tells the technician to, and returns all that the terminal showed."""
    prompts = [r"Point 11> ", r"Point \d+> ", r"Reference pressure \(kPa\): ", r"unit\? \[y/N\] "]
    printed = ""
    while (prompt := terminal.expect([*prompts, pexpect.EOF])) < len(prompts):
        printed += terminal.before + terminal.after
        gauge = "".join(re.findall(r"gauge shows (\S+)\.", terminal.before))
        terminal.sendline(["done", "", gauge, "y"][prompt])
    return printed + terminal.before


def test_a_newcomer_ends_with_a_calibrated_unit(away):
    def type_in(command):
        # A dumb terminal gets no colors and no progress bars.
        options = {**away, "env": {**away["env"], "TERM": "dumb"}, "dimensions": (50, 500)}
        return pexpect.spawn("sh", ["-c", command], encoding="utf-8", timeout=300, **options)

    def interrupt(terminal):
        if terminal:
            terminal.sendintr()
            terminal.expect(pexpect.EOF)

    emulator, variables = None, ""
    try:
        for command, shown in steps(PAGE[PAGE.index("\n## 2.") :]):  # `away` is the first part.
            if command.startswith("rbfhil emulate"):
                interrupt(emulator)
                emulator = type_in(command)
                emulator.expect(rf"({PORT})\s")
                port = emulator.match[1]
            elif command.startswith("PORT="):
                variables = re.sub(PORT, port, command) + "; "
            else:
                with type_in(variables + command) as terminal:
                    printed = attend(terminal)
                print(f"$ {command}\n{printed}")
                assert shows(printed, shown), command
                fails = any(line.startswith("Verdict         FAIL") for line in shown)
                assert terminal.exitstatus == int(fails), command
    finally:
        interrupt(emulator)
    (certificate,) = away["cwd"].glob("records/*/*.html")
    assert "PT-001" in certificate.read_text()


def test_other_words_are_noticed():
    shown = ["...", "Verdict  PASS: within 0.5 ..."]
    assert shows("Ran on 7a5b16ed\r\nVerdict  PASS: within 0.25 kPa\r\n", shown)
    assert not shows("Verdict  FAIL: within 0.5 kPa\r\n", shown)
