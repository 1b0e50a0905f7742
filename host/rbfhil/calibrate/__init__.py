"""Corrects one unit against a reference instrument, proves it, and keeps the record."""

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
