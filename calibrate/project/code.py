"""Recalling from the lock which files the project's own code reads."""

from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import each_criterion
from calibrate.metrics.identity import shown_definition, sources_of
from calibrate.project.lock import Lock


def expect_files(metric: Metric, lock: Lock) -> None:
    """Count the files that the lock lists for a judge as part of it, without running it."""
    locked = lock.entry(each_criterion(metric)[0])
    if locked and locked.definition and "imports" in locked.definition:
        sources = sources_of(metric)
        sources.refresh()
        if not sources.expected:
            sources.expected = list(locked.definition.get("files", ()))
            sources.outdated = shown_definition(metric) != locked.definition
