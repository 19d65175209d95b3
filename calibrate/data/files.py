"""Opens a user's file, detecting its encoding and limiting its size, and replaces files safely."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from calibrate.core.errors import InputError

JSON_FILES = (".json", ".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
FORMATS = (*JSON_FILES, *WORKBOOKS, ".csv", ".tsv")
MAX_FILE_BYTES = 2**30
MAX_CELL_CHARS = 2**24
HEADER_WITHIN = 30
"""How many rows at the top of a sheet are searched for its header."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp932"]


def as_path(source: object) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def shared_name(source: str) -> str:
    """A file as a result names it: from the working folder, or else without its folders."""
    path, here = Path(os.path.normpath(Path(source).absolute())), Path.cwd()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A file or a pipe, within the limit, in a form that can be read twice."""
    try:
        with path.open("rb") as file:
            whole: BinaryIO = file if path.is_file() else io.BytesIO(file.read(MAX_FILE_BYTES + 1))
            # JSON Lines are read a line at a time, and 100,000 traces pass 1 GB.
            most = 4 if whole is file and path.suffix.lower() in JSON_FILES[1:] else 1
            if whole.seek(0, os.SEEK_END) > most * MAX_FILE_BYTES:
                raise InputError(f"{path} is larger than the limit of {most} GB. Split it.")
            whole.seek(0)
            yield whole
    except FileNotFoundError:
        raise InputError(f"{path}: no such file.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """A file's text, in `encoding` or else in whichever of the usual ones fits."""
    with open_bytes(path) as file:
        encoding = encoding or _encoding(file, path)
        file.seek(0)
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}. Try cp1252 or gb18030.") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            raise InputError(f"{path}: cannot be read as {encoding}: {error}.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    with open_text(path, encoding) as text:
        return text.read()


def _encoding(file: BinaryIO, path: Path) -> str:
    # Valid UTF-8 is UTF-8. Left to guess, the library takes some of it for Windows-1252.
    with suppress(UnicodeError):
        if b"\0" not in file.read(16):
            file.seek(0)
            while chunk := file.read(2**20) + file.readline():
                chunk.decode()
            return "utf_8"
    from charset_normalizer import from_bytes

    file.seek(0)
    if (best := from_bytes(file.read(), cp_isolation=_ENCODINGS).best()) is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16, Windows-1252 or Shift JIS. "
            "Save it as UTF-8, or name its encoding with --encoding."
        )
    return best.encoding


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one whole."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
