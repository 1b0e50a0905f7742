"""Records made from the stored sample, a pressure sensor's, so that they need no fit."""

import hashlib
import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rbfhil.calibrate import load_record
from rbfhil.calibrate.record import Point
from rbfhil.model.tolerance import Tolerance

FOLDER = Path(__file__).parents[1] / "tests" / "unit" / "calibrate"
SAMPLE = load_record(FOLDER / "record_v2.json")
FIRST_DAY = datetime(2026, 1, 1, tzinfo=timezone.utc)
RERATED = replace(SAMPLE.terms, rerate="now a rough gauge")


def run(
    day,
    pressures=(0, 200),
    tolerance=0.5,
    verdict="adjusted",
    *,
    ambient=(0, 60),
    ranged=True,
    as_found="fail",
    drift=0.0,
    terms=SAMPLE.terms,
    **changed_terms,
):
    """Ten points between these ends, on this day of 2026. One pressure alone is a tare."""
    time = FIRST_DAY + timedelta(days=day - 1)
    places = zip(np.linspace(*pressures, 10).tolist(), np.tile(ambient, 5).tolist(), strict=True)
    points = tuple(Point(((true + drift) / 5, warmth), (true,), time) for true, warmth in places)
    ends = zip(SAMPLE.findings.range, (pressures, ambient), strict=True)
    stated = tuple(replace(each, low=low, high=high) for each, (low, high) in ends)
    (result,) = SAMPLE.findings.results
    result = replace(
        result,
        tolerance=Tolerance(tolerance, unit="kPa") if np.isscalar(tolerance) else tolerance,
        as_found=replace(result.as_found, conformity=as_found),
    )
    has_range = ranged and pressures[0] < pressures[1]
    # The sample's adjustment is of the whole curve, which a part of its points can't account for.
    is_whole = np.ptp(pressures) > 150 and np.ptp(ambient) > 0
    return replace(
        SAMPLE,
        model_as_found=SAMPLE.model_as_found if is_whole else SAMPLE.new_model,
        id=f"{time:%Y%m%d-%H%M%S}",
        started=time,
        verdict=verdict,
        terms=replace(terms, **changed_terms),
        points=points,
        findings=replace(SAMPLE.findings, range=stated if has_range else (), results=(result,)),
    )


def rollback(day, to=None):
    """To what that record left, or else to the factory's model."""
    changes = {"points": (), "findings": None, "terms": None, "rechecks": (), "replayed": []}
    stamp = to and to.stamp_as_left
    return replace(run(day), kind="rollback", verdict="restored", new_stamp=stamp, **changes)


def in_a_row(*records):
    """Each finds the stamp that the one before it left."""
    chained = list(records[:1])
    for record in records[1:]:
        chained.append(replace(record, stamp_as_found=chained[-1].stamp_as_left))
    return chained


def as_released(site, version, **changes):
    """Rewrites the unit's one record with only the keys that the sample of that version has."""
    (path,) = site.folder.glob("records/*/*.json")
    sample = json.loads((FOLDER / f"record_v{version}.json").read_bytes())
    tree = json.loads(path.read_bytes()) | {"version": version} | changes
    tree = {key: tree[key] for key in sample if key != "checksum"}
    tree["terms"] = {key: tree["terms"][key] for key in sample["terms"]}
    if findings := tree["findings"]:
        findings = tree["findings"] = {k: findings[k] for k in sample["findings"] if k in findings}
        if version == 1:
            findings["as_left"] = max(abs(row[0]) for row in findings["errors_as_left"])
    if version == 2:
        tree["checksum"] = hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()
    path.write_text(json.dumps(tree))
    return load_record(path)
