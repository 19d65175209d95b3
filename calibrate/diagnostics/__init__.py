"""Why a judge disagrees with people: bias probes, doubtful labels and the annotator test."""
