"""Finds the verdict in a judge's reply. An unclear reply is an error, never a guess."""
