"""Images: how a case holds one, and the mark that stands for it in a prompt or a hash."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrate.core.ask import Request, image_in
from calibrate.core.errors import NoVerdictError

MAX_IMAGE_BYTES = 20 * 2**20
WEB = ("http://", "https://")
ABSENT = "absent:"
"""Begins the reference to an image whose bytes an export left out."""

_UNRECORDED = "[an image, which was not recorded]"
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
        return _UNRECORDED
    return f"[image {hashlib.sha256(image.encode(errors='replace')).hexdigest()[:16]}]"


def numbered(text: str, images: Sequence[str]) -> str:
    """The text with the marks of these images as `[image 1]`, `[image 2]` and so on."""
    numbers = {mark(image): f"[image {number}]" for number, image in enumerate(images, 1)}
    return _MARK.sub(lambda found: numbers.get(found[0], found[0]), text)


def with_images(request: Request, images: Mapping[str, str]) -> Request:
    """The request with each image after the first mark that names it, if it names any.

    Providers take images only from the user, so one named elsewhere joins the last user message.

    Raises:
        NoVerdictError: It names an image whose bytes an export left out.
    """
    asked = [{"role": "system", "content": request.system}] if request.system else []
    given = request.messages or (*asked, {"role": "user", "content": request.prompt})
    if _UNRECORDED in images and _UNRECORDED in str(given):
        raise NoVerdictError("cannot_see", "the export has a reference to an image, not its bytes")
    named = dict.fromkeys(_MARK.findall(str(given)))
    if not (left := {key: images[key] for key in named if key in images}):
        return request
    messages = [
        {**one, "content": _parts(one["content"], left)} if one["role"] == "user" else one
        for one in given
    ]
    if left:
        rest = _parts(" ".join(left), left)
        if messages[-1]["role"] == "user":
            rest = [*messages.pop()["content"], *rest]
        messages.append({"role": "user", "content": rest})
    return replace(request, messages=tuple(messages))


def _parts(content: Any, left: dict[str, str]) -> list[Any]:
    """A message's content as parts. The images that it places are taken out of `left`."""
    parts: list[Any] = []
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if (key := image_in(part)) in left:
            own = part["image_url"] if isinstance(part["image_url"], Mapping) else {}
            parts.append({**part, "image_url": {**own, "url": left.pop(key)}})
            continue
        if part.get("type") != "text":
            parts.append(part)
            continue
        text = ""
        for piece in _MARK.split(part["text"]):
            text += piece
            if piece in left:
                image = {"type": "image_url", "image_url": {"url": left.pop(piece)}}
                parts, text = [*parts, {"type": "text", "text": text}, image], ""
        parts += [{**part, "text": text}] if text.strip() else []
    return parts
