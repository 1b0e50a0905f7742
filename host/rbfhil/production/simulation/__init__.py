"""A fixture with no hardware: emulated units whose sensors differ, on a simulated bench."""

from rbfhil.production.simulation.fixture import MOST_UNITS, for_simulated_log, simulated_fixture

__all__ = ["MOST_UNITS", "for_simulated_log", "simulated_fixture"]
