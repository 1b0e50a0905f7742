"""The words and signs by which instruments say what their reading is worth."""

import re

OVERLOAD = re.compile(
    # OL is A&D's and Fluke's.
    r"(?i:\b(O\.?L|0\.L|OVLD?|OVR|O(VER)?FLO?W?|(OVER|UNDER)([ _-]?(LOAD|RANGE|FLOW|CAP|WEIGHT))?"
    r"|OUT OF RANGE)\b(?![=:] *0\b))"
    # `S +` is MT-SICS. H, L, High and Low alone are Sartorius's.
    r"|(?i:^(SI? *[-+]|(Stat +)?(H|L|High|Low))$)"
    # Radwag marks the weight with ^ or v, and Keithley puts O before the function.
    r"|^(SU?I? *)?[\^v][-+ \d.,]*[^\s\d]*$|^O([AD]C[VAI]|OHM)"
    # A bound, as in T=>1370 or <0.1, is no value.
    r"|[=:] *>[-+]?[\d.]|< *[-+]?[\d.][^>]*$"
)
# `E 12` is Sartorius's, `EC,E01` A&D's, and ES, ET and EL are MT-SICS. `err=0` is no error.
ERROR = re.compile(
    r"\b(ERR(OR)?|FAULT|FAIL(ED|URE)?|INVALID)(?![a-z])(?![=:] *0\b)"
    r"|^(E[ -]?\d+|EC,.*|E[STL]|-\d{3}, *\"?[a-z].*)$"
    r"|\b(valid|ok)\"? *[=:] *(0|false|no)\b",
    re.IGNORECASE,
)
HELD = re.compile(r"\b(HOLD|HELD|FROZEN|STALE)\b(?!\"? *[=:] *(0|false|off)\b)", re.IGNORECASE)
UNSTABLE = re.compile(
    # `S D` and SD are MT-SICS, US is A&D's, NR Fluke's "not ready", and ? Ohaus's and Radwag's.
    r"^(S ?D|US|NR)\b|\?"
    r"|(?i:\b(unstable|motion|moving|dynamic|settling|busy|wait|warm(ing)?[ -]?up"
    r"|not[ _](ready|stable))\b(?!\"? *[=:] *(0|false|no)\b)"
    r"|\b(stable|ready)\"? *[=:] *(0|false|no)\b)"
)
UNSTABLE_FLAGS = frozenset({"U", "US", "M", "MO", "MOT", "NR"})
"""They follow a number. Before one, a single letter is a label."""
HARMLESS = re.compile(
    # Gross, net and tare; stable and ready; and the commands that balances repeat.
    r"[GNTB]|G[SR]|NT|TR|PT|QT|WT|S[DTIU]?|SUI|R|(?i:gross|net|tare|ok|stable|ready|normal|none)"
)
