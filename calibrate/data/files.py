"""Opening a user's file."""

import os
from contextlib import suppress
from pathlib import Path

from calibrate.core.errors import InputError

JSON_FILES = (".json", ".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
FORMATS = (*JSON_FILES, *WORKBOOKS, ".csv", ".tsv")
MAX_FILE_BYTES = 2**30
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp932"]


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 GB. Split it.")
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, in `encoding` or else in whichever of the usual ones fits."""
    from charset_normalizer import from_bytes

    data = read_bytes(path)
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as {encoding}: {error}.") from None
    best = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16, Windows-1252 or Shift JIS. "
            "Save it as UTF-8, or name its encoding with --encoding."
        )
    return str(best)


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step, so that a failure leaves the old one whole."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
