"""The command, with a mock controller and chamber on ptys, in real time."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from rbfhil.api import emulate, load_record
from rbfhil.link.device import Device
from support.sources import MockChamber, MockPressureController
from support.station import POINTS, feeling, write_procedure


class Site:
    def __init__(self, folder, stack):
        self.records, self.felt = folder / "records", folder / "felt"
        self.controller = stack.enter_context(MockPressureController(self._moved))
        self.chamber = stack.enter_context(MockChamber(self._moved))
        self._moved(0)
        sources = self.controller.source("pressure"), self.chamber.source("ambient")
        self.procedure = write_procedure(folder / "procedure.toml", sources, settle=0.05, lag=0.02)

    def _moved(self, _):
        draft = self.felt.with_suffix(".new")
        draft.write_text(f"{self.controller.value} {self.chamber.value}")
        draft.replace(self.felt)

    def arguments(self, *ports):
        slots = [word for port in ports for word in ("--port", port)]
        return ["station", self.procedure, *slots, "--records", self.records]

    def points(self):
        return [load_record(path).points for path in sorted(self.records.glob("*/*.json"))]

    @property
    def is_safe(self):
        return self.controller.is_safe and self.chamber.is_safe


@pytest.fixture
def site(tmp_path, monkeypatch):
    with ExitStack() as stack:
        site = Site(tmp_path, stack)
        felt = feeling(lambda _: (site.controller.value, site.chamber.value))
        monkeypatch.setattr(Device, "sense", felt)
        yield site


def test_a_killed_host_and_a_sources_error_lose_no_point(site, cli, tmp_path):
    def ended_by(ending, mock, command):
        program = [sys.executable, "-m", "support.station", site.felt, *arguments]
        with subprocess.Popen(program, stderr=subprocess.PIPE, text=True) as host:
            mock.before = lambda sent: sent == command and host.send_signal(ending)
            said = host.communicate(timeout=120)[1]
        mock.before = lambda _: None
        return host.returncode, said

    one, two = (emulate("native", state=tmp_path / name) for name in "ab")
    with one as first, two as second:
        arguments = site.arguments(first.port, second.port)
        assert ended_by(signal.SIGKILL, site.controller, "SOUR:PRES 200")[0] == -signal.SIGKILL
        kept = site.points()
        assert (list(map(len, kept)), site.is_safe) == ([2, 2], False)

        status, said = ended_by(signal.SIGTERM, site.chamber, "SOUR:TEMP 30")
        assert (status, site.is_safe) == (130, True), said
        assert "Slot 2: 3 of 9 points saved" in said

        site.chamber.refuses["SOUR:TEMP 60"] = '-300,"Heater open"'
        result = cli(*arguments)
        assert (result.exit_code, site.is_safe) == (3, True)
        assert "Heater open" in result.stderr
        assert list(map(len, site.points())) == [6, 6]

        site.chamber.refuses.clear()
        result = cli(
            *site.arguments(second.port, site.felt.with_name("absent"), first.port), "--json"
        )
    assert (result.exit_code, site.is_safe) == (1, True), result.stderr
    lot = json.loads(result.stdout)
    assert [slot["cause"] for slot in lot["slots"]] == [None, "no answer", None]
    assert "EMULATED: 2 of these units" in Path(lot["page"]).read_text("utf-8")
    assert [points[:2] for points in site.points()] == kept
    for slot in lot["slots"][::2]:
        record = load_record(slot["record"])
        assert [point.reference[0] for point in record.points] == [p["pressure"] for p in POINTS]
        assert record.verdict == "adjusted"
        assert site.controller.identity in record.identity
        assert slot["certificate"].endswith(f"{record.id}.html")


def test_what_is_wrong_is_refused_before_any_source_is_spoken_to(site, cli, tmp_path):
    def refusal(*arguments):
        result = cli(*arguments)
        assert site.controller.received == site.chamber.received == []
        return result.exit_code, result.stderr

    absent, notes = tmp_path / "absent", tmp_path / "notes.csv"
    notes.write_text("a,b\n1,2\n")
    with emulate("native") as unit:
        for arguments, status, words in (
            (site.arguments(), 2, "name each unit's port"),
            (site.arguments(absent, absent), 2, "is given twice"),
            (site.arguments(site.chamber.port), 2, "is that of the source of ambient"),
            (site.arguments(absent), 3, "no unit can be measured"),
            ([*site.arguments(unit.port), "--lot", "../x"], 2, "--lot names files"),
            ([*site.arguments(unit.port), "--serial", "A", "--serial", "B"], 2, "one --serial"),
            ([*site.arguments(unit.port), "--record", notes], 2, "is no station's log"),
        ):
            found, said = refusal(*arguments)
            assert (found, words in said) == (status, True), said
    write_procedure(site.procedure, [site.controller.source("pressure", max=150)])
    assert "point 3: the source of pressure can't go to 200" in refusal(*site.arguments(absent))[1]
    write_procedure(site.procedure, [site.controller.source("pressure")])
    assert "no [[source]] that sets ambient" in refusal(*site.arguments(absent))[1]
