"""Raising kappa with a better threshold, a panel of judges or a revised rubric."""

import calibrate.tuning.view  # noqa: F401  (registers the results' views)
