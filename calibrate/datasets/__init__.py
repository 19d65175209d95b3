"""Keeping a dataset healthy: adding, drafting, comparing and linting its cases."""

import calibrate.datasets.view  # noqa: F401  (registers the results' views)
