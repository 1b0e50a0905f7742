"""The nRF51822 and nRF52833, by the rules of their manuals."""

from support.chips.chip import Chip, Register

FIFO_BYTES = 6


class Nrf5(Chip):
    serial = "UART0"
    flash_start = 0
    unique_id = bytes(range(1, 9)) + bytes(4)
    page_bytes: int
    ports: tuple[str, ...]
    pin_select: str
    is_locked = False

    def __init__(self):
        super().__init__()
        self.fifo = []
        self["FICR_DEVICEID0"].value = 0x04030201
        self["FICR_DEVICEID1"].value = 0x08070605

    def write_CLOCK_TASKS_HFCLKSTART(self, value):
        self["CLOCK_EVENTS_HFCLKSTARTED"].value = value

    def tick_milliseconds(self):
        assert self["TIMER1_TASKS_START"].value
        assert self["TIMER1_SHORTS"]["COMPARE0_CLEAR"]
        assert self["TIMER1_INTENSET"]["COMPARE0"]
        assert self["TIMER1_CC0"].value < 2**16
        return self["TIMER1_CC0"].value * 2 ** self["TIMER1_PRESCALER"]["PRESCALER"] / 16_000

    def baud_rate(self):
        assert self["CLOCK_EVENTS_HFCLKSTARTED"].value, "the UART needs the crystal"
        return int(self["UART0_BAUDRATE"].meaning("BAUDRATE").removeprefix("Baud"))

    def serial_pins(self):
        tx, rx = (divmod(self[self.pin_select + name].value, 32) for name in ("TXD", "RXD"))
        output, input_ = (self[f"{self.ports[port]}_PIN_CNF{pin}"] for port, pin in (tx, rx))
        assert output.meaning("DIR") == "Output"
        assert self[f"{self.ports[tx[0]]}_OUTSET"][f"PIN{tx[1]}"], "the line must idle high"
        assert [*map(input_.meaning, ("DIR", "INPUT", "PULL"))] == ["Input", "Connect", "Pullup"]
        return "P{}.{:02}".format(*tx), "P{}.{:02}".format(*rx)

    def write(self, address, value, size):
        if address in self.by_address and self.by_address[address].name.startswith(self.pin_select):
            assert not self["UART0_ENABLE"].value, "pins may change only while the UART is off"
        super().write(address, value, size)

    def _start(self, task):
        assert self["UART0_ENABLE"].meaning("ENABLE") == "Enabled"
        self[task].value = 1

    def write_UART0_TASKS_STARTTX(self, _):
        self._start("UART0_TASKS_STARTTX")

    def write_UART0_TASKS_STARTRX(self, _):
        self._start("UART0_TASKS_STARTRX")

    def write_UART0_TXD(self, value):
        assert self["UART0_TASKS_STARTTX"].value
        self.transmit(value)

    def read_UART0_EVENTS_TXDRDY(self):
        if not self["UART0_EVENTS_TXDRDY"].value and self.serial_busy and not self.poll_serial():
            self["UART0_EVENTS_TXDRDY"].value = 1

    def arrive(self, byte):
        assert self["UART0_TASKS_STARTRX"].value
        if len(self.fifo) == FIFO_BYTES:
            self["UART0_ERRORSRC"]["OVERRUN"] = self["UART0_EVENTS_ERROR"].value = 1
            return
        self.fifo.append(byte)
        self["UART0_EVENTS_RXDRDY"].value |= len(self.fifo) == 1

    def read_UART0_RXD(self):
        byte = self.fifo.pop(0)
        self["UART0_EVENTS_RXDRDY"].value |= bool(self.fifo)
        return byte

    def write_UART0_ERRORSRC(self, value):
        self["UART0_ERRORSRC"].value &= ~value

    def serial_interrupt_is_pending(self):
        enabled = self["UART0_INTENSET"]
        return any(self[f"UART0_EVENTS_{e}"].value and enabled[e] for e in ("RXDRDY", "ERROR"))

    def flash_is_locked(self):
        return self["NVMC_CONFIG"].meaning("WEN") == "Ren"

    def read_NVMC_READY(self):
        return int(not self.poll_flash())

    def write_NVMC_CONFIG(self, value):
        assert not self.flash_busy, "the mode changed while the flash was busy"
        self["NVMC_CONFIG"].value = value

    def write_NVMC_ERASEPAGE(self, address):
        assert self["NVMC_CONFIG"].meaning("WEN") == "Een"
        assert address % self.page_bytes == 0
        self.erase(address, self.page_bytes)

    def write_flash(self, offset, data):
        assert self["NVMC_CONFIG"].meaning("WEN") == "Wen"
        assert len(data) == 4, "the flash takes whole words only"
        self.program(offset, data)


class Nrf51(Nrf5):
    svd = "nrf51.svd"
    ports = ("GPIO",)
    peripherals = ("FICR", "CLOCK", "TIMER0", "TIMER1", "UART0", "NVMC", *ports)
    pin_select = "UART0_PSEL"
    flash_bytes, page_bytes = 256 * 1024, 1024
    id_register = "FICR_CODEPAGESIZE"
    count = 0

    def __init__(self):
        super().__init__()
        self.by_address = {a: r for a, r in self.by_address.items() if a < 0xE0000000}  # no SysTick

    def run(self, cycles):
        assert self["TIMER0_TASKS_START"].value
        assert self["TIMER0_BITMODE"].meaning("BITMODE") == "32Bit"
        self.count += cycles >> self["TIMER0_PRESCALER"]["PRESCALER"]

    def write_TIMER0_TASKS_CLEAR(self, _):
        self.count = 0

    def write_TIMER0_TASKS_CAPTURE0(self, _):
        self["TIMER0_CC0"].value = self.count


class Nrf52833(Nrf5):
    svd = "nrf52833.svd"
    ports = ("P0", "P1")
    peripherals = ("FICR", "UICR", "CLOCK", "TIMER1", "UART0", "NVMC", *ports)
    pin_select = "UART0_PSEL_"
    flash_bytes, page_bytes = 512 * 1024, 4096
    id_register = "FICR_INFO_PART"

    def __init__(self, build_code="A0", approtect=0xFFFFFFFF):
        super().__init__()
        self.add(0x40000558, Register("APPROTECT_DISABLE"))  # newer than this SVD file
        self["FICR_INFO_VARIANT"].value = int.from_bytes(f"AA{build_code}".encode(), "big")
        self["UICR_APPROTECT"].value = approtect
        self._is_hardened = build_code >= "B"
        self.power_up()

    def power_up(self):
        """Later revisions also need the firmware to repeat the setting, which is taken as done."""
        self.is_locked = self["UICR_APPROTECT"]["PALL"] != (0x5A if self._is_hardened else 0xFF)

    def erase_all(self):
        self.flash[:] = b"\xff" * self.flash_bytes
        self["UICR_APPROTECT"].value, self.is_locked = 0xFFFFFFFF, False

    def write_UICR_APPROTECT(self, value):
        assert self["NVMC_CONFIG"].meaning("WEN") == "Wen"
        self["UICR_APPROTECT"].value &= value
