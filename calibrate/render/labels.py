"""Names and figures made short, without losing what tells them apart."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from calibrate.render.text import clip

_LEAD = 6


def distinct(names: Sequence[str], most: int) -> list[str]:
    """Each name in `most` columns. Where long ones begin alike, the part that differs is kept."""
    from rich.cells import cell_len, set_cell_size

    def fitted(text: str, room: int) -> str:
        return text if cell_len(text) <= room else f"{set_cell_size(text, room - 1).rstrip()}…"

    lines = [clip(name, 2000) for name in names]
    ordered = ["", *sorted(set(lines)), ""]
    short: dict[str, str] = {}
    for before, line, after in zip(ordered, ordered[1:], ordered[2:], strict=False):
        shared = max(_shared(line, other) for other in (before, after))
        short[line] = fitted(line, most)
        if cell_len(line) > most and cell_len(line[: shared + 3]) >= most:
            head = set_cell_size(line, most // 3).rstrip()
            room, start = most - cell_len(head) - 1, shared
            # As much of what leads up to the difference as there is room for.
            while start > len(head) and (
                cell_len(line[start - 1 :]) <= room
                or cell_len(line[start - 1 : shared]) <= min(_LEAD, room // 4)
            ):
                start -= 1
            short[line] = f"{head}…{fitted(line[start:], room)}"
    if len(set(short.values())) < len(short):  # they differ in several places, far apart
        return [line if cell_len(line) <= most else fitted(line, most * 4) for line in lines]
    return [short[line] for line in lines]


def _shared(one: str, other: str) -> int:
    """How many characters they begin with in common."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def apart(values: Iterable[float | None], *bars: float | None, spec: str = ".2f") -> str:
    """`spec`, with as many more digits as keep each value from being rounded onto a bar."""
    pairs = [(v, bar) for v in values if v is not None for bar in bars if bar is not None]
    pairs = [(value, bar) for value, bar in pairs if value < bar - 1e-12]
    digits, kind = int(spec[1:-1]), spec[-1]
    while digits < 9 and any(f"{v:.{digits}{kind}}" == f"{b:.{digits}{kind}}" for v, b in pairs):
        digits += 1
    return f".{digits}{kind}"
