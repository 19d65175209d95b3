"""One annotator's labelling session: picks and shows the next case, and saves each answer."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from calibrate.calibration.human_labels import ADJUDICATORS
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.data.cells import cell_text
from calibrate.data.kept_scale import scale_cell
from calibrate.data.swap_labels import is_swap
from calibrate.labelling.file import Line, Row
from calibrate.labelling.question import Question
from calibrate.labelling.sharing import Reservation
from calibrate.labelling.task import Task
from calibrate.render.fields import TITLES, passages
from calibrate.render.html.viewer import content
from calibrate.render.text import clip, printable

T = TypeVar("T")

PAIR_TITLES = {"actual_output": "First answer", "alternative_output": "Second answer"}
_ORDERS = ("ab", "ba")


@dataclass(frozen=True)
class Step:
    """An answer or a skip, with what is needed to undo it."""

    case: Case
    choices: Sequence[str] | None
    rows: list[Row]
    earlier: list[Line]
    revisited: bool


class LabellingSession:
    """The cases that `annotator` has yet to label or, with `settle`, those where people differ.

    All that reaches a browser or a sheet comes from `shown` and `outline`. They hold no id,
    metadata, stratum or verdict, and other people's labels only when settling.
    """

    def __init__(
        self, task: Task, annotator: str, *, settle: bool = False, unlabelled: bool = False
    ) -> None:
        self.task, self.annotator, self.settle = task, cell_text(annotator), settle
        if not self.annotator or not self.annotator.isprintable():
            raise InputError("--annotator takes a name, on one line.")
        self._signed = ADJUDICATORS[0] if settle else self.annotator
        self._said: dict[str, list[Row]] = defaultdict(list)
        self._recency: dict[str, int] = {}
        self._hashes: dict[str, str] = {}
        self._remember(task.file.rows())
        cases = list(filter(self._disputed, task.cases)) if settle else task.cases
        if unlabelled:
            cases = [case for case in cases if not self._taken(case)]
        # A queue has its own order, but a file is often sorted by label. Everyone gets the same
        # shuffle, so that two people who both stop early have labelled the same cases. Those who
        # share the work out get one each, which keeps them apart even on copies of the file.
        own = self.annotator.casefold() if unlabelled else ""
        self._order = cases if task.carried else sorted(cases, key=lambda c: digest(own + c.id))
        self.total = len(cases)
        self.waiting = deque(case for case in self._order if not self._done(case))
        self.skipped: list[Case] = []
        self.revisiting: Case | None = None
        self.steps: list[Step] = []
        self._drafts: dict[str, str] = {}
        self._reservation = Reservation(task.file.path) if unlabelled else None
        self._weigh_earlier_labels()

    @property
    def current(self) -> Case | None:
        return self.revisiting or next(iter(self.waiting), None)

    @property
    def done(self) -> int:
        return self.total - len(self.waiting) - len(self.skipped)

    def offers(self, choices: Sequence[str]) -> bool:
        questions = self.task.questions
        pairs = zip(choices, questions, strict=False)
        return len(choices) == len(questions) and all(said in one.choices for said, one in pairs)

    def own(self, case: Case, question: Question) -> Row:
        """This person's row for a case. Empty if there is none."""
        return self._rows(case, question).get(self._signed.casefold(), {})

    def note(self, case: Case) -> str:
        """This person's saved notes on a case, whichever criteria they were written for."""
        notes = (self.own(case, question).get("note") for question in self.task.questions)
        return "\n".join(dict.fromkeys(filter(None, notes)))

    def flipped(self, case: Case) -> bool:
        """Whether this person sees a pair's alternative first. It holds across sittings."""
        if not self.task.pairwise:
            return False
        if (seen := self.own(case, self.task.questions[0]).get("order_shown")) in _ORDERS:
            return seen == "ba"
        return bool(int(digest([self.annotator.casefold(), case.id]), 16) % 2)

    def ordered(self, case: Case, fields: dict[str, T]) -> list[tuple[str, str, T]]:
        """A case's fields with their titles, a pair's answers being in this person's order."""
        titles = TITLES | PAIR_TITLES if self.task.pairwise else TITLES
        one, other = PAIR_TITLES
        swapped = {one: other, other: one} if self.flipped(case) else {}
        return [(field, titles[field], fields[swapped.get(field, field)]) for field in fields]

    def shown(self, case: Case) -> dict[str, Any]:
        parts = self.ordered(case, content(case))
        return {
            "parts": [{"field": k, "title": title, "items": items} for k, title, items in parts],
            "note": self._drafts.get(case.id, self.note(case)),
            "choices": self.chosen(case),
            "opinions": self.opinions(case),
        }

    def chosen(self, case: Case) -> list[str | None]:
        """For each question, this person's answer so far. Settling begins where all agree."""
        found = []
        for question in self.task.questions:
            labels = self._labels(case, question)
            rows = [labels[name] for name in self._signers if name in labels][:1]
            rows = rows or (list(labels.values()) if self.settle else [])
            said = {question.choice(row["label"], self.flipped(case)) for row in rows}
            found.append(said.pop() if len(said) == 1 else None)
        return found

    def opinions(self, case: Case) -> list[dict[str, str | None]]:
        """When settling, each annotator's label and note, and how they saw a pair."""
        flipped = self.flipped(case)
        seen = {
            _ORDERS[flipped]: "Saw the answers in this order.",
            _ORDERS[not flipped]: "Saw them the other way round: their first is your second.",
        }
        unknown = "May have seen the answers in either order." if self.task.pairwise else ""
        return [
            {
                "criterion": question.criterion,
                "name": row.get("annotator") or "human",
                "label": question.choice(row["label"], flipped),
                "note": row.get("note", ""),
                "order": seen.get(row.get("order_shown", ""), unknown) if row.get("note") else "",
            }
            for question in (self.task.questions if self.settle else ())
            for row in self._labels(case, question).values()
        ]

    def labelled(self, search: str = "") -> list[int]:
        """The places of this person's labelled cases that have these words, the latest first."""
        words = search.casefold().split()

        def matches(case: Case) -> bool:
            texts = [text for items in passages(case).values() for text in items]
            whole = " ".join([*texts, self.note(case), *filter(None, self.chosen(case))]).casefold()
            return all(word in whole for word in words)

        found = (at for at in range(len(self._order)) if self.may_revisit(at))
        found = (at for at in found if not words or matches(self._order[at]))
        return sorted(found, key=lambda at: -self._recency[self._order[at].id])

    def outline(self, at: int) -> dict[str, Any]:
        """A row of the list of this person's labels."""
        case = self._order[at]
        texts = {field: items[0] for field, _, items in self.ordered(case, passages(case)) if items}
        gist = [texts[field] for field in ("input", "actual_output") if field in texts]
        return {
            "at": at,
            "gist": [clip(text) for text in gist or list(texts.values())[:1]],
            "choices": self.chosen(case),
            "note": clip(self.note(case)),
        }

    def may_revisit(self, at: int) -> bool:
        """Whether this place holds a case that this person has finished."""
        known = 0 <= at < len(self._order) and self._order[at].id in self._recency
        return known and self._done(self._order[at])

    def revisit(self, at: int, draft: str = "") -> None:
        """Go back to a finished case. `draft` is the half-written note on the one in view."""
        if self.current is not None:
            self._drafts[self.current.id] = draft
        self.revisiting = self._order[at]

    def rows(
        self, case: Case, choices: Sequence[str | None], note: str, flipped: bool
    ) -> list[Row]:
        """What must be saved for an answer or None to each question, and this note."""
        note = printable(note.replace("\r\n", "\n").strip())
        noted = {"note": note} if note != self.note(case) else {}
        rows = []
        for question, choice in zip(self.task.questions, choices, strict=True):
            row = {"id": case.id, "annotator": self._signed, "criterion": question.criterion}
            if choice is None and not noted:
                continue
            if choice is not None or not self.own(case, question):
                row |= {
                    "label": "" if choice is None else question.label(choice, flipped),
                    **noted,
                    "case_hash": self._hash(case),
                    "scale": scale_cell(question.scale),
                    **({"order_shown": _ORDERS[flipped]} if question.pairwise else {}),
                    **self.task.carried.get(case.id, {}),
                    **({"settled_by": self.annotator} if self.settle else {}),
                }
            rows.append(row | noted)
        return rows

    def answer(self, choices: Sequence[str] | None, note: str) -> None:
        """Label the case in view, or skip it. The sitting moves on only once that is saved."""
        case, questions = self.revisiting or self.waiting[0], self.task.questions
        said: list[str | None] = list(choices) if choices else [None] * len(questions)
        if self.settle and choices:  # where people agree, and so does the settler, theirs stands
            same = zip(questions, said, self.chosen(case), strict=True)
            said = [new if new != old or self._split(case, q) else None for q, new, old in same]
        rows = self.rows(case, said, note, self.flipped(case))
        earlier = self.task.file.put(rows) if rows else []
        self.steps.append(Step(case, choices, rows, earlier, self.revisiting is not None))
        self._drafts.pop(case.id, None)
        if self.revisiting is None:
            self.waiting.popleft()
            if choices is None:
                self.skipped.append(case)
        self.revisiting = None
        with suppress(InputError):  # the answer is saved, and the next one reports a broken file
            self._reread(case)
            self.reserve()

    def undo(self) -> None:
        step = self.steps[-1]
        if step.rows:
            note = self.note(step.case)
            self.task.file.take_back(step.rows, step.earlier)
            self._reread(step.case)
            self._drafts[step.case.id] = note
        self.steps.pop()
        self.revisiting = step.case if step.revisited else None
        if step.revisited:
            return
        if step.case in self.skipped:
            self.skipped.remove(step.case)
        elif step.case in self.waiting:
            self.waiting.remove(step.case)
        elif step.choices is None:  # it was skipped, and has since gone to someone else
            self.total += 1
        self.waiting.appendleft(step.case)
        if self._reservation is not None:
            self._reservation.take(step.case.id)

    def return_to_skipped(self) -> None:
        self.waiting.extend(self.skipped)
        self.skipped.clear()
        self.reserve()

    def reserve(self) -> None:
        """When sharing the work, move on to a case that nobody else has labelled or has in view."""
        if self._reservation is None:
            return
        busy: list[Case] = []
        while self.waiting:
            case = self.waiting[0]
            free = self._reservation.take(case.id)
            self._reread(case)
            if self._taken(case):
                self.total -= 1
            elif free:
                self.waiting.extend(busy)
                return
            else:
                busy.append(case)
            self.waiting.popleft()
        self.total -= len(busy)
        self._reservation.release()

    def close(self) -> None:
        if self._reservation is not None:
            self._reservation.release()

    @property
    def _signers(self) -> Sequence[str]:
        return ADJUDICATORS if self.settle else [self._signed.casefold()]

    def _remember(self, rows: Iterable[Row]) -> None:
        latest = max(self._recency.values(), default=0)
        for at, row in enumerate(rows, latest + 1):
            self._said[row["id"]].append(row)
            if row.get("annotator", "").casefold() == self._signed.casefold():
                self._recency[row["id"]] = at

    def _reread(self, case: Case) -> None:
        rows = list(self.task.file.rows(case.id))
        self._said[case.id] = []
        self._remember(rows)

    def _hash(self, case: Case) -> str:
        if case.id not in self._hashes:
            self._hashes[case.id] = case.hash()
        return self._hashes[case.id]

    def _rows(self, case: Case, question: Question) -> dict[str, Row]:
        return {
            row.get("annotator", "").casefold(): row
            for row in self._said.get(case.id, ())
            if row.get("criterion", "").casefold() == question.criterion.casefold()
        }

    def _labels(self, case: Case, question: Question) -> dict[str, Row]:
        """By annotator, the labels that were given to the case as it now reads."""
        return {
            name: row
            for name, row in self._rows(case, question).items()
            if question.scale.value(row["label"]) is not None
            and (not row.get("case_hash") or row["case_hash"] == self._hash(case))
        }

    def _done(self, case: Case) -> bool:
        due = (q for q in self.task.questions if not self.settle or self._split(case, q))
        return all(not self._labels(case, q).keys().isdisjoint(self._signers) for q in due)

    def _taken(self, case: Case) -> bool:
        """Whether others have answered every question on a case, and this person none."""
        labels = [self._labels(case, question) for question in self.task.questions]
        return all(one and self._signed.casefold() not in one for one in labels)

    def _disputed(self, case: Case) -> bool:
        return any(self._split(case, question) for question in self.task.questions)

    def _split(self, case: Case, question: Question) -> bool:
        labels = self._labels(case, question)
        given = (row for who, row in labels.items() if who not in ADJUDICATORS)
        return len({question.scale.value(row["label"]) for row in given}) > 1

    def _weigh_earlier_labels(self) -> None:
        """A queued case that this person has already labelled is still part of the sample."""
        own = self._signed.casefold()
        rows = [
            {**{key: row.get(key, "") for key in ("id", "annotator", "criterion")}, **cells}
            for case in self.task.cases
            if (cells := self.task.carried.get(case.id))
            for question in self.task.questions
            if (row := self._labels(case, question).get(own))
            if not row.get("weight") or _is_of_another_swap(row, cells)
        ]
        if rows:
            self.task.file.put(rows)


def _is_of_another_swap(row: Row, cells: Row) -> bool:
    """A label that was drawn for a swap is free to serve the queue that draws its case again."""
    return is_swap(stratum := row.get("stratum", "")) and stratum != cells.get("stratum", stratum)
