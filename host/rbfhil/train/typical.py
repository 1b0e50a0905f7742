"""Training on several units: the curve that they share, and the error of one more, uncalibrated.

Pooled, units whose offsets and gains differ flatten the curve and blur its bends. So each row is
first moved to where the typical unit would have read it, and the default method fits those.
"""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs
from scipy.stats import rankdata

from rbfhil.arrays import Floats, Indices, Mask, figures, rms
from rbfhil.data import TrainingSet
from rbfhil.data.blank import named_model
from rbfhil.data.groups import rows_by_group
from rbfhil.exact.prediction import predict
from rbfhil.fitting import tables
from rbfhil.model import formula
from rbfhil.model.family import MOST_CONDITIONS
from rbfhil.model.model import Model
from rbfhil.model.training import FamilyFacts
from rbfhil.train.family.learning import Learned, NoFamilyError, UnitRows, learn_family
from rbfhil.train.holdout import by_unit
from rbfhil.train.recipe import Recipe
from rbfhil.train.room import Room
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import StatedError
from rbfhil.train.trained import Trained
from rbfhil.train.unusable import without_rows

_CARRIES = 0.5  # A rank correlation. A condition that is set apart from the target has none.
_MUCH_WORSE = 10.0  # Standard deviations. Noise alone gives a largest error of three or four.
_WAS_SET = 0.1
"""If the ends of the units' signals differ by less than this share of what their targets' do, the
input is what was applied, and the target is the units' answer."""


def unsuited(data: TrainingSet, recipe: Recipe) -> str:
    """Why groups of this kind have no typical unit, whatever their numbers. Or else nothing."""
    stateful = any(each and each.keeps_state for each in (*data.chains, recipe.like))
    reasons = {
        "the groups are runs, and not units": not data.groups_are_units,
        "a classic method pools the units": recipe.is_classic,
        "a classifier has none": data.classifies,
        "a time series has none": data.horizon or any(data.input_lags),
        "a model with a backlash has none": any(each and each.travel for each in data.chains),
        "a model with filters has none": stateful or recipe.filters,
        "a model with several outputs has none": data.targets.shape[1] > 1,
        f"a model with over {1 + MOST_CONDITIONS} inputs has none": (
            data.inputs.shape[1] > 1 + MOST_CONDITIONS
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


@dataclass(frozen=True, eq=False)
class TypicalUnit:
    logged: TrainingSet
    """The rows as the units gave them."""
    learned: Learned
    room: Room
    ordinary: Mask
    """The rows of the units that make up the typical one."""

    @classmethod
    def of(cls, path: SignalPath, recipe: Recipe) -> "TypicalUnit":
        """Raises `NoFamilyError` where the units are better pooled."""
        data, output = path.data, path.outputs[0]
        assert data.groups is not None
        if output.period or any(item.period for item in path.inputs):
            raise NoFamilyError("a model with an angle has none")
        if len(path.chains) > len(path.inputs) or not all(c.has_inverse for c in path.chains):
            raise NoFamilyError("a model with stages other than a logarithm has none")
        signal = _signal(data, data.groups)
        settings = np.column_stack([path.targets, np.delete(data.inputs, signal, axis=1)])
        named = [(item.name, item.unit) for item in path.inputs]
        axes = [(output.name, output.unit), *named[:signal], *named[signal + 1 :]]
        present, units = np.unique(data.groups, return_inverse=True)
        names = [data.group_names[each] for each in present]
        signals = data.inputs[:, signal]
        if by_ratios := output.logarithmic and _is_a_power_law(signals, settings[:, 0]):
            signals = np.log(signals)
        log = UnitRows(named[signal], axes, settings, signals, units, names)
        learned = learn_family(
            replace(log, logarithmic=output.logarithmic, signal_logarithmic=by_ratios)
        )
        kept = learned.kept
        logged = [bool(chain.stages) for chain in path.chains]
        room = Room.of(learned.family, path.inputs, logged, data.inputs[kept], units[kept])
        if recipe.like and recipe.is_fixed:
            room = _within_formats(room, recipe.like, data.inputs[kept])
        return cls(data, learned, room, np.isin(units, units[kept]))

    @property
    def beyond(self) -> Mask:
        """Those of them that lie outside the range that the units share."""
        found = self.ordinary & ~self.learned.kept
        found[self.learned.spikes] = False
        return found

    @property
    def rows(self) -> TrainingSet:
        """As one unit would have given them. Spikes stay, for the default method to judge."""
        inputs = self.logged.inputs.copy()
        inputs[:, self.room.signal] = self.learned.aligned
        data = replace(self.logged, inputs=inputs, groups=None)
        fitted = self.ordinary & ~self.beyond
        # Taking an offset away may take a wild reading below zero, where it has no logarithm.
        impossible = (self.learned.aligned <= 0) & (self.room.inputs[self.room.signal].min > 0)
        return replace(
            without_rows(data, ~fitted | impossible), skipped=data.skipped, timeline=None
        )

    def filled(self, data: TrainingSet, largest_error: float) -> TrainingSet | None:
        """`data` and a row at each of the family's knots, with as much noise as is open there. None
        unless that would bring the largest error well down."""
        family, settings = self.learned.family, tables.grid(self.learned.family.knots)
        deviations = np.linalg.norm([*family.unseen, family.scatter], axis=0)
        errors = deviations / np.abs(family.slopes(family.typical, settings))
        if self.learned.lacks or largest_error < _MUCH_WORSE * errors.max():
            return None
        signals = family.raw(np.random.default_rng(0).normal(family.typical, deviations))
        true = np.exp(settings[:, :1]) if family.axes[0].logarithmic else settings[:, :1]
        inputs = np.insert(settings[:, 1:], self.room.signal, signals, axis=1)
        return replace(
            data,
            inputs=np.vstack([data.inputs, inputs]),
            targets=np.vstack([data.targets, true]),
            lines=np.pad(data.lines, (0, len(signals))),
        )

    def with_room(self, path: SignalPath) -> SignalPath:
        """Counts are still whole on a device, though aligned ones are not."""
        pairs = zip(path.inputs, self.room.inputs, strict=True)
        inputs = tuple(structs.replace(item, whole=raw.whole) for item, raw in pairs)
        return replace(path, inputs=inputs, room=self.room)

    def scored(self, trained: Trained) -> Trained:
        """With the family, and with the error of a new unit for the stated one."""
        learned, model, typical = self.learned, trained.model, trained.stated
        used = learned.kept | ~self.ordinary
        data = replace(without_rows(self.logged, ~used), timeline=None)
        targets, network = formula.logarithms(model, data.targets), model.in_logarithms()
        rows = Rows.of(named_model(data, None), data.inputs, targets, data.groups)
        assert rows.groups is not None
        ordinary, aligned = self.ordinary[used][rows.kept], learned.aligned[used][rows.kept]
        # Without a unit, the mean of the others lies this much further from it.
        apart = np.where(ordinary, rows.inputs[:, self.room.signal] - aligned, 0)
        shift = np.outer(apart, np.arange(len(model.inputs)) == self.room.signal)
        further = rows.inputs + shift / (len(learned.family.ordinary) - 1)
        in_range = predict(model, rows.inputs).in_range
        errors = formula.evaluate(network, further.clip(*model.input_range)) - rows.targets
        rows = replace(rows, holdout=by_unit(rows.groups, in_range))
        held_out = StatedError.of_held_out(errors, rows)
        # The rows show the noise, and not how far off the curve is between them.
        on_rows = formula.evaluate(network, rows.inputs - shift) - rows.targets
        shown = rms(on_rows[ordinary], rows.dataset.sample_weight[ordinary])
        rmse = np.sqrt(held_out.rmse**2 + (typical.rmse**2 - shown**2).clip(0))
        unshown = (typical.largest - np.abs(on_rows[ordinary]).max(axis=0)).clip(0)
        stated = replace(held_out, rmse=rmse, largest=held_out.largest + unshown)
        facts = FamilyFacts.of(learned.family)
        facts = structs.replace(
            facts,
            left_out=list(learned.left_out),
            lacks=learned.lacks,
            typical_rmse=figures(typical.rmse * (facts.reading or 1))[0],
            typical_max_error=figures(typical.largest * (facts.reading or 1))[0],
        )
        return replace(
            trained,
            model=replace(model, family=None if learned.lacks else learned.family),
            stated=stated,
            facts=trained.facts | {"family": facts},
            unit_rows=rows,
        )


def _signal(data: TrainingSet, units: Indices) -> int:
    """The input that carries the target within a unit."""
    columns, found, ends = np.column_stack([data.targets, data.inputs]), [], []
    for rows in rows_by_group(units):
        ranks = rankdata(columns[rows], axis=0) - (len(rows) + 1) / 2
        ranks /= np.linalg.norm(ranks, axis=0).clip(1e-30)
        ends.append([columns[rows].min(axis=0), columns[rows].max(axis=0)])
        found.append(ranks[:, 0] @ ranks[:, 1:])
    strengths = np.abs(np.median(found, axis=0))
    if strengths.max() < _CARRIES:
        raise NoFamilyError(f"no input rises or falls with {data.output_names[0]} within a unit")
    signal = int(strengths.argmax())
    pair = [0, 1 + signal]
    spreads = np.std(ends, axis=0).max(axis=0)[pair] / np.ptp(columns[:, pair], axis=0)
    if spreads[1] < _WAS_SET * spreads[0]:  # The mean at each input is then the typical curve.
        raise NoFamilyError(f"the units were all set to the same {data.input_names[signal]}")
    return signal


def _is_a_power_law(signals: Floats, logarithms: Floats) -> bool:
    """Whether the signal's own logarithm follows the true value's more straightly than it does."""
    if signals.min() <= 0:
        return False
    plain, logged = np.abs(np.corrcoef([logarithms, signals, np.log(signals)])[0, 1:])
    return bool(logged > plain)


def _within_formats(room: Room, like: Model, rows: Floats) -> Room:
    """The formats that are kept were chosen for the other model's range, and may hold no more."""
    inputs = (
        structs.replace(
            item,
            min=max(item.min, min(other.min, float(column.min()))),
            max=min(item.max, max(other.max, float(column.max()))),
        )
        for item, other, column in zip(room.inputs, like.inputs, rows.T, strict=True)
    )
    return replace(room, inputs=tuple(inputs))
