"""Checks a device against the reference, the formula and the targets, and its application too."""

from rbfhil.verify.live import verify_live
from rbfhil.verify.live_verdict import LiveVerdict
from rbfhil.verify.run import verify
from rbfhil.verify.verdict import Verdict

__all__ = ["LiveVerdict", "Verdict", "verify", "verify_live"]
