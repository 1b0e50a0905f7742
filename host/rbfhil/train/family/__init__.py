"""The curve that the units of one product share, and the ways in which they differ."""
