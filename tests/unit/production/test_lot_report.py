import csv
import re

from rbfhil.calibrate.record import ProcedureMark, now
from rbfhil.production.lot import Lot, SlotResult
from rbfhil.production.lot_report import write_lot


def test_dropped_units_count_against_the_yield_and_text_stays_text(tmp_path):
    slots = (
        SlotResult(1, "A", "adjusted", "01", "=1+1", certificate_path=tmp_path / "01" / "a b.html"),
        SlotResult(2, "B", "dropped", cause="no answer", reasons=("<b>Silent</b>.",)),
        SlotResult(3, "C", "dropped", "03", cause="stuck", emulated=True),
        SlotResult(4, "D", "dropped", cause="no answer"),
    )
    lot = Lot("L1", ProcedureMark("p.toml", "ab" * 32), slots, now(), 60.0)
    page, table = write_lot(lot, tmp_path)

    html = page.read_text()
    assert "FAIL: 1 of 4 passed (25%)" in html
    assert "ab" * 32 in html
    assert re.findall(r"<tr><td>([a-z ]+)</td><td>(\d)</td><td>(.*?)</td>", html) == [
        ("no answer", "2", "2, 4"),
        ("stuck", "1", "3"),
    ]
    assert 'href="../01/a%20b.html"' in html
    assert "<b>" not in html
    assert "simulated" not in html.lower()
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["passed"] for row in rows] == ["1", "0", "0", "0"]
    assert [row["emulated"] for row in rows] == ["0", "0", "1", "0"]
    assert "EMULATED: 1 of these units" in html
    assert (rows[0]["serial"], rows[0]["certificate"]) == ("'=1+1", "../01/a b.html")
