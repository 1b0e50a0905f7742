"""A technician for the dialogue, with the simulated sensor on the bench."""

from rbfhil.cli.console import Console
from rbfhil.instruments import Bench

QUICKLY = "--tolerance", "0.5", "--settle", "0.05", "--lag", "0.05", "--yes"


class Hands:
    """Does one deed at each question: types a text, applies a pressure, or calls a function."""

    def __init__(self, monkeypatch, *deeds):
        self.kilopascals, self.years, deeds = 0.0, 3.0, iter(deeds)
        self.answer = lambda question: next(deeds)
        monkeypatch.setattr(Console, "ask", lambda console, question: self._ask(console, question))

    def _ask(self, console, question):
        deed = self.answer(question)
        if isinstance(deed, str):
            return deed
        if callable(deed):
            deed()
        else:
            self.kilopascals = deed
        Bench(console._device, self.years).apply(self.kilopascals, 25)
        return ""
