"""Tells other programs which loopback ports lead to an emulator, whatever its firmware says.

Beside its port, an emulator holds a local socket that is named after it. That adds no byte to the
serial line, and ends with the emulator, however that ends.
"""

import socket
import sys
from pathlib import Path

HOST = "127.0.0.1"


def _address(port: int) -> str:
    """Linux has names that need no file, and that reach exactly as far as its loopback does."""
    name = f"rbfhil-emulator-{port}"
    return f"\0{name}" if sys.platform == "linux" else f"/tmp/{name}"


def mark(port: int) -> socket.socket:
    """The port is marked until the result is closed."""
    if sys.platform != "linux":
        Path(_address(port)).unlink(missing_ok=True)
    marker = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    marker.bind(_address(port))
    return marker


def is_marked(host: str, port: int) -> bool:
    if sys.platform == "win32":
        return False
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as asking:
            asking.connect(_address(port))
        return socket.gethostbyname(host) in (HOST, "0.0.0.0")
    except OSError:
        return False
