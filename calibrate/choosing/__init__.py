"""Choosing among judges: the cheapest that would pass the gate, found with few calls."""

import calibrate.choosing.view  # noqa: F401  (registers the results' views)
