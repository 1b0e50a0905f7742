"""A table in any style, damaged in one ordinary way, is read exactly or refused."""

from functools import reduce
from operator import xor

import numpy as np
import pytest

from rbfhil.data import require_every_row, training_set
from rbfhil.errors import InputError

NAMES = ["raw", "supply", "load"]
SEEDS = range(2)


def joined(separator, start="", end=""):
    return lambda row, cells, names: start.format(row) + separator.join(cells) + end


def named(form, separator, start=""):
    def write(row, cells, names):
        return start.format(row) + separator.join(map(form.format, names, cells))

    return write


def nmea(row, cells, names):
    body = ",".join(["PCAL", *cells])
    return f"${body}*{reduce(xor, body.encode()):02X}"


def json_line(row, cells, names):
    return "{" + ", ".join(map('"{}": {}'.format, names, cells)) + "}"


# How a row is written, and whether a header is written in the same way.
STYLES = {
    "commas": (joined(","), True),
    "tabs": (joined("\t"), True),
    "spaces": (joined("  "), True),
    "bars": (joined(" | ", "| ", " |"), True),
    "trailing comma": (joined(",", end=","), True),
    "quoted": (joined('","', '"', '"'), True),
    "decimal comma": (lambda row, cells, names: ";".join(cells).replace(".", ","), True),
    "arduino": (joined(",", "10:00:{:02}.120 -> "), True),
    "tera term": (joined(" ", "[2024-03-01 10:00:{:02}.120] "), True),
    "prefix": (joined(", ", "DATA: "), True),
    "tuples": (joined(", ", "(", ")"), True),
    "no header": (joined(","), False),
    "no header, spaces": (joined(" "), False),
    "tag": (joined(",", "$CAL,"), False),
    "nmea": (nmea, False),
    "fields": (named("{}: {}", ", "), None),
    "esp-idf": (named("{}={}", " ", "I ({}00) main: "), None),
    "field lines": (named("{} = {}", "\n"), None),
    "teleplot": (named(">{}:{}", "\n"), None),
    "json": (json_line, None),
}
MESSAGES = ["Retry 3", "WiFi connected", "ERROR,sensor timeout", "Battery: 3.7 V", "# 9,8,7", "OK"]


def truth(random):
    size = random.choice([12, 30, 50])
    raw = np.arange(size) * 53 + 500 if random.random() < 0.5 else random.integers(100, 4000, size)
    supply, load = random.uniform(3, 3.6, size), raw / 41 - 5 + random.normal(0, 0.1, size)
    return [[str(r), f"{s:.3f}", f"{y:.2f}"] for r, s, y in zip(raw, supply, load, strict=True)]


def damaged(damage, write, headed, rows, random):
    """The file's text, and how many rows the damage may cost."""
    lines = [write(index, cells, NAMES) for index, cells in enumerate(rows)]
    head = [write(0, NAMES, NAMES)] if headed else []
    place, column = random.integers(3, len(rows) - 3), random.integers(3)
    cells, ending, cost = rows[place], "\n", 1

    def with_cell(*new):
        names = NAMES[:column] + [NAMES[column]] * len(new) + NAMES[column + 1 :]
        return write(place, [*cells[:column], *new, *cells[column + 1 :]], names)

    match damage:
        case "none":
            cost = 0
        case "no line end":
            ending, cost = "", 0
        case "cut off":
            lines[-1], ending = lines[-1][: -random.integers(1, len(lines[-1]))], ""
        case "lost cell":
            lines[place] = with_cell()
        case "empty cell":
            lines[place] = with_cell("")
        case "failed reading":
            lines[place] = with_cell(random.choice(["nan", "ERR", "ovf", "---"]))
        case "marker":
            lines[place] = with_cell(random.choice(["-9999", "9.9e37", "65535", "-327680"]))
        case "doubled cell":
            lines[place] = with_cell(cells[column], cells[column])
        case "lost line end":
            lines[place : place + 2], cost = [lines[place] + lines[place + 1]], 2
        case "message":
            lines.insert(place, random.choice(MESSAGES))
            cost = 0
        case "blank line":
            lines.insert(place, "")
            cost = 0
        case "reboot":
            lines[place:place], cost = ["rst:0x1 (POWERON_RESET),boot:0x13", *head], 0
        case "title":
            head, cost = ["Bench run 7", "Operator,Kim", "Samples,30", "", *head], 0
        case "summary":
            lines.append(write(59, ["Mean", "3.3", "17.5"], NAMES).replace("raw", "note"))
            cost = 0
            if headed is None:
                lines.pop()
        case "reordered run" if headed:
            names = NAMES[::-1]
            later = [write(index, cells[::-1], names) for index, cells in enumerate(rows)]
            lines[place:], cost = (
                [write(place, names, names), *later[place:]],
                0,
            )
        case "second table":
            names = ["volts", "amps", "watts"]
            other = [[f"{n / 2:.1f}", f"{n / 9:.2f}", f"{n * n / 18:.2f}"] for n in range(8)]
            lines += [""] * random.integers(2) + [write(58, names, names)] * (headed is not None)
            lines += [write(59, cells, names) for cells in other]
            cost = 0
        case "other tag":
            names = ["mv", "ma", "soc"]
            for index in range(len(rows), 0, -random.integers(1, 4)):
                line = write(index, [str(3700 - index), str(90 + index % 7), "81"], names)
                tagged = line.replace("DATA", "BAT").replace("CAL", "BAT")
                lines.insert(index, tagged if tagged != line or headed is None else "BAT," + line)
            cost = 0
        case "name too many":
            head = [write(0, [*NAMES[:column], "spare", *NAMES[column:]], NAMES)] if headed else []
        case "name too few":
            head = [write(0, NAMES[1:], NAMES)] if headed else []
    return "\n".join(head + lines) + ending, cost


HARMLESS = ["none", "no line end", "message", "blank line", "reboot", "title", "summary"]
COSTLY = ["cut off", "lost cell", "empty cell", "failed reading", "lost line end", "doubled cell"]
DOUBTFUL = ["marker", "reordered run", "second table", "other tag", "name too many", "name too few"]


@pytest.mark.parametrize("damage", HARMLESS + COSTLY + DOUBTFUL)
def test_a_damaged_table_is_read_exactly_or_refused(table_of, damage):
    for style, (write, headed) in STYLES.items():
        for seed in SEEDS:
            random = np.random.default_rng([seed, *(style + damage).encode()])
            rows = truth(random)
            content, cost = damaged(damage, write, headed, rows, random)
            start = 2 if style in ("tag", "nmea") else 1
            names = [str(start + index) for index in range(3)] if headed is False else NAMES
            # With a column unused, a shifted row can't hide behind its missing cell.
            used = [[0, 1, 2], [0, 2], [0, 1], [1, 2]][random.integers(4)]
            try:
                # A steady sweep that ends within a reading may as well have begun within one.
                table = table_of(content, first_field="raw" if damage == "cut off" else None)
                data = training_set(table, [names[used[-1]]], [names[at] for at in used[:-1]])
            except InputError:
                if damage in HARMLESS + COSTLY:
                    raise
                continue
            read = np.hstack([data.inputs, data.targets]).tolist()
            true = iter([[float(cells[at]) for at in used] for cells in rows])
            assert all(row in true for row in read), (style, seed, "misread")
            assert len(read) >= len(rows) - cost, (style, seed, "rows lost")
            if len(table) < len(rows) and damage not in ("cut off", "lost line end"):
                with pytest.raises(InputError):
                    require_every_row(table)
