"""Users' logs and sheets as named columns, and those columns as a network's samples."""

from rbfhil.data.ambiguities import require_every_row, sheet_with
from rbfhil.data.arrays import array_set
from rbfhil.data.model_samples import Samples, read_samples, samples_for
from rbfhil.data.numbers import parse_number
from rbfhil.data.read import ReadOptions, read_table
from rbfhil.data.selection import selected_set
from rbfhil.data.table import Column, Table
from rbfhil.data.training import TrainingSet, training_set
from rbfhil.data.windows import Timeline
from rbfhil.data.write import write_csv

__all__ = [
    "Column",
    "ReadOptions",
    "Samples",
    "Table",
    "Timeline",
    "TrainingSet",
    "array_set",
    "parse_number",
    "read_samples",
    "read_table",
    "require_every_row",
    "samples_for",
    "selected_set",
    "sheet_with",
    "training_set",
    "write_csv",
]
