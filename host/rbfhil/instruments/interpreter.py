"""Lines as readings, if they are what the outputs need, and of a kind with those before them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rbfhil.instruments import units
from rbfhil.instruments.readings import Reading, ReadingError, parse

# Loggers send such a number for "no value". 999.9 is too usual a reading to be among them.
_NINES = re.compile(r"(-9{3,}|9{4,})\.(0|9+)")
# Nines are believed if the reading before was within this share of them.
_NEAR_SHARE = 0.1


class Interpreter:
    def __init__(
        self, fields: tuple[int, ...], ignored: Sequence[str], expected_units: Sequence[str] | None
    ) -> None:
        """With no `expected_units`, the first reading sets their number and what they are."""
        self._fields, self.ignored = fields, ignored
        self.expected_units = None if expected_units is None else list(expected_units)
        self._names_units = False
        self._first: Reading | None = None
        self._latest: Reading | None = None

    def parse(self, line: str, time: float, decimal_comma: bool = True) -> Reading:
        return parse(line, time, self._fields, decimal_comma, self.ignored)

    def checked(self, reading: Reading) -> Reading:
        self._check_units(reading)
        self._check_nines(reading)
        # Several makers' balances drop the unit while the weight moves.
        dropped_unit = self._names_units and not any(reading.units)
        self._names_units |= any(reading.units)
        if dropped_unit or not reading.stable:  # The mark of that is a change of shape too.
            return replace(reading, stable=False)
        self._first = self._first or reading
        if reading.shape == self._first.shape:
            return reading
        problem = (
            f"the instrument sent {reading.line!r} after {self._first.line!r}, so its numbers may "
            "not mean the same. Set it to send one kind of line"
        )
        return Reading(reading.time, problem=problem, is_other_kind=True)

    def _check_units(self, reading: Reading) -> None:
        if self.expected_units is None:
            self.expected_units = list(reading.units)
        if len(reading.values) != len(self.expected_units):
            numbers = ", ".join(f"{value:g}" for value in reading.values)
            raise ReadingError(
                f"the instrument sent {len(reading.values)} numbers ({numbers}) for "
                f"{len(self.expected_units)} outputs. --reference-field says which to take"
            )
        for index, (value, shown) in enumerate(zip(reading.values, reading.units, strict=True)):
            expected = self.expected_units[index]
            if units.differ(shown, expected) and units.narrows(shown, expected):
                raise ReadingError(
                    f"the instrument reads {value:g} {shown}, and {expected} need not be the same. "
                    f"If it is, add --reference-unit {shown}"
                )
            if units.differ(shown, expected):
                raise ReadingError(
                    f"the instrument reads {value:g} {shown}, and should read in {expected}. "
                    "Set its unit"
                )
            for label in reading.labels[index] if reading.labels else ():
                if units.contradicts(label, shown, expected):
                    raise ReadingError(
                        f"the instrument sent {reading.line!r}, and should read in {expected}. "
                        f"Set its unit, or if {label} is only a name, add --reference-ignore "
                        "with that name"
                    )
            if shown and not units.symbol(expected):
                self.expected_units[index] = shown  # Whatever it is, it must not change.

    def _check_nines(self, reading: Reading) -> None:
        for index, value in enumerate(reading.values):
            before = self._latest.values[index] if self._latest else 0
            if _NINES.fullmatch(str(value)) and abs(value - before) > _NEAR_SHARE * abs(value):
                raise ReadingError(
                    f"the instrument sent {reading.line!r}, whose nines may stand for no value. "
                    "If it is a true reading, move it by a digit"
                )
        self._latest = reading
