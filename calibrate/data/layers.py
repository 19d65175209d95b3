"""A dataset's layers: which files hold them, and in which of them a failure fails the run."""

from pathlib import Path

from calibrate.core.case import Case
from calibrate.data.files import FORMATS

FOLDER = "evals"
LAYERS = ("core", "regression", "production")


def layer_of(case: Case) -> str | None:
    """A case's layer: that of the folder it was read from, or else what its metadata says."""
    layer = case.metadata.get("layer")
    return None if layer is None else str(layer).strip().lower() or None


def blocks(case: Case) -> bool:
    """Whether a failure of this case fails the run. In production it is only reported."""
    return layer_of(case) != "production"


def case_files(path: Path) -> dict[Path, str | None]:
    """The file itself, or a folder's files of cases, each with the layer that it lies in.

    Outside the layers only JSON Lines count, which leaves room for labels and notes.
    """
    if not path.is_dir():
        return {path: _layer_at(path, None)}
    found = {}
    for file in sorted(path.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        layer = _layer_at(file, path)
        if not hidden and file.suffix.lower() in (FORMATS if layer else (".jsonl",)):
            found[file] = layer
    return found


def _layer_at(file: Path, root: Path | None) -> str | None:
    # A project that merely lives under /srv/production must not stop blocking.
    for folder in file.absolute().parents:
        in_dataset = folder.parent.name == FOLDER or (root and folder.parent == root.absolute())
        if in_dataset and folder.name.lower() in LAYERS:
            return folder.name.lower()
    return None
