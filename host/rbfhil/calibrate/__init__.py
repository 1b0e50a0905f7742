"""Corrects one unit against a reference instrument, proves it, and keeps the record.

`points`, `measurement`, `scope`, `prior`, `fit`, `survey`, `adjustment` and `decision` need no
device. `run` is the state machine: `evidence` makes its checks, and `verdict` judges them. `visit`
begins and resumes runs, and `cli/dialogue.py` adds the technician.

`prescribed` holds a run to its `procedure`. `family_fit` and `kinship` stand in for `fit` where a
verdict leans on a family, which `train/family/` learns. `keeping` fits recorded points to a new
model, for a push or for `updates`. `ratios` says what is in the logarithm for such an output, and
`table/` has what a table needs of its own.
"""

from rbfhil.calibrate.laboratory import Laboratory, load_laboratory
from rbfhil.calibrate.procedure import Procedure, load_procedure
from rbfhil.calibrate.record import Record, Terms, load_record
from rbfhil.calibrate.rollback import roll_back
from rbfhil.calibrate.visit import calibrate

__all__ = [
    "Laboratory",
    "Procedure",
    "Record",
    "Terms",
    "calibrate",
    "load_laboratory",
    "load_procedure",
    "load_record",
    "roll_back",
]
