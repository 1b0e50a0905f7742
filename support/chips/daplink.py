"""A CMSIS-DAP probe wired to a fake nRF5, complete enough for OpenOCD to program it."""

import io
import socketserver
import struct

CPUID, AIRCR, DHCSR = 0xE000ED00, 0xE000ED0C, 0xE000EDF0
INFO, CONNECT, TRANSFER = 0x00, 0x02, 0x05
INFORMATION = {0xF0: b"\x01", 0xFE: b"\x01", 0xFF: b"\x40\x00"}  # SWD only, one packet of 64 bytes
CSW, TAR, DRW, IDR = 0x00, 0x04, 0x0C, 0xFC
ERASEALL, APPROTECTSTATUS = 0x04, 0x0C  # in the second port, which is Nordic's CTRL-AP


class Target:
    """The debug port's view of a chip. Its core halts when asked, and runs no code."""

    def __init__(self, chip):
        self.chip = chip
        self.words = {CPUID: 0x410CC200}
        self.port = {CSW: 0, TAR: 0, IDR: 0x04770021}
        self.select = 0
        self.is_halted = False

    def transfer(self, request, value):
        """One access to the debug port or the memory port. `value` is None for a read."""
        address = request & 0xC
        if request & 1 and self.select >> 24 == 1:
            return self._access_control_port(self.select & 0xF0 | address, value)
        if request & 1 and self.chip.is_locked:
            return 0
        if request & 1:
            return self._access_port(self.select & 0xF0 | address, value)
        if address == 8 and value is not None:
            self.select = value
        return {0: 0x0BB11477, 4: 0xF0000000}.get(address, 0)  # its id; powered up

    def _access_control_port(self, register, value):
        if (register, value) == (ERASEALL, 1):
            self.chip.erase_all()
        return {IDR: 0x02880000, APPROTECTSTATUS: not self.chip.is_locked}.get(register, 0)

    def _access_port(self, register, value):
        if register == DRW:
            address = self.port[TAR]
            self.port[TAR] += 1 << (self.port[CSW] & 7) if self.port[CSW] & 0x30 else 0
            return self._access_memory(address & ~3, value)
        if register & 0xF0 == 0x10:
            return self._access_memory(self.port[TAR] & ~0xF | register & 0xC, value)
        if value is not None:
            self.port[register] = value & ~0x20 if register == CSW else value  # no packed transfers
        return self.port.get(register, 0)

    def _access_memory(self, address, value):
        in_flash = address < self.chip.flash_bytes
        if value is None:
            if in_flash:
                return int.from_bytes(self.chip.flash[address : address + 4], "little")
            if address == DHCSR:
                return 0x10001 | self.is_halted * 0x20002
            is_register = address in self.chip.by_address
            return self.chip.read(address) if is_register else self.words.get(address, 0)
        if address == DHCSR:
            self.is_halted = bool(value & 2)
        elif address == AIRCR:
            self.is_halted = bool(self.words.get(0xE000EDFC, 0) & 1)  # DEMCR can catch the reset
        elif in_flash or address >> 12 in (0x4001E, 0x10001):  # NVMC, UICR
            self.chip.write(address, value, 4)
        else:
            self.words[address] = value
        return None


class DapLink(socketserver.BaseRequestHandler):
    def handle(self):
        while packet := self.request.recv(64):
            self.request.send((packet[:1] + self._answer(packet)).ljust(64, b"\0"))

    def _answer(self, packet):
        if packet[0] == INFO:
            text = INFORMATION.get(packet[1], b"")
            return bytes([len(text)]) + text
        if packet[0] == TRANSFER:
            return bytes([packet[2], 1]) + self._transfer(packet[2], io.BytesIO(packet[3:]))
        return b"\x01" if packet[0] == CONNECT else b"\x00"

    def _transfer(self, count, requests):
        words = b""
        for _ in range(count):
            (request,) = requests.read(1)
            if request & 2:
                words += struct.pack("<I", self.server.target.transfer(request, None))
            else:
                self.server.target.transfer(request, *struct.unpack("<I", requests.read(4)))
        return words
