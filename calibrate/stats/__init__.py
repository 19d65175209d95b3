"""Statistics: arrays in, numbers out. A statistic that is undefined is None, never 0 or NaN."""
