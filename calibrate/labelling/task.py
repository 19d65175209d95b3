"""Sets up a labelling task: its cases, its questions and the file that the labels go to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames
from calibrate.core.scale import Scale, number
from calibrate.data import names
from calibrate.data.cases import read_cases
from calibrate.data.files import read_text
from calibrate.data.kept_scale import same_scale, spelled_scale
from calibrate.data.loading import by_criterion
from calibrate.data.table import read_table
from calibrate.labelling.file import LabelFile, Row
from calibrate.labelling.question import Asked, Question
from calibrate.metrics.prompts import annotator_question
from calibrate.project.config import Project
from calibrate.project.judges import Judge, load_judges

_CARRIED = ("stratum", "weight")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What calibrate.toml and the flags say about a labelling task."""

    cases: Path
    labels: Path
    asked: Sequence[Asked] = (Asked(),)
    """One that names no criterion stands for all those in the labels file."""
    columns: ColumnNames = field(default_factory=dict)
    encoding: str | None = None

    @classmethod
    def of(
        cls, project: Project, name: str | None, cases: Path | None, labels: Path | None
    ) -> "Setup":
        """The task behind a judge's labels. Judges that share their labels need not be named."""
        tables = {key: project.judges[key] for key in project.select([name] if name else [])}
        if len({(one.cases, one.labels, one.criterion) for one in tables.values()}) > 1:
            raise InputError(f"the judges use different labels. Name one of: {listing(tables)}.")
        each_criterion, _ = load_judges(project, list(tables)[:1])
        config = each_criterion[0].config
        cases = cases or (project.file(config.cases) if config.cases else None)
        labels = labels or (project.file(config.labels) if config.labels else None)
        if cases is None or labels is None:
            raise InputError(
                f"{project.path}, [judges.{next(iter(tables))}]: set `cases`, and `labels` to the "
                "CSV file that the labels go to."
            )
        asked = list(map(_asked_by, each_criterion))
        return cls(
            cases=cases,
            labels=labels,
            asked=asked,
            columns=config.columns,
            encoding=config.encoding,
        )

    def asking(self, criteria: Sequence[str], scales: Sequence[str | None]) -> "Setup":
        """With only these criteria, if any are named. They share one scale, or have one each."""
        known = {(one.criterion or "").casefold(): one for one in self.asked}
        # A judge's wording for one criterion says nothing of another.
        other = known.get("") or (
            replace(self.asked[0], wording="") if len(known) == 1 else Asked()
        )
        named = {name.casefold(): name for name in criteria}
        asked = [
            known.get(key) or replace(other, criterion=name, new=True)
            for key, name in named.items()
        ]
        asked = asked or list(self.asked)
        if len(scales) < 2:
            scales = [next(iter(scales), None)] * len(asked)
        elif len(scales) != len(criteria) or len(scales) != len(asked):
            raise InputError("give one --scale for all the criteria, or one for each --criterion.")
        pairs = zip(asked, scales, strict=True)
        asked = [replace(one, scale=scale, firm=True) if scale else one for one, scale in pairs]
        return replace(self, asked=asked)

    def defaulting_to(self, scales: Mapping[str, str]) -> "Setup":
        """With a sheet's scales, by criterion, in place of the judge's."""
        given = {name.casefold(): spelled_scale(cell) for name, cell in scales.items()}
        asked = []
        for one in self.asked:
            scale = given.get((one.criterion or "").casefold())
            if scale is None or (one.scale and same_scale(Scale.parse(one.scale), scale)):
                asked.append(one)
            else:
                asked.append(replace(one, scale=scale, pass_label=None))
        return replace(self, asked=asked)


@dataclass(frozen=True, kw_only=True)
class Task:
    """Cases to label, checked against the labels file before anyone starts."""

    cases: list[Case]
    file: LabelFile
    questions: list[Question]
    guide: str
    """Markdown."""
    queue: Path | None
    carried: Mapping[str, Row]
    """By case id, the queue's cells that go into each label's row."""
    textless: int
    """How many cases were left out, having nothing to show."""

    @classmethod
    def open(cls, setup: Setup, queue: Path | None = None, guide: Path | None = None) -> "Task":
        if setup.labels.resolve() in (setup.cases.resolve(), queue and queue.resolve()):
            raise InputError(f"{setup.labels}: the labels need a file of their own.")
        cases, textless = _cases(setup)
        carried = {} if queue is None else _queue(queue, cases)
        file = LabelFile(setup.labels, setup.columns, setup.encoding)
        paired = all(case.alternative_output is not None for case in cases.values())
        questions = _questions(file, setup.asked, paired)
        pairwise = [one.criterion for one in questions if one.pairwise]
        if pairwise and not paired:
            raise InputError(f"{setup.cases}: on a pairwise scale, cases need alternative_output.")
        if 0 < len(pairwise) < len(questions):
            raise InputError(
                f"only {listing(pairwise)} is about a pair, whose answers come in random order. "
                "Label it apart from the other criteria, with --criterion."
            )
        beside = setup.labels.with_name("guide.md")
        guide = guide or (beside if beside.is_file() else None)
        return cls(
            cases=[cases[case] for case in carried or cases],
            file=file,
            questions=questions,
            guide="" if guide is None else read_text(guide),
            queue=queue,
            carried=carried,
            textless=0 if carried else textless,
        )

    @property
    def pairwise(self) -> bool:
        return self.questions[0].pairwise


def _asked_by(judge: Judge) -> Asked:
    config, metric = judge.config, judge.metric
    # A user's class may have the name of a built-in one, whose question would not describe it.
    usual = "" if ":" in config.metric else annotator_question(type(metric))
    return Asked(
        criterion=config.criterion,
        scale=config.scale or metric.labels,
        pass_label=None if config.pass_label is None else str(config.pass_label),
        wording=getattr(metric, "criteria", None) or usual,
    )


def _questions(file: LabelFile, asked: Sequence[Asked], paired: bool) -> list[Question]:
    """Each criterion as the file spells it, checked against the labels that it already has."""
    parts = {} if file.sheet is None else by_criterion(file.sheet, None)
    kept = file.scales()

    def question(one: Asked, name: str) -> Question:
        return Question.of(one, name, parts.get(name), kept.get(name.casefold()), paired)

    if list(parts) == [""]:
        if len(asked) > 1 or asked[0].new:
            raise InputError(
                f"{file.path} names no criterion for its labels, so those for "
                f"{listing(str(one.criterion) for one in asked)} could not be told from them. "
                "Fill in a criterion column, or name a new file with --labels."
            )
        return [question(asked[0], "")]
    if asked[0].criterion is None and parts:
        if len(parts) > 1 and asked[0].wording:
            raise InputError(
                f"{file.path} has the criteria {listing(parts)}. Pick one with --criterion."
            )
        return [question(asked[0], name) for name in parts]
    spelled = {name.casefold(): name for name in parts}
    titles = [spelled.get((one.criterion or "").casefold(), one.criterion or "") for one in asked]
    return list(map(question, asked, titles))


def _cases(setup: Setup) -> tuple[dict[str, Case], int]:
    found = read_cases(setup.cases, setup.columns, setup.encoding)
    # A chat log has no ids of its own. If its conversations move, each label's hash shows it.
    if found.unnamed and not all(case.turns for case in found.cases):
        raise InputError(f"{found.source}: labels kept apart need cases that have an `id`.")
    cases = {c.id: c for c in found.cases if any(getattr(c, key) is not None for key in CONTENT)}
    if not cases:
        raise InputError(f"{found.source}: no case has an input, an output or other text to show.")
    return cases, len(found.cases) - len(cases)


def _queue(path: Path, cases: Mapping[str, Case]) -> dict[str, Row]:
    table = read_table(path, "queue")
    headers = list(table.columns)
    if (ids := names.find(names.ROLES["id"], headers)) is None:
        raise InputError(f"{path} has no case_id column among {listing(headers)}.")
    kept = {part: table.columns[name] for part in _CARRIED if (name := names.find(part, headers))}
    queue = {}
    for at, row in enumerate(table.rows):
        case, cells = table.columns[ids][at], {part: kept[part][at] for part in kept}
        if case not in cases:
            raise InputError(f"{path}, row {row}: no case with text has the id {case!r:.60}.")
        if (number(cells.get("weight", "1")) or 0) <= 0:
            raise InputError(f"{path}, row {row}: a weight is a number above 0.")
        queue[case] = cells
    return queue
