"""The STM32F103 and STM32F4, by the rules of their manuals."""

from support.chips.chip import Chip, Register

KEYS = [0x45670123, 0xCDEF89AB]


class Stm32(Chip):
    flash_start = 0x08000000
    unique_id = bytes(range(1, 13))
    unique_id_address: int
    ports: str

    def __init__(self, serial=None):
        self.serial = serial or self.serial
        self.peripherals += (self.serial, *(f"GPIO{port}" for port in self.ports))
        super().__init__()
        for at in 0, 4, 8:
            word = int.from_bytes(self.unique_id[at : at + 4], "little")
            self.add(self.unique_id_address + at, Register(f"UID{at}", word))
        self.status, self.control = self[f"{self.serial}_SR"], self[f"{self.serial}_CR1"]
        self.keys, self.status_was_read, self.late_byte, self.data = [], False, None, 0
        setattr(self, f"read_{self.serial}_SR", self._read_status)
        setattr(self, f"read_{self.serial}_DR", self._read_data)
        setattr(self, f"write_{self.serial}_DR", self._write_data)

    def _register_at(self, address):
        register = super()._register_at(address)
        peripheral = register.name.split("_")[0]
        gates = {f"{peripheral}EN", f"{peripheral.replace('GPIO', 'IOP')}EN"}
        for enable in filter(lambda name: name.endswith("ENR"), self.by_name):
            for gate in gates & self[enable].fields.keys():
                assert self[enable][gate], f"{register.name} was used before its clock was on"
        return register

    def _pins(self):
        return [(port, number) for port in self.ports for number in range(16)]

    def tick_milliseconds(self):
        assert self["SYST_CSR"].value == 0b111
        return (self["SYST_RVR"].value + 1) * 1000 / self.hertz()

    def baud_rate(self):
        assert not any(self["RCC_CFGR"][divider] for divider in ("HPRE", "PPRE1", "PPRE2"))
        assert not any(self.control[field] for field in ("M", "PCE")), "the format must be 8N1"
        return self.hertz() / self[f"{self.serial}_BRR"].value

    def arrive(self, byte):
        assert self.control["UE"]
        assert self.control["RE"]
        if self.status["RXNE"]:
            self.status["ORE"] = 1
        else:
            self.data, self.status["RXNE"] = byte, 1

    def _read_status(self):
        self.status_was_read = True
        self.status["TXE"] = not self.poll_serial()
        return self.status.value

    def _read_data(self):
        if self.status_was_read:
            self.status["ORE"] = 0
        if self.late_byte is not None:  # It comes between the reads of SR and DR.
            self.arrive(self.late_byte)
        self.status["RXNE"], self.status_was_read, self.late_byte = 0, False, None
        return self.data

    def _write_data(self, value):
        assert self.control["UE"]
        assert self.control["TE"]
        self.transmit(value)

    def serial_interrupt_is_pending(self):
        return self.control["RXNEIE"] and (self.status["RXNE"] or self.status["ORE"])

    def flash_is_locked(self):
        return self["FLASH_CR"]["LOCK"]

    def write_FLASH_KEYR(self, key):
        self.keys.append(key)
        assert self.flash_is_locked(), "a key to unlocked flash is a bus error"
        assert self.keys == KEYS[: len(self.keys)], "a wrong key is a bus error"
        if self.keys == KEYS:
            self["FLASH_CR"]["LOCK"], self.keys = 0, []

    def read_FLASH_SR(self):
        self["FLASH_SR"]["BSY"] = self.poll_flash()
        return self["FLASH_SR"].value

    def write_FLASH_SR(self, value):
        self["FLASH_SR"].value &= ~value

    def write_FLASH_CR(self, value):
        assert not self.flash_is_locked(), "FLASH_CR was written while locked"
        assert not self.flash_busy, "FLASH_CR was written while the flash was busy"
        control = self["FLASH_CR"]
        control.value = value
        assert not control["MER"], "a mass erase"
        if control["STRT"]:
            assert not control["PG"]
            self.start_erase(control)
            control["STRT"] = 0


class Stm32f103(Stm32):
    svd = "STM32F103xx.svd"
    serial = "USART1"
    peripherals = ("RCC", "AFIO", "FLASH", "DBG")
    ports = "ABCD"
    flash_bytes = 64 * 1024
    unique_id_address = 0x1FFFF7E8
    id_register = "DBG_IDCODE"

    def write_RCC_CR(self, value):
        self["RCC_CR"].value = value
        self["RCC_CR"]["PLLRDY"] = self["RCC_CR"]["PLLON"]

    def write_RCC_CFGR(self, value):
        clocks = self["RCC_CFGR"]
        if clocks.field_of(value, "PLLMUL") != clocks["PLLMUL"]:
            assert not self["RCC_CR"]["PLLON"], "the PLL can't change while it runs"
        clocks.value = value
        assert clocks["SW"] == 0 or self["RCC_CR"]["PLLRDY"]
        clocks["SWS"] = clocks["SW"]

    def hertz(self):
        clocks = self["RCC_CFGR"]
        assert clocks["PLLSRC"] == 0
        hertz = {0: 8_000_000, 2: 4_000_000 * (clocks["PLLMUL"] + 2)}[clocks["SWS"]]
        assert hertz <= 24_000_000 * (1 + self["FLASH_ACR"]["LATENCY"]), "too few wait states"
        return hertz

    def serial_pins(self):
        """TX is the one alternate push-pull output, and RX the one pulled input."""
        changed = {}
        for port, number in self._pins():
            pins = self[f"GPIO{port}_CR{'LH'[number // 8]}"]
            setting = bool(pins[f"MODE{number}"]), pins[f"CNF{number}"]
            if setting != (False, 0b01):
                assert changed.setdefault(setting, (port, number)) == (port, number)
        tx, rx = changed.pop((True, 0b10)), changed.pop((False, 0b10))
        assert not changed, "the other pins must stay as they are"
        assert self[f"GPIO{rx[0]}_BSRR"][f"BS{rx[1]}"], "RX must be pulled up"
        return "P{}{}".format(*tx), "P{}{}".format(*rx)

    def pin_function(self):
        remap = self["AFIO_MAPR"]
        function, remap[f"{self.serial}_REMAP"] = remap[f"{self.serial}_REMAP"], 0
        assert remap.value == 0, "nothing else may be remapped"
        return function

    def start_erase(self, control):
        assert control["PER"]
        self.erase((self["FLASH_AR"].value - self.flash_start) // 1024 * 1024, 1024)

    def write_flash(self, offset, data):
        assert self["FLASH_CR"]["PG"]
        assert len(data) == 2, "the flash takes half-words only"
        self.program(offset, data)


class Stm32f4(Stm32):
    svd = "STM32F41x.svd"
    serial = "USART2"
    peripherals = ("RCC", "FLASH", "DBG")
    ports = "ABCDEG"
    sector_bytes = tuple(size * 1024 for size in (16, 16, 16, 16, 64, 128, 128, 128))
    flash_bytes = sum(sector_bytes)
    unique_id_address = 0x1FFF7A10
    id_register = "DBG_DBGMCU_IDCODE"

    def __init__(self, serial=None):
        super().__init__(serial)
        self["FLASH_SR"]["PGSERR"] = 1  # as a debugger may leave it

    def hertz(self):
        assert self["RCC_CFGR"].value == 0
        return 16_000_000

    def _alternate_pins(self):
        """Each pin that has an alternate function other than debugging, and that function."""
        functions = {}
        for port, number in self._pins():
            half = "LH"[number // 8]
            function = self[f"GPIO{port}_AFR{half}"][f"AFR{half}{number}"]
            if self[f"GPIO{port}_MODER"][f"MODER{number}"] == 0b10 and function:
                assert self[f"GPIO{port}_PUPDR"][f"PUPDR{number}"] == 1
                functions[f"P{port}{number}"] = function
        assert (self["GPIOA_MODER"]["MODER13"], self["GPIOA_MODER"]["MODER14"]) == (2, 2)
        return functions

    def serial_pins(self):
        """In the order of their names: both are set up alike."""
        return tuple(self._alternate_pins())

    def pin_function(self):
        (function,) = set(self._alternate_pins().values())
        return function

    def _check_operation(self):
        assert not self["FLASH_SR"]["PGSERR"], "an old error blocks the operation"
        assert self["FLASH_CR"]["PSIZE"] == 2

    def start_erase(self, control):
        self._check_operation()
        assert control["SER"]
        self.erase(sum(self.sector_bytes[: control["SNB"]]), self.sector_bytes[control["SNB"]])

    def write_flash(self, offset, data):
        self._check_operation()
        assert self["FLASH_CR"]["PG"]
        assert len(data) == 4, "the write must be as wide as PSIZE"
        self.program(offset, data)
