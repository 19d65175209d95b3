"""Laying out a new project."""

from pathlib import Path

from calibrate.core.errors import InputError

_STARTER = Path(__file__).parent / "starter"


def init(folder: Path) -> dict[Path, bool]:
    """Copy the starter files into `folder`. For each, whether it was made: none is overwritten."""
    made = {}
    for source in sorted(path for path in _STARTER.rglob("*") if path.is_file()):
        target = folder / source.relative_to(_STARTER)
        made[target] = not target.exists()
        try:
            if made[target]:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(source.read_bytes())
        except OSError as error:
            raise InputError(f"{target}: cannot be written: {error.strerror}.") from None
    return made
