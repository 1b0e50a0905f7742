"""Tables keep the reference's bits, also while they learn."""

import numpy as np
import pytest

from rbfhil.conformance.models import tables
from rbfhil.exact.network import Learning
from rbfhil.link.device import Device
from rbfhil.verify import verify
from rbfhil.verify.samples import drifted_targets, edge_inputs, ordinary_inputs

TABLES = tables()
LEARNING = {
    "lms": Learning("lms", 0.3),
    "nlms": Learning("nlms"),
    "offset": Learning("offset"),
    "guarded": Learning("nlms", 1.5, leak=0.01, dead_zone=0.02, largest_correction=0.1),
}


@pytest.mark.parametrize("rule", LEARNING)
@pytest.mark.parametrize("name", TABLES)
def test_a_table_matches_while_it_learns(rbf_device: Device, name: str, rule: str) -> None:
    model = TABLES[name]
    inputs = np.vstack([edge_inputs(model), ordinary_inputs(model, 40)])
    targets = drifted_targets(model, inputs)
    verdict = verify(model, rbf_device, inputs, targets, learning=LEARNING[rule], soak=200)
    assert verdict.passed, verdict
    assert verdict.updates > 200
