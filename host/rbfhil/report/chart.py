"""Drawing a chart for a page, in one style, with users' names as plain text."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rbfhil.model.contract import without_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MODEL, DATA, ALERT = "#0b62a4", "#7a8591", "#c8372d"
"""The colors of what was computed, of what was measured, and of what needs attention."""

_WIDTH_INCHES = 9.0
_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.useoffset": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser sets the text, and has fonts for every script.
    "svg.hashsalt": "rbfhil",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Chart:
    """`draw` gets the panels, row by row. It runs only when a page is written."""

    caption: str
    draw: Callable[[Sequence[Axes]], None]
    panels: int = 1
    columns: int = 2
    row_inches: float = 2.9

    def data_uri(self) -> str:
        import matplotlib.style  # Slow to load, and the terminal never needs it.
        from matplotlib.figure import Figure
        from matplotlib.text import Text

        columns = min(self.panels, self.columns)
        rows = -(-self.panels // columns)
        image = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Glyphs that only the browser has.
            figure = Figure((_WIDTH_INCHES, rows * self.row_inches), layout="constrained")
            panels = [figure.add_subplot(rows, columns, n + 1) for n in range(self.panels)]
            for panel in panels:
                panel.locator_params("x", nbins=12 // columns)
            self.draw(panels)
            for text in figure.findobj(Text):
                text.set_text(printable(text.get_text()))
            figure.savefig(image, format="svg", dpi=160, metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def printable(text: str) -> str:
    """`text` without the control characters that would break an image or steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def axis_label(name: str, unit: str) -> str:
    label = name if len(name) <= 36 else name[:35] + "…"
    has_unit = name.endswith((")", "]")) or without_unit(name, unit) != name
    return f"{label} ({unit})" if unit and not has_unit else label
