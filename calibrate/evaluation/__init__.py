"""An application's results: the cases in its traces, their figures, and changes between runs."""
