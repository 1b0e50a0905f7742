"""Captures in which each value carries its name, as in `Thrust: 0.67lbs, RPM: 0`."""

import json
import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise

import numpy as np

from rbfhil.data.find.cells import kind_of
from rbfhil.data.find.pairing import FieldLine, likeliest_opener, marked_opener
from rbfhil.data.find.rows import RECURS, UNSPLIT, Row, RowSource
from rbfhil.data.find.stamps import DATE, STAMP, read_stamp
from rbfhil.data.names import UNIT, meant
from rbfhil.data.numbers import DASHES, read_quantity
from rbfhil.data.table import listed
from rbfhil.errors import InputError

LOG_LEVEL = r"<\w{3}> |[-\[ ]*(?:DEBUG|INFO|WARN|WARNING|ERROR)\b[-\]: ]*"

_LEAD = re.compile(
    rf"\W{{0,8}}(?:[IWEDV] \()?({STAMP}|\d+(?:\.\d+)?)(?![\w.])(?:,\d{{3}})?(?:{LOG_LEVEL})?"
)
_POINTED = r"[-+]?(?:0x[0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_SIGN_APART = rf"(?:[-+] +(?=\d)|[{DASHES}])"  # A scale pads between the sign and the digits.
_NUMBER = rf"{_SIGN_APART}?(?:[-+]?\d+,\d+(?![.,]?\d)|{_POINTED})"
_WORD = r"(?:[^\W\d_]|[%°*])[^\s,;|:=\"})\]]{0,9}"
# A word after a number is its unit if it is a known one, touches it, or plainly ends the field.
_UNIT = rf" ?{UNIT}(?![\w/^])|{_WORD}(?=\s)| ?{_WORD}(?=\s*(?:[,;|]|$)|\t|  )"
_SUFFIX = rf"(?:(?:{_UNIT})(?!\s*[:=]))?(?!\.?\w)"
_STATE = r"-?[^\W\d][\w/-]*(?=\s*(?:[,;|\"'}]|$)|\s+[^\s:=]+\s*[:=])"
_PLAINLY_A_NUMBER = r"-|\d+\.\d+(?![\d./-])|\d+(?:,|$)"  # This only saves time.
_FURTHER = re.compile(rf"(?:,\s*|\s+)(?=[-+.\d])({_POINTED}{_SUFFIX})")
_FIELD = re.compile(
    r"(?<!\w)(?P<name>[^\W\d](?:[\w.()\[\]/%°-]| (?! )){0,40}?)[\"']?\s*[:=]\s*[\"']?"
    rf"(?P<value>(?!{_PLAINLY_A_NUMBER})(?:{STAMP}|{DATE})|{_NUMBER}{_SUFFIX}|{_STATE}"
    r"|\d+[a-fA-F][0-9a-fA-F]*\b(?![-:.]))"  # Hexadecimal, so that it is refused by name.
)
# As ESPHome and openHAB log a sensor's new value.
_STATE_LINE = re.compile(
    r"""(?:['"](?P<name>[^'"]{1,80})['"]|(?<=[^'"][]:] )(?P<bare>\w[\w ./-]{0,40}?)):? """
    r"(?i:(?:sending |publishing |new )?state(?: is|:)?|>>|(?:changed|updated)(?: from .+?)? to) "
    rf"(?P<value>{_POINTED}|(?i:nan))(?![\w.,:-]) ?(?P<unit>(?!with )\S*)"
)
_LINES_PAIRED = 10_000
_GLUED = re.compile(rf"([^\W\d]+)([-+]?\d+(?:\.\d+)?)(?:{UNIT}(?![\w.+-]))?[\s,;]*")
_TELEPLOT = re.compile(
    rf">?(?P<name>[^\W\d][^:|>]*):(?:(?P<stamp>{_POINTED}):)?(?P<value>{_POINTED})"
    r"(?:§(?P<unit>[^|]*))?(?:\|(?P<flags>[\w,]*))?"
)
_CLOCK = "time"
"""The name given to a stamp at the start of the line."""
_TAG = ""
"""The name given to the words before the first field, as in `imu: x=1 y=2`."""
_AGAIN = "\n"
"""Sets a name apart from the same one earlier on its line."""
_WITHIN = "\t"
"""Joins the names of nested JSON objects."""

Record = dict[str, str]


def refuse_batches(sample: Sequence[str]) -> None:
    batch = re.compile(rf">?[^\W\d][^:|>]*:{_POINTED}:{_POINTED};{_POINTED}:")
    if any(map(batch.match, sample)):
        raise InputError(
            "its Teleplot lines hold several readings each, which can't be paired with those of "
            "the other names: log one reading to a line"
        )


def field_digits(sample: Sequence[str]) -> list[int]:
    """How many digits each line has in fields that recur."""
    records = list(map(_records, sample))
    names = _usual_names(list(chain.from_iterable(records)))
    values = ("".join(r.get(name, "") for r in line for name in names) for line in records)
    return [sum(map(str.isdigit, text)) for text in values]


def is_state_log(sample: Sequence[str]) -> bool:
    return 5 * sum(bool(_STATE_LINE.search(line)) for line in sample) > max(len(sample), 5 * RECURS)


def _as_field(line: str) -> str:
    """A state line as JSON, which can hold any name. The numbers on other lines are no readings."""
    if not (match := _STATE_LINE.search(line)):
        return line and UNSPLIT + line
    lead, field = _LEAD.match(line), {match["name"] or match["bare"]: _with_unit(match)}
    return f"{lead[0] if lead else ''} {json.dumps(field, ensure_ascii=False)}"


def field_source(
    written: Callable[[], Iterable[str]], sample: Sequence[str], first_field: str | None
) -> RowSource:
    has_states = is_state_log(sample)

    def lines() -> Iterable[str]:
        return map(_as_field, written()) if has_states else written()

    sample = list(map(_as_field, sample)) if has_states else sample
    records = [record for line in sample for record in _records(line)]
    names = _usual_names(records, any_rate=has_states)
    if not (readings := [name for name in names if name != _CLOCK]):
        raise InputError("it has no rows of numbers")
    # Such sensors each keep their own time. Their rows are joined by it, if it is fine enough.
    stamps = [(record.get(_CLOCK), *record) for record in records if record]
    keep_time = has_states and not first_field and 10 * len(set(stamps)) > 9 * len(stamps)
    takes_turns = _takes_turns(records, readings) and not keep_time
    leader = _leader(lines, readings, first_field) if takes_turns else None
    tags = _tags(records, readings)
    if len(tags) > 1:
        names.insert(0, _TAG)
    typical = [cells for _, cells in _rows(sample, names, leader, tags)]
    paths = [name.partition(_AGAIN)[0].split(_WITHIN) for name in names]
    leaves = Counter(path[-1] for path in paths)
    spelt = [path[-1] if leaves[path[-1]] == 1 else ".".join(path) for path in paths]
    layout = "named fields" + (f", each reading from {leader!r} on" if leader else "")
    return RowSource(
        lambda: _rows(lines(), names, leader, tags),
        typical,
        layout,
        names=spelt,
        own_rates=has_states,
    )


def _records(line: str) -> list[Record]:
    """A line's values by name: one record, or one for each reading of a batch."""
    if line.startswith(UNSPLIT):
        return [{}]
    lead = _LEAD.match(line)
    body = line[lead.end() :] if lead else line
    records = _json_records(body) if "{" in body else []
    records = records or [_teleplot(body) or _fields(body) or _glued(body)]
    return [{_CLOCK: lead[1]} | record for record in records] if lead and records[0] else records


def _fields(text: str) -> Record:
    """Values that follow a named one, as in `Gyro: 1, 2`, are numbered."""
    matches = list(_FIELD.finditer(text))
    fields: Record = {}
    for match in matches:
        spelt, value = match.group("name", "value")
        name = _new_name(spelt, fields) if spelt in fields else spelt
        fields[name], end, place = value, match.end(), 1
        # One name before a row of values is only a tag, and such lines are read as a table.
        while len(matches) > 1 and (further := _FURTHER.match(text, end)):
            end, place = further.end(), place + 1
            fields[f"{spelt}_{place}{name.removeprefix(spelt)}"] = further[1]
    if matches and matches[0].start() and (tag := _tag_in(text[: matches[0].start()])):
        fields[_TAG] = tag
    return fields


def _glued(text: str) -> Record:
    """A line that is nothing but the likes of `T21.5 H40`."""
    text, fields = text.lstrip("-> ]"), Record()
    start = 0
    while match := _GLUED.match(text, start):
        fields[_new_name(match[1], fields)], start = match[2], match.end()
    return fields if start == len(text) else {}


def _teleplot(text: str) -> Record:
    """`>name:milliseconds:value§unit|flags`, where all but the name and the value are optional."""
    if ": " in text or "=" in text:
        return {}
    match = _TELEPLOT.fullmatch(text.strip().removeprefix("->").removeprefix("> ").strip())
    if not match or (">" not in text and re.search(r":\d\d?:\d\d(\.\d+)?$", text)):
        return {}  # The latter is a time of day.
    value = _with_unit(match)
    if "xy" in (match["flags"] or ""):
        return {f"{match['name']}_x": match["stamp"] or "", f"{match['name']}_y": value}
    return ({_CLOCK: match["stamp"]} if match["stamp"] else {}) | {match["name"]: value}


def _with_unit(match: re.Match[str]) -> str:
    value = f"{match['value']} {match['unit'] or ''}"
    return value if kind_of(value) == "number" else match["value"]


def _json_records(text: str) -> list[Record]:
    """A JSON object's values. Each object in a list of them is a reading of its own."""
    if not (start := re.search(r'\[?\s*\{\s*"', text)):
        return []
    try:
        parsed = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode(text, start.start())[0]
        records = _flattened("", parsed, [{}])
    except (ValueError, RecursionError):
        return []
    tag = _tag_in(text[: start.start()])
    return [record | {_TAG: tag} if tag else record for record in records]


def _tag_in(start: str) -> str:
    match = re.fullmatch(r"\W*([^\W\d][\w ./-]*)\W*", start)
    return match[1].strip() if match else ""


def _flattened(name: str, value: object, records: list[Record]) -> list[Record]:
    if isinstance(value, dict):
        for key, item in value.items():
            records = _flattened(f"{name}{_WITHIN}{key}" if name else key, item, records)
    elif isinstance(value, list) and len(records) == 1 and value and isinstance(value[0], dict):
        return [row for item in value for row in _flattened(name, item, [dict(records[0])])]
    elif isinstance(value, list):
        for place, item in enumerate(value, 1):
            records = _flattened(f"{name}_{place}", item, records)
    elif name:
        for record in records:
            record[name] = "" if value is None else str(value)
    return records


def _new_name(name: str, record: Record) -> str:
    return f"{name}{_AGAIN}{len(record)}" if name in record else name


def _tags(records: Sequence[Record], names: Sequence[str]) -> frozenset[str]:
    """The tags of the lines that have the commonest field, if different tags share it."""
    commonest = max(names, key=lambda name: sum(name in record for record in records))
    tags = Counter(_tag_of(record) for record in records if commonest in record)
    return frozenset(tag for tag, times in tags.items() if times >= RECURS)


def _tag_of(record: Record) -> str:
    """The words before the first field or, as in `ACC x=1 y=2`, a code in front of its name."""
    first = next((name for name in record if name != _CLOCK), "")
    code = re.match(r"([A-Z][A-Z\d]+) [a-z]", first)
    return record.get(_TAG) or (code[1] if code else "")


def _usual_names(records: Sequence[Record], any_rate: bool = False) -> list[str]:
    """The fields of the readings, as against those of a boot message, in their usual order."""
    counts = Counter(name for record in records for name in record)
    numeric = Counter(n for record in records for n in record if kind_of(record[n]) == "number")
    del numeric[_CLOCK], counts[_TAG]
    if not numeric or (most := max(numeric.values())) < 2:
        return []
    if any_rate:
        return [name for name in counts if name == _CLOCK or numeric[name] > 1]
    core = {name for name in numeric if 3 * counts[name] > most}
    readings = [record for record in records if core & (record.keys() - {_CLOCK})]
    beside = Counter(name for record in readings for name in record)
    readings.sort(key=len, reverse=True)
    ordered = chain.from_iterable(readings)
    return [
        name
        for name in dict.fromkeys(ordered)
        if name != _TAG and beside[name] > max(1, most // 50)
    ]


def _takes_turns(records: Sequence[Record], names: Sequence[str]) -> bool:
    """Whether a reading takes several lines."""
    filled = list(filter(None, (record.keys() & names for record in records)))
    return 2 * sum(not a & b for a, b in pairwise(filled)) >= len(filled)


def _leader(lines: Callable[[], Iterable[str]], names: Sequence[str], given: str | None) -> str:
    """The field that opens a reading of several lines."""

    def parsed(line: str) -> FieldLine:
        record = _records(line)[0]
        stamp = record.get(_CLOCK, "")
        time = _number(stamp) if kind_of(stamp) != "clock" else read_stamp(stamp)
        field = next((name for name in record if name in names), "")
        return FieldLine(line, field, math.nan if time is None else time)

    texts = list(islice(lines(), _LINES_PAIRED))
    head = list(map(parsed, texts))
    turn = list(dict.fromkeys(line.field for line in head if line.field)) or list(names)
    if given and not meant(given, turn):
        raise InputError(f"--first-field must be one of {listed(turn)}, not {given!r}")
    if leader := meant(given, turn) if given else marked_opener(head):
        return leader
    order = list(dict.fromkeys(n for text in texts for n in _records(text)[0] if n in names))
    rows = [cells for _, cells in _rows(texts, order, turn[0], frozenset()) if cells[1:]]
    if len(turn) < 2 or not rows:
        return turn[0]
    last = [line.field for line in map(parsed, deque(lines(), 100)) if line.field] or [""]
    values = np.array([list(map(_number, cells)) for cells in rows])
    return likeliest_opener(head, last[-1], order, values)


def _number(cell: str) -> float:
    return found.value if (found := read_quantity(cell)) else math.nan


def _is_two_lines(fields: Record, known: set[str], leader: str | None) -> bool:
    """Whether a line has a field once too often, or the end of one reading and the next's start."""
    if not fields.keys() <= known and any(
        name.partition(_AGAIN)[0] in known for name in fields.keys() - known
    ):
        return True
    return leader in fields and leader != next(name for name in fields if name in known)


def _rows(
    lines: Iterable[str], names: Sequence[str], leader: str | None, tags: frozenset[str]
) -> Iterator[Row]:
    """Each reading's cells. Any other line stays whole."""
    known = set(names) - {_CLOCK, _TAG}
    last_words = (re.escape(name.split()[-1]) for name in known if name.strip())
    run_together = re.compile(rf"[:=]\s*[-+\d.]*\d(?:{'|'.join(last_words)})\s*[:=]")
    usual_tags = {*tags, *known, ""}  # A field that lacks its value looks like a tag.
    record: Record = {}
    start = last_size = 0
    for number, line in enumerate(lines, 1):
        for fields in _records(line):
            found = known & fields.keys()
            if not found and not any(map(str.isalnum, line)):
                continue
            if len(tags) > 1:
                fields[_TAG] = _tag_of(fields)
            has_other_tag = not leader and tags and fields.get(_TAG, "") not in usual_tags
            if has_other_tag or run_together.search(line) or _is_two_lines(fields, known, leader):
                found = set()
            if record and (not found or not leader or leader in found or found & record.keys()):
                yield start, [record.get(name, "") for name in names]
                record, last_size = {}, len(record)
            if found:
                start, record = start if record else number, fields | record
            else:
                yield number, [UNSPLIT + line.removeprefix(UNSPLIT)]
    if record:
        cells = [record.get(name, "") for name in names]
        cut_off = len(record) < last_size and not cells[-1]
        yield start, [UNSPLIT + " ".join(cells)] if cut_off else cells
