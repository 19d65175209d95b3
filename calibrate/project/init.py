"""Laying out a new project."""

import json
import os
import re
from pathlib import Path

from calibrate.data.cases import FOLDER
from calibrate.data.files import write_bytes

_STARTER = Path(__file__).parent / "starter"


def init(folder: Path, config: str | None = None) -> dict[Path, bool]:
    """Copy the starter files into `folder`. For each, whether it was made: none is overwritten.

    With `config`, the text of a calibrate.toml, the example judge and its labels are left out.
    """
    made, own_dataset = {}, any((folder / FOLDER).rglob("*.jsonl"))
    for source in sorted(path for path in _STARTER.rglob("*") if path.is_file()):
        name = source.relative_to(_STARTER)
        # Example cases must not slip into a dataset that is already someone's own.
        if "__pycache__" in name.parts or (
            own_dataset and name.parts[0] == FOLDER and source.suffix == ".jsonl"
        ):
            continue
        target, content = folder / name, source.read_bytes()
        if config is not None and name.parts[0] == "annotations":
            continue
        if config is not None and name.name == "calibrate.toml":
            content = config.encode()
        if name.parts[0] == ".github":
            target, content = _at_the_top(folder, name, content)
        made[target] = not os.path.lexists(target)
        if made[target]:
            write_bytes(target, content)
    return made


def _at_the_top(folder: Path, name: Path, content: bytes) -> tuple[Path, bytes]:
    """GitHub reads only the `.github` at the top of a repository, so a subfolder's goes there."""
    whole = folder.resolve()
    top = next((one for one in (whole, *whole.parents) if (one / ".git").exists()), whole)
    if top == whole:
        return folder / name, content
    target, inside = Path(os.path.relpath(top / name)), whole.relative_to(top).as_posix()
    if name.suffix != ".yml":
        return target, content
    # `working-directory` holds for commands only. An action's paths start from the top.
    text, suffix = content.decode(), re.sub(r"\W+", "-", inside).strip("-")
    text = re.sub(
        r"(?m)^( +(?:path: )?)(\.calibrate\S*|calibrate-report\.html)$",
        lambda found: (
            found[1] + (json.dumps if "path" in found[1] else str)(f"{inside}/{found[2]}")
        ),
        text,
    )
    quoted = inside.replace("'", "''")
    for old, new in (
        ("hashFiles('", f"hashFiles('{quoted}/"),
        ("\nname: calibrate\n", f"\nname: calibrate-{suffix}\n"),
        ("concurrency: calibrate-", f"concurrency: calibrate-{suffix}-"),
        ("key: calibrate-", f"key: {suffix}-calibrate-"),
        ("keys: calibrate-", f"keys: {suffix}-calibrate-"),
        ("\njobs:", f"\ndefaults:\n  run:\n    working-directory: {json.dumps(inside)}\n\njobs:"),
    ):
        text = text.replace(old, new)
    return target.with_stem(f"calibrate-{suffix}"), text.encode()
