"""A fixture with no hardware: emulated units whose sensors differ, on a simulated bench."""

from rbfhil.production.simulation.fixture import MOST_UNITS, simulated_fixture

__all__ = ["MOST_UNITS", "simulated_fixture"]
