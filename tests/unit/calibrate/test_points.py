"""Whether a file's points may speak for this unit today."""

from datetime import datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

from rbfhil.calibrate.points import check_points, refuse_reuse, table_points
from rbfhil.calibrate.record import now
from rbfhil.data import read_table
from rbfhil.errors import InputError
from support.sensors import LoadCell

CELL = LoadCell().model()
POINTS = LoadCell(3, 4).points([0, 250, 500, 750, 1000])
ID = "bef32d2c315a289576f2a682"


@pytest.fixture
def read(tmp_path):
    def read(name, cells, serial=""):
        rows = [f"{cell},{2000 + 3000 * n},{100 * n}\n" for n, cell in enumerate(cells)]
        (tmp_path / "points.csv").write_text(f"{name},counts,weight\n{''.join(rows)}")
        points = table_points(CELL, read_table(tmp_path / "points.csv"), [ID, serial])
        check_points(CELL, points)
        return points

    return read


@pytest.mark.parametrize(
    ("name", "cells", "serial", "lines"),
    [
        ("unit", [ID.upper(), "a1b2c3", ID, "a1b2c3"], "", [2, 4]),
        ("Serial No", ["S-1", "S-1", "s-2", "S-2"], "S-2", [4, 5]),
        ("serial", ["0041", "0042", "0042", "0041"], "0042", [3, 4]),
        ("asset", ["A-1", "B-2", "B-2", "A-1"], "B-2", [3, 4]),
        ("run", [1, 1, 2, 2], "", [2, 3, 4, 5]),
        ("id", [1, 2, 3, 4], "", [2, 3, 4, 5]),
    ],
)
def test_a_unit_column_picks_this_units_rows(read, name, cells, serial, lines):
    assert [point.line for point in read(name, cells, serial)] == lines


@pytest.mark.parametrize("serial", ["", "S-2"])
def test_a_file_of_another_unit_is_refused(read, serial):
    with pytest.raises(InputError, match=r"names 'S-1'.*--serial"):
        read("serial", ["S-1"] * 4, serial)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("time", "%Y-%m-%dT%H:%M:%SZ"),
        ("when", "%d.%m.%Y %H:%M"),
        ("when", "%m/%d/%Y %H:%M"),
        ("date,time", "%Y-%m-%d,%H:%M:%S"),
        ("timestamp", int),
        ("stamp", "%Y%m%dT%H%M%SZ"),
        ("time", "%Y%m%d%H%M%S"),
        ("measured", "%Y%m%d-%H%M"),
        ("date,time", "%Y%m%d,%H:%M:%S"),
        ("time", lambda seconds: 25569 + seconds / 86400),
    ],
)
def test_a_time_column_dates_the_points_and_last_years_are_refused(read, name, form):
    def cells(age):
        times = [now() - age + timedelta(minutes=n) for n in range(4)]
        return [form(t.timestamp()) if callable(form) else t.strftime(form) for t in times]

    age = timedelta(days=3)
    assert abs(now() - age - read(name, cells(age))[0].time) < timedelta(minutes=2)
    for days in 365, -365:
        with pytest.raises(InputError, match="line 2 was measured on"):
            read(name, cells(timedelta(days=days)))


@pytest.fixture
def in_december(monkeypatch):
    today = datetime(2026, 12, 20, tzinfo=timezone.utc)
    for module in "points", "dates":
        monkeypatch.setattr(f"rbfhil.calibrate.{module}.now", lambda: today)


@pytest.mark.usefixtures("in_december")
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("time", ["2026-05-12T09:30:00Z"] * 3),
        ("time", ["2026/05/12 09:30"] * 3),
        ("time", [1778578200] * 3),
        ("time", [1778578200000] * 3),
        ("date", [46154] * 3),
        ("year,month,day", ["2026,5,12"] * 3),
        ("date", ["12 May 2026"] * 3),
        ("date", ["12.05.2026"] * 3),
        ("date", ["12.05.2026", "12.06.2026", "12.07.2026"]),
        ("date", ["12/05/2026", "12/05/2026", "13/05/2026"]),
        ("date", ["05/12/2026", "05/12/2026", "05/13/2026"]),
        ("taken", ["12.05.2026", "13.05.2026", "14.05.2026"]),
        ("taken", ["2026.05.12", "2026.05.13", "2026.05.14"]),
        ("Datum", ["12.05.26", "13.05.26", "14.05.26"]),
        ("date", [20260512] * 3),
        ("Day", [20260513] * 3),
        ("time", ["2026-05-12 09:30", "09:40", "09:50"]),
        ("date,printed", ["2026-05-12,2026-12-19"] * 3),
    ],
)
def test_a_date_that_can_only_be_in_may_is_too_old(read, name, cells):
    with pytest.raises(InputError, match="line 2 was measured on 2026-05-1"):
        read(name, cells)


@pytest.mark.usefixtures("in_december")
@pytest.mark.parametrize("form", ["{day}/12/2026", "12/{day}/2026", "12-{day}-26", "202612{day}"])
def test_a_date_that_may_be_in_december_is(read, form):
    points = read("date", [form.format(day=day) for day in ("05", "05", "06")])
    assert [f"{point.time:%b %d}" for point in points] == ["Dec 05", "Dec 05", "Dec 06"]


@pytest.mark.usefixtures("in_december")
def test_a_column_is_read_one_way_throughout(read):
    with pytest.raises(InputError, match="was measured on"):
        read("date", ["05/12/2026", "12/05/2026", "05/12/2026"])


@pytest.mark.usefixtures("in_december")
@pytest.mark.parametrize(
    ("name", "cells", "line"),
    [
        ("date", ["12 Mai 2026"] * 3, 2),
        ("date", [260512] * 3, 2),
        ("time", ["2026-W20-2"] * 3, 2),
        ("date", ["2026-13-32"] * 3, 2),
        ("date", ["2026-12-19", "2026-02-30", "2026-12-19"], 3),
    ],
)
def test_a_date_that_cannot_be_read_does_not_count_as_none(read, name, cells, line):
    with pytest.raises(InputError, match=f"line {line} .* can't be read as a date"):
        read(name, cells)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("lot", 20200513), ("time (s)", 2026), ("note", "as in 2019"), ("due date", "none")],
)
def test_other_columns_date_nothing(read, name, cell):
    assert read(name, [cell] * 3)[0].time is None


def test_points_serve_one_calibration_of_one_unit(recorded):
    def refused(points, record, unit="a1", age=timedelta(hours=1)):
        try:
            refuse_reuse(points, unit, [replace(record, started=now() - age)])
        except InputError as error:
            return "on record already" in str(error)
        return False

    passed, checked = recorded(CELL, POINTS), recorded(CELL, POINTS, 20, adjust="none")
    failed = replace(passed, verdict="failed")
    mended = [*POINTS[:0:-1], *LoadCell().points([10])]
    assert refused(POINTS, passed)
    assert refused(mended, passed, unit="b2")
    assert not refused([POINTS[0], *LoadCell(3, 5).points([250, 500])], passed)
    for retried in failed, checked:
        assert not refused(POINTS, retried)
        assert refused(POINTS, retried, unit="b2")
        assert refused(POINTS, retried, age=timedelta(days=365))

    assert not refused([*POINTS[:3], *LoadCell(3, 5).points([100, 200, 300, 400])], passed)
    assert not refused([*POINTS[:2], *LoadCell(3, 5).points([100])], passed)
    assert refused([replace(each, time=now() - timedelta(days=3)) for each in POINTS], passed)

    today = [replace(point, time=now()) for point in POINTS]
    assert not refused(today, passed, unit="b2")
    assert refused(today, replace(passed, points=tuple(today)), unit="b2")
