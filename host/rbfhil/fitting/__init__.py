"""The numerical methods that training and calibration share, on plain arrays of (rows, columns).

scipy is imported where it is called. It is slow to load, and `--help` never needs it.
"""
