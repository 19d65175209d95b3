"""Where a result may be saved. It is checked before any call is paid for."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from calibrate.core.errors import InputError

HTML = (".html", ".htm")


def checked_target(path: Path, suffixes: Collection[str], inputs: Iterable[Path] = ()) -> Path:
    """Only a name of the right kind will do, so that a slip cannot overwrite cases or labels."""
    path = path.expanduser()
    if path.suffix.lower() not in suffixes or os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path}: name a file ending in {' or '.join(suffixes)}.")
    if any(path.resolve().is_relative_to(own.resolve()) for own in inputs):
        raise InputError(f"{path} would overwrite, or lie among, the cases or labels.")
    folder = next(filter(os.path.exists, path.absolute().parents))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written, since {folder} is not a writable folder.")
    return path
