from contextlib import suppress

import numpy as np
import pytest

from rbfhil.data import read_table, training_set
from rbfhil.errors import InputError

ROWS = [(round(20 + 9 * np.sin(i), 2), round(-1500 * np.cos(3 * i), 1)) for i in range(12)]


def log(row, head="", tail="", middle="", comma=False):
    lines = [row.format(a=a, b=b, i=i) + "\n" for i, (a, b) in enumerate(ROWS)]
    body = "".join(lines[:6]) + middle + "".join(lines[6:])
    return head + (body.replace(".", ",") if comma else body) + tail


CLEAN = log("{a},{b}", "temp,load\n")
BOOT = "ets Jun  8 2016 00:22:57\nrst:0x1 (POWERON_RESET),boot:0x13\nload:0x3fff0018,len:4\n"
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": log("{a};{b}", "Temp (°C);Load (µN)\n").encode("cp1252"),
    "cp1251": log("{a};{b}", "Температура;load\n").encode("cp1251"),
    "gbk": log("{a},{b}", "温度传感器的校准数据记录\ntemp,load\n").encode("gbk"),
    "boot garbage": b"\x00\xff\xfe\x8c\x02\xe0l\x9c\x9e|\x00\x8cl\xec\x0c\n" * 4 + CLEAN.encode(),
    "padded with nuls": CLEAN.encode() + bytes(4096),
    "decimal comma": log("{a};{b}", "temp;load\n", comma=True),
    "decimal comma, tabs": log("{a}\t{b}", "temp\tload\n", comma=True),
    "decimal comma, spaces": log("{a} {b}", "temp load\n", comma=True),
    "decimal comma, quoted": log('"{a}","{b}"', "temp,load\n", comma=True),
    "thousands": log('{a},"{b:,}"', "temp,load\n"),
    "fortran": log("{a:.6E} {b:.6E}", "temp load\n").replace("E", "D"),
    "units in cells": log("{a} °C,{b}kg", "temp,load\n"),
    "units between spaces": log("{a} C {b} kg", "temp load\n"),
    "markdown": log("| {a} | {b} |", "| temp | load |\n|---|---|\n"),
    "ruled": log("{a:8} {b:8}", "  temp   load\n------ ------\n"),
    "aligned with units": log("{a:9} {b:9}", "Temp (C) Load [kg]\n"),
    "aligned with spaces": log("{i}  {a}  {b}", "Sample no  Temp  Load\n"),
    "savetxt": log("{a} {b}", "# made on Monday\n# temp load\n"),
    "commented header": log("{a},{b}", "# temp,load\n"),
    "header in another style": log("{a}\t{b}", "temp, load\n"),
    "title": log("{a},{b}", "Bench run,\n,\ntemp,load\n"),
    "title of two words": log("{a} {b}", "Bench run\ntemp load\n"),
    "details": log("{a},{b}", "Operator,Kim\nSamples,12\nRate,0.5\n\ntemp,load\n"),
    "details with no gap": log("{a},{b}", "Samples,12\nRate,0.5\ntemp,load\n"),
    "many details": log("{a},{b},1", "".join(f"Key{i},{i}\n" for i in range(40)) + "temp,load,c\n"),
    "details as fields": log("{a},{b}", "Rate: 100 Hz\nGain: 2\ntemp,load\n"),
    "units row": log("{a},{b}", "temp,load\ndegC,kg\n"),
    "unknown units row": log("{a},{b}", "temp,load\nfoo,bar\n"),
    "group row": log("{i},{a},{b}", ",Sensor,\nn,temp,load\n"),
    "totals": log("{a},{b},x", "temp,load,note\n", "240,17,Total\n"),
    "summaries": log("{i},{a},{b}", "n,temp,load\n", "\nMean,20,3\nStd dev,2,5\n"),
    "small table first": log("{a},{b}", "gain,offset\n1.5,2\n2.5,3\n\ntemp,load\n"),
    "small table last": log("{a},{b}", "temp,load\n", "\ngain,offset\n1.5,2\n"),
    "comments": log("{a},{b}", "temp,load\n", middle="# 99,98\n"),
    "remark after a row": CLEAN.replace("-1500.0", "-1500.0,door opened"),
    "note on two lines": log('{a},{b},"one\ntwo"', "temp,load,note\n"),
    "stray quote": log("{a},{b}", "temp,load\n", middle='"oops\n'),
    "trailing separator": log("{a},{b},", "temp,load\n"),
    "row names": log('"r{i}" {a} {b}', '"temp" "load"\n'),
    "pandas index": log("{i},{a},{b}", ",temp,load\n"),
    "reboot": log("{a},{b}", BOOT + "temp,load\n", middle=BOOT + "temp,load\n"),
    "message after the header": log("{a},{b}", "temp,load\nCalibrating...\n"),
    "message with a comma": log("{a},{b}", "temp,load\n", middle="ERROR,sensor timeout\n"),
    "header only after a reboot": log("{a},{b}", middle="temp,load\n"),
    "cut off at both ends": log("{a},{b},1", "5,1\n", "21.", middle="temp,load,c\n"),
    "colours": log("\x1b[0;32m{a},{b}\x1b[0m", "temp,load\n"),
    "arduino": log("10:00:{i:02}.120 -> {a},{b}", "09:59:58.001 -> temp,load\n"),
    "platformio": log("10:00:{i:02}.120 > {a} {b}", "09:59:58.001 > temp load\n"),
    "tera term": log("[2024-03-01 10:00:{i:02}.120] {a};{b}", "temp;load\n"),
    "bare stamp": log("2024-03-01 10:00:{i:02} {a},{b}", "2024-03-01 09:59:59 temp,load\n"),
    "date and time under one name": log("2024-03-01 10:00:{i:02} {a} {b}", "time temp load\n"),
    "tagged": log("DATA: {a},{b}", "temp,load\n"),
    "tag column": log("$DAT,{a},{b}", "id,temp,load\n"),
    "fields": log("Temp: {a} C, Load: {b}kg", BOOT, "Te", middle=BOOT),
    "fields, cut off": log("Temp: {a} C, Load: {b}kg, Fan: 1", tail="Temp: 2"),
    "fields with spaces only": log("temp={a} load={b}"),
    "fields with spaced units": log("Temp = {a} *C Load = {b} kg"),
    "fields with tabs": log("Temp: {a} °C\tLoad: {b} N"),
    "fields with decimal commas": log("Temp: {a} C; Load: {b} kg", comma=True),
    "fields with a state": log("state: idle temp: {a} load: {b}"),
    "fields without colons": log("temp {a} load {b}"),
    "plotter": log("temp:{a},load:{b}"),
    "stamped fields": log("10:00:{i:02}.120 -> temp={a}, load={b}"),
    "esp-idf": log("I ({i}00) main: temp={a} load={b}", "I (1) boot: chip revision: 3\n"),
    "zephyr": log("[00:00:{i:02}.000,000] <inf> app: temp: {a} load: {b}"),
    "a field on each line": log("Temp = {a} *C\nLoad = {b} kg\n", "BMP280 test\n"),
    "teleplot": log(">temp:{a}\n>load:{b}"),
    "tuples": log("({a}, {b})", "temp,load\n"),
    "printed bytes": log("b'{a},{b}\\r\\n'", "b'temp,load\\r\\n'\n"),
    "quoted lines": log('"{a},{b}"', '"temp,load"\n'),
    "closing semicolon": log("{a},{b};", "temp,load;\n"),
    "colons": log("{a}:{b}", "temp:load\n"),
    "doubled tabs": log("{a}\t\t{b}", "temp\tload\n"),
    "python logging": log("2024-03-01 10:00:{i:02},123 - INFO - {a},{b}", "temp,load\n"),
    "labview": log(
        "{i}.0\t{a}\t{b}", "Samples\t12\t12\t\nX0\t0.0\t0.0\t\nTime\ttemp\tload\tNote\n"
    ),
    "stale line before the header": log("{a},{b}", "7.5,3\nBoot v1.2\ntemp,load\n"),
    "two kinds of record": log("ENV,{a},{b}", "id,temp,load\n", middle="IMU,1,2,3,4\n"),
    "totals with no label": log("{a},{b}", "temp,load\n", "{:.2f},{:.1f}".format(*np.sum(ROWS, 0))),
    "fields of several values": log("Temp: {a}°C 70°F  Load: {b}, 1,2"),
    "json lines": log('{{"n": {i}, "temp": {a}, "load": {b}}}'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_samples(table_of, form):
    data = training_set(table_of(FORMS[form]), ["load"])
    assert np.hstack([data.inputs, data.targets]).tolist() == [list(row) for row in ROWS]
    assert data.skipped == 0


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("Hahn1.dat", 236),
        ("pontius.dat", 40),
        ("AirQualityUCI.csv", 9357),
        ("Folds5x2_pp.xlsx", 9568),
        ("debutanizer_data.txt", 2394),
        ("n10degC_US06_Pan18650PF.mat", 31197),
        ("servo_a3MR.csv", 1024),
        ("santafe_laser.npy", 10093),
        ("gas-furnace.csv", 296),
        ("putty_thruster.log", 584),
        ("mlx90393_T01.txt", 463),
    ],
)
def test_real_files_give_their_row_counts(data_dir, name, rows):
    assert len(read_table(data_dir / "raw" / name)) == rows


def test_the_notes_say_what_was_found_and_passed_over(table_of):
    table = table_of(log("{a},{b}", "Run 7\ntemp,load\n", "21.", "Rebooting\ntemp,load\n"))
    assert "12 rows of 2 columns" in table.notes[0]
    assert "lines 3 to 16 (separated by commas, names on line 2)" in table.notes[0]
    assert table.notes[1:] == [
        "Passed over line 1: above the table.",
        "Passed over line 9: text among the rows.",
        "Passed over line 10: the header again.",
        "Passed over line 17: cut off.",
    ]


@pytest.mark.parametrize("row", ["7.5", "7.5,1,2", "7.5,", "7.5,n/a", "7.5,1x2", "nan,nan"])
def test_a_damaged_row_keeps_its_place_and_has_no_target(table_of, row):
    table = table_of(log("{a},{b}", "temp,load\n", middle=row + "\n"))
    assert table.lines.tolist() == list(range(2, 15))
    assert np.flatnonzero(np.isnan(table.column("load").values)).tolist() == [6]


def test_a_stamp_is_one_column_even_beside_empty_cells(table_of):
    content = log("2024-03-01 10:00:{i:02},{a},{b}", "at,a,b\n", "2024-03-01 10:00:12,,\n")
    assert table_of(content).names == ["at", "a", "b"]


def test_lines_that_ran_together_give_no_value(table_of):
    data = training_set(table_of(log("a={a} b={b}", middle="a=2a=21.5 b=3\n")), ["b"])
    assert data.inputs[:, 0].tolist() == [a for a, _ in ROWS]
    assert "Passed over line 7" in data.notes[1]


def test_units_come_from_names_rows_and_cells(table_of):
    table = table_of("a (V),b,c,CO(GT)\n,rpm,,\n1,2,3 kg,4\n5,6,7 kg,8\n")
    assert [column.unit for column in table.columns] == ["V", "rpm", "kg", ""]


def test_a_second_header_row_gives_other_names(table_of):
    table = table_of(log("{a},{b},0,0", "Ch1,Ch2,Ch3,Ch4\nSpeed,Torque,Off,Off\n"))
    assert table.column("torque") is table.column("ch2") is table.column("2")
    assert training_set(table, ["torque"]).output_names == ("Torque",)


def test_repeated_names_take_their_group_or_their_number(table_of):
    assert table_of("Acc,,Gyro,\nX,Y,X,Y\n1,2,3,4\n").names == [
        "Acc X",
        "Acc Y",
        "Gyro X",
        "Gyro Y",
    ]
    with pytest.raises(InputError, match=r"number \(1 and 2\)"):
        table_of("v,v,w\n1,2,3\n").column("v")


def test_a_header_may_hold_numbers(table_of):
    assert table_of(log("{a},{b},{a}", "410,435,sugar\n")).names == ["410", "435", "sugar"]
    assert len(table_of(log("{a},{b},{a}", "0,1,2\n"))) == 12


def test_one_column_with_decimal_commas_is_one_column(table_of):
    assert table_of("temp\n20,5\n21,25\n").column("temp").values.tolist() == [20.5, 21.25]


def test_an_ambiguous_comma_is_named_until_settled(table_of):
    content = 'x,y\n"1,234",5\n"2,345",7\n987,6\n'
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        training_set(table_of(content), ["y"])
    assert training_set(table_of(content, decimal="."), ["y"]).inputs[0, 0] == 1234
    assert training_set(table_of(content, decimal=","), ["y"]).inputs[0, 0] == 1.234


def test_columns_that_disagree_on_the_decimal_mark_settle_no_other(table_of):
    with pytest.raises(InputError, match="--decimal"):
        training_set(table_of("t;x;y\n0.25;987;5,5\n0.75;1.368;7,5\n1.25;1.374;8,5\n"), ["y"])


def test_decimal_commas_between_commas_are_named(table_of):
    with pytest.raises(InputError, match="line 1 has 2 cells, and the rows have 4"):
        table_of(log("{a},{b}", "temp,load\n", comma=True)).column("load")


def test_a_column_in_two_units_is_refused(table_of):
    with pytest.raises(InputError, match="mixes the units 'V' and 'mV'"):
        training_set(table_of("x,y\n1 V,1\n2 V,2\n3 V,4\n900 mV,3\n800 mV,5\n"), ["y"])


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n", b"just words\n", np.random.default_rng(0).bytes(90_000)], ids=len
)
def test_a_file_without_a_table_is_refused(table_of, content):
    with pytest.raises(InputError, match="cannot use"):
        table_of(content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(InputError, match="limit of 500 MB"):
        read_table(tmp_path / "huge.csv")


def test_no_damage_to_a_file_gives_a_traceback(table_of):
    random = np.random.default_rng(0)
    for content in FORMS.values():
        for _ in range(3):
            data = bytearray(content.encode() if isinstance(content, str) else content)
            for place in random.integers(len(data), size=12):
                data[place] = random.choice(list(b'\n\n,;: "#-.e09\xff'))
            with suppress(InputError):
                samples = training_set(table_of(bytes(data)), ["2"], lags=2)
                assert np.isfinite(samples.inputs).all()
