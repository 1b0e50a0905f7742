"""A user's own board, described in their project."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from rbfhil.boards import all_boards, build, find_board, project_root
from rbfhil.errors import InputError
from support.exerciser import exercising
from support.processes import run

PROBE = {
    "name": "Pressure probe, rev. B",
    "extends": "nucleo_f411re",
    "serial": {"uart": "USART6", "tx": "PC6", "rx": "PC7"},
}
USERS_TEST = """
import pytest

@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

def test_the_board(rbf_device):
    assert rbf_device.info.board == "probe"
"""


def describe(name, description, **options):
    text = description if isinstance(description, str) else json.dumps(description)
    Path("boards", f"{name}.json").write_text(text, **options)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my product"
    (folder / "boards").mkdir(parents=True)
    (folder / "pytest.ini").write_text("[pytest]\nrbf_qemu = probe\n")
    monkeypatch.chdir(folder)
    describe("probe", PROBE)
    return folder


def test_commands_find_it_from_anywhere_in_the_project(cli, project, monkeypatch):
    (project / "logs").mkdir()
    for folder, name in (
        (project / "logs", "Probe"),
        (project.parent, "my product/boards/probe.json"),
    ):
        monkeypatch.chdir(folder)
        result = cli("info", "--qemu", name, "--json")
        assert json.loads(result.stdout)["board"] == "probe", result.stderr
    assert "there is no board 'probe'" in cli("info", "--qemu", "probe").stderr


def test_pytest_runs_on_it(project):
    (project / "test_probe.py").write_text(USERS_TEST)
    assert "1 passed" in run(sys.executable, "-m", "pytest", project, cwd=project.parent)


def test_a_folder_above_the_project_is_not_searched(project):
    shutil.move(project / "boards", project.parent)
    assert "probe" not in [board.name for board in all_boards()]


def test_a_changed_description_or_driver_builds_again():
    drivers = shutil.copytree(project_root() / "firmware/boards/stm32f1", Path("boards/mine"))
    serial = {"uart": "uart3", "tx": "b10", "rx": "pb_11"}
    folders = {"folders": ["cortex_m", "stm32", "mine"]}
    describe("meter", {"extends": "bluepill_f103c8", "serial": serial, "build": folders})
    with exercising("meter") as client:
        assert client.is_emulated()
    (drivers / "more.c").write_text("#error my own driver\n")
    with pytest.raises(Exception, match="my own driver"), exercising("meter"):
        pass


def test_pio_builds_it_in_the_users_project(project):
    platform = project_root() / "firmware" / "platform"
    settings = f"[platformio]\ncore_dir = .pio/core\n[env:probe]\nplatform = symlink://{platform}\n"
    Path("platformio.ini").write_text(settings + "board = probe\n")
    Path("src").mkdir()
    Path("src/main.c").write_text(
        "int main(void) { return sizeof(char[CHIP_TX_PIN == 38 ? 1 : -1]); }"
    )
    offline = {"PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no", "PLATFORMIO_DISABLE_UPGRADE_CHECK": "1"}
    assert PROBE["name"] in run(sys.executable, "-m", "platformio", "run", env=os.environ | offline)


def test_it_is_listed_beside_a_faulty_one_and_another_platforms(cli):
    describe("broken", '{"extends": "microbit",}')
    describe("microbit", {"name": "For PlatformIO's own platform", "build": {"mcu": "nrf51822"}})
    result = cli("boards")
    assert "This project's own:\nprobe " in result.stdout
    assert result.stderr.count("Warning") == 1
    assert "broken.json: " in result.stderr
    assert find_board("microbit").is_supplied


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_may_be_saved_by_a_windows_editor(encoding):
    describe("probe", PROBE, encoding=encoding, newline="\r\n")
    assert find_board("probe").title == PROBE["name"]


def test_it_inherits_from_another_own_board_but_no_usb_ids():
    describe("probe_c", {"extends": "probe", "serial": {"baud": 57_600}})
    board = find_board("probe-c")
    assert (board.title, board.baud, board.usb_ids) == ("probe_c", 57_600, ())
    assert board.description()["serial"]["tx"] == "PC6"


def test_more_ram_than_the_twin_has_ends_emulation(cli):
    describe("big", {"extends": "bluepill_f103c8", "upload": {"maximum_ram_size": 20_480}})
    assert "QEMU has no machine like big" in cli("info", "--qemu", "big").stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extends": "nucleo"}, "cannot extend 'nucleo'. The boards: bluepill_f103c8"),
        ({"extends": "probe"}, "cannot extend 'probe'"),
        ({"extends": "mps2_an386"}, "serial can only be given where build.mcu is one of"),
        ({"Serial": {}}, "no key Serial. Did you mean serial?"),
        ({"serial": "USART1"}, "serial must be an object"),
        ({"serial": {"usart": "USART1"}}, "no key serial.usart. Did you mean uart?"),
        ({"serial": {"uart": "USART1"}}, "USART1's TX can be on PA9 or PA15 or PB6, not on PA2"),
        ({"serial": {"uart": "USART3"}}, "no USART3. It has USART1, USART2, USART6"),
        ({"serial": {"tx": 2}}, "serial.tx must be given, as text"),
        ({"serial": {"baud": 921_600}}, "16 MHz cannot make 921600 baud"),
        ({"serial": {"baud": 0}}, "cannot make 0 baud"),
        ({"extends": "bluepill_f103c8", "serial": {"tx": "PB6"}}, "with TX on PB6, RX is on PB7"),
        ({"extends": "microbit", "serial": {"tx": "P1.00"}}, "from P0.00 to P0.31"),
        ({"extends": "microbit", "serial": {"tx": "P0.25"}}, "are the same pin"),
        ({"memory": {"bank_size": 4}}, "no key memory.bank_size. Did you mean bank_bytes?"),
        ({"memory": {"bank_bytes": 4096}}, "must be multiples of 0x20000"),
        ({"memory": {"banks_start": "08020000"}}, "must be an address such as"),
        ({"memory": {"banks_start": "0x08020000"}}, "maximum_size must be at most 131072"),
        ({"memory": {"bank_count": 3}}, "must be an even number"),
        ({"memory": {"bank_count": 4}}, "the banks end at 0x80c0000, past memory.flash_end"),
        ({"usb_ids": ["FTDI"]}, "usb_ids must be a list such as"),
        ({"build": {"folders": ["absent"]}}, "'absent', which is no folder"),
        ({"openocd": {"chip": None}}, "openocd.chip must be given"),
    ],
)
def test_a_wrong_description_gets_its_cause(cli, changes, message):
    describe("probe", PROBE | changes)
    result = cli("flash", "probe")
    assert result.exit_code == 2
    assert "probe.json: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "message"), [("a]b", "name the file with"), ("MicroBit", "a supplied board has this")]
)
def test_a_name_that_cannot_be_used_is_refused(name, message):
    describe(name, PROBE)
    with pytest.raises(InputError, match=message):
        build(f"boards/{name}.json")
