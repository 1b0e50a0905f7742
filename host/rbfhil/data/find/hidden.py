"""The rows and columns that a workbook hides, by hand or by a filter. calamine doesn't tell."""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

_HIDES = re.compile(rb"""hidden=["'](1|true)|visibility=["'](collapse|filter)""")

Hidden = defaultdict[tuple[str, str], list[range]]
"""Row or column numbers from 1, by a sheet's name and `row` or `column`."""


def hidden_in(archive: ZipFile) -> Hidden:
    hidden: Hidden = defaultdict(list)
    if "content.xml" in archive.namelist() and _HIDES.search(archive.read("content.xml")):
        for tag, said in _elements(archive, "content.xml"):  # OpenDocument
            if tag == "table":
                sheet, reached = said["name"], {"row": 1, "column": 1}
            elif (axis := tag.removeprefix("table-")) in ("row", "column"):
                start = reached[axis]
                reached[axis] += int(said.get(f"number-{axis}s-repeated", 1))
                if said.get("visibility") in ("collapse", "filter"):
                    hidden[sheet, axis].append(range(start, reached[axis]))
    links = _elements(archive, "xl/_rels/workbook.xml.rels")
    parts = {said.get("Id"): "xl/" + said.get("Target", "").split("xl/")[-1] for _, said in links}
    sheets = (said for tag, said in _elements(archive, "xl/workbook.xml") if tag == "sheet")
    for sheet, part in [(said["name"], parts[said["id"]]) for said in sheets]:
        row = 0
        for tag, said in _elements(archive, part) if _HIDES.search(archive.read(part)) else ():
            row = int(said.get("r", row + 1)) if tag == "row" else row
            if said.get("hidden") in ("1", "true") and tag in ("row", "col"):
                span = range(int(said.get("min", row)), int(said.get("max", row)) + 1)
                hidden[sheet, "row" if tag == "row" else "column"].append(span)
    return hidden


def _elements(archive: ZipFile, part: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each tag and its attributes, without their namespaces."""
    if part in archive.namelist():
        for event, element in iterparse(archive.open(part), ("start", "end")):
            if event == "start":
                said = {key.rpartition("}")[2]: value for key, value in element.items()}
                yield element.tag.rpartition("}")[2], said
            else:
                element.clear()
