"""The project's own code: importing it, and recalling from the lock which files it reads."""

import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.core.imports import forget_edited
from calibrate.core.redaction import redact
from calibrate.metrics.base import Metric, shown_definition, sources_of
from calibrate.metrics.criterion import each_criterion
from calibrate.project.lock import Lock


def import_object(spec: str, root: Path) -> Any:
    """The object `module:name` as it is now on disk. The module may lie beside calibrate.toml."""
    module, _, attribute = spec.partition(":")
    if (folder := str(root.resolve())) not in sys.path:
        sys.path.append(folder)
    # Python would go on using the bytecode after an edit of the same size in the same second.
    writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        invalidate_caches()
        forget_edited(module)
        return reduce(getattr, attribute.split("."), import_module(module))
    except (Exception, SystemExit) as error:
        said = redact(f"{type(error).__name__}: {error}")
        raise InputError(f"cannot import {spec!r}: {said}") from None
    finally:
        sys.dont_write_bytecode = writing


def expect_files(metric: Metric, lock: Lock) -> None:
    """Count the files that the lock lists for a judge as part of it, without running it."""
    locked = lock.entry(each_criterion(metric)[0])
    if locked and locked.definition and "imports" in locked.definition:
        sources = sources_of(metric)
        sources.refresh()
        if not sources.expected:
            sources.expected = list(locked.definition.get("files", ()))
            sources.outdated = shown_definition(metric) != locked.definition
