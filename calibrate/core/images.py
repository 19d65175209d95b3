"""Images: how a case holds one, and the mark that stands for it in a prompt or a hash."""

import base64
import hashlib
import re
from pathlib import Path

MAX_IMAGE_BYTES = 20 * 2**20
WEB = ("http://", "https://")
ABSENT = "absent:"
"""Begins the reference to an image whose bytes an export left out."""

_MARK = re.compile(r"(\[image [0-9a-f]{16}\])")
_TYPES = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)


def loaded(source: object, folder: Path = Path()) -> str:
    """A file, bytes or a data URL as one data URL. A web address is left as it is.

    Raises:
        ValueError: It cannot be read, is too large, or is no image that providers take.
    """
    if isinstance(source, str) and source.startswith((*WEB, ABSENT)):
        return source
    if isinstance(source, bytes):
        data = source
    elif isinstance(source, str) and source.startswith("data:"):
        data = base64.b64decode(source.partition(",")[2])
    elif isinstance(source, str | Path):
        path = folder / Path(source).expanduser()
        if not path.is_file():
            raise ValueError(f"there is no image file {path}")
        with path.open("rb") as file:
            data = file.read(MAX_IMAGE_BYTES + 1)
    else:
        raise ValueError("an image is a file's path, a data URL or a web address")
    if len(data) > MAX_IMAGE_BYTES:
        raise ValueError("the image is over the limit of 20 MB")
    if (kind := _TYPES.match(data)) is None:
        raise ValueError("it is not a PNG, JPEG, GIF or WebP image")
    return f"data:image/{kind.lastgroup};base64,{base64.b64encode(data).decode()}"


def mark(image: str) -> str:
    """What stands for an image in text. It changes when the bytes do."""
    if image.startswith(ABSENT):
        return "[an image, which was not recorded]"
    return f"[image {hashlib.sha256(image.encode(errors='replace')).hexdigest()[:16]}]"


def split_at_marks(text: str) -> list[str]:
    """The text in pieces, of which every second one is a mark."""
    return _MARK.split(text)
