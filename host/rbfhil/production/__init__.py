"""Many units of one product: the plan of their points, and the station that takes them.

Each slot has a thread and a run of its own, and `conductor` shares the sources and the clock among
them. `simulation` stands in for the fixture.
"""
