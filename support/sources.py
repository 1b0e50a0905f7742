"""A pressure controller and a chamber that speak SCPI, each on a pty of its own."""

import math
import os
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

from rbfhil.instruments.sources import Source
from support.instruments import MockInstrument


class MockSource(MockInstrument):
    """While its output is on it approaches its setpoint, and otherwise `rest`.

    It has the time constant `lag`, by the clock `now`. It calls `moved` with its value whenever a
    command finds that changed, before it answers. `received` is the log of what it was sent.

    To make it fail: add to `errors`; map the start of a command to its error in `refuses`; set
    `silent`; or `vanish`. `before` is called with each command, and may do any of those.
    """

    def __init__(self, moved=None, lag=0.0, now=time.monotonic):
        super().__init__(lambda: self.value)
        self.moved, self.lag, self.now = moved, lag, now
        self.value = self.setpoint = self.rest
        self.on = self.silent = False
        self.errors = deque()
        self.refuses = {}
        self.before = lambda command: None
        self._then = now()
        self._present = True
        # A name that outlasts the pty, as a USB adapter's does.
        self._link = Path(tempfile.mkdtemp(), "port")
        self._link.symlink_to(self.port)
        self.port = str(self._link)

    def __exit__(self, *_):
        self.vanish()
        self._link.parent.rmdir()

    def source(self, sets, **keys):
        """The `[[source]]` that works it."""
        usual = {
            "port": self.port,
            "start": ("OUTP 1",),
            "set": f"SOUR:{self.quantity} {{value}}",
            "read": f"SENS:{self.quantity}?",
            "safe": (f"SOUR:{self.quantity} {self.rest:g}", "OUTP 0"),
            "min": self.limits[0],
            "max": self.limits[1],
        }
        return Source(sets=sets, **usual | keys)

    @property
    def is_safe(self):
        return not self.on and self.setpoint == self.rest

    def vanish(self):
        """As when its cable is pulled. It keeps its state."""
        if self._present:
            self._present, self.silent = False, True
            self._stop.set()
            if threading.current_thread() is not self._thread:
                self._thread.join()
            self._link.unlink()
            os.close(self._master)
            os.close(self._slave)

    def come_back(self):
        self._thread.join()
        name, received = self.port, self.received
        MockInstrument.__init__(self, self.measure)
        self._link.symlink_to(self.port)
        self.port, self.received, self._present, self.silent = name, received, True, False
        self._thread.start()

    def format(self, value):
        return f"{value:.{self.decimals}f}"

    def answer(self, command):
        self.before(command)
        if self.silent:
            return None
        self._advance()
        reply = self._obey(command.upper().lstrip(":"))
        self._advance()
        return reply

    def _advance(self):
        then, self._then = self._then, self.now()
        goal = self.setpoint if self.on else self.rest
        left = math.exp((then - self._then) / self.lag) if self.lag else 0.0
        before, self.value = self.value, goal + (self.value - goal) * left
        if self.moved and self.value != before:
            self.moved(self.value)

    def _obey(self, command):
        header, _, argument = command.partition(" ")
        if refusals := [said for start, said in self.refuses.items() if command.startswith(start)]:
            self.errors.extend(refusals)
        elif header == "*IDN?":
            return self.identity
        elif header == "SYST:ERR?":
            return self.errors.popleft() if self.errors else '0,"No error"'
        elif header == f"SENS:{self.quantity}?":
            return self.reading()
        elif header == f"UNIT:{self.quantity}?":
            return self.unit
        elif header == f"UNIT:{self.quantity}":
            self.unit = argument
        elif header == f"SOUR:{self.quantity}":
            if self.limits[0] <= float(argument) <= self.limits[1]:
                self.setpoint = float(argument)
            else:
                self.errors.append('-222,"Data out of range"')
        elif header == "OUTP":
            self.on = argument in ("1", "ON")
        elif header == "*CLS":
            self.errors.clear()
        elif header not in ("SYST:REM", "SYST:LOC"):
            self.errors.append('-113,"Undefined header"')
        return None


class MockPressureController(MockSource):
    """Like a Druck PACE, it repeats a query's header before the answer."""

    identity = "ACME,PC-700,SN0107,2.00"
    quantity, unit, decimals = "PRES", "KPA", 4
    rest, limits = 0.0, (0.0, 700.0)

    def answer(self, command):
        reply = super().answer(command)
        header = command.upper().lstrip(":").rstrip("?")
        return reply and f"{':' * (header[0] != '*')}{header} {reply}"


class MockChamber(MockSource):
    identity = "ACME,TC-40,SN0033,1.4"
    quantity, unit, decimals = "TEMP", "C", 2
    rest, limits = 25.0, (-40.0, 125.0)
