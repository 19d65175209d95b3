"""One annotator's labelling session: picks and shows the next case, and saves each answer."""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

from calibrate.calibration.human_labels import ADJUDICATORS
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.data.cells import cell_text
from calibrate.labelling.file import Line, Row
from calibrate.labelling.task import Task
from calibrate.render.fields import TITLES, passages, pictures
from calibrate.render.text import printable

PAIR_CHOICES = ("first", "second", "tie")
PAIR_TITLES = {"actual_output": "First answer", "alternative_output": "Second answer"}


@dataclass(frozen=True)
class Step:
    """An answer or a skip, with what is needed to undo it."""

    case: Case
    choice: str | None
    row: Row | None
    earlier: list[Line]


class LabellingSession:
    """The cases that `annotator` has yet to label or, with `settle`, those where people differ.

    All that reaches a browser or a sheet comes from `shown`. It holds no id, metadata, stratum
    or verdict, and other people's labels only when settling.
    """

    def __init__(
        self, task: Task, annotator: str, *, settle: bool = False, unlabelled: bool = False
    ) -> None:
        self.task, self.annotator, self.settle = task, cell_text(annotator), settle
        if not self.annotator or not self.annotator.isprintable():
            raise InputError("--annotator takes a name, on one line.")
        self._signed = ADJUDICATORS[0] if settle else self.annotator
        self._said: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in task.file.rows():
            if row.get("criterion", "").casefold() == task.criterion.casefold():
                self._said[row["id"]][row.get("annotator", "").casefold()] = row
        cases = list(filter(self._disputed, task.cases)) if settle else task.cases
        if unlabelled:
            cases = [case for case in cases if set(self._labels(case)) <= {self._signed.casefold()}]
        self.total = len(cases)
        # A queue has its own order, but a file is often sorted by label. Everyone gets the same
        # shuffle, so that two people who both stop early have labelled the same cases.
        cases = cases if task.carried else sorted(cases, key=lambda case: digest(case.id))
        self.waiting = deque(case for case in cases if not self._done(case))
        self.skipped: list[Case] = []
        self.steps: list[Step] = []
        self._notes: dict[str, str] = {}
        self._weigh_earlier_labels()

    @property
    def done(self) -> int:
        return self.total - len(self.waiting) - len(self.skipped)

    @property
    def choices(self) -> list[str]:
        """The answers on offer, with the good one of two first."""
        if self.task.scale.kind == "pairwise":
            return list(PAIR_CHOICES)
        return self.task.labels[:: -1 if self.task.scale.kind == "binary" else 1]

    def own(self, case_id: str) -> Row:
        """This person's row for a case when the sitting began. Empty if there was none."""
        return self._said[case_id].get(self._signed.casefold(), {})

    def flipped(self, case: Case) -> bool:
        """Whether this person sees a pair's alternative first. It holds across sittings."""
        toss = int(digest([self.annotator.casefold(), case.id]), 16) % 2
        return self.task.scale.kind == "pairwise" and bool(toss)

    def shown(self, case: Case) -> dict[str, Any]:
        parts, flipped = passages(case), self.flipped(case)
        titles = TITLES | PAIR_TITLES if self.task.scale.kind == "pairwise" else TITLES
        if flipped:
            one, other = PAIR_TITLES
            parts[one], parts[other] = parts[other], parts[one]
        return {
            "parts": [{"field": k, "title": titles[k], "texts": v} for k, v in parts.items()],
            "images": pictures(case),
            "note": self._notes.get(case.id, self.own(case.id).get("note", "")),
            "opinions": [
                {
                    "name": row.get("annotator") or "human",
                    "label": self._swap(row["label"], flipped),
                    "note": row.get("note", ""),
                }
                for row in (self._labels(case).values() if self.settle else ())
            ],
        }

    def row(self, case: Case, choice: str | None, note: str, flipped: bool) -> Row:
        """The row for an answer, which is one of `choices`, or for a note alone."""
        label = choice or ""
        if choice is not None and self.task.scale.kind == "pairwise":
            at = PAIR_CHOICES.index(choice)
            label = self.task.labels[at ^ flipped if at < 2 else at]
        return {
            "id": case.id,
            "annotator": self._signed,
            "criterion": self.task.criterion,
            "label": label,
            "note": printable(note.replace("\r\n", "\n").strip()),
            "case_hash": case.hash(),
            **self.task.carried.get(case.id, {}),
            **({"settled_by": self.annotator} if self.settle else {}),
        }

    def answer(self, choice: str | None, note: str) -> None:
        """Label the case in view, or skip it. The sitting moves on only once that is saved."""
        case, row, earlier = self.waiting[0], None, []
        if choice is not None or note.strip():
            row = self.row(case, choice, note, self.flipped(case))
            earlier = self.task.file.put([row])
        self._notes[case.id] = note
        self.steps.append(Step(self.waiting.popleft(), choice, row, earlier))
        if choice is None:
            self.skipped.append(case)

    def undo(self) -> None:
        step = self.steps[-1]
        if step.row is not None:
            self.task.file.take_back(step.row, step.earlier)
        self.steps.pop()
        if step.choice is None:
            (self.skipped if step.case in self.skipped else self.waiting).remove(step.case)
        self.waiting.appendleft(step.case)

    def return_to_skipped(self) -> None:
        self.waiting.extend(self.skipped)
        self.skipped.clear()

    def _labels(self, case: Case) -> dict[str, Row]:
        """By annotator, the labels that were given to the case as it now reads."""
        return {
            name: row
            for name, row in self._said[case.id].items()
            if self.task.scale.value(row["label"]) is not None
            and (not row.get("case_hash") or row["case_hash"] == case.hash())
        }

    def _done(self, case: Case) -> bool:
        signers = ADJUDICATORS if self.settle else [self._signed.casefold()]
        return not self._labels(case).keys().isdisjoint(signers)

    def _disputed(self, case: Case) -> bool:
        given = (row for name, row in self._labels(case).items() if name not in ADJUDICATORS)
        return len({self.task.scale.value(row["label"]) for row in given}) > 1

    def _swap(self, label: str, flipped: bool) -> str:
        """A label of the file as the choice that would give it."""
        if self.task.scale.kind != "pairwise":
            return label
        at = int(self.task.scale.value(label) or 0)
        return PAIR_CHOICES[at ^ flipped if at < 2 else at]

    def _weigh_earlier_labels(self) -> None:
        """A queued case that this person has already labelled is still part of the sample."""
        own = self._signed.casefold()
        rows = [
            {**{key: row.get(key, "") for key in ("id", "annotator", "criterion")}, **cells}
            for case in self.task.cases
            if (cells := self.task.carried.get(case.id))
            and (row := self._labels(case).get(own))
            and not row.get("weight")
        ]
        if rows:
            self.task.file.put(rows)
