"""The one way to run a judge, its measurements, and its status against the lock."""
