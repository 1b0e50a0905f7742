"""A real board's image in Renode, which models the chips independently of QEMU and of our fakes."""

import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import pexpect

START_SECONDS = 120
PROMPT = r"\(unit\) "


@dataclass(frozen=True)
class Chip:
    platform: str
    """Renode's own description of the chip, or of its nearest relative."""
    additions: str
    flash_start: int


# Renode's nRF52840 has no flash controller, so its flash is RAM. This adds the erase.
NRF52833 = Chip(
    "nrf52840.repl",
    """
uart0:
    easyDMA: false

nvic:
    systickFrequency: 64000000

nvmc: Python.PythonPeripheral @ sysbus 0x4001E000
    size: 0x1000
    script: '''
if request.IsRead:
    request.Value = 1
elif request.Offset == 0x508:
    for address in range(request.Value, request.Value + 4096, 4):
        self.GetMachine().SystemBus.WriteDoubleWord(address, 0xFFFFFFFF)
'''
""",
    0,
)
# A USART that knows its clock schedules an idle-line event for each byte, and under load that stops
# Renode's time for good. The firmware doesn't use the event.
STM32F4 = Chip(
    "stm32f4.repl",
    """
usart1:
    frequency: 0

usart2:
    frequency: 0

nvic:
    systickFrequency: 16000000
""",
    0x08000000,
)


class Renode:
    def __init__(self, monitor, port):
        self._monitor, self.port = monitor, port

    def command(self, line):
        self._monitor.sendline(line)
        self._monitor.expect(PROMPT)
        assert "error" not in self._monitor.before.lower(), self._monitor.before
        return self._monitor.before

    def reset(self):
        """RAM is wiped too, so that only flash can hold a model."""
        self.command("pause")
        self.command("sysbus ZeroRange 0x20000000 0x20000")
        self.command("machine Reset")
        self.command("start")


@contextmanager
def running(prefix, chip, uart, firmware, folder, additions=""):
    """Renode is driven through its console and a pty, because its sockets serve every interface."""
    platform = (prefix / "share/renode-cli/platforms/cpus" / chip.platform).read_text()
    # These lines download register names, which only its log would use.
    platform = re.sub(r".*ApplySVD.*\n", "", platform)
    assert not re.search(r"https?://|^using ", platform, re.MULTILINE)
    (folder / "chip.repl").write_text(platform)
    (folder / "board.repl").write_text(f'using "./chip.repl"\n{chip.additions}\n{additions}')
    script = [
        'mach create "unit"',
        "logLevel 3",
        'emulation SetGlobalQuantum "0.001"',  # With the default, it keeps a core busy while idle.
        f'machine LoadPlatformDescription "{folder}/board.repl"',
        f'emulation CreateUartPtyTerminal "line" "{folder}/uart"',
        f"connector Connect sysbus.{uart} line",
        f'sysbus LoadELF "{firmware}"',
        f'macro reset "cpu VectorTableOffset {chip.flash_start:#x}"',
        "runMacro $reset",
    ]
    command = [*private_network(), f"{prefix}/lib/dotnet/dotnet", "exec"]
    command += [f"{prefix}/libexec/renode-cli/Renode.dll", "--disable-gui", "--plain", "--console"]
    environment = os.environ | {
        "DOTNET_ROOT": f"{prefix}/lib/dotnet",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "true",
        "DOTNET_EnableDiagnostics": "0",
        "XDG_CONFIG_HOME": str(folder),
        "TMPDIR": str(folder),
    }
    with pexpect.spawn(
        command[0], command[1:], env=environment, timeout=START_SECONDS, encoding="utf-8"
    ) as monitor:
        monitor.expect(r"\(monitor\) ")
        # Before anything is logged, since a line of the log can land in the middle of a prompt.
        monitor.sendline("logLevel 3")
        monitor.expect(r"\(monitor\) ")
        renode = Renode(monitor, str(folder / "uart"))
        for line in [*script, "start"]:
            renode.command(line)
        yield renode


def private_network():
    """What to put before a command to cut it off from every network, where that is allowed."""
    command = ["unshare", "--map-root-user", "--net"]
    return (
        command if subprocess.run([*command, "true"], capture_output=True).returncode == 0 else []
    )
