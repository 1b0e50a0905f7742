"""The supported boards: describe, build, emulate, flash and find them."""

from rbfhil.boards.building import build
from rbfhil.boards.catalog import Board, all_boards, find_board
from rbfhil.boards.discovery import auto_port, connected
from rbfhil.boards.emulator import emulate, leads_to_emulator
from rbfhil.boards.flashing import flash
from rbfhil.boards.project import project_root

__all__ = [
    "Board",
    "all_boards",
    "auto_port",
    "build",
    "connected",
    "emulate",
    "find_board",
    "flash",
    "leads_to_emulator",
    "project_root",
]
