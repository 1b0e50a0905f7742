"""A fake chip whose register map is its maker's SVD file.

It enforces clock gates, unlock keys, busy and overrun flags, and erasing before writing.
Subclasses know registers and bits only by name, so a driver with a wrong address or bit fails.
They add behavior in methods named `read_PERIPHERAL_REGISTER` and `write_PERIPHERAL_REGISTER`.
"""

import re
from functools import cache

from pyocd.debug.svd.loader import SVDFile

ERASED = 0xFF
BUSY_POLLS = 3


@cache
def _peripherals(svd_name):
    svd = SVDFile.from_builtin(svd_name)
    svd.load()
    return {peripheral.name: peripheral for peripheral in svd.device.peripherals}


class Register:
    """`register["FIELD"]` reads and writes a field."""

    def __init__(self, name, value=0, fields=()):
        self.name = re.sub(r"[][]", "", name)
        self.value = self.reset_value = value
        self.fields = {field.name: field for field in fields}

    def _mask(self, name):
        return (2 ** self.fields[name].bit_width - 1) << self.fields[name].bit_offset

    def field_of(self, value, name):
        return (value & self._mask(name)) >> self.fields[name].bit_offset

    def __getitem__(self, name):
        return self.field_of(self.value, name)

    def __setitem__(self, name, bits):
        self.value = self.value & ~self._mask(name) | int(bits) << self.fields[name].bit_offset

    def meaning(self, name):
        """The SVD file's name for the field's present value."""
        return {e.value: e.name for e in self.fields[name].enumerated_values}[self[name]]

    def reserved_bits_set_by(self, value):
        return bool(self.fields) and value & ~self.reset_value & ~sum(map(self._mask, self.fields))


class Chip:
    svd: str
    peripherals: tuple[str, ...]
    serial: str
    flash_start: int
    flash_bytes: int

    def __init__(self):
        self.by_address, self.by_name = {}, {}
        for name in self.peripherals:
            peripheral = _peripherals(self.svd)[name]
            for entry in peripheral.registers:
                register = Register(f"{name}_{entry.name}", entry.reset_value or 0, entry.fields)
                self.add(peripheral.base_address + entry.address_offset, register)
        # The SVD files leave out the core: these are from the Armv7-M manual.
        for address, name in {
            0xE000E010: "SYST_CSR",
            0xE000E014: "SYST_RVR",
            0xE000E018: "SYST_CVR",
            0xE000EDFC: "DEMCR",
            0xE0001000: "DWT_CTRL",
            0xE0001004: "DWT_CYCCNT",
        }.items():
            self.add(address, Register(name))
        self.flash = bytearray(b"\x5a" * self.flash_bytes)
        self.flash_busy = self.serial_busy = 0
        self.sent = bytearray()

    def add(self, address, register):
        self.by_address.setdefault(address, register)
        self.by_name[register.name] = register

    def __getitem__(self, name):
        return self.by_name[name]

    def interrupt_number(self, peripheral):
        return _peripherals(self.svd)[peripheral].interrupts[0].value

    def read(self, address):
        register = self._register_at(address)
        before = register.value
        answer = getattr(self, f"read_{register.name}", lambda: None)()
        return before if answer is None else answer

    def write(self, address, value, size):
        if 0 <= address - self.flash_start < self.flash_bytes:
            assert address % size == 0, "an unaligned write to flash"
            self.write_flash(address - self.flash_start, value.to_bytes(size, "little"))
            return
        register = self._register_at(address)
        assert size == 4, f"a narrow write to {register.name}"
        assert not register.reserved_bits_set_by(value), f"reserved bits of {register.name}"
        if behavior := getattr(self, f"write_{register.name}", None):
            behavior(value)
        else:
            register.value = value

    def erase(self, offset, size):
        assert offset + size <= self.flash_bytes, "an erase past the end of flash"
        self.flash[offset : offset + size] = bytes([ERASED]) * size
        self.flash_busy = BUSY_POLLS

    def program(self, offset, data):
        assert not self.flash_busy, "a write to flash while it is busy"
        assert set(self.flash[offset : offset + len(data)]) == {ERASED}, "a write before an erase"
        self.flash[offset : offset + len(data)] = data
        self.flash_busy = BUSY_POLLS

    def poll_flash(self):
        """Whether the flash is still busy."""
        self.flash_busy = max(self.flash_busy - 1, 0)
        return self.flash_busy > 0

    def transmit(self, byte):
        assert not self.serial_busy, "a byte was sent over the one before"
        self.sent.append(byte)
        self.serial_busy = BUSY_POLLS

    def poll_serial(self):
        """Whether the transmitter is still busy."""
        self.serial_busy = max(self.serial_busy - 1, 0)
        return self.serial_busy > 0

    def run(self, cycles):
        if self["DEMCR"].value >> 24 & 1 and self["DWT_CTRL"].value & 1:
            self["DWT_CYCCNT"].value += cycles

    def _register_at(self, address):
        assert address in self.by_address, f"there is no register at {address:#x}"
        return self.by_address[address]
