"""Why a judge disagrees with people: bias probes, doubtful labels and the annotator test."""

import calibrate.diagnostics.view  # noqa: F401  (registers the results' views)
