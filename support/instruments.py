"""A SCPI meter, an MT-SICS balance and a self-printing gauge, each on a pty of its own."""

import os
import select
import threading
import time
import tty
from collections import deque


def on_the_wire(text, parity):
    """7-bit characters, as a port of 8 data bits sees them. `parity` is E, O, or N for 7N2."""
    odd = [bin(byte).count("1") % 2 for byte in text.encode()]
    eighth = {"E": odd, "O": [1 - bit for bit in odd], "N": [1] * len(odd)}[parity]
    return bytes(byte + 128 * bit for byte, bit in zip(text.encode(), eighth, strict=True))


class MockInstrument:
    """`measure` gives the true value. `replies` holds answers to give first; None is silence."""

    period = None
    parity = None
    """With E, O or N it has 7 data bits, and is deaf to a character whose eighth bit is wrong."""

    def __init__(self, measure):
        self.measure = measure
        self.replies = deque()
        self.received = []
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)

    def answer(self, command):
        """The reply to one command, or None."""

    def reading(self):
        return self.replies.popleft() if self.replies else self.format(self.measure())

    def send(self, line):
        if line is not None and select.select([], [self._master], [], 0)[1]:
            self.write(line + "\r\n")

    def write(self, text):
        os.write(self._master, on_the_wire(text, self.parity) if self.parity else text.encode())

    def _read(self):
        data = os.read(self._master, 256)
        if not self.parity:
            return data
        sound = (byte for byte in data if on_the_wire(chr(byte % 128), self.parity)[0] == byte)
        return bytes(byte % 128 for byte in sound)

    def _serve(self):
        unfinished = b""
        while not self._stop.is_set():
            if select.select([self._master], [], [], self.period or 0.02)[0]:
                *commands, unfinished = (unfinished + self._read()).split(b"\n")
                for command in commands:
                    self.received.append(command.decode().strip())
                    self.send(self.answer(self.received[-1]))
            elif self.period:
                self.send(self.reading())


class MockMeter(MockInstrument):
    """Like a 34401A, it measures only in remote mode, and answers a wrong command with silence.

    `settings` holds its answers to other queries, such as {"UNIT:TEMP?": "F"}.
    """

    identity = "ACME,DMM-65,SN0042,1.07"

    def __init__(self, measure, settings=None, seconds=0):
        super().__init__(measure)
        self.errors = deque()
        self.settings = {"CONF?": '"NONE"', "UNIT:TEMP?": "C", "UNIT:PRES?": "KPA"}
        self.settings |= settings or {}
        self.remote = False
        self._seconds = seconds

    def format(self, value):
        return f"{value:+.8E}"

    def answer(self, command):
        command = command.upper()
        if command == "*IDN?":
            return self.identity
        if command == "SYST:ERR?":
            return self.errors.popleft() if self.errors else '+0,"No error"'
        if self.settings.get(command) is not None:
            return self.settings[command]
        if command == "*CLS":
            self.errors.clear()
        elif command in ("SYST:REM", "SYST:LOC"):
            self.remote = command == "SYST:REM"
        elif not (command == "READ?" or (command.startswith("MEAS") and "?" in command)):
            self.errors.append('-113,"Undefined header"')
        elif not self.remote:
            self.errors.append('+550,"Command not allowed in local"')
        else:
            time.sleep(self._seconds / 2)
            reading = self.reading()
            time.sleep(self._seconds / 2)
            return reading
        return None


class MockFluke45(MockInstrument):
    """Ends each command with a prompt, and is slow enough for that to follow the next command."""

    identity = "FLUKE, 45, 1234567, 1.7 D2.0"
    echoes = False

    def format(self, value):
        return f"{value:+.4E}"

    def answer(self, command):
        time.sleep(0.01)
        if self.echoes:
            self.send(command)
        if command in ("*IDN?", "VAL1?"):
            self.send(self.identity if command == "*IDN?" else self.reading())
            time.sleep(0.01)
        return "=>" if command in ("*IDN?", "VAL1?", "*CLS") else "?>"


class MockBalance(MockInstrument):
    identity = "XB204 220.0000 g, serial number B0123456789"

    def __init__(self, measure, unit="g"):
        super().__init__(measure)
        self.unit = unit
        self.stable = True

    def format(self, value):
        return f"S {'S' if self.stable else 'D'} {value:10.4f} {self.unit}"

    def answer(self, command):
        if command in ("S", "SI"):
            return self.reading()
        return {"I2": 'I2 A "XB204 220.0000 g"', "I4": 'I4 A "B0123456789"'}.get(command, "ES")


class MockPrinter(MockInstrument):
    """Prints `template` with the value, every `period` seconds."""

    def __init__(self, measure, template="{:.3f} kPa", period=0.005):
        super().__init__(measure)
        self.format = template.format
        self.period = period
