"""The index finds used points quickly, and never hides any."""

import os
import shutil

import pytest
from msgspec.structs import replace

from rbfhil.calibrate import index, load_record
from rbfhil.calibrate.archive import Archive
from rbfhil.calibrate.index import INDEX_FILE, records_with
from rbfhil.calibrate.record import encode_record
from support.records import FOLDER, SAMPLE, run


def points(number):
    return run(1, drift=number).points


def store(root, number, unit=None):
    """As it is some time later, when the index trusts a file's times."""
    archive = Archive(root, unit or f"u{number}")
    record = replace(run(1, drift=number), unit=replace(SAMPLE.unit, unique_id=archive.unique_id))
    path = archive.record_path(archive.save(record).id)
    os.utime(path, (1e9, 1e9))
    return path


def units_with(wanted, root):
    return [record.unit.unique_id for record in records_with(wanted, root)]


@pytest.fixture
def root(tmp_path):
    for number in range(5):
        store(tmp_path / "records", number)
    assert units_with(points(3), tmp_path / "records") == ["u3"]
    return tmp_path / "records"


def test_only_a_record_that_has_the_points_is_read_again(root, monkeypatch):
    written = (root / INDEX_FILE).stat().st_mtime_ns
    monkeypatch.setattr(index, "_hashes_in", pytest.fail)
    assert units_with([*points(2)[:6], *points(4)[:4]], root) == ["u2"]
    monkeypatch.setattr(index, "load_record", pytest.fail)
    assert units_with(points(9), root) == []
    assert (root / INDEX_FILE).stat().st_mtime_ns == written


def test_another_laptops_folder_is_searched_whatever_its_index_says(root, tmp_path):
    store(tmp_path / "theirs", 7)
    store(tmp_path / "theirs", 8, unit="u1")
    assert units_with(points(7), tmp_path / "theirs") == ["u7"]
    shutil.copytree(tmp_path / "theirs", root, dirs_exist_ok=True)
    assert [units_with(points(n), root) for n in (7, 8, 1, 2)] == [["u7"], ["u1"], [], ["u2"]]


def test_a_record_that_is_rewritten_or_removed_is_noticed(root):
    path = store(root, 6, unit="u1")
    shutil.rmtree(root / "u2")
    assert [units_with(points(n), root) for n in (6, 1, 2)] == [["u1"], [], []]
    path.write_bytes(encode_record(run(1, drift=7)))
    assert len(units_with(points(7), root)) == 1


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_released_record_is_found(root, version, encoding):
    sample = FOLDER / f"record_v{version}.json"
    record = load_record(sample)
    (root / "u0" / f"{record.id}.json").write_text(sample.read_text("utf-8"), encoding)
    assert list(records_with(record.points, root)) == [record]


def test_a_damaged_or_unwritable_index_changes_no_answer(root):
    path = root / INDEX_FILE
    whole = path.read_bytes()
    for content in b"", whole[:40], whole[:-1] + bytes([whole[-1] ^ 1]):
        path.write_bytes(content)
        assert units_with(points(4), root) == ["u4"]
        assert path.read_bytes() == whole
    path.unlink()
    path.mkdir()
    (root / "u0" / "20200101-000000.json").write_text("[" * 100_000)
    assert units_with(points(4), root) == ["u4"]


def test_an_index_from_before_another_stations_record_hides_nothing(root):
    earlier = (root / INDEX_FILE).read_bytes()
    store(root, 8)
    assert units_with(points(8), root) == ["u8"]
    (root / INDEX_FILE).write_bytes(earlier)
    assert units_with(points(8), root) == ["u8"]


def test_a_folder_that_is_not_there_is_not_made(tmp_path):
    assert units_with(points(1), tmp_path / "records") == []
    assert not (tmp_path / "records").exists()
