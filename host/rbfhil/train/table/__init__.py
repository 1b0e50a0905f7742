"""Distills the default method's teacher into a table. Start at `method.py`.

The table sees raw inputs, so it takes in whatever lay around the teacher: a logarithm, the circle
of an angle, and its harmonics.
"""
