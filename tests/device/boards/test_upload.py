"""Uploads through the real OpenOCD, whose USB bus is a fake: no test can reach a real probe."""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from support.chips.daplink import DapLink, Target
from support.chips.drivers import manifest_of
from support.chips.nrf5 import Nrf51, Nrf52833
from support.exerciser import PROJECT, exerciser_for

SERIAL_PORTS = """
import os, types
from serial.tools import list_ports

list_ports.comports = lambda: [
    types.SimpleNamespace(device=port, vid=int(vid, 16), pid=int(pid, 16), serial_number=serial)
    for port, vid, pid, serial in map(str.split, os.environ["FAKE_PORTS"].splitlines())
]
"""
MICROBIT = "COM7 0d28 0204 9900ABCD"  # in capitals, as on Windows


class Server(socketserver.UnixStreamServer):
    socket_type = socket.SOCK_SEQPACKET


@pytest.fixture(scope="module")
def fakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usb")
    library = folder / "usb.so"
    source = PROJECT.with_name("usb") / "usb.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wall", "-Werror", source, "-o", library], check=True
    )
    # The fake core can't run OpenOCD's helpers from RAM, so it gets no room for them.
    openocd = f'LD_PRELOAD={library} exec {shutil.which("openocd")} -c "set WORKAREASIZE 0" "$@"'
    (folder / "openocd").write_text(f"#!/bin/sh\n{openocd}\n")
    (folder / "openocd").chmod(0o755)
    (folder / "sitecustomize.py").write_text(SERIAL_PORTS)
    return folder


@pytest.fixture
def flash(fakes, monkeypatch, cli):
    monkeypatch.setenv("PATH", str(fakes), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(fakes), prepend=os.pathsep)
    monkeypatch.setenv("FAKE_DAPLINK", str(fakes / "daplink"))

    def run(board, *options, ports=(), st_links="", firmware=None):
        monkeypatch.setenv("FAKE_PORTS", "\n".join(ports))
        monkeypatch.setenv("FAKE_ST_LINKS", st_links)
        return cli("flash", board, "--firmware", firmware or exerciser_for(board), *options)

    return run


@pytest.fixture
def attach(fakes):
    """Put a chip of the given kind behind the DAPLink."""

    def attach_chip(kind, *revision):
        chip = kind(*revision)
        chip["FICR_CODEPAGESIZE"].value = chip.page_bytes
        chip["FICR_CODESIZE"].value = chip.flash_bytes // chip.page_bytes
        server.target = Target(chip)
        server.target.words |= {0x10000028: 0xFFFFFFFF, 0x10001000: 0xFFFFFFFF}  # unprotected
        return chip

    with Server(str(fakes / "daplink"), DapLink) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield attach_chip
        server.shutdown()
    (fakes / "daplink").unlink()


def image_of(firmware):
    with firmware.open("rb") as file:
        return b"".join(segment.data() for segment in ELFFile(file).iter_segments("PT_LOAD"))


@pytest.mark.parametrize(("board", "kind"), [("microbit", Nrf51), ("microbit_v2", Nrf52833)])
def test_an_upload_writes_the_image_and_keeps_the_stored_model(
    flash, attach, tmp_path, board, kind
):
    chip = attach(kind)
    start = int(manifest_of(board)["memory"]["banks_start"], 0)
    banks = chip.flash[start:]
    firmware = Path(shutil.copy(exerciser_for(board), tmp_path / 'a {b [exit] $c".elf'))
    result = flash(board, ports=[MICROBIT], firmware=firmware)
    assert result.exit_code == 0, result.stderr
    assert chip.flash.startswith(image_of(firmware))
    assert chip.flash[start:] == banks


@pytest.mark.parametrize(("board", "kind"), [("microbit", Nrf52833), ("microbit_v2", Nrf51)])
def test_another_chip_is_not_erased(flash, attach, board, kind):
    chip = attach(kind)
    before = bytes(chip.flash)
    result = flash(board, ports=[MICROBIT])
    assert (result.exit_code, chip.flash) == (2, before)
    assert "Nothing was erased" in result.stderr


def test_a_write_that_does_not_stick_fails(flash, attach):
    attach(Nrf51).program = lambda offset, data: None
    result = flash("microbit", ports=[MICROBIT])
    assert (result.exit_code, result.stdout) == (3, "")
    assert "could not program" in result.stderr


def test_several_microbits_are_listed_until_one_is_named(flash, attach):
    chip = attach(Nrf51)
    ports = ["COM3 0d28 0204 99001111", MICROBIT, "COM9 2341 0043 arduino"]
    result = flash("microbit", ports=ports)
    assert result.exit_code == 2
    assert result.stderr.endswith(":\n  99001111  on COM3\n  9900abcd  on COM7\n")
    assert flash("microbit", "--probe", "COM3", ports=ports).exit_code == 3
    assert set(chip.flash) == {0x5A}
    assert flash("microbit", "--probe", "COM7", ports=ports).exit_code == 0


@pytest.mark.parametrize("board", ["nucleo_f446re", "bluepill_f103c8"])
@pytest.mark.parametrize(
    ("st_links", "options", "status", "message"),
    [
        ("", [], 3, "no ST-Link probe is connected"),
        ("-3", [], 3, "udev rules"),  # libusb's errors
        ("-12", [], 3, "install ST's driver"),
        ("-5", [], 3, "install ST's driver"),
        ("-1", [], 3, "cannot open it: LIBUSB_ERROR_IO"),
        ("066AFF 0670FF", [], 2, "(for pio, --upload-port):\n  066AFF\n  0670FF\n"),
        ("066AFF U\xff\n'aaaaaaa", [], 2, "\n  066AFF\n  55C3BF0A2761616161616161\n"),  # binary
        ("066AFF", ["--probe", "1"], 3, "no ST-Link probe is named 1"),
        # The scripts load and the probe opens. It is as far as a fake that can't be driven goes.
        ("066AFF 0670FF", ["--probe", "0670ff"], 3, "OpenOCD could not program"),
    ],
)
def test_st_links_are_found_through_openocd(flash, board, st_links, options, status, message):
    result = flash(board, *options, st_links=st_links)
    assert result.exit_code == status
    assert message in result.stderr
    assert "invalid command" not in result.stderr


def test_an_st_link_that_only_has_its_serial_port_needs_a_driver(flash):
    result = flash("nucleo_f446re", ports=["COM5 0483 374b 066AFF"])
    assert (result.exit_code, "install ST's driver" in result.stderr) == (3, True)


@pytest.mark.parametrize(("board", "ports"), [("nucleo_f446re", []), ("microbit", [MICROBIT])])
@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("#!/bin/sh\necho 'libusb-1.0.so.0: cannot open' >&2; exit 127", "libusb-1.0.so.0"),
        ('#!/bin/sh\nexec "$REAL" -f interface/absent.cfg', "Can't find interface/absent.cfg"),
        ("MZ, for another computer", "Exec format error"),
    ],
)
def test_an_openocd_that_cannot_start_is_no_cable_fault(
    fakes, flash, tmp_path, monkeypatch, board, ports, program, cause
):
    monkeypatch.setenv("REAL", str(fakes / "openocd"))
    (tmp_path / "openocd").write_text(program)
    (tmp_path / "openocd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    result = flash(board, ports=ports)
    assert result.exit_code == 3
    assert "cannot start" in result.stderr
    assert cause in result.stderr
    assert "cable" not in result.stderr


@pytest.mark.parametrize(
    ("build_code", "approtect", "open_value"),
    [("A0", 0xFFFFFF00, 0xFF), ("B0", 0xFFFFFFFF, 0x5A), ("C1", 0, 0x5A)],
)
def test_a_locked_chip_is_erased_only_on_request_and_then_stays_open(
    flash, attach, build_code, approtect, open_value
):
    chip = attach(Nrf52833, build_code, approtect)
    refused = flash("microbit_v2", ports=[MICROBIT])
    assert (refused.exit_code, set(chip.flash)) == (3, {0x5A})
    assert "Then add --recover" in refused.stderr

    recovered = flash("microbit_v2", "--recover", ports=[MICROBIT])
    assert recovered.exit_code == 0, recovered.stderr
    assert "Erased the whole chip" in recovered.stdout
    assert ("0x5A" in recovered.stdout, "Warning" in recovered.stdout) == (
        open_value == 0x5A,
        False,
    )
    assert chip.flash.startswith(image_of(exerciser_for("microbit_v2")))
    chip.power_up()
    assert (chip["UICR_APPROTECT"]["PALL"], chip.is_locked) == (open_value, False)

    chip.flash[-5:] = b"model"
    again = flash("microbit_v2", "--recover", ports=[MICROBIT])
    assert ("was not locked" in again.stdout, chip.flash[-5:]) == (True, b"model")


def test_a_chip_that_another_tool_unlocked_stays_open(flash, attach):
    chip = attach(Nrf52833, "B0")
    chip.erase_all()
    assert flash("microbit_v2", ports=[MICROBIT]).exit_code == 0
    chip.power_up()
    assert not chip.is_locked


def test_a_recovery_that_fails_is_reported(flash, attach):
    attach(Nrf52833, "B0").erase_all = lambda: None
    result = flash("microbit_v2", "--recover", ports=[MICROBIT])
    assert (result.exit_code, "still locked" in result.stderr) == (3, True)


def test_other_chips_have_no_recovery(flash):
    result = flash("microbit", "--recover", ports=[MICROBIT])
    assert (result.exit_code, "unlocks an nRF52" in result.stderr) == (2, True)


def test_an_own_board_is_flashed_with_its_own_script(flash, attach, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("boards").mkdir()
    Path("boards/rig.cfg").write_text("source [find interface/cmsis-dap.cfg]\n")
    changes = {
        "extends": "microbit",
        "serial": {"tx": "P0.01", "rx": "P0.02", "baud": 9600},
        "openocd": {"probe": "CMSIS-DAP", "arguments": ["-f", "rig.cfg", "-f", "target/nrf51.cfg"]},
    }
    Path("boards/logger.json").write_text(json.dumps(changes))
    chip = attach(Nrf51)
    result = flash("logger")
    assert result.stdout.endswith("logger.\nNext: rbfhil info --port PORT --baud 9600\n")
    assert chip.flash.startswith(image_of(exerciser_for("logger")))


def test_an_image_for_another_place_is_refused(flash, tmp_path):
    image = bytearray(exerciser_for("microbit").read_bytes())
    image[52 + 12 : 52 + 16] = (0x3C000 - 4).to_bytes(4, "little")  # its first segment's address
    (tmp_path / "over the banks.elf").write_bytes(image)
    for firmware, complaint in {
        tmp_path / "over the banks.elf": "loads at 0x3bffc, outside",
        exerciser_for("bluepill_f103c8"): "loads at 0x8000000, outside",
        exerciser_for("native"): "not an ELF file for Arm",
        PROJECT / "platformio.ini": "not an ELF file for Arm",
    }.items():
        result = flash("microbit", ports=[MICROBIT], firmware=firmware)
        assert result.exit_code == 2
        assert complaint in result.stderr


def test_a_missing_openocd_gives_the_install_line(flash, monkeypatch):
    firmware = exerciser_for("microbit")
    monkeypatch.setenv("PATH", "")
    result = flash("microbit", firmware=firmware)
    assert result.exit_code == 3
    assert "Install it with: sudo apt install openocd" in result.stderr
