"""How names, labels and units are compared, given that people spell them in many ways."""

import re
import unicodedata
from collections.abc import Callable, Sequence

UNIT = (
    r"(?:[pnuµμmckMh]?(?:[VA](?i:[ad]c)|(?:Pa|bar)[agd]"
    r"|V|A|W|Wh|Ah|Hz|Pa|N|Nm|J|T|F|H|g|m|s|l|L|bar|[Oo]hms?|Ω|rad)"
    r"|GHz|GPa|[°º*']?[CFK]"
    r"|(?i:deg ?[CF]?|celsius|kelvin|volts?|amps?|rpm|psi[agd]?|lbs?|lbf|lux|lx|ppm|ppb"
    r"|dbm?|dps|sec|seconds|min|h|in|ft|mph|kph|counts?|lsb|raw|pct|percent|units?)|°|% ?RH|%)"
    r"(?:/\w+)?(?:\^?[23²³])?"
)
"""Matches the units that sensor logs commonly carry."""

_UNIT = re.compile(UNIT)
# Case is all that sets milli apart from mega. MV and MBAR are only a header in capitals.
_MEGA = re.compile(r"M(?i:Pa|W|Hz|N|J|Ω|ohm)")
_BRACKETED = re.compile(r"(.*?)\s*(?:\(([^()]*)\)|\[([^\[\]]*)\])")
_PLAIN_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d【】\u3014\u3015{}<>", "()[]" + "()" * 4)
_LOGARITHM = re.compile(r"\s*log\s*\(\s*(.*\S)\s*\)\s*", re.IGNORECASE)
_AFTER_A_MARK = re.compile(rf"(.+?)(?:, ?| / | in |/(?=°))({UNIT})(?: \(.*\))?")


def folded(text: str) -> str:
    """`text` without its letter case, character widths and spare spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def words(name: str) -> list[str]:
    """The words of a name, whether spaces, underscores or capitals divide them."""
    return re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)))


def skeleton(name: str) -> str:
    """The letters and digits of a name, and a last sign that sets `V+` apart from `V-`."""
    return "".join(words(name) + re.findall(r"[-+']$", name))


def label_key(label: str) -> str:
    return folded(label).rstrip(".")


def split_unit(name: str) -> tuple[str, str]:
    """`Load (kg)` or `Load, kg` as `Load` and `kg`. Only square brackets hold an unknown unit."""
    match = _BRACKETED.fullmatch(name.translate(_PLAIN_BRACKETS))
    if match and match[3] is not None:
        return match[1], match[3].strip()
    if match and _UNIT.fullmatch(unit := match[2].strip().replace("℃", "°C").replace("℉", "°F")):
        return match[1], unit
    if match := _AFTER_A_MARK.fullmatch(name):
        return match[1], match[2]
    return name, ""


def meant(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that was meant, in any letter case and with or without its unit."""
    spellings = {folded(each): own for own in names for each in (split_unit(own)[0], own)}
    return spellings.get(folded(name)) or spellings.get(folded(split_unit(name)[0]))


def under_logarithms(
    names: Sequence[str], is_column: Callable[[str, str], bool]
) -> tuple[list[str], tuple[int, ...]]:
    """With `ppm` for `log(ppm)`, and which of them were so. `is_column` is given both, and says
    whether the longer is a column's own name."""
    calls = enumerate(map(_LOGARITHM.fullmatch, names))
    inner = {index: call[1] for index, call in calls if call and not is_column(call[0], call[1])}
    return [inner.get(index, name) for index, name in enumerate(names)], tuple(inner)


def short_name(name: str) -> str:
    """A name without the remark that follows it, as in `Temp, outer probe (S/N 111)`."""
    return re.split(rf", |\s*[(\[]| - |/{UNIT}$", name.translate(_PLAIN_BRACKETS), maxsplit=1)[0]


def as_unit(cell: str) -> str:
    """The unit that a header cell consists of, if it does."""
    if _UNIT.fullmatch(cell):
        return cell
    match = _BRACKETED.fullmatch(cell)
    return (match[2] or match[3] or "") if match and not match[1] else ""


def same_unit(first: str, second: str) -> bool:
    def plain(unit: str) -> tuple[str, bool]:
        letters = re.sub(r"deg|[°*'\s]", "", folded(unit.replace("º", ""))).replace("μ", "u")
        return re.sub(r"(?<=[va])dc$", "", letters), bool(_MEGA.match(unit.strip()))

    return plain(first) == plain(second)
