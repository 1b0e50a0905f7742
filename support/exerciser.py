"""A client for the program in tests/c/boards/exerciser, which calls board.h on request."""

import re
import select
import socket
import struct
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from rbfhil.boards import build, emulate

PROJECT = Path(__file__).parents[1] / "tests" / "c" / "boards" / "exerciser"
PING = b"\xff"
COMMANDS = re.findall(r"^    (\w+),?$", (PROJECT / "src" / "main.c").read_text().lower(), re.M)


def exerciser_for(board):
    return build(board, project=PROJECT)


def address_of(port):
    return urlsplit(port).hostname, urlsplit(port).port


class Exerciser:
    """`client.erase(0)` sends that command and returns its answer."""

    def __init__(self, port):
        self.socket = socket.create_connection(address_of(port), timeout=20)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def __getattr__(self, command):
        def ask(*words):
            self.send(command, *words)
            return self.answer()

        return ask

    def send(self, command, a=0, b=0, c=0):
        self.socket.sendall(struct.pack("<B3I", COMMANDS.index(command), a, b, c))

    def receive(self, count):
        data = b""
        while len(data) < count:
            data += (more := self.socket.recv(count - len(data)))
            assert more, "the port closed"
        return data

    def answer(self):
        return int.from_bytes(self.receive(4), "little")

    def unique_id(self):
        return [self.id_word(index) for index in range(3)]

    def reboot_by(self, command, *words):
        """Send a command that resets the board, and ping until it is back."""
        self.send(command, *words)
        for _ in range(1000):
            if select.select([self.socket], [], [], 0.02)[0]:
                break
            self.socket.sendall(PING)
        self.send("is_emulated")
        while self.receive(1) == PING:
            pass
        self.receive(3)


@contextmanager
def exercising(board, **options):
    """A running board's client, with its emulator as `.emulator`."""
    with (
        emulate(board, firmware=exerciser_for(board), **options) as emulator,
        Exerciser(emulator.port) as client,
    ):
        client.emulator = emulator
        yield client
