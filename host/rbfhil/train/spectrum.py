"""The lines in a target's spectrum along an angle, from rows at any spacing.

Waves are taken one at a time by least squares (Vaníček's spectral analysis). Noise, drift, a step
and a smooth bump all spread over neighboring orders. So a wave is a *line* only if it stands far
above those, as a radar's echo must above its clutter, and if it lasts all through the log.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import next_fast_len
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices
from rbfhil.train.dataset import LEAST_NOISE
from rbfhil.train.holdout import NEGLIGIBLE

HIGHEST_ORDER = 1000  # In cycles a turn. A fine stepper's fourth harmonic has 800.
SMOOTH_ORDER = 6  # The Gaussians follow so many cycles by themselves.
FEWEST_PLACES = 30  # Fewer could not show a wave that is too fine for the Gaussians.
_CELLS = 2**16  # Round the turn. They blur a phase by 0.05 at most, and only while searching.
_MOST_WAVES = 48  # More than a model has room for, as some are no lines.
_FALSE_ALARMS = 1e-3  # The share of logs of white noise in which any wave is taken.
_CONTRAST = 2.3  # Raises that limit for a median of some 32 neighbors, in place of a known mean.
_NEIGHBORS = 16  # On each side. More would blur the slope of a spectrum, and fewer are noisy.
_LEAST_NEW = 0.1  # Of a wave's power. If the others can mimic more, it is wild off the rows.
_IN_STEP = 0.6  # Of the rows, at one phase. A sweep in even steps has 0.64 at some whole order.
_TOLD_APART = 14.0  # In variances of the noise: odds of 1,000 to 1 between two orders.
_ALIAS_FROM = 3  # Times the order. So four even rows to a cycle are enough, and three are not.
_OVERTONES = 2, 3, 4  # Of a line. They are likelier than any alias of theirs.
_STRETCHES = 10  # Of the log. In shorter ones, a weak line would be lost in the noise.
_ROWS_OF_A_MOVE = 50  # Over fewer, a slow sweep is lost in the jitter of its angle.
_REPEATED_TURNS = 3  # In fewer, two neighboring orders together look like one tone in time.
_PLAINLY, _PADDING = 1.05, 8  # How much more a tone must explain, and how finely it is tuned.
_WIDE_GAP = 1 / 16  # Of a turn. Such gaps blur each order into the next.


@dataclass(frozen=True, eq=False)
class Rotation:
    """An angle to search along."""

    turns: Floats
    envelope: Floats | None = None
    """Another input, standardized, if the waves are to grow with that."""
    turns_per_error: float = 0.0
    """If the target is this angle's own error, as against a reference: what one unit of it is."""

    @cached_property
    def covered(self) -> float:
        """The share of a turn that has rows."""
        around = np.sort(self.turns % 1)
        gaps = np.diff(around, append=around[0] + 1)
        return float(max(1 - gaps[gaps > _WIDE_GAP].sum(), _WIDE_GAP))

    def beyond(self, turns: Floats) -> Floats:
        """How far these angles lie into a wide gap, as a share of what the rows cover."""
        around = (self.turns % 1 + np.array([[-1], [0], [1]])).reshape(-1, 1)
        apart = KDTree(around).query(turns[:, None] % 1)[0]
        return np.asarray(np.clip((apart - _WIDE_GAP / 4) / self.covered, 0, 1))

    def steps_of_reference(self, errors: Floats, weight: Floats) -> int | None:
        """How many even steps a turn an encoder's reference keeps to, as a stepper does. The
        encoder's error spreads its own angles, but what lies between two steps is still unseen."""
        if not self.turns_per_error:
            return None
        cells = _cells_of(self.turns + self.turns_per_error * errors)
        window = np.abs(np.fft.rfft(np.bincount(cells, weight, _CELLS))[: 2 * HIGHEST_ORDER])
        gathered = window / window[0]
        again = gathered > np.maximum(_IN_STEP, np.minimum.accumulate(gathered) + _IN_STEP / 2)
        again[:FEWEST_PLACES] = False  # Those are arcs or dwells.
        return int(again.argmax()) or None

    def waves(self, order: int) -> Floats:
        """(rows, 2): the sine and the cosine."""
        angles = 2 * np.pi * (order * self.turns % 1)
        both = np.column_stack([np.sin(angles), np.cos(angles)])
        return both if self.envelope is None else both * self.envelope[:, None]


@dataclass(frozen=True, eq=False)
class Line:
    axis: int
    order: int
    alias: int | None
    """The next order that suits the rows as well, if any does."""
    amplitudes: Floats
    """Of the sine and of the cosine."""
    power: float
    """As a share of what no wave explains."""


@dataclass(frozen=True, eq=False)
class Sampling:
    """A log's rows, in the order of the file."""

    axes: Sequence[Rotation]
    smooth: Floats
    """(rows, terms): what stands for the rest of the model."""
    times: Indices
    """Where each row is in the log."""
    places: int

    @cached_property
    def moves(self) -> Floats:
        """(angles, rows): the mean step about each row, in turns."""
        turns = np.unwrap([axis.turns for axis in self.axes if axis.envelope is None], period=1)
        return np.asarray(uniform_filter1d(np.gradient(turns, axis=1), _ROWS_OF_A_MOVE))

    @cached_property
    def turns(self) -> int:
        """How many the slowest angle travels."""
        return int(np.abs(self.moves).sum(axis=1).min())

    @property
    def directions(self) -> Floats:
        """Of travel. Friction changes sides with it, which would pass for ripple wherever the rows
        of one direction outnumber the other's."""
        return np.sign(self.moves).T


def find_lines(sampling: Sampling, target: Floats, weight: Floats) -> tuple[list[Line], Floats]:
    """Those that matter, the strongest first. Also what is left of the target."""
    root, smooth = np.sqrt(weight), sampling.smooth
    search = _Search(sampling, target, root)
    for _ in range(_MOST_WAVES):
        if not search.take_a_wave():
            break

    def solution(terms: Floats, values: Floats) -> Floats:
        return np.asarray(np.linalg.lstsq(terms * root[:, None], values * root, rcond=1e-9)[0])

    waves = [sampling.axes[axis].waves(order) for axis, order in search.taken]
    terms, count = np.hstack([*waves, smooth, *search.passing]), 2 * len(waves)
    solved = solution(terms, target)
    left, rest = target - terms @ solved, target - terms[:, :count] @ solved[:count]
    rest -= smooth @ solution(smooth, rest)
    unexplained, lines = max(weight @ rest**2, search.least_power), []
    for index, (key, pair) in enumerate(zip(search.taken, waves, strict=True)):
        amplitudes = solved[2 * index : 2 * index + 2]
        wave = root * (pair @ amplitudes)
        if key in search.aliases and _lasts(wave, root * left, _STRETCHES):
            power = float(wave @ wave / unexplained)
            lines.append(Line(key[0], key[1], search.aliases[key], amplitudes, power))
    lines.sort(key=lambda line: line.power)
    matters = np.cumsum([line.power for line in lines]) > 2 * NEGLIGIBLE
    return lines[::-1][: matters.sum()], left


def _lasts(wave: Floats, residuals: Floats, count: int) -> bool:
    """Whether its amplitude is more than its spread among so many stretches of the log."""
    stretches = np.arange(len(wave)) * count // len(wave)
    disagreement = np.linalg.norm(np.bincount(stretches, wave * residuals))
    return bool(wave @ wave > np.sqrt(count) * disagreement)


def _cells_of(turns: Floats) -> Indices:
    return np.asarray(np.rint(turns % 1 * _CELLS).astype(np.intp) % _CELLS)


class _Spectrum:
    """For every order on one axis, what its wave would explain beside those already taken."""

    def __init__(self, axis: Rotation, root: Floats) -> None:
        self._cells = _cells_of(axis.turns)
        self._scale = root if axis.envelope is None else root * axis.envelope
        window = self._sums(self._scale, 2 * HIGHEST_ORDER)
        self._whole = float(window[0].real) + 1e-300
        # The Gram matrix of an order's sine and cosine has the eigenvalues (size +- |skew|) / 2.
        self._size, self._skew = np.full(HIGHEST_ORDER + 1, self._whole), window[::2].copy()
        self.clutter = np.zeros(HIGHEST_ORDER + 1)
        """The power that stood at each order before it, or a wave of its clutter, was taken."""
        self.barred = np.zeros(HIGHEST_ORDER + 1, bool)
        self._blur = 1 / axis.covered

    def allow_for(self, columns: Floats) -> None:
        """These are orthonormal, and join the fit."""
        for sums in map(self._sums, columns.T):
            self._size -= np.abs(sums) ** 2
            self._skew -= sums**2

    def gains(self, residuals: Floats) -> Floats:
        sums, skew = self._sums(residuals) / np.sqrt(self._whole), self._skew / self._whole
        size = np.maximum(self._size / self._whole, np.abs(skew)) + _LEAST_NEW / 10
        gains = size * np.abs(sums) ** 2 - (skew.conj() * sums**2).real
        return np.asarray(2 * gains / (size**2 - np.abs(skew) ** 2))

    def open_gains(self, residuals: Floats) -> Floats:
        """Zero for the orders that the rows could not pin down."""
        is_new = self._size - np.abs(self._skew) > _LEAST_NEW * self._whole
        return np.asarray(self.gains(residuals) * (is_new & ~self.barred))

    def neighbors(self, order: int) -> tuple[Indices, Indices]:
        """The near ones, as many on each side so that a slope cancels, and a wider choice."""
        nearest = np.argsort(np.abs(np.arange(1, HIGHEST_ORDER + 1) - order), kind="stable")[1:] + 1
        near = self._blur * np.clip(order // 3, 2, _NEIGHBORS)
        return nearest[: 2 * round(near)], nearest[: 2 * round(self._blur * _NEIGHBORS)]

    def _sums(self, values: Floats, highest: int = HIGHEST_ORDER) -> np.ndarray:
        return np.fft.rfft(np.bincount(self._cells, self._scale * values, _CELLS))[: highest + 1]


class _Search:
    def __init__(self, sampling: Sampling, target: Floats, root: Floats) -> None:
        self._axes, self._root, self._places = sampling.axes, root, sampling.places
        self._times, self._turns = sampling.times, sampling.turns
        self._spectra = [_Spectrum(axis, root) for axis in self._axes]
        self._steps = [axis.steps_of_reference(target, root**2) for axis in self._axes]
        for spectrum, steps in zip(self._spectra, self._steps, strict=True):
            if steps:  # Finer waves would learn to round each noisy reading to its step.
                spectrum.barred[(steps + 1) // 2 :] = True
        self._basis, self._residuals = np.zeros((len(root), 0)), root * target
        self.passing = [sampling.directions]
        """Terms that are fitted so that they mislead no wave, though no model will have them."""
        self._add(np.hstack([sampling.smooth, *self.passing]))
        self.least_power = LEAST_NOISE**2 * float(root @ root) * float(target.var()) + 1e-300
        self.taken: list[tuple[int, int]] = []
        """Each wave's axis and order."""
        self.aliases: dict[tuple[int, int], int | None] = {}
        """Has the waves that stand out."""

    def take_a_wave(self) -> bool:
        """Whether there was one that noise can't account for."""
        every = np.array([each.open_gains(self._residuals) for each in self._spectra])
        axis = int(every.max(axis=1).argmax())
        spectrum, gains = self._spectra[axis], every[axis]
        power, fitted = float(self._residuals @ self._residuals), self._basis.shape[1] + 2
        left, freedom = max(power - gains.max(), 0), int(np.count_nonzero(self._root)) - fitted
        if min(freedom, self._places - fitted) < fitted:
            return False
        least = max(self._limit(freedom) * 2 * left / freedom, NEGLIGIBLE * self.least_power)
        if gains.max() <= least:
            return False
        if (hum := self._hum(stronger_than=_PLAINLY * gains.max())) is not None:
            self.passing.append(hum)
            self._add(hum)
            return True
        # Readings at one place may share their error, which raises the whole spectrum.
        noise = max(left / freedom, float(np.median(gains)) * left / power)
        order, *aliases = self._alike(axis, gains, _TOLD_APART * noise)
        if steps := self._steps[axis]:
            aliases = sorted([*aliases, steps - order])
        if not self._recurs(self._axes[axis].waves(order)):
            spectrum.barred[order] = True  # Enough such waves together could mimic any burst.
            return True
        before = spectrum.gains(self._residuals)
        self._add(self._axes[axis].waves(order))
        self.taken.append((axis, order))

        after = np.maximum(spectrum.gains(self._residuals), spectrum.clutter)
        near, wide = spectrum.neighbors(order)
        clutter = max(np.median(after[near]), np.median(after[wide]))
        spectrum.clutter[order] = before[order]
        if before[order] < _CONTRAST * self._limit(self._places - fitted) * clutter:
            spectrum.clutter[near] = after[near]
        elif not aliases or aliases[0] >= _ALIAS_FROM * order or self._is_overtone(axis, order):
            self.aliases[axis, order] = aliases[0] if aliases else None
        return True

    def _limit(self, freedom: int) -> float:
        """The F ratio that noise seldom reaches at any order."""
        trials = HIGHEST_ORDER * len(self._axes) / _FALSE_ALARMS
        return float(freedom / 2 * (trials ** (2 / freedom) - 1))

    def _alike(self, axis: int, gains: Floats, margin: float) -> list[int]:
        """The best order and those that the rows can't tell from it, the lowest first."""
        close = np.flatnonzero(gains > max(0.95 * gains.max() - margin, 0))
        # Even rows have dozens of aliases, of which the first few are enough to judge by.
        tried = np.union1d(close[:4], close[gains[close].argsort()[-4:]]).tolist()
        parts = {order: self._new_part(self._axes[axis].waves(order)) for order in tried}
        exact = {order: np.sum((self._residuals @ part) ** 2) for order, part in parts.items()}
        best = max(exact, key=exact.__getitem__)
        least = (1 - 1e-6) * exact[best] - margin
        alike = (order for order in tried if np.sum((parts[best].T @ parts[order]) ** 2) > 1)
        return sorted({best, *(order for order in alike if exact[order] >= least)})

    def _is_overtone(self, axis: int, order: int) -> bool:
        """Or one of the sidebands that an encoder's smooth error gives to each."""
        fine = (n for own, n in self.aliases if own == axis and n > SMOOTH_ORDER)
        reach = SMOOTH_ORDER if self._axes[axis].turns_per_error else 0
        return any(abs(order - times * n) <= reach for n in fine for times in (1, *_OVERTONES))

    def _hum(self, stronger_than: float) -> Floats | None:
        """The terms of the strongest tone in time. At a steady speed, some order mimics any."""
        if self._turns < _REPEATED_TURNS:
            return None
        size = next_fast_len(_PADDING * (int(self._times[-1]) + 1), real=True)
        sums = np.abs(np.fft.rfft(np.bincount(self._times, self._root * self._residuals, size)))
        tone = Rotation(self._times / size).waves(int(sums.argmax()))
        wave = self._fitted(tone)
        if wave @ wave <= stronger_than or not self._recurs(tone) or self._keeps_step(wave):
            return None
        return np.hstack([tone, tone * self._times[:, None] / size])  # It may be slightly off tune.

    def _keeps_step(self, tone: Floats) -> bool:
        """Whether the angle accounts for it. An encoder's own error bends its angle, so at a steady
        speed its ripple is one pure tone in time, but an order with sidebands along that angle."""
        mimics = np.array([each.gains(tone) for each in self._spectra])
        axis, order = divmod(int(mimics.argmax()), HIGHEST_ORDER + 1)
        orders = range(max(order - _NEIGHBORS, 1), order + _NEIGHBORS + 1)
        band = np.hstack([self._axes[axis].waves(each) for each in orders])
        return bool(_PLAINLY * self._fitted(band) @ tone > tone @ tone)

    def _fitted(self, terms: Floats) -> Floats:
        """What these would explain of the residuals."""
        part = self._new_part(terms)
        return np.asarray(part @ (self._residuals @ part))

    def _recurs(self, terms: Floats) -> bool:
        """Whether what these would explain is there turn after turn, if the log has so many."""
        wave, count = self._fitted(terms), min(self._turns, _STRETCHES)
        return self._turns < _REPEATED_TURNS or _lasts(wave, self._residuals - wave, count)

    def _new_part(self, terms: Floats) -> Floats:
        """Orthonormal columns for what these add to the fit."""
        terms = terms * self._root[:, None]
        columns, sizes, _ = np.linalg.svd(terms - self._basis @ (self._basis.T @ terms), False)
        return np.asarray(columns[:, sizes > 1e-9 * np.linalg.norm(terms)])

    def _add(self, terms: Floats) -> None:
        columns = self._new_part(terms)
        self._basis = np.hstack([self._basis, columns])
        self._residuals = self._residuals - columns @ (self._residuals @ columns)
        for spectrum in self._spectra:
            spectrum.allow_for(columns)
