"""Raising kappa with a better threshold, a panel of judges or a revised rubric."""
