"""The supplied boards and the user's own, from the descriptions that PlatformIO builds with."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rbfhil.boards.project import description_reader, platform_folder
from rbfhil.errors import InputError

_PROJECT_MARKS = ("platformio.ini", "pyproject.toml", "pytest.ini", ".git")


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    core: str
    ram_bytes: int
    bank_bytes: int
    """The size of each of the flash banks, two of which hold a stored model."""
    is_real: bool
    """Whether it is hardware that `flash` can program."""
    qemu_machine: str | None
    keeps_state: bool
    """Whether a save sticks in emulation."""
    usb_ids: tuple[str, ...]
    usb_is_adapter: bool
    """Whether the ids are those of general serial adapters, which say nothing of the board."""
    baud: int
    manifest: Path

    @property
    def can_emulate(self) -> bool:
        return self.qemu_machine is not None or self.name == "native"

    @property
    def is_supplied(self) -> bool:
        return self.manifest.parent == platform_folder() / "boards"

    def description(self) -> dict[str, Any]:
        """The manifest's contents, with all that it inherits and implies."""
        return _load(self.manifest)

    def driver_folders(self) -> list[Path]:
        return list(description_reader().driver_folders(self.description(), self.manifest))


def all_boards(on_fault: Callable[[InputError], object] = lambda _: None) -> list[Board]:
    """The supplied boards, then the project's own. One whose description is faulty is left out."""
    boards = []
    for path in _manifests():
        try:
            boards.append(_read(path))
        except InputError as error:
            on_fault(error)
    return boards


def find_board(name: str | Path, project: Path | None = None) -> Board:
    """The board with this name, or the one that this JSON file describes.

    A user's own is looked for in the current project, and then in `project`.
    """
    if Path(name).suffix.lower() == ".json":
        return _read(Path(name).expanduser().resolve())
    canonical = description_reader().canonical
    manifests = _manifests() + (_own_manifests(project.resolve()) if project else [])
    for path in manifests:
        if canonical(path.stem) == canonical(str(name)):
            return _read(path)
    names = ", ".join(dict.fromkeys(path.stem for path in manifests))
    hint = "Describe your own in boards/NAME.json"
    raise InputError(f"there is no board {str(name)!r}. The boards: {names}. {hint}")


def _manifests() -> list[Path]:
    supplied = sorted((platform_folder() / "boards").glob("*.json"))
    return list(dict.fromkeys([*supplied, *_own_manifests(Path.cwd())]))


def _own_manifests(start: Path) -> list[Path]:
    """The descriptions in boards/, in `start` or above it, but not above the project's root."""
    folders = [start, *start.parents]
    roots = (folder for folder in folders if any((folder / m).exists() for m in _PROJECT_MARKS))
    folders = folders[: folders.index(next(roots, start)) + 1]
    paths = (path for folder in folders for path in sorted(folder.glob("boards/*.json")))
    return [path for path in paths if description_reader().is_description(path)]


def _load(path: Path) -> dict[str, Any]:
    try:
        return dict(description_reader().load(path))
    except ValueError as error:
        raise InputError(str(error)) from None


def _read(path: Path) -> Board:
    description = _load(path)
    qemu = description.get("qemu", {})
    return Board(
        name=path.stem,
        title=str(description["name"]),
        core=description["build"]["core"],
        ram_bytes=description["upload"]["maximum_ram_size"],
        bank_bytes=description["memory"]["bank_bytes"],
        is_real="openocd" in description,
        qemu_machine=qemu.get("machine"),
        keeps_state=qemu.get("has_flash", path.stem == "native"),
        usb_ids=tuple(description["usb_ids"]),
        usb_is_adapter=bool(description.get("usb_is_adapter")),
        baud=description.get("serial", {}).get("baud", description_reader().BAUD),
        manifest=path,
    )
