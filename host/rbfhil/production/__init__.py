"""Many units of one product: the plan of their points, and the station that takes them."""
