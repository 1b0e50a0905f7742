"""Fitting a network to a log or to arrays."""

from rbfhil.train.sources import fit, train

__all__ = ["fit", "train"]
