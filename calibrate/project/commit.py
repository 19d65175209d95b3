"""The commit that a run is recorded under."""

from pathlib import Path

from calibrate.core.errors import InputError
from calibrate.project.git import Revision


def git_commit(folder: Path) -> str | None:
    """The commit that is checked out, or None outside a repository."""
    try:
        return Revision.of("HEAD", folder).commit
    except InputError:
        return None
