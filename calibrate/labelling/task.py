"""Sets up a labelling task: its cases, its scale and the file that the labels go to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames
from calibrate.core.scale import Scale, number
from calibrate.data import names
from calibrate.data.cases import read_cases
from calibrate.data.files import read_text
from calibrate.data.labels import infer_scale, read_labels
from calibrate.data.loading import by_criterion
from calibrate.data.sheet import Sheet
from calibrate.data.table import read_table
from calibrate.labelling.file import LabelFile, Row
from calibrate.metrics.prompts import annotator_question
from calibrate.project.config import Project
from calibrate.project.judges import load_judges

_CARRIED = ("stratum", "weight")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What calibrate.toml and the flags say about a labelling task."""

    cases: Path
    labels: Path
    criterion: str | None = None
    scale: str | Scale | None = None
    pass_label: str | None = None
    question: str = ""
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
        (judge,), _ = load_judges(project, list(tables)[:1])
        config, metric = judge.config, judge.metric
        cases = cases or (project.file(config.cases) if config.cases else None)
        labels = labels or (project.file(config.labels) if config.labels else None)
        if cases is None or labels is None:
            raise InputError(
                f"{project.path}, [judges.{metric.name}]: set `cases`, and `labels` to the CSV "
                "file that the labels go to."
            )
        # A user's class may have the name of a built-in one, whose question would not describe it.
        question = "" if ":" in config.metric else annotator_question(type(metric))
        return cls(
            cases=cases,
            labels=labels,
            criterion=config.criterion,
            scale=config.scale or metric.labels,
            pass_label=None if config.pass_label is None else str(config.pass_label),
            question=getattr(metric, "criteria", None) or question,
            columns=config.columns,
            encoding=config.encoding,
        )


@dataclass(frozen=True, kw_only=True)
class Task:
    """Cases to label, checked against the labels file before anyone starts."""

    cases: list[Case]
    file: LabelFile
    scale: Scale
    labels: list[str]
    """Each level, spelled as the file already spells it."""
    criterion: str
    question: str
    guide: str
    """Markdown."""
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
        criterion, sheet = _criterion(file, setup.criterion)
        paired = all(case.alternative_output is not None for case in cases.values())
        scale = _scale(setup, sheet, paired)
        if scale.kind == "pairwise" and not paired:
            raise InputError(f"{setup.cases}: on a pairwise scale, cases need alternative_output.")
        spelled = {} if sheet is None else sheet.label.counts()
        usual = {scale.value(label): label for label in sorted(spelled, key=spelled.__getitem__)}
        levels = [usual.get(scale.low + at) for at in range(len(scale.levels))]
        beside = setup.labels.with_name("guide.md")
        guide = guide or (beside if beside.is_file() else None)
        return cls(
            cases=[cases[case] for case in carried or cases],
            file=file,
            scale=scale,
            labels=[str(label) for label in levels] if all(levels) else list(scale.levels),
            criterion=criterion,
            question=setup.question,
            guide="" if guide is None else read_text(guide),
            carried=carried,
            textless=0 if carried else textless,
        )


def _cases(setup: Setup) -> tuple[dict[str, Case], int]:
    found = read_cases(setup.cases, setup.columns, setup.encoding)
    if found.unnamed:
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


def _criterion(file: LabelFile, wanted: str | None) -> tuple[str, Sheet | None]:
    """The criterion as the file spells it, and the labels that it already has."""
    if file.sheet is None:
        return wanted or "", None
    parts = by_criterion(file.sheet, None)
    if list(parts) == [""] or (wanted is None and len(parts) == 1):
        return next(iter(parts.items()))
    if wanted is None:
        raise InputError(
            f"{file.path} has the criteria {listing(parts)}. Pick one with --criterion."
        )
    same = (part for part in parts.items() if part[0].casefold() == wanted.casefold())
    return next(same, (wanted, None))


def _scale(setup: Setup, sheet: Sheet | None, paired: bool) -> Scale:
    declared = None if setup.scale is None else Scale.parse(setup.scale, setup.pass_label)
    if sheet is None or sheet.label.equals("").all():
        return declared or Scale.parse("pairwise" if paired else "binary", setup.pass_label)
    if declared is None:
        return infer_scale(sheet, setup.pass_label)
    try:
        read_labels(sheet, declared)
    except InputError:
        # People may pass or fail what the judge rates from 1 to 5, or use words of their own.
        if (theirs := infer_scale(sheet, setup.pass_label)).kind != "binary":
            raise
        return theirs
    return declared
