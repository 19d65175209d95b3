"""Scoring an application with judges: `evaluate`, assertions, and the history of runs."""

import calibrate.evaluation.history_view  # noqa: F401  (registers the results' views)
