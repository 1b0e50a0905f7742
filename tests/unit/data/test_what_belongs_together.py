"""Logs in which it is not plain which values make a reading, or which rows make a table."""

import io
import zipfile

import numpy as np
import openpyxl
import pytest

from rbfhil.data import require_every_row, training_set
from rbfhil.errors import InputError

RANDOM = np.random.default_rng(0)
SWEEP = np.arange(60) * 61 + 300
SCATTERED = RANDOM.permutation(SWEEP)
STEPS = np.repeat(SWEEP[::10], 10) + RANDOM.integers(-2, 3, 60)
UNEVEN = 300 + np.cumsum(RANDOM.integers(5, 120, 60))
NOISE = RANDOM.normal(0, 0.02, 60)


def pairs(x):
    return np.c_[x, np.round(0.02 * x + 2e-6 * x**2 - 10 + NOISE[: len(x)], 2)].tolist()


def read(table, inputs=None):
    data = training_set(table, ["y"], inputs)
    return np.hstack([data.inputs, data.targets]).tolist()


def log(form, x=SWEEP):
    return "".join(form.format(x=int(a), y=b, i=i) + "\n" for i, (a, b) in enumerate(pairs(x)))


def csv(rows, header="x,y"):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def begun_late(content):
    return content.partition("\n")[2]


FIELDS = "x: {x}\ny: {y}"
EVIDENCE = {
    "blank lines": (FIELDS + "\n", SWEEP),
    "a rule": ("x = {x}\ny = {y} C\n-----", SWEEP),
    "equal stamps": ("[10:00:{i:02}] x={x}\n[10:00:{i:02}] y={y}", SWEEP),
    "a pause": ("10:00:{i:02}.100 -> x: {x}\n10:00:{i:02}.133 -> y: {y}", SWEEP),
    "scattered values": (FIELDS, SCATTERED),
    "uneven steps": (">x:{x}\n>y:{y}", UNEVEN),
    "setpoints": (FIELDS, STEPS),
}


@pytest.mark.parametrize("kind", EVIDENCE)
def test_a_capture_begun_within_a_reading_is_paired_by_evidence(table_of, kind):
    form, x = EVIDENCE[kind]
    assert read(table_of(begun_late(log(form, x)))) == pairs(x)[1:]


def test_the_fit_overrules_a_capture_that_looks_whole(table_of):
    content = begun_late(log(FIELDS, SCATTERED)) + "x: 500\n"
    assert read(table_of(content)) == pairs(SCATTERED)[1:]


def test_a_reading_begins_after_the_devices_banner(table_of):
    assert read(table_of("y: 7.5\nThermistor rig\n" + log(FIELDS) + "x: 4000\n")) == pairs(SWEEP)


@pytest.mark.parametrize(
    "start", ["", "00\n", "=~=~= PuTTY log 2026.01.05 17:00:15 =~=~=\n", "--- Quit: Ctrl+C\n"]
)
def test_a_steady_sweep_begun_within_a_reading_needs_its_first_field(table_of, start):
    content = start + begun_late(log(FIELDS))
    with pytest.raises(InputError, match="--first-field"):
        table_of(content)
    assert read(table_of(content, first_field="X")) == pairs(SWEEP)[1:]
    with pytest.raises(InputError, match="one of 'y', 'x'"):
        table_of(content, first_field="z")


def test_a_pairing_that_changes_nothing_is_no_reason_to_stop(table_of):
    x = 2000 + RANDOM.integers(-3, 4, 60)
    content = "".join(f"x: {a}\ny: {20 + b:.3f}\n" for a, b in zip(x, NOISE, strict=True))
    assert [row[0] for row in read(table_of(content + "x: 2000\n"))] == x.tolist()


def own_stamps(skew, others=()):
    rows = [(100 * i, x, "", "") for i, (x, _) in enumerate(pairs(SWEEP))]
    rows += [(100 * i + skew + i % 2 / 2, "", y, "") for i, (_, y) in enumerate(pairs(SWEEP))]
    rows += [(time, "", "", time % 7) for time in others]
    return csv(sorted(rows, key=lambda row: row[0]), "timestamp(ms),x,y,z")


@pytest.mark.parametrize("others", [(), range(-3, 6000, 4), range(40, 6000, 1010)], ids=len)
@pytest.mark.parametrize("skew", [1, -2, 15])
def test_series_with_their_own_stamps_are_joined(table_of, skew, others):
    assert read(table_of(own_stamps(skew, others)), ["x"]) == pairs(SWEEP)


def test_series_that_are_far_apart_in_time_are_not_joined(table_of):
    with pytest.raises(InputError, match="quarter period"):
        read(table_of(own_stamps(50)))


def test_absent_values_are_not_filled_from_the_next_row(table_of):
    rows = [[100 * i, *row] for i, row in enumerate(pairs(SWEEP))]
    rows[5][1] = rows[6][2] = ""
    assert read(table_of(csv(rows, "time,x,y"))) == pairs(SWEEP)[:5] + pairs(SWEEP)[7:]


@pytest.mark.parametrize(
    "form",
    [
        "[09:{i:02}:00][D][sensor:094]: 'x': Sending state {x}.00000  with 0 decimals of accuracy\n"
        "[09:{i:02}:01][D][dht:048]: Got Temperature=21.{i}°C Humidity=4{i}%\n"
        "[09:{i:02}:01][V][sensor:043]: 'y': Received new state 1{i}.5\n"
        "[09:{i:02}:01][D][sensor:094]: 'y': Sending state {y} °C with 1 decimals of accuracy",
        "\x1b[0;36m[09:00:{i:02}.120][D][sensor:129]: 'y' >> {y} kPa\x1b[0m\n"
        "[09:00:{i:02}.131][D][sensor:129]: 'x' >> {x}",
        "[D][sensor:094]: 'x': Sending state {x} mV\n[D][sensor:094]: 'y': Sending state {y}",
        "2026-01-05 09:00:{i:02}.100 [INFO ] [openhab.event] - Item 'x' changed from 7 to {x}\n"
        "2026-01-05 09:00:{i:02}.104 [INFO ] [openhab.event] - Item 'y' changed from 1 to {y} °C",
        "09:00:{i:02} rig: x state {x}\n09:00:{i:02} rig: y state {y}",
    ],
    ids=["esphome", "esphome's arrows", "no stamps", "openhab", "no quotes"],
)
def test_state_lines_are_readings(table_of, form):
    assert read(table_of(log(form))) == pairs(SWEEP)


def test_sensors_may_each_have_their_own_rate(table_of):
    line = "[09:{:02}:{:02}][D][sensor:094]: '{}' >> {}\n".format
    content = "".join(
        line(i, 0, "x", x)
        + line(i, 1, "y", y)
        + line(i, 3, "WiFi signal", -i) * (i % 10 == 0)
        + "".join(line(i, second, "x", x + second) for second in (15, 30, 45))
        for i, (x, y) in enumerate(pairs(SWEEP))
    )
    assert read(table_of(content)) == pairs(SWEEP)


def among(x, places, other):
    rows = pairs(x)
    for count, place in enumerate(sorted(places, reverse=True)):
        rows.insert(place, other(count))
    return rows


@pytest.mark.parametrize(
    "other", [lambda n: [3500 + 5 * n, 50 - n / 2], lambda n: [9e3 - n, n - 90]]
)
@pytest.mark.parametrize(
    ("x", "places"),
    [
        (SWEEP, range(1, 60)),
        (SWEEP, range(5, 60, 5)),
        (SWEEP, [3, 11, 17, 26, 31, 42]),
        (SCATTERED, range(4, 60, 4)),
    ],
    ids=["alternate", "every sixth", "now and then", "among scattered rows"],
)
def test_lines_of_another_quantity_are_refused(table_of, x, places, other):
    content = csv(among(x, places, other))
    with pytest.raises(InputError, match="two kinds of line"):
        read(table_of(content))
    assert len(read(table_of(content, tag="all"))) == len(x) + len(places)


@pytest.mark.parametrize(
    "rows",
    [
        among(SWEEP, range(5, 60, 5), lambda n: [n % 3, -10]),
        among(SWEEP, range(5, 60, 5), lambda n: [SWEEP[55 - 5 * n], 185]),
        pairs(np.tile(SWEEP[::6], 6)),
        pairs(np.tile([300, 3000], 30) + np.arange(60) % 3),
        pairs(np.c_[SWEEP[:30], SWEEP[:29:-1]].ravel()),
    ],
    ids=["a check of zero", "glitches", "a cycle", "two levels", "from both ends"],
)
def test_rows_that_only_take_turns_are_one_kind(table_of, rows):
    assert read(table_of(csv(rows))) == rows


OTHER = [[200 * n, round(3 * n + n % 3 / 50, 2)] for n in range(1, 13)]


@pytest.mark.parametrize("label", ["\nmA\n", "Current\n", "\n\n# Range 2\n", "\n[mV]\nx,y\n"])
def test_a_table_under_a_label_is_another_table(table_of, label):
    content = csv(pairs(SWEEP)) + label + begun_late(csv(OTHER))
    with pytest.raises(InputError, match="--table"):
        read(table_of(content))
    assert read(table_of(content, table=1)) == pairs(SWEEP)


def test_a_label_does_not_part_rows_on_one_curve(table_of):
    content = csv(pairs(SWEEP)) + csv(pairs(SWEEP[::-2]), "\nDown")
    assert read(table_of(content)) == pairs(SWEEP) + pairs(SWEEP[::-2])


def workbook(hidden_rows=(), hidden_column="", **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for line in hidden_rows:
        sheet.row_dimensions[line].hidden = True
    if hidden_column:
        sheet.column_dimensions[hidden_column].hidden = True
    book.save(file)
    return file.getvalue()


def test_hidden_rows_and_columns_are_left_out(table_of):
    rows = [["x", "helper", "y"], *([x, 2 * y, y] for x, y in pairs(SWEEP))]
    table = table_of(workbook([1, *range(3, 62, 2), 99], "B", Notes=[["Rate", 5]], Run=rows))
    assert read(table) == pairs(SWEEP)[::2]
    assert training_set(table, ["y"], ["helper"]).input_names == ("helper",)
    with pytest.raises(InputError, match="hidden"):
        require_every_row(table)


def test_filtered_rows_of_an_opendocument_sheet_are_left_out(table_of):
    def row(cells, said=""):
        forms = {str: '"string" office:string-value', float: '"float" office:value'}
        inner = (f'<table:table-cell office:value-type={forms[type(c)]}="{c}"/>' for c in cells)
        return f"<table:table-row {said}>{''.join(inner)}</table:table-row>"

    hidden = row([5.0, 9.0], 'table:visibility="filter" table:number-rows-repeated="3"')
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            '<office:spreadsheet xmlns:office="o" xmlns:table="t"><table:table table:name="Run">'
            f"{row('xy')}{hidden}{''.join(map(row, pairs(SWEEP)))}"
            "</table:table></office:spreadsheet>",
        )
    assert read(table_of(file.getvalue())) == pairs(SWEEP)


def test_the_sheet_that_has_the_columns_is_read(table_of):
    content = workbook(Room=[["day", "x"], *pairs(SWEEP)], Run=[["X", "Y"], *OTHER, [9, -99]])
    assert read(table_of(content, missing=[-99])) == OTHER
    with pytest.raises(InputError, match="--sheet 'Run' has 'X', 'Y'"):
        training_set(table_of(content), ["z"])


@pytest.mark.parametrize(
    "cells",
    [
        "130 199 234 2A5 377 455 5E1 612",
        "130 199 1E5 234 377 455 612 840",
        "130 199 19c 234 377 455 612 840",
        "0a3f 0b10 0ffe 0c2d 0d11 0e9a 0f00 0abc",
        "A3F B10 FFE C2D D11 E9A F00 ABC",
        "130h 199h 2A5h 377h 455h 612h 7B3h 840h",
    ],
)
@pytest.mark.parametrize("form", ["{},{}", "x={} y={}"])
def test_hexadecimal_with_no_prefix_is_named(table_of, cells, form):
    rows = (form.format(cell, y / 2) + "\n" for y, cell in enumerate(cells.split()))
    with pytest.raises(InputError, match="hexadecimal"):
        read(table_of("x,y\n" * ("," in form) + "".join(rows)))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("100 220 470 1E3 1E4", [100, 220, 470, 1e3, 1e4]),
        ("1e3 5e2 2e4 1e1", [1e3, 500, 2e4, 10]),
        ("21C 25C 30 35C", [21, 25, 30, 35]),
        ("130 E1 234 377 455", [130, 234, 377, 455]),
    ],
)
def test_powers_units_and_error_codes_are_not_hexadecimal(table_of, cells, values):
    table = table_of(csv(enumerate(cells.split()), "y,x"))
    assert [x for x, _ in read(table)] == values


@pytest.mark.parametrize("step", [370, 1003, 61_370])
@pytest.mark.parametrize(
    ("names", "form"),
    [
        ("Time,Milliseconds", "{h}:{m:02}:{s:02},{ms}"),
        ("Fractional Seconds,TIME", "0.{ms:03},{h}:{m:02}:{s:02}"),
        ("Hour,Minute,Second,ms", "{h},{m},{s},{ms}"),
        ("tv_sec,tv_usec", "{epoch},{ms}000"),
        ("secs,nsecs", "{epoch},{ms}000000"),
    ],
)
def test_no_part_of_a_clock_is_an_input(table_of, names, form, step):
    def clock(ms):
        s = 53_990 + ms // 1000
        return form.format(h=s // 3600, m=s // 60 % 60, s=s % 60, ms=ms % 1000, epoch=17e8 + s)

    rows = ([clock(i * step), *row] for i, row in enumerate(pairs(SCATTERED)))
    assert read(table_of(csv(rows, names + ",x,y"))) == pairs(SCATTERED)


def test_a_duration_beside_a_clock_is_an_input(table_of):
    rows = ([f"10:00:{i // 4:02}", x // 4, x, y] for i, (x, y) in enumerate(pairs(SCATTERED)))
    assert training_set(table_of(csv(rows, "time,ms,x,y")), ["y"]).input_names == ("ms", "x")


@pytest.mark.parametrize("brackets", ["()", "[]", "{}", "<>", "\uff08\uff09", "【】"])
def test_a_name_is_found_without_its_remark_in_any_brackets(table_of, brackets):
    header = "x{0}tip{1},y{0}kPa{1}".format(*brackets)
    table = table_of(csv(pairs(SWEEP), header))
    assert (read(table, ["X"]), table.column("y").unit) == (pairs(SWEEP), "kPa")
