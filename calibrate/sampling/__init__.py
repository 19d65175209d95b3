"""Choosing the cases to label, and correcting a judge's pass rate with those labels."""

import calibrate.sampling.swap_view
import calibrate.sampling.view  # noqa: F401  (registers the results' views)
