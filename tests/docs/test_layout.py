"""The rules of the tree that no linter checks."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("folder", "others"),
    [("tests", "benchmarks"), ("benchmarks", "tests"), ("support", "tests|benchmarks")],
)
def test_tests_and_benchmarks_share_only_the_support_package(folder, others):
    pattern = re.compile(rf"^\s*(from|import) ({others})\b", re.MULTILINE)
    sources = list((ROOT / folder).rglob("*.py"))
    assert sources
    assert [path.name for path in sources if pattern.search(path.read_text("utf-8"))] == []
