"""Reads a project's `.env` for the command line. The library leaves the environment alone."""

from io import StringIO
from pathlib import Path


def read_env_file(config: Path | None = None) -> Path | None:
    """Set the variables of the `.env` beside calibrate.toml, where unset. Gives `config`."""
    here = Path.cwd()
    # Not `find_config`, whose imports would slow the commands that need no project.
    projects = (one for one in (here, *here.parents) if (one / "calibrate.toml").is_file())
    if (file := (config.parent if config else next(projects, here)) / ".env").is_file():
        from dotenv import load_dotenv

        from calibrate.data.files import read_text

        if file.stat().st_size:
            load_dotenv(stream=StringIO(read_text(file), newline=None))
    return config
