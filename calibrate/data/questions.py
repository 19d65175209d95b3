"""Asks which column is which, where no name says. A guess here only ever orders the answers."""

from collections.abc import Iterator, Sequence

from calibrate.core.choices import Choice, ColumnError
from calibrate.core.errors import InputError, listing
from calibrate.data import names
from calibrate.data.columns import NONE, ROW, Columns

_HOLDS = {"label": "people's labels", "verdict": "the judge's verdicts"}
_REPEATS = "repeats of one and the same call"
_MEANS = {
    "id": "a case of its own",
    "annotator": "an annotator",
    "judge_name": "a judge",
    "repeat": "a repeat of one judge",
    "criterion": "a criterion",
}
_EACH_ROW = Choice("every row is a case of its own", (("id", ROW),))
_MOST_SHOWN = 12


def settle(columns: Columns) -> None:
    """Raise the first question that must be answered before the table can be read."""
    table, roles = columns.table, columns.roles
    lists = dict.fromkeys(path.partition("[]")[0] for path in table.paths if "[]" in path)
    if len(table.rows) == 1 and lists and not (columns.role("id") or columns.role("input")):
        first = next(iter(lists))
        raise InputError(
            f"{table.source} is one object, not a table of cases. Its lists are {listing(lists)}. "
            f"If one has every labelled case, name it after the file: '{table.source}#{first}'."
        )
    for side in columns.sides:
        if not roles[side]:
            raise which_ratings(columns, side)
    if both := set(roles.get("label", ())) & set(roles.get("verdict", ())):
        raise InputError(f"{table.source}: {listing(both)} cannot be label and verdict.")
    if needs_id(columns) and not columns.role("input"):
        raise _which_id(columns)
    if roles.get("id") and table.distinct(roles["id"]) < len(table.rows):
        _check_shared_ids(columns)
    elif not needs_id(columns):
        _check_single_rows(columns)
    _check_judges(columns)


def needs_id(columns: Columns) -> bool:
    """Whether rows that have no id must be joined, to each other or to another file's."""
    return "id" not in columns.roles and (len(columns.sides) == 1 or bool(_long_form(columns)))


def which_ratings(columns: Columns, part: str) -> ColumnError:
    table = columns.table
    taken = [h for role in ("id", "input", *_HOLDS) for h in columns.roles.get(role, ())]
    taken += [names.SLOT.sub("", header) for header in taken]
    paths = [path for path in table.paths if path.removeprefix("metadata.") not in table.columns]
    every = [h for h in table.columns if "[" not in h or not paths] + paths
    every = [header for header in every if header not in taken]
    spare = {*columns.free, *(path for path in paths if not names.is_aside(path))}

    def likelihood(header: str) -> tuple[bool, ...]:
        words, side, cells = set(names.words(header)), names.side(header), columns.cells(header)
        alike = columns.like(header, columns.words)
        few = 0 < len(set(cells)) <= max(3, len(cells) / 2) and max(map(len, cells)) <= 40
        rated = header in spare and (few or columns.like(header, (), loosely=True))
        return (
            side in ("", part) and (rated or alike or (side == part and not names.is_id(header))),
            header not in columns.beside,
            header in spare,
            any(names.is_about(header, names.topic(name)) for name in columns.criteria),
            side == part,
            alike,
            bool(words & (names.LABEL_WORDS if part == "label" else names.RATING_WORDS)),
            not names.topic(header),
            bool(names.find(names.USUAL[part], [header])),
        )

    ranks = {header: likelihood(header) for header in every}
    every.sort(key=ranks.__getitem__, reverse=True)
    likely = [header for header in every if ranks[header][0]]
    # A list's later calls may have seen a pair the other way round, so the first comes first.
    firsts = [header.replace("[]", "[0]") for header in likely if part == "verdict"]
    singles = [*firsts[:1], *likely]
    holds = {h: _REPEATS if "[]" in h and part == "verdict" else _HOLDS[part] for h in singles}
    choices = [Choice(f"{header!r} holds {holds[header]}", ((part, header),)) for header in holds]
    if len(tied := [header for header in likely if ranks[header] == ranks[likely[0]]]) > 1:
        rest = [h for h in (*every, *taken, *columns.criteria) if h not in tied]
        paired = all(any(names.is_about(h, names.topic(one)) for h in rest) for one in tied)
        topics = len(set(map(names.topic, tied))) > 1 and (paired or columns.role("annotator"))
        unit = "criterion" if topics or names.are_qualities(tied) else "rater"
        each = f"{listing(tied)} hold {_HOLDS[part]}, one for each {unit}"
        choices.insert(0, Choice(each, tuple((part, header) for header in tied)))
    if likely and not columns.cells(likely[0]):  # any other would give a kappa that is not theirs
        choices = []
    question = f"which column holds {_HOLDS[part]}? No name says so for certain."
    if not likely or (part == "verdict" and not columns.alone):
        question += " If they are in another file, give that one too."
    return _question(columns, question, part, every, choices)


def _which_id(columns: Columns) -> ColumnError:
    named = sorted(filter(names.is_id, columns.unused), key=lambda h: h not in columns.beside)
    choices = [Choice(f"{header!r} names the case", (("id", header),)) for header in named[:3]]
    why = "Two files are joined by id or by their inputs, never by position."
    if len(columns.sides) == 2:
        why, choices = "A case may have several rows.", [*choices, _EACH_ROW]
    question = f"which column names the case? {why}"
    return _question(columns, question, "id", named + columns.unused, choices)


def _check_single_rows(columns: Columns) -> None:
    """Every row seems a case of its own. Ask if another id says otherwise."""
    table, long, size = columns.table, _long_form(columns), len(columns.table.rows)
    output = columns.roles.get("actual_output", [])
    for name in filter(names.is_id, () if "id" in columns.given else columns.unused):
        count = table.distinct([name])
        steady = len(columns.sides) == 2 and any(
            table.distinct([name, *columns.roles[side], *output]) == count for side in columns.sides
        )
        shared = table.distinct([name, *long]) == size if long else steady and count * 1.5 <= size
        if 1 < count < size and shared:
            same = Choice(f"rows with the same {name!r} are one case", (("id", name),))
            each = _EACH_ROW._replace(columns=(("id", columns.role("id") or ROW),))
            question = f"which column names the case? {name!r} repeats."
            raise _question(columns, question, "id", [name], [same, each])


def _check_judges(columns: Columns) -> None:
    """Where no case has two judges, a column that seems to name them may mean something else."""
    table, judge = columns.table, columns.role("judge_name")
    if not judge or "judge_name" in columns.given or table.distinct([judge]) == 1:
        return
    key = columns.roles.get("id", columns.roles.get("input"))
    if not key or table.distinct([*key, judge]) == table.distinct(key):
        one = Choice("the verdicts are all of one judge", (("judge_name", NONE),))
        several = Choice(f"each {judge!r} is a judge", (("judge_name", judge),))
        question = f"does {judge!r} name the judge? It varies, but no case has two."
        raise _question(columns, question, "judge_name", [judge], [one, several])


def _check_shared_ids(columns: Columns) -> None:
    """Ask what it means if a case has several rows that some unexplained column tells apart."""
    table, ids, size = columns.table, columns.roles["id"], len(columns.table.rows)
    key = [*ids, *_long_form(columns)]
    texts = [h for part in ("input", "actual_output") for h in columns.roles.get(part, ())]
    spare = [*columns.free, *filter(names.is_id, columns.unused), *texts]
    count = table.distinct(key)
    if not (spare := [h for h in spare if count < size and table.distinct([*key, h]) > count]):
        return
    few = [header for header in spare if table.distinct([header]) * 2 <= size]
    apart = _telling_apart(columns, key, few) or _telling_apart(columns, key, spare)
    choices = list(_meanings(columns, key, apart))
    if len(columns.sides) == 2 and key == ids and "id" not in columns.given:
        choices.insert(len(choices) if apart and set(apart) <= set(few) else 0, _EACH_ROW)
    question = f"several rows have the same {listing(ids)}, and differ in {listing(apart or spare)}"
    raise _question(columns, f"{question}. What does a row stand for?", "id", ids + spare, choices)


def _long_form(columns: Columns) -> list[str]:
    """The columns that are known to tell a case's rows apart."""
    found = map(columns.role, ("annotator", "criterion", "repeat", "order", "judge_name"))
    return [header for header in found if header and columns.table.distinct([header]) > 1]


def _telling_apart(columns: Columns, key: list[str], spare: list[str]) -> list[str]:
    """A few of the `spare` columns that, with `key`, differ in every row."""
    table, found = columns.table, list[str]()
    while spare and len(found) < 3:
        found.append(max(spare, key=lambda header: table.distinct([*key, *found, header])))
        if table.distinct(key + found) == len(table.rows):
            return found
    return []


def _meanings(columns: Columns, key: list[str], apart: list[str]) -> Iterator[Choice]:
    """A column across which one side never changes may name the other side's raters."""
    table, roles, cases = columns.table, columns.roles, dict.fromkeys(apart, "id")
    raters = [("annotator", "label", "verdict"), ("judge_name", "verdict", "label")]
    readings = []
    for header in apart:
        rest = [*key, *(other for other in apart if other != header)]
        for part, rated, steady in (*raters, ("repeat", "verdict", "label")):
            unused = rated in roles and part not in columns.given and columns.role(part) not in key
            theirs = [h for h in table.columns if steady in roles and names.side(h) == steady]
            same = [*rest, *roles.get(steady, ()), *theirs, *roles.get("actual_output", ())]
            if unused and table.distinct(same) == table.distinct(rest):
                readings.append({**cases, header: part})
    if apart:
        readings.insert(len(readings) if len(columns.sides) == 2 else 0, cases)
        readings.append({**cases, apart[0]: "criterion"})
    own = [] if "id" in columns.given else [("id", header) for header in roles["id"]]
    for reading in readings:
        said = " and ".join(f"each {h!r} is {_MEANS[part]}" for h, part in reading.items())
        yield Choice(said, (*own, *((part, header) for header, part in reading.items())))


def _question(
    columns: Columns, question: str, part: str, headers: Sequence[str], choices: list[Choice]
) -> ColumnError:
    """The question, with a few values of each of the first `headers`."""
    table, shown = columns.table, {}
    for header in list(dict.fromkeys(headers))[:_MOST_SHOWN]:
        cells = table.columns[header].values if header in table.columns else table.paths[header]
        some = dict.fromkeys(" ".join(cell[:80].split())[:24] for cell in cells[:50] if cell)
        shown[header] = listing(some, 3) or "(empty)"
    return ColumnError(f"{table.source}: {question}", part, shown, choices)
