"""Where the firmware is, and how to call the tools that its platform shares with `pio`."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from rbfhil.errors import DeviceError, InputError, RbfhilError

_ERROR = "Error: "


def project_root() -> Path:
    """The folder with platformio.ini and firmware/: the packaged copy, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "_project"
    return packaged if packaged.is_dir() else package.parents[1]


def platform_folder() -> Path:
    return project_root() / "firmware" / "platform"


def description_reader() -> ModuleType:
    return tool_module("description")


@cache
def tool_module(name: str) -> ModuleType:
    """A module in the platform's tools/. It lives there because `pio` must work without us."""
    spec = importlib.util.spec_from_file_location(name, platform_folder() / "tools" / f"{name}.py")
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tool_command(script: str, manifest: Path, firmware: Path) -> list[str]:
    """The command for a script in the platform's tools/."""
    path = platform_folder() / "tools" / script
    return [sys.executable, "-B", str(path), str(manifest), str(firmware.resolve())]


def tool_error(status: int, output: str) -> RbfhilError:
    """A tool's last words as an error: its own verdict, then what the program under it said."""
    details, _, verdict = f"\n{output}".rpartition(f"\n{_ERROR}")
    kind = InputError if status == InputError.exit_status else DeviceError
    return kind(f"{verdict.strip()}{details}".strip() or f"the tool ended with status {status}")
