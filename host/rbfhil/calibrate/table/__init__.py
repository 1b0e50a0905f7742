"""What a calibration does differently for a table.

`curve` gives the sensor's curve that the entries stand for, with `rounding` taken out, and `ripple`
the waves round a turn that they hold. `refitting` makes the adjusted table.
"""
