"""Asks which column is which, where no name says. A guess here only ever makes a suggestion."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from calibrate.core.choices import Choice, ColumnError
from calibrate.core.column import Ints
from calibrate.core.errors import InputError, listing
from calibrate.data import names
from calibrate.data.columns import Columns

ROW = "row"
"""As the id, it says that every row is a case of its own."""

_HOLDS = {"label": "people's labels", "verdict": "the judge's verdicts"}
_MOST_SHOWN = 12


def which_ratings(
    columns: Columns, part: str, labels: Sequence[str] = (), vocabulary: Collection[str] = ()
) -> InputError:
    """The question of which columns hold the labels, or the verdicts beside any `labels`."""
    table, other = columns.table, "verdict" if part == "label" else "label"
    refuse_one_object(columns)
    taken = {*labels, *columns.given(other), *(columns.role(role) for role in ("id", "input"))}
    paths = [p for p in table.paths if p.removeprefix("metadata.") not in table.columns]
    flat = [h for h in columns.headers if "[" not in h or not paths]
    every = [h for h in flat + paths if h not in taken and columns.cells(h)]
    every = [h for h in every if not any(names.SLOT.sub("", one) == h for one in labels)]
    spare = [h for h in every if h in columns.free or (h in paths and not names.is_aside(h))]
    likely = [
        h for h in spare if columns.rated(h) and (names.side(h) != other or names.hint(h, part))
    ]
    if part == "verdict":
        likely += [h for h in every if h not in likely and _may_judge(columns, h, vocabulary)]
    else:
        likely += [
            h for h in every if h not in spare and names.side(h) == part and columns.like(h, ())
        ]
    likely.sort(key=lambda header: -names.hint(header, part))
    question = f"{table.source}: which column holds {_HOLDS[part]}? No name says so for certain."
    if labels or (not likely and part == "label" and spare):
        question += " If they are in another file, give that one too."
    if part == "label":
        choices = _label_choices(columns, likely)
    else:
        choices = _verdict_choices(columns, likely, labels, vocabulary)
    # Where people's own column is still empty, any other would give a kappa that is not theirs.
    empty = [h for h in columns.free if names.side(h) == part and not columns.cells(h)]
    if any(
        names.hint(h, part) > max([0, *(names.hint(one, part) for one in likely)]) for h in empty
    ):
        choices = []
    shown = _values(columns, empty + likely + spare + every)
    return ColumnError(question, part, shown, list(dict.fromkeys(choices)))


def refuse_one_object(columns: Columns) -> None:
    """A JSON report is one record. Read as one case, it would give a kappa of no meaning."""
    table = columns.table
    lists = dict.fromkeys(path.partition("[]")[0] for path in table.paths if "[]" in path)
    if len(table.rows) == 1 and lists and not columns.role("id") and not columns.role("input"):
        raise InputError(
            f"{table.source} is one object, not a table of cases. Its lists are {listing(lists)}. "
            f"If a part of it has every labelled case, name that part, as in '{table.source}#PART'."
        )


def which_id(columns: Columns, why: str, ratings: Sequence[str], rows: bool) -> ColumnError:
    """The question of what names a case. With `rows`, the answer may be that nothing need."""
    named = [h for h in columns.headers if names.is_id(h) and h != columns.role("annotator")]
    named.sort(key=lambda header: header not in columns.beside)
    spare = [h for h in columns.headers if h not in {*named, *ratings}]
    choices = [Choice(f"{header!r} names the case", (("id", header),)) for header in named[:3]]
    question = f"{columns.table.source}: which column names the case? {why}"
    return ColumnError(
        question, "id", _values(columns, named + spare), [*choices, _EACH_ROW] if rows else choices
    )


def check_ids(
    columns: Columns, ids: list[str], labels: Sequence[str], verdicts: Sequence[str]
) -> None:
    """Ask what it means if a case has several rows that some unexplained column tells apart."""
    cells, size = columns.table.columns, len(columns.table.rows)
    if len(cells[ids[0]].values) == size:
        return
    ratings = [*labels, *verdicts]
    key = [*ids, *long_form(columns, ratings)]
    if (count := distinct(columns, key)) == size:
        return
    texts = {columns.role("input"), columns.role("actual_output")}
    spare = [h for h in columns.headers if h in {*columns.free, *texts} or names.is_id(h)]
    spare = [h for h in spare if h not in key + ratings and distinct(columns, [*key, h]) > count]
    if not spare:
        return
    few = [header for header in spare if len(cells[header].values) * 2 <= size]
    apart = _telling_apart(columns, key, few) or _telling_apart(columns, key, spare)
    own = () if columns.given("id") else tuple(("id", header) for header in ids)
    choices = list(_meanings(columns, key, apart, own, labels, verdicts)) if apart else []
    if labels and verdicts and len(key) == len(ids) and own:
        choices.insert(len(choices) if set(apart) <= set(few) and apart else 0, _EACH_ROW)
    raise ColumnError(
        f"{columns.table.source}: several rows have the same {listing(ids)}, and differ in "
        f"{listing(apart or spare)}. What does a row stand for?",
        "id",
        _values(columns, [*ids, *apart, *spare]),
        choices,
    )


def check_rows(
    columns: Columns, ids: list[str], labels: Sequence[str], verdicts: Sequence[str]
) -> None:
    """Where every row seems a case of its own, ask if another column says that they share cases."""
    size = len(columns.table.rows)
    long = long_form(columns, [*labels, *verdicts])
    output = [header] if (header := columns.role("actual_output")) else []
    for name in filter(names.is_id, columns.headers):
        if name in long or not 1 < (count := len(columns.table.columns[name].values)) < size:
            continue
        sides = [labels, verdicts] if labels and verdicts else []
        steady = any(distinct(columns, [name, *side, *output]) == count for side in sides)
        if distinct(columns, [name, *long]) == size if long else steady and count * 1.5 <= size:
            same = Choice(f"rows with the same {name!r} are one case", (("id", name),))
            each = _EACH_ROW._replace(columns=(("id", ids[0] if ids else ROW),))
            question = f"{columns.table.source}: which column names the case? {name!r} repeats."
            raise ColumnError(question, "id", _values(columns, [name, *ids]), [same, each])


def long_form(columns: Columns, ratings: Sequence[str]) -> list[str]:
    """The columns that are known to tell a case's rows apart."""
    parts = ("annotator", "criterion", "repeat", "order")
    found = [*(columns.role(part, ratings) for part in parts), columns.judge_name(ratings)]
    return [header for header in found if header and len(columns.table.columns[header].values) > 1]


def distinct(columns: Columns, headers: Sequence[str]) -> int:
    """How many different rows these columns have between them."""
    return int(row_codes(columns, headers).max()) + 1


def row_codes(columns: Columns, headers: Sequence[str]) -> Ints:
    codes = np.zeros(len(columns.table.rows), np.intp)
    for column in map(columns.table.columns.__getitem__, headers):
        codes = np.unique(codes * len(column.values) + column.codes, return_inverse=True)[1]
    return codes


_EACH_ROW = Choice("every row is a case of its own", (("id", ROW),))


def _telling_apart(columns: Columns, key: list[str], spare: list[str]) -> list[str]:
    """A few of the `spare` columns that, with `key`, differ in every row."""
    found: list[str] = []
    while spare and len(found) < 3:
        found.append(max(spare, key=lambda header: distinct(columns, [*key, *found, header])))
        if distinct(columns, key + found) == len(columns.table.rows):
            return found
    return []


def _meanings(
    columns: Columns,
    key: list[str],
    apart: list[str],
    own: tuple[tuple[str, str], ...],
    labels: Sequence[str],
    verdicts: Sequence[str],
) -> Iterator[Choice]:
    """A column across which one side never changes may name the other side's raters."""
    sides = [(verdicts, labels, "annotator"), (labels, verdicts, "judge_name")]
    sides += [(labels, verdicts, "repeat")]
    readings = []
    for header in apart:
        rest = [*key, *(other for other in apart if other != header)]
        for steady, rated, part in sides:
            unused = not (columns.given(part) or columns.role(part) in key)
            if rated and unused and distinct(columns, [*rest, *steady]) == distinct(columns, rest):
                readings.append({**dict.fromkeys(apart, "id"), header: part})
    readings.insert(len(readings) if labels and verdicts else 0, dict.fromkeys(apart, "id"))
    readings += [{**dict.fromkeys(apart, "id"), header: "criterion"} for header in apart[:1]]
    for reading in readings:
        said = " and ".join(f"each {h!r} is {_MEANS[part]}" for h, part in reading.items())
        yield Choice(said, (*own, *((part, header) for header, part in reading.items())))


_MEANS = {
    "id": "a case of its own",
    "annotator": "an annotator",
    "judge_name": "a judge",
    "repeat": "a repeat of one judge",
    "criterion": "a criterion",
}


def _may_judge(columns: Columns, header: str, vocabulary: Collection[str]) -> bool:
    replies = names.hint(header, "verdict") and names.may_answer(header)
    return names.side(header) != "label" and bool(replies or columns.like(header, vocabulary))


def _label_choices(columns: Columns, likely: list[str]) -> list[Choice]:
    hinted = [header for header in likely if names.hint(header, "label")]
    others = [header for header in columns.headers if header not in hinted]
    topics = [h for h in hinted if any(names.is_about(other, names.topic(h)) for other in others)]
    topics = [header for header in topics if not names.settles(header)] or topics
    choices = []
    if len(topics) > 1 and len(set(map(names.topic, topics))) > 1:
        choices.append(_all("label", topics, "are people's labels, each for its criterion"))
    people = [h for h in likely if names.hint(h, "label") == names.hint(likely[0], "label")]
    first = columns.cells(people[0]) if people else []
    if len(people) > 1 and not choices and all(columns.like(header, first) for header in people):
        judged = set(map(names.key, people)) <= set(map(names.key, columns.beside))
        topics_of = judged or columns.role("annotator") or len(set(map(names.quality, people))) > 1
        each = "criterion" if topics_of else "annotator"
        choices.append(_all("label", people, f"are people's labels, one column for each {each}"))
    singles = hinted or (likely if len(likely) <= 3 else [])
    return choices + [_all("label", [header], "holds people's labels") for header in singles]


def _verdict_choices(
    columns: Columns, likely: list[str], labels: Sequence[str], vocabulary: Collection[str]
) -> list[Choice]:
    if not (labels or vocabulary or columns.given("label") or len(likely) == 1):
        likely = [header for header in likely if names.hint(header, "verdict")]
    # A column that the labels' file has too may well be a copy of the labels.
    copies = [h for h in likely if h in columns.beside and columns.like(h, vocabulary)]
    own = [header for header in likely if header not in columns.beside]
    topics = list(map(names.topic, [*columns.criteria, *labels]))
    about = [h for h in own or copies if any(names.is_about(h, topic) for topic in topics)]
    hinted = [header for header in own if names.hint(header, "verdict")]
    alike = [header for header in own if columns.like(header, vocabulary)]
    several = about or [
        h for h in hinted or alike if h in alike and _alike(h, (hinted or alike)[0])
    ]
    choices = [_all("verdict", several, "are verdicts")] if len(several) > 1 else []
    singles = about or hinted + alike or (own if len(own) == 1 else [])
    singles = [] if len(about) > 1 else [header for header in singles if header in own]
    for header in singles:
        # A list's later calls may have seen a pair the other way round, so the first comes first.
        choices.append(_all("verdict", [header.replace("[]", "[0]")], "holds the judge's verdicts"))
        if "[]" in header:
            choices.append(_all("verdict", [header], "holds repeats of one and the same call"))
    return choices + [
        _all("verdict", [h], "is no copy of the labels, but verdicts") for h in copies
    ]


def _alike(one: str, other: str) -> bool:
    return names.hint(one, "verdict") == names.hint(other, "verdict")


def _all(part: str, headers: Sequence[str], holds: str) -> Choice:
    return Choice(f"{listing(headers)} {holds}", tuple((part, header) for header in headers))


def _values(columns: Columns, headers: Sequence[str]) -> dict[str, str]:
    """A few values of each of the first columns."""
    table, shown = columns.table, {}
    for header in list(dict.fromkeys(headers))[:_MOST_SHOWN]:
        cells = table.columns[header].values if header in table.columns else table.paths[header]
        some = dict.fromkeys(" ".join(cell[:80].split())[:24] for cell in cells[:50] if cell)
        shown[header] = listing(some, 3) or "(empty)"
    return shown
