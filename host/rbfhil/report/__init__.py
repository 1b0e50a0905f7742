"""What a model does and how well, for the terminal and as a page."""

from rbfhil.report.inspection import Inspection
from rbfhil.report.model_report import write_model_report

__all__ = ["Inspection", "write_model_report"]
