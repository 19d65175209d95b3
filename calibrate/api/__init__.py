"""The public functions, which join files, the engine and the statistics."""
