"""The cases that a page lists, as the JSON that cases.js reads."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any

from calibrate.core.case import Case
from calibrate.core.redaction import redacted
from calibrate.render.fields import TITLES
from calibrate.render.html.viewer import as_shown, content
from calibrate.render.view import ListedCase, Listing

MOST_LISTED = 20_000
MOST_IMAGE_CHARS = 50 * 2**20
_MOST_METADATA_CHARS = 2000


class _Shared:
    """Each text and each case once, however many lists have it."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.cases: list[dict[str, Any]] = []
        self._places: dict[int, tuple[int, Case]] = {}
        self._image_room = MOST_IMAGE_CHARS

    def entry(self, entry: ListedCase) -> dict[str, Any]:
        own = {"case": entry.case and self._case(entry.case)}
        return vars(entry) | own | {"repeats": list(map(self.entry, entry.repeats))}

    def _case(self, case: Case) -> int:
        if id(case) not in self._places:
            self._places[id(case)] = len(self.cases), case  # kept, so that its id is not reused
            metadata = {
                key: [_cell(item) for item in (value if isinstance(value, list) else [value])]
                for key, value in case.metadata.items()
                if value is not None
            }
            fields = content(case, self._text, self._fits)
            self.cases.append({"fields": fields, "metadata": redacted(metadata)})
        return self._places[id(case)][0]

    def _text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def _fits(self, image: str) -> bool:
        if image not in self.texts:
            if len(image) > self._image_room:
                return False
            self._image_room -= len(image)
        return True


def listed(listings: Sequence[Listing | None]) -> str:
    """JSON that cannot end its element. The lists share the room for cases that need no reading."""
    shared, lists, others = _Shared(), [], []
    room = MOST_LISTED // (sum(map(bool, listings)) or 1)
    for listing in listings:
        first = min(listing.total, MOST_LISTED) if listing else 0
        entries = map(shared.entry, listing.entries(max(first, room)) if listing else ())
        lists.append(list(islice(entries, first)))
        others.append(list(entries))
    data = {
        "titles": TITLES,
        "texts": redacted(list(shared.texts)),
        "cases": shared.cases,
        "lists": lists,
        "others": others,
    }
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _cell(value: object) -> str:
    """Spelled as a slice's name is."""
    text = as_shown(value) if isinstance(value, dict | list) else str(value)
    return text if len(text) <= _MOST_METADATA_CHARS else f"{text[:_MOST_METADATA_CHARS]}…"
