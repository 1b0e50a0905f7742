"""Whether a point is wrong: a spike, a misread or a slip of the keyboard.

The caller predicts each point from the others, and says how large such residuals usually are. This
is Hampel's identifier (Davies and Gather, "The identification of multiple outliers", 1993).
"""

import numpy as np

from rbfhil.arrays import Floats, Mask

_LIMIT = 8.0
"""In usual residuals. Less would catch smaller slips, and take the tails of real noise for some."""


def excess(residuals: Floats, usual: Floats | float, nearby: Floats | float = 0.0) -> Floats:
    """Each residual's size over the most that a sound point's may have. The shapes broadcast.

    `usual` is the median size of residuals, and above zero. `nearby` is their size among the
    point's neighbors: a sharp feature moves several of those, and a wrong point moves alone.
    """
    return np.abs(residuals) / (_LIMIT * np.maximum(usual, nearby))


def is_outlier(residuals: Floats, usual: Floats | float, nearby: Floats | float = 0.0) -> Mask:
    return excess(residuals, usual, nearby) > 1
