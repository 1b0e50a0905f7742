"""What each kind of stage declares is true of its formula."""

import numpy as np
import pytest

from rbfhil.errors import InputError
from rbfhil.model.stages import KINDS, Chain, Filter
from rbfhil.model.stages.declaration import declared_name

LEVELS = np.linspace(1, 20, 200)


def settled(chain, levels):
    return chain.apply(levels, np.ones(len(levels), bool), 1, 20)


@pytest.mark.parametrize("example", [text for kind in KINDS.values() for text in kind.examples])
def test_the_declarations_agree_with_the_formula(example):
    chain = Chain.parse(example.format("x"))
    (stage,), results = chain.stages, settled(chain, LEVELS)
    try:
        steps = np.diff(chain.apply(np.linspace(-20, 20, 400), np.ones(400, bool), -20, 20))
    except InputError:  # It takes only positive values.
        steps = np.diff(results)
    assert stage.trend == ("rising" if (steps > 0).all() else "other" if steps.any() else "flat")
    low, high = stage.bounds(1, 20)
    assert low - 1e-12 <= results.min() <= results.max() <= high + 1e-12
    assert stage.keeps_state == (stage.history_words >= stage.least_history_words > 0)
    if period := stage.repeats_every():
        assert settled(chain, LEVELS + period) == pytest.approx(results, abs=1e-9)
    if chain.has_inverse:
        assert stage.trend == "rising"
        assert chain.invert(results) == pytest.approx(LEVELS)
    else:
        with pytest.raises(ValueError, match="has no inverse"):
            chain.invert(results)


def test_a_kind_that_leaves_something_out_is_refused():
    class Hold(Filter, frozen=True, tag="hold"):
        routine, examples, least_history_words, history_words = "hold", (), 1, 1

    missing = "apply, bounds, compile, knows, looks_back, needs_sample_period, run, travel, trend"
    with pytest.raises(TypeError, match=f"Hold must declare {missing}$"):
        declared_name(Hold)
