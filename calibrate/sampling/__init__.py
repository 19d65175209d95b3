"""Choosing the cases to label, and correcting a judge's pass rate with those labels."""
