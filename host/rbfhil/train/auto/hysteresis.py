"""Finding a log's hysteresis, and telling it from a lag.

Both open a loop between the way up and the way down. A lag's grows with the speed and closes in a
dwell, so each is believed only for what the other can't explain. At one steady speed they may
explain the same. Then a target that turns back just when its input does is taken for hysteresis.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from rbfhil.arrays import Floats, Mask, figures, rms
from rbfhil.errors import InputError
from rbfhil.model.stages import Backlash, Chain, Logarithm
from rbfhil.progress import Progress
from rbfhil.train.auto.filters import FEWEST_ROWS, with_filters
from rbfhil.train.auto.friction import angles_with_friction
from rbfhil.train.auto.glitches import Glitches
from rbfhil.train.auto.loop_trials import LoopFit, LoopShape, LoopTrials
from rbfhil.train.auto.screening import GAIN, Screening
from rbfhil.train.loops import FeatureCourse, Loop, LoopedPath, copies_an_angle, with_loops
from rbfhil.train.network.ridge import NOISE_FLOOR
from rbfhil.train.signal_path import SignalPath

_MOST_WIDTHS = 4  # A smooth loop then keeps about a fiftieth of its error.
_FIRST_WIDTHS = 7  # From the narrowest to the widest, before tuning.
_TUNINGS = (1.4, 1.4, 1.15, 1.15, 1.05, 1.05, 1.02)  # The factors by which a width is moved.
_FIRST_GAIN = 0.75  # What hysteresis must leave of the error at most: it brings state with it.
_CLEAR = 0.35  # A loop that leaves less needs no second opinion, which takes a further search.
_LUCK = 10.0  # In visits. Among this many, chance alone may take an error down to 1 / e.
_MISSED_BY_BACKLASHES, _MISSED_BY_FILTERS = 0.1, 0.03
"""Of the plain error: what a few backlashes may miss of a loop, and a few filters of a lag."""
_MOST_CANCELLED = 1.5  # The backlashes' heights, over their sum. Opposed ones only fit noise.
_SLOPES_AT_A_TURN = -0.3, 4.0
"""Over the curve's. A lagging target runs on past the input's turn, and a leading one leaps."""
_DWELL = 1.5  # In rows. A log with two readings at each setpoint can show a lag.
_ASTRAY = 2.5  # Times the error of the other rows.
_LOGARITHM_FROM = (
    3.0  # The ratio of an input's ends. Below it, a backlash is much the same on both.
)
_SIDES = (0, 1, -1)
_GLANCES, _LEAST_CORRELATION = (0.01, 0.1), 0.35  # Any loop is much like one of these widths.


def with_state(plain: SignalPath, progress: Progress) -> SignalPath:
    """With the backlashes and the filters that help."""
    progress("Trying backlashes", 0, 1)
    path, lagging, is_clear = plain, list[Chain](), True
    given = [loop.base for loop in _loops_of(plain)]
    for index, chain in enumerate(plain.chains if _may_loop(plain) else ()):
        if chain.has_inverse and chain not in given and (found := _of_feature(path, index)):
            trials, fit = found
            path = _looped(trials, _natural(trials, fit), _is_a_tie(trials, fit))
            lagging += [trials.base] if fit.shape.lags else []
            is_clear &= fit.error < _CLEAR * trials.plain.error and not lagging
    looped = _with_filters(path, lagging, given, progress)
    if is_clear or len(plain.data.inputs) < FEWEST_ROWS:
        return looped
    # Among several inputs, or beside a lag, a slack may only stand in for what a network can learn.
    filtered = _with_filters(plain, [], given, progress)
    errors = [Screening(each.in_time()).error(each.chains) for each in (looped, filtered)]
    return looped if errors[0] < _FIRST_GAIN * errors[1] else filtered


def _with_filters(
    path: SignalPath, lagging: list[Chain], given: list[Chain], progress: Progress
) -> SignalPath:
    """Of the features that have a loop, only the `lagging` and the `given` may get a filter."""
    loops = _loops_of(path)
    if len(path.data.inputs) >= FEWEST_ROWS and not _is_lost_at_gaps(path):
        timeless = [loop.base for loop in loops if loop.base not in lagging + given]
        rubbing = angles_with_friction(path, path.smooth_targets)
        timeless += [chain for chain in path.chains if chain.input in rubbing]
        path = path.with_chains(with_filters(Screening(path.in_time()), progress, timeless))
    for loop in (each for each in loops if each.base in given):
        path = _looped(*_refitted(path, loop.base, loop.widths))
    # The filters that stood in for a lag give way to the chosen ones.
    for loop in (each for each in loops if each.base in lagging):
        trials, fit = _refitted(path, loop.base, loop.widths)
        fit = _tuned(trials, fit)
        is_filtered = any(c.needs_sample_period for c in path.chains if c.input == loop.base.input)
        # With no filter beside them, backlashes may only be standing in for one.
        path = _looped(trials, fit) if is_filtered or _turns_at_once(trials, fit) else trials.path
    return path


def with_given_loops(path: SignalPath) -> SignalPath:
    """Each backlash whose own input is a feature too goes into a loop. So does one on a copy of an
    angle: only beside that copy does it tell the direction."""
    for chain in path.chains:
        if chain.travel and chain.travel >= np.ptp(path.values_of([chain.before_backlash])):
            raise InputError(
                f"{chain} would never be known, as its input does not span twice its width"
            )
    given: dict[Chain, tuple[float, ...]] = {}
    for chain in path.chains if _may_loop(path) else ():
        base, last = Chain(chain.input, chain.stages[:-1]), chain.stages[-1:]
        is_backlash = last and isinstance(last[0], Backlash) and not base.travel
        if is_backlash and (base in path.chains or copies_an_angle(path, base)):
            given[base] = (*given.get(base, ()), chain.travel / 2)
    looped = {Chain(b.input, (*b.stages, Backlash(w))) for b in given for w in given[b]}
    chains = [chain for chain in path.chains if chain not in looped]
    path = path.with_chains([*chains, *(base for base in given if base not in chains)])
    for base, widths in given.items():
        path = _looped(*_refitted(path, base, widths))
    return path


def seems_hysteretic(path: SignalPath, residuals: Floats) -> tuple[bool, bool]:
    """Whether some input's direction explains much of these residuals (rows, outputs) of the log,
    and if so, whether a lag does too."""
    for chain in path.chains if _may_loop(path) else ():
        may = chain.has_inverse and _follow_a_slack(path, chain, residuals)
        if may and (found := _hysteresis(LoopTrials(path, chain), quick=True)):
            return True, found.shape.lags > 0
    return False, False


def behind_backlashes(path: SignalPath) -> tuple[bool, bool]:
    """For the features that have them: whether the log shows hysteresis, and whether a lag."""
    chains = [*path.chains, *(chain for loop in _loops_of(path) for chain in loop.chains)]
    plain = with_loops(path, ()).with_chains([*dict.fromkeys(c.before_backlash for c in chains)])
    loops = lags = False
    for base in dict.fromkeys(chain.before_backlash for chain in chains if chain.travel):
        if base.has_inverse and _may_loop(plain):
            trials = LoopTrials(plain, base)
            if found := _hysteresis(trials, quick=True):
                loops, lags = True, lags or found.shape.lags > 0
            else:
                lagging = trials.fit(LoopShape(lags=trials.slowest_lag))
                lags |= trials.turns_back and lagging.error < _CLEAR * trials.plain.error
    return loops, lags


@np.errstate(all="ignore")
def _follow_a_slack(path: SignalPath, chain: Chain, residuals: Floats) -> bool:
    """A first look, which spares most logs the trials."""
    course = FeatureCourse(path, chain, path.timeline)
    if not (span := float(np.ptp(course.values))):
        return False
    slacks = [course.slack(share * span) for share in _GLANCES]
    correlations = np.asarray(np.corrcoef([*slacks, *residuals.T]))[: len(slacks), len(slacks) :]
    return bool((np.abs(correlations) > _LEAST_CORRELATION).any())


def beyond_the_loops(found: Glitches, path: SignalPath) -> Glitches:
    """A row within the loop's height may be on an inner loop that the backlashes miss."""
    if not _loops_of(path):
        return found
    height = sum(loop.height for loop in _loops_of(path))
    return replace(found, rows=found.rows & (np.abs(path.outliers.residuals) > height).any(axis=1))


def rows_astray(path: SignalPath) -> Mask:
    """Those after a start whose backlashes were not as the fit takes them to have been."""
    astray = np.zeros(len(path.data.inputs), bool)
    chains = [*path.chains, *(chain for loop in _loops_of(path) for chain in loop.chains)]
    for chain in filter(lambda each: each.travel, chains):
        base = chain.before_backlash
        course = FeatureCourse(path, base, path.timeline)
        unknown, starts = course.unknown(chain.travel / 2), np.cumsum(course.starts)[course.rows]
        trials = LoopTrials(path, base if base in path.chains else chain)
        known, values = ~unknown[trials.rows], course.values[course.rows[trials.rows]]
        if not known.any():
            continue
        errors = trials.fit(LoopShape(), known).errors
        judged = ~known & (values[known].min() <= values) & (values <= values[known].max())
        for start in np.unique(starts[trials.rows][judged]):
            own = judged & (starts[trials.rows] == start)
            if (rms(errors[own]) > _ASTRAY * rms(errors[known])).any():
                astray |= unknown & (starts == start)
    return astray


def _of_feature(path: SignalPath, index: int) -> tuple[LoopTrials, LoopFit] | None:
    """Any loop that it has, on its logarithm if that is clearly better."""
    chain, values, paths = path.chains[index], path.features[:, index], [path]
    if not chain.stages and 0 < _LOGARITHM_FROM * values.min() < values.max():
        logged = Chain(chain.input, (Logarithm(),))
        paths += [path.with_chains([logged if each == chain else each for each in path.chains])]
    best: tuple[LoopTrials, LoopFit] | None = None
    for each in paths:
        trials = LoopTrials(each, each.chains[index])
        fit = _hysteresis(trials)
        if not fit or (best and fit.shape.lags > best[1].shape.lags):  # It would win by filters.
            break
        best = (trials, fit) if not best or fit.error < GAIN * best[1].error else best
    return best


def _hysteresis(trials: LoopTrials, quick: bool = False) -> LoopFit | None:
    """The best backlashes, beside filters if it has a lag too. None if it has only that."""
    if not trials.turns_back:
        return None
    plain, alone = trials.plain, _searched(trials, trials.plain, quick)
    lagging = trials.fit(LoopShape(lags=trials.slowest_lag))
    both = _searched(trials, lagging, quick)
    is_needed = _adds_a_loop(trials, both, lagging)
    # At one speed, slow filters take up whatever a few backlashes miss of a smooth loop.
    missed = _MISSED_BY_BACKLASHES * (2 if trials.has_one_speed or not is_needed else 1)
    beside = trials.fit(replace(alone.shape, lags=lagging.shape.lags))
    has_lag = _adds(trials, beside, alone, GAIN, missed)
    if trials.dwell > _DWELL:
        # A lag moves the errors within a dwell. Slow filters can mimic a loop at steady steps, and
        # those that settle in a dwell can't.
        least = _FIRST_GAIN * alone.scatter * (alone.scatter > _MISSED_BY_BACKLASHES * plain.error)
        has_lag = min(both.scatter, lagging.scatter) < least
        settling = trials.fit(LoopShape(lags=trials.dwell / 2))
        settled = _searched(trials, settling, quick) if has_lag and not is_needed else settling
        is_as_good = GAIN * settled.error < lagging.error and _turns_at_once(trials, settled)
        if is_as_good and _adds_a_loop(trials, settled, settling):
            is_needed, both = True, settled
    if _gains(trials, alone, plain, _FIRST_GAIN) and not has_lag:
        return alone if is_needed or _turns_at_once(trials, alone) else None
    is_needed &= trials.visit_count > 2 * _LUCK and _gains(trials, both, plain, _FIRST_GAIN)
    return both if is_needed else None


def _searched(trials: LoopTrials, fit: LoopFit, quick: bool) -> LoopFit:
    """Forward selection of widths, from a fit that has none."""
    grid = _rounded(np.geomspace(*trials.limits, _FIRST_WIDTHS))
    while len(fit.shape.widths) < _MOST_WIDTHS:
        widths = fit.shape.widths
        shapes = (replace(fit.shape, widths=(*widths, new)) for new in grid if new not in widths)
        wider = _best(trials, shapes, fit)
        if wider.error > (1 + GAIN) / 2 * fit.error and not widths:
            break
        wider = _placed(trials, wider, quick)
        wider = wider if quick else _placed(trials, _tuned(trials, wider))
        if not _gains(trials, wider, fit, GAIN):
            break
        fit = wider
    return fit


def _placed(trials: LoopTrials, fit: LoopFit, quick: bool = False) -> LoopFit:
    """With the side that the log starts from, and ahead of the curve or after it. The simplest
    stays unless another is clearly better."""
    choices = product(_SIDES, (False, True) if trials.may_be_ahead and not quick else (False,))
    shapes = [replace(fit.shape, side=side, is_ahead=ahead) for side, ahead in choices]
    fits = [trials.fit(shape) for shape in shapes]
    return min(
        fits, key=lambda each: each.error * 1.02 ** (each.shape.is_ahead + abs(each.shape.side))
    )


def _tuned(trials: LoopTrials, fit: LoopFit) -> LoopFit:
    for factor in _TUNINGS:
        for index in range(len(fit.shape.widths)):
            widths = list(fit.shape.widths)
            moved = np.clip([widths[index] * factor, widths[index] / factor], *trials.limits)
            tried = (
                (*widths[:index], new, *widths[index + 1 :])
                for new in _rounded(moved)
                if new not in widths
            )
            fit = _best(trials, (replace(fit.shape, widths=each) for each in tried), fit)
    return fit


def _best(trials: LoopTrials, shapes: Iterable[LoopShape], best: LoopFit) -> LoopFit:
    for fit in map(trials.fit, shapes):
        heights = fit.gains * np.array(fit.shape.widths)[:, None]
        agree = np.abs(heights).sum() <= _MOST_CANCELLED * np.abs(heights.sum(axis=0)).sum()
        best = fit if agree and fit.error < best.error else best
    return best


def _gains(trials: LoopTrials, new: LoopFit, old: LoopFit, share: float) -> bool:
    """Whether it leaves at most this share of the error, and less than luck would."""
    lasting = min(share, np.exp(-_LUCK / trials.visit_count))
    return new.error < share * old.error and new.lasting_error < lasting * old.lasting_error


def _adds(trials: LoopTrials, new: LoopFit, old: LoopFit, share: float, least: float) -> bool:
    """Whether it leaves at most this share of the error, and explains the `least` of the plain."""
    explained, share = old.error**2 - new.error**2, min(share, np.exp(-_LUCK / len(trials.rows)))
    return new.error < share * old.error and explained > (least * trials.plain.error) ** 2


def _adds_a_loop(trials: LoopTrials, new: LoopFit, lagging: LoopFit) -> bool:
    adds = _adds(trials, new, lagging, _FIRST_GAIN, _MISSED_BY_FILTERS)
    return adds and _gains(trials, new, lagging, GAIN)


def _is_a_tie(trials: LoopTrials, fit: LoopFit) -> bool:
    lagging = trials.fit(LoopShape(lags=trials.slowest_lag))
    is_better = _adds(trials, fit, lagging, _FIRST_GAIN, _MISSED_BY_BACKLASHES)
    return trials.dwell <= _DWELL and not (fit.shape.lags or is_better)


def _natural(trials: LoopTrials, fit: LoopFit) -> LoopFit:
    """Backlashes that every step takes up whole all suit the log, each with a gain of its own.
    Plain play is as wide as its loop, measured along the feature. It wins such a tie."""
    if len(fit.shape.widths) > 1:
        return fit
    width = fit.shape.widths[0] * rms(fit.gains[0]) / (rms(trials.slopes(fit)) + NOISE_FLOOR)
    if not 0 < width < trials.limits[1]:
        return fit
    play = trials.fit(replace(fit.shape, widths=tuple(_rounded(np.array([width])))))
    return play if GAIN * play.error < fit.error else fit


def _turns_at_once(trials: LoopTrials, fit: LoopFit) -> bool:
    slopes = trials.slopes(fit)
    least, most = np.array(_SLOPES_AT_A_TURN) * (slopes @ slopes)
    return bool(least < (slopes - fit.gains.sum(axis=0)) @ slopes < most)


def _refitted(
    path: SignalPath, base: Chain, widths: tuple[float, ...]
) -> tuple[LoopTrials, LoopFit]:
    """These backlashes, on what the other features' loops leave."""
    others = [loop for loop in _loops_of(path) if loop.base != base]
    trials = LoopTrials(with_loops(path, others), base)
    return trials, _placed(trials, trials.fit(LoopShape(widths)))


def _looped(trials: LoopTrials, fit: LoopFit, may_be_a_lag: bool = False) -> SignalPath:
    return with_loops(trials.path, [*_loops_of(trials.path), trials.loop(fit, may_be_a_lag)])


def _is_lost_at_gaps(path: SignalPath) -> bool:
    """A filter starts the whole history afresh at each pause, and a backlash must outlast them."""
    courses = ((loop, FeatureCourse(path, loop.base, path.log)) for loop in _loops_of(path))
    return any(course.unknown(max(loop.widths)).mean() > 0.5 for loop, course in courses)


def _may_loop(path: SignalPath) -> bool:
    return not (path.data.classifies or path.room) and path.data.timeline is not None


def _loops_of(path: SignalPath) -> tuple[Loop, ...]:
    return path.loops if isinstance(path, LoopedPath) else ()


def _rounded(widths: Floats) -> list[float]:
    return list(dict.fromkeys(figures(widths, 3)))
