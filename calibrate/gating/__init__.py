"""The gate: has a judge got worse than its baseline?"""

import calibrate.gating.view  # noqa: F401  (registers the results' views)
