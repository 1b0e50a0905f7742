"""The loop of a model with a backlash: how a unit's may differ, and where it is judged."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate.domain import Domain, steady
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import InputError

# As shares of the signal's range: backlashes whose sums can make a loop of any usual shape (the
# Prandtl-Ishlinskii model). A move of less than twice the first hardly changes the direction.
_WIDTHS = np.geomspace(0.01, 0.32, 6)
_ALIKE = 0.5  # Readings whose lags round to the same multiples of this are repeats.
_STEPS = 33

Way = Callable[[Floats], Travel]
"""How the sensor comes to each of some rows of raw inputs."""


class HysteresisLoop:
    def __init__(self, domain: Domain) -> None:
        model = domain.model
        chains = [feature.chain for feature in model.features if feature.chain.travel]
        signals = {model.inputs[signal].name for signal in domain.signals.values()}
        for chain in chains:
            if {chain.input} != signals:
                raise InputError(
                    f"the model's {chain} can't be calibrated. A backlash must be on the one "
                    "input that carries the reading, and that must not be an angle"
                )
        self._domain, self.signal = domain, model.column(chains[0].input)
        self.output = next(iter(domain.signals))
        """The one whose true value goes up or down."""
        self._ends = domain.low[self.signal], domain.high[self.signal]
        self._widths = _WIDTHS * np.ptp(self._ends)
        if model.exponentiates:
            raise InputError(
                f"the model's {chains[0]} can't be calibrated together with a logarithmic output"
            )
        self._line = np.tile((domain.low + domain.high) / 2, (_STEPS, 1))
        self._line[:, self.signal] = np.linspace(*self._ends, _STEPS)
        self.sign = int(np.sign(np.diff(steady(model, self._line[[0, -1]])[:, self.output]))[0])

    @classmethod
    def of(cls, domain: Domain) -> "HysteresisLoop | None":
        return cls(domain) if domain.model.needs_travel else None

    @cached_property
    def heights(self) -> Floats:
        """For each output, the most by which the model's two branches differ."""
        up, down = (steady(self._domain.model, self._line, way(self._line)) for way in self.ways())
        heights: Floats = np.abs(up - down).max(axis=0)
        return heights

    def directions(self, travel: Travel) -> Indices:
        """1 where the true value was going up, -1 where it was going down, and 0 where the model's
        state is not known."""
        rises = np.where(travel.lags(self.signal, self._widths[:1])[:, 0] > 0, 1, -1)
        return np.where(travel.is_known(self._domain.model), self.sign * rises, 0)

    def states(self, travel: Travel) -> Indices:
        """(rows, ...), equal for readings that were come to in much the same way."""
        return np.rint(travel.lags(self.signal, self._widths) / _ALIKE).astype(np.intp)

    def shapes(self, travel: Travel) -> Floats:
        """(rows, shapes) of about one in size. The last is what is left of the unknown past, which
        a unit with a wider loop than the model's remembers for longer."""
        left = travel.open_lags(self.signal, self._widths).sum(axis=1)
        shapes = np.column_stack([travel.lags(self.signal, self._widths), left])
        return np.asarray(shapes / np.sqrt(len(self._widths)))

    def ways(self, within: Travel | None = None) -> list[Way]:
        """Up from one end and down from the other: those of this travel, or else of the range."""
        ends = self._ends_of(within)

        def coming_from(start: float, other: float) -> Way:
            return lambda rows: Travel.through(self._at(rows, other), self._at(rows, start), rows)

        return [coming_from(*ends[::way]) for way in (self.sign, -self.sign)]

    def turned_back(self, branch: Travel, within: Travel) -> Travel:
        """To the same readings as on a branch, but past each by a distance of its own, and back."""
        inputs, start = branch.inputs, branch.path[branch.rows - 1]
        onward = np.sign((inputs - start)[:, self.signal])
        distances = np.random.default_rng(0).choice(2 * self._widths, len(inputs))
        turn = (inputs[:, self.signal] + onward * distances).clip(*self._ends_of(within))
        return Travel.through(branch.path[branch.rows - 2], start, self._at(inputs, turn), inputs)

    def _ends_of(self, travel: Travel | None) -> tuple[float, float]:
        if travel is None:
            return self._ends
        low, high = (end[self.signal] for end in self._domain.reach)
        values = travel.path[:, self.signal].clip(low, high)
        return values.min(), values.max()

    def _at(self, rows: Floats, signal: Floats | float) -> Floats:
        moved = rows.copy()
        moved[:, self.signal] = signal
        return moved
