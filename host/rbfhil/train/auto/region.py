"""Where a model may say that it is in range: where its rows pin the curve down.

The rows' layout says which points they enclose, and the teacher how unsure it is there. The rest of
the box stays in range only if it is hardly worse. So a well-covered log needs no region.

`views.py` looks at the rows along each pair of inputs, and along any direction in which several are
tied together. The model gets maps if the rest of the box is over twice as uncertain as the enclosed
part, or six times if that is 85% of the box.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Mask, figures, spaced, unit_box
from rbfhil.fitting.spread import evenly
from rbfhil.model import formula
from rbfhil.model.region import RegionMap
from rbfhil.train.auto.margins import widened
from rbfhil.train.auto.views import View, open_triples, views_with_holes
from rbfhil.train.signal_path import SignalPath

_PROBES = 800  # They find the least sure corner of five inputs, in a fraction of a second.
_STEPS = 24  # Enough for a walk to reach the ends of a thin region.
_HARDLY_WORSE, _WORSE_IN_A_CORNER, _WELL_COVERED = 2.0, 6.0, 0.85
"""What the stated error may grow by, to spare the device a map: the first, or the second if the
rows enclose the third's share of the box. A grid whose signal drifts leaves such corners open."""
_LEAST_SHARE_ENCLOSED = 0.1  # Fewer points could not stand for new readings.
_ROUNDING = 1e-3  # Of the box: how far a sine may pass the largest one that the log has.
_LEAST_APART = 0.4  # Of the box, between two suggested points: three levels of each input.
_MOST_SUGGESTED = 4  # The corners of two inputs. More are better chosen by training again.


@dataclass(frozen=True, eq=False)
class TrustedRange:
    ends: Floats
    """(2, features): the box."""
    maps: tuple[RegionMap, ...]
    probes: Floats
    """Features all over what is in range, its edges too."""
    deviations: Floats
    """(probes, outputs): the error to expect at each."""
    share: float
    """Of the box: what the rows pin down."""
    has_holes: bool
    """Whether the rest is in range too, for want of room for maps."""
    wanted: Floats
    """Raw inputs that are out of range, or else would be, the least sure first."""

    def facts(self) -> dict[str, object]:
        """Keys of the training record."""
        return {
            "coverage": round(self.share, 3),
            "measure_next": list(map(figures, self.wanted)),
            "holes_in_range": self.has_holes,
        }


class LogLayout:
    """A log's good rows in the box of its features. Points are features, in the user's units."""

    def __init__(self, path: SignalPath, trusted: Mask, tight: bool = False) -> None:
        """A `tight` range has no margins, and no corner that the rows don't enclose."""
        rows, self._tight = path.feature_rows, tight
        self.path, self._kept = path, rows.kept[trusted]
        seen, self.ends = rows.inputs[trusted], np.array(rows.blank.input_range)
        # The ends of a log in time order say nothing about how far the next reading may go.
        if rows.domain is None and not (rows.holdout.blocked or rows.setpoints or tight):
            self.ends = widened(rows.blank, rows.inputs)
        self._low, spans = self.ends[0], np.ptp(self.ends, axis=0)
        self._spans = np.where(spans > 0, spans, 1)
        self._switches = _switches(seen)
        # Classes have no uncertainty to judge a hole by, and a model with lags holds no region.
        self.is_judged = seen.shape[1] > 1 and not rows.blank.classifies and rows.blank.lags == 1
        self.views = views_with_holes(self._shares(seen), self._switches) if self.is_judged else []
        self._triples = open_triples(self._shares(seen)) if self.is_judged else []

    def unseen(self, points: Floats) -> Floats:
        """How far off (points,) any fit may be, in standard deviations and ranges of the output."""
        each = [view.unseen(self._shares(points), self._effects) for view in self.views]
        return np.asarray(np.max([self._unseen_by_maps(points), *each], axis=0))

    def _unseen_by_maps(self, points: Floats) -> Floats:
        each = [triple.unseen(self._shares(points), self._effects) for triple in self._triples]
        return np.asarray(np.max([np.zeros(len(points)), *each], axis=0))

    def enclosed(self, inputs: Floats) -> Floats:
        """Those of these points, in the solvers' terms, that the rows enclose. The rows of a
        two-level design enclose nothing but themselves."""
        if self.path.projection:
            return inputs
        rows = self.path.rows
        inside = self._covered(self.views, rows.input_scaler.undo(inputs))
        if inside.mean() > _LEAST_SHARE_ENCLOSED:
            return inputs[inside]
        own = rows.dataset.inputs[spaced(len(rows.dataset), int(np.sum(~inside)))]
        return np.vstack([inputs[inside], own])

    def region(self, deviations: Callable[[Floats], Floats], has_room: bool) -> TrustedRange:
        """`deviations` gives the error to expect (points, outputs). With no room for maps, all of
        the box is in range."""
        box, chosen = self._features(self._box), list[View]()
        if not len(box):  # No state of rest is in range: only the log's own course is.
            logged = self.path.features[self._kept[spaced(len(self._kept), _PROBES)]]
            return TrustedRange(self.ends, (), logged, deviations(logged), 1.0, False, self._box)
        probes, in_box = box, deviations(box)
        found = in_box
        most = (deviations(self._walk(self.views)) if self.views else found).max(axis=0)
        is_well_covered = self._covered(self.views, box).mean() >= _WELL_COVERED
        most *= 1 if self._tight else _WORSE_IN_A_CORNER if is_well_covered else _HARDLY_WORSE
        while (excess := (found / most).max(axis=1)).max() > 1:
            too_large = excess * (excess > 1)
            removed = {view: too_large @ ~self._covered([view], probes) for view in self.views}
            if not any(removed.values()):
                break
            chosen.append(max(removed, key=removed.__getitem__))
            probes = self._walk(chosen)
            found = deviations(probes)
        worth = (in_box / most).max(axis=1) * ~self._covered(chosen, box)
        wanted = self._least_sure(worth * (worth > 1) if chosen else self._unseen_by_maps(box))
        share = self._share_of_the_box(chosen)
        if not has_room:
            return TrustedRange(self.ends, (), box, in_box, share, bool(chosen), wanted)
        maps = tuple(view.as_map(self._low, self._spans) for view in chosen)
        return TrustedRange(self.ends, maps, probes, found, share, False, wanted)

    def _share_of_the_box(self, views: Sequence[View]) -> float:
        points = self._features(self._whole(evenly(*self._free[1:], 10 * _PROBES)))
        return float(self._covered(views, points).sum() / max(self._covered([], points).sum(), 1))

    def _least_sure(self, worth: Floats) -> Floats:
        """Far from each other, since a new row helps its neighbors too."""
        shares, chosen = self._shares(self._features(self._box)), list[int]()
        while len(chosen) < _MOST_SUGGESTED and worth.any():
            chosen.append(int(worth.argmax()))
            apart = np.abs(shares - shares[chosen[-1]]).max(axis=1)
            worth = worth * apart * (apart > _LEAST_APART)
        found = self._box[chosen]
        if self.path.feature_rows.domain is None:
            return np.column_stack([self.path.raw(n, each) for n, each in enumerate(found.T)])
        return found

    def _walk(self, views: Sequence[View]) -> Floats:
        """Random walks from the rows that keep to these maps, which may be too thin for any probe
        of the box to hit. Steps run along one input, along the rows, or a short way anywhere."""
        rng, (rows, low, high) = np.random.default_rng(0), self._free
        starts = np.linspace(0, len(rows) - 1, _PROBES).astype(np.intp)
        points = rows[starts]
        for step in range(_STEPS):
            lengths = rng.normal(0, 0.5, points.shape) * (high - low)
            moves = (
                lengths * np.eye(len(low))[rng.integers(len(low), size=_PROBES)],
                rng.random((_PROBES, 1)) * (rng.permutation(points) - points),
                lengths * 10 ** rng.uniform(-2, 0, (_PROBES, 1)),
            )
            tried = self._whole((points + moves[step % len(moves)]).clip(low, high))
            taken = self._covered(views, self._features(tried))
            points[taken] = tried[taken]
        found = self._features(points)
        logged = self.path.features[self._kept[starts]]
        return np.where(self._covered(views, found)[:, None], found, logged)

    @cached_property
    def _effects(self) -> Floats:
        """For each feature, the most of an output's range that its parabola accounts for."""
        shares = self._shares(self.path.features[self._kept])
        targets = self.path.targets[self._kept]
        terms = np.hstack([shares, shares**2, np.ones((len(shares), 1))])
        slopes, bends = np.split(np.linalg.lstsq(terms, unit_box(targets))[0][:-1], 2)
        along = np.linspace(0, 1, 5)[:, None, None]
        return np.asarray(np.ptp(slopes * along + bends * along**2, axis=0).max(axis=1).clip(max=1))

    @cached_property
    def _free(self) -> tuple[Floats, Floats, Floats]:
        """The rows and their ends, in columns that can vary apart: the features, or where those
        are tied to each other as a sine and a cosine are, the raw inputs at rest."""
        if self.path.feature_rows.domain is None:
            return self.path.features[self._kept], self.ends[0], self.ends[1]
        rows = self.path.data.inputs[self._kept]
        low, periods = rows.min(axis=0), [item.period or 0 for item in self.path.inputs]
        return rows, low, np.where(periods, low + periods, rows.max(axis=0))

    @cached_property
    def _box(self) -> Floats:
        points = self._whole(evenly(*self._free[1:], _PROBES, overshoot=0.1))
        return points[self._covered([], self._features(points))]

    def _whole(self, free: Floats) -> Floats:
        return np.where(_switches(self._free[0]), np.rint(free), free)

    def _features(self, free: Floats) -> Floats:
        path = self.path
        if path.feature_rows.domain is None:
            return free
        return formula.run_stages(path.chains, path.inputs, free, starts=True)

    def _covered(self, views: Sequence[View], points: Floats) -> Mask:
        shares = self._shares(points)
        in_box = np.abs(shares - 0.5).max(axis=1) <= 0.5 + _ROUNDING
        return np.asarray(np.all([in_box, *(view.covers(shares) for view in views)], axis=0))

    def _shares(self, points: Floats) -> Floats:
        shares: Floats = (points - self._low) / self._spans
        return shares


def _switches(rows: Floats) -> Mask:
    """The columns that have nothing between their two values."""
    return np.asarray(np.isin(rows, (0, 1)).all(axis=0))
