"""Fitting a network to a log or to arrays.

The log's raw columns are a `TrainingSet`. `decades.py` says which targets are logarithmic, and
`sound_rows.py` drops the bad rows. Once the stages of a `SignalPath` have run they are `Rows`, each
with its place and fold. Standardized and weighted for the solvers, they are a `Dataset`.

In `auto/`, `glitches.py` finds the wrong rows, and `choice.py` chooses the signal path. For each
path, `method.py` makes a teacher, whose smoother knows its own uncertainty. `region.py` decides
where the model is in range, and `distill.py` finds the smallest network with the teacher's answers.

`ripple.py` takes an angle's harmonics off the targets before that, and `loops.py` any hysteresis.
For a tolerance, `auto/tolerance.py` chooses among the networks by their `error_profile.py`.
`table/` distills the same teacher into a table.

Every network is fitted by `network/`: `grow.py` adds centers, `ridge.py` solves the weights, and
`refine.py` moves the centers and widths.
"""

from rbfhil.train.sources import fit, train

__all__ = ["fit", "train"]
