"""The rules of the tree that no linter checks."""

import ast
import re
from collections import defaultdict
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


def test_no_two_classes_of_the_host_share_a_name():
    places = defaultdict(list)
    for path in sorted((ROOT / "host").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(path.relative_to(ROOT).as_posix())
    assert "Model" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
