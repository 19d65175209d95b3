"""Where a report may be saved. It is checked before any call is paid for."""

import os
from pathlib import Path

from calibrate.core.errors import InputError


def check_path(path: Path) -> Path:
    """Only an .html name will do, so that a slip cannot overwrite cases or labels."""
    path = path.expanduser()
    if path.suffix.lower() not in (".html", ".htm") or os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path}: name the report's file, ending in .html.")
    folder = next(filter(os.path.exists, path.absolute().parents))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written, since {folder} is not a writable folder.")
    return path
