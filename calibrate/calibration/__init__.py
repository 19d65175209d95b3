"""How well a judge agrees with annotators, and with itself: `agree`, `run` and `compare`."""

import calibrate.calibration.ranking_view  # noqa: F401  (registers the results' views)
