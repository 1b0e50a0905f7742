from datetime import datetime, timezone

import pytest

from rbfhil.calibrate import Record, Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.record import Unit
from rbfhil.model.file import to_document


@pytest.fixture(scope="session")
def recorded():
    """A finished record of these points, with no device."""

    def recorded(model, points, tolerance=1.0, day="2026-03-02", unit="a1", fields=None, **terms):
        terms, time = Terms(tolerance, **terms), datetime.fromisoformat(day)
        decision = decide(model, points, terms)
        new = decision.new_model
        return Record(
            id=f"{time:%Y%m%d-%H%M%S}",
            kind="calibration",
            phase="closed",
            verdict=decision.check.finding
            if decision.reasons
            else "adjusted"
            if new
            else "unadjusted",
            reasons=decision.reasons,
            started=time.replace(tzinfo=timezone.utc),
            software="rbfhil",
            unit=Unit(unit, "board", "core", "build", False),
            name="model",
            where="a bench",
            terms=terms,
            points=tuple(points),
            findings=decision.findings,
            model_as_found=to_document(model),
            new_model=new and to_document(new),
            **fields or {},
        )

    return recorded
