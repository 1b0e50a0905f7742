"""What the host may send while a bootloader could be listening in place of the firmware."""

import string

# Optiboot erases a page at "d", and a Leonardo's Caterina the sketch at "e", with no checksum.
# ESC starts a message to a Mega's stk500v2, "!!!" its monitor, and 0xC0 one to an ESP32's ROM.
_COMMANDS = string.ascii_letters.encode() + b" !\x1b\xc0"
_CONSOLE_CONTROLS = b"\n\r\x11\x13"
INERT = bytes(byte for byte in range(256) if byte not in _COMMANDS + _CONSOLE_CONTROLS)
"""The bytes that mean nothing to those bootloaders, or to a console."""

LEAVE_BOOTLOADER = bytes.fromhex("0006c9aa303082010105cece 1b0100030e11048082 040105df3cbe4000")
"""After any byte, stk500v2 stays for many seconds unless it gets the middle part, which is its
CMD_LEAVE_PROGMODE_ISP. The rest makes two sound replies of it, which a unit ignores."""


def is_inert(data: bytes) -> bool:
    return not data.translate(None, INERT)
