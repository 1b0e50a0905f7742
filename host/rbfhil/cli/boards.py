"""`rbfhil boards`: what is supported, and what is plugged in."""

from dataclasses import asdict

import click

from rbfhil.boards import Board, all_boards, connected
from rbfhil.cli.options import json_option
from rbfhil.cli.output import emit

_ROW = "{:<16} {:<11} {:<9} {}"


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the supplied boards, your project's own, and those connected. No port is opened."""
    boards = all_boards(lambda fault: click.echo(f"Warning: {fault}", err=True))
    connections = connected()
    own = [_row(board) for board in boards if not board.is_supplied]
    lines = [
        _ROW.format("Board", "Core", "Hardware", "Emulation"),
        *(_row(board) for board in boards if board.is_supplied),
        *(["", "This project's own:", *own] if own else []),
        "",
        "Connected:" if connections else "No board is connected.",
        *(f"  {connection}" for connection in connections),
    ]
    facts = {"boards": list(map(asdict, boards)), "connected": list(map(asdict, connections))}
    emit(as_json, facts, lines)


def _row(board: Board) -> str:
    return _ROW.format(board.name, board.core, "yes" if board.is_real else "no", _emulation(board))


def _emulation(board: Board) -> str:
    if board.qemu_machine:
        return f"QEMU {board.qemu_machine}" + ("" if board.keeps_state else ", without flash")
    return "a host program" if board.can_emulate else "none"
