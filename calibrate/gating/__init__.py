"""The gate: has a judge got worse than its baseline?"""
