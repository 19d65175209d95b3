"""Laying out a new project."""

import os
from pathlib import Path

from calibrate.data.cases import FOLDER
from calibrate.data.files import write_bytes

_STARTER = Path(__file__).parent / "starter"


def init(folder: Path) -> dict[Path, bool]:
    """Copy the starter files into `folder`. For each, whether it was made: none is overwritten."""
    made, own_dataset = {}, any((folder / FOLDER).rglob("*.jsonl"))
    for source in sorted(path for path in _STARTER.rglob("*") if path.is_file()):
        name = source.relative_to(_STARTER)
        # Example cases must not slip into a dataset that is already someone's own.
        if "__pycache__" in name.parts or (
            own_dataset and name.parts[0] == FOLDER and source.suffix == ".jsonl"
        ):
            continue
        made[folder / name] = not os.path.lexists(folder / name)
        if made[folder / name]:
            write_bytes(folder / name, source.read_bytes())
    return made
