"""The units that instruments show, and the ways in which they spell them."""

import re
from typing import NamedTuple

# Each entry is a unit's usual symbol, then its other spellings.
_KINDS = {
    "temperature": "°C C ℃ degC CEL celsius; °F F ℉ degF FAR fahrenheit; K °K kelvin",
    "pressure": "Pa pascal; hPa mbar millibar mb; kPa kilopascal; mPa; MPa; bar; psi; atm; "
    "Torr mmHg; mTorr; cmHg; inHg; inH2O inWC; ftH2O; mmH2O mmWC; cmH2O; mH2O; kgf/cm2 kg/cm2",
    "mass": "µg ug; mg; g gram grams; kg kilogram kilograms; t; lb lbs; oz; ozt; ct; dwt; GN; "
    "tl; mom; pcs PC",
    "force": "N newton newtons; mN; kN; MN; kgf; lbf; Nm",
    "voltage": "V volt volts; mV; µV uV; nV; kV",
    "current": "A amp amps; mA; µA uA; nA",
    "electrical": "Ω \N{OHM SIGN} ohm ohms OHM4W; kΩ kohm kohms; mΩ mohm mohms; MΩ Mohm Mohms; "
    "W; mW; kW; MW; Hz; mHz; kHz; MHz",
    "other": "% %RH percent; ppm; ppb; m; cm; mm; µm um; nm; in; lx lux; rpm; "
    "L/min lpm; mL/min; slm slpm; sccm",
}
# What a pressure is measured against, and which part of a voltage or a current is measured.
_DATUMS = {"a": "a", "abs": "a", "absolute": "a", "g": "g", "gauge": "g", "gage": "g", "rel": "g"}
_DATUMS |= {"d": "d", "diff": "d", "differential": "d"}
_COUPLINGS = {"dc": "DC", "ac": "AC", "rms": "AC", "acdc": "AC+DC", "ac+dc": "AC+DC"}
_MODES = {"pressure": _DATUMS, "voltage": _COUPLINGS, "current": _COUPLINGS}


class _Unit(NamedTuple):
    kind: str = ""
    scale: str = ""
    """Its symbol without the mode, such as psi."""
    mode: str = ""
    """Such as the g of psig, or the AC of VAC."""


def _spellings() -> dict[str, _Unit]:
    plain = {
        spelling: _Unit(kind, entry.split()[0])
        for kind, entries in _KINDS.items()
        for entry in entries.split("; ")
        for spelling in entry.split()
    }
    found = {}
    for spelling, unit in plain.items():
        for word, mode in _MODES.get(unit.kind, {}).items():
            found[spelling + word] = unit._replace(mode=mode)
            if word in _COUPLINGS:
                found[word + spelling] = unit._replace(mode=mode)
    # Keithley's N says that the reading is normal, and is not nano.
    normal = {f"N{name.upper()}": found[name] for name in ("Vdc", "Adc", "dcV", "acV")}
    return found | plain | normal


def _folded(spelling: str) -> str:
    """The first letter keeps its case, which is all that sets milli apart from mega."""
    return spelling[:1] + spelling[1:].lower()


_UNITS = {_folded(spelling): unit for spelling, unit in _spellings().items()}
_UNITS_IN_ANY_CASE = {spelling.lower(): unit for spelling, unit in reversed(_UNITS.items())}


def _find(spelling: str) -> _Unit:
    word = re.sub(r"[ _()\[\]]", "", spelling).replace("\N{GREEK SMALL LETTER MU}", "µ")
    word = re.sub(r"^[º˚'\u2018\u2019*]", "°", word)
    return _UNITS.get(_folded(word)) or _UNITS_IN_ANY_CASE.get(word.lower(), _Unit())


def symbol(spelling: str) -> str:
    """The usual symbol, or "" for a word that is no known unit. Plain volts and amps are DC."""
    unit = _find(spelling)
    return unit.scale + ("" if unit.mode == "DC" else unit.mode)


def kind(spelling: str) -> str:
    """What the unit measures, such as "temperature", or ""."""
    return _find(spelling).kind


def differ(shown: str, expected: str) -> bool:
    """Whether both are known units, and what is shown can't be taken for what is expected.

    Most gauges show plain psi whatever it is measured against, which contradicts nothing.
    """
    if kind(shown) == "pressure" and symbol(shown) == _find(expected).scale:
        return False
    return bool(symbol(shown) and symbol(expected)) and symbol(shown) != symbol(expected)


def with_mode(unit: str, word: str) -> str:
    """The unit in the mode that the word names, such as bara for bar and ABS. Else ""."""
    return symbol(unit + word) if word.lower() in _MODES.get(kind(unit), {}) else ""


def contradicts(label: str, shown: str, expected: str) -> bool:
    """Whether a word of a number's label names another mode, or unit if none is `shown`."""
    wanted = _find(expected)
    if len(label) > 1 and (mode := _MODES.get(wanted.kind, {}).get(label.lower())):
        return mode != (wanted.mode or (mode if wanted.kind == "pressure" else "DC"))
    # Most letters name a quantity, as V does whether it is in volts or millivolts.
    is_unit = len(label) > 1 or label in "CFKcfg"
    return is_unit and not shown and kind(label) == wanted.kind and not may_be_same(label, expected)


def narrows(shown: str, expected: str) -> bool:
    """Whether it is the expected unit with a mode added, as psia is to psi."""
    return bool(_find(shown).mode) and _find(shown)._replace(mode="") == _find(expected)


def may_be_same(one: str, other: str) -> bool:
    """Whether they are one unit, but for a mode that either leaves unsaid."""
    first, second = _find(one), _find(other)
    return first.scale == second.scale and len({first.mode, second.mode} - {""}) < 2
