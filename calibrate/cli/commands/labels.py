"""The commands that choose and gather labels: `sample` and `label`."""

import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import calibrate
from calibrate.cli import options, output
from calibrate.cli.commands.rates import By, PassAt
from calibrate.core.errors import InputError, listing
from calibrate.render.text import count

if TYPE_CHECKING:
    from calibrate.labelling.session import LabellingSession
    from calibrate.labelling.spreadsheet import FilledSheet


def sample(
    names: options.Judges = None,
    *,
    source: options.VerdictSource,
    size: Annotated[int, Option(min=1, metavar="N", help="How many cases to choose.")] = 100,
    swap: Annotated[
        bool, Option("--swap", help="Choose cases that tell the judge from its baseline.")
    ] = False,
    against: Annotated[
        str | None, Option(metavar="GIT_REF", help="With --swap: take the baseline from this ref.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="With --verdicts: the old judge of a swap.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    by: By = None,
    runs: Annotated[
        tuple[str, str] | None,
        Option(metavar="A B", help="Choose pairs of answers from two stored evaluations."),
    ] = None,
    pass_at: PassAt = None,
    where: options.Where = None,
    out: Annotated[Path, Option(metavar="FILE", help="The new CSV file.")] = Path("queue.csv"),
    min_kappa: Annotated[
        float | None,
        Option(min=-1, max=1, metavar="K", help="The floor to settle. By default, the judge's."),
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Another seed, another sample.")] = 0,
    flags: options.RunFlags,
    as_json: options.Json = False,
) -> None:
    """Choose the cases to label next, and say how many more would settle the floor."""
    from calibrate.render.display import ResultSet

    if out.exists():
        raise InputError(f"{out} exists, and may hold labels. Move it, or name another with --out.")
    if out.suffix.lower() != ".csv" or not out.parent.is_dir():
        raise InputError(f"--out {out}: name a .csv file in a folder that exists.")
    drawing: dict[str, Any] = {"size": size, "min_kappa": min_kappa, "seed": seed}
    drawing |= {"by": by, "pass_at": pass_at, "where": options.where(where)}
    if (by or where) and (source.recorded or source.verdicts):
        drawing["cases"] = source.cases or source.verdicts or source.labels
    if runs and (by or where):
        raise InputError("--by and --where do not apply to --runs.")
    live = {"against": against, "model": model, "base_url": base_url}
    if (swap or baseline) and (by or where or runs or pass_at or min_kappa is not None):
        raise InputError("--by, --where, --runs, --pass-at and --min-kappa do not apply to a swap.")
    if not swap and (stray := next((key for key, given in live.items() if given), None)):
        raise InputError(f"--{stray.replace('_', '-')} needs --swap.")
    queue: calibrate.Queue
    if baseline or (swap and (source.verdicts or source.recorded)):
        source.refuse_live_options(**live)
        queue = _recorded_swap(source, source.names(names), baseline, size=size, seed=seed)
    elif swap:
        from calibrate.gating.settling import settle_swap
        from calibrate.metrics.criterion import full_name

        judges = source.judges(names, model, base_url)
        _one([full_name(judge.metric) for judge in judges])
        queue = output.run(settle_swap(judges[0], against, size, seed, flags.options()))
    elif runs:
        queue = _sample_runs(runs, source, source.names(names), out=out, size=size, seed=seed)
    elif source.recorded:
        results = source.results(names)
        _one([f"{result.name} {result.criterion or ''}".strip() for result in results])
        queue = calibrate.sample(
            results, **drawing, columns=source.keywords()["columns"], encoding=source.encoding
        )
    elif source.verdicts:
        read = ("criterion", "scale", "pass_label", "threshold", "columns", "encoding")
        reading = {key: source.keywords()[key] for key in read}
        reading["judge"] = source.names(names)
        queue = calibrate.sample(None, source.verdicts, **drawing, **reading)
    else:
        from calibrate.metrics.criterion import full_name
        from calibrate.sampling.live import sample_judge

        judges = source.judges(names)
        _one([full_name(judge.metric) for judge in judges])
        judge = judges[0].with_settings(min_kappa=min_kappa)
        queue = output.run(
            sample_judge(judge, size, seed, flags.options(), by, pass_at, drawing["where"])
        )
    if queue.cases and not runs:
        queue.save(out)
    output.emit(ResultSet([queue]), as_json)
    if queue.cases:
        output.note(f"Wrote {out}. Next: calibrate label --annotator NAME --queue {out}")
    if runs:
        output.note(f"Then: calibrate history diff {shlex.join(runs)}")


def _recorded_swap(
    source: options.VerdictSource, names: list[str], baseline: str | None, **drawing: Any
) -> "calibrate.SwapQueue":
    if not (pool := source.verdicts or source.labels) or len(names) != 1 or baseline is None:
        raise InputError(
            "a swap of recorded judges takes --verdicts FILE --judge NEW --baseline OLD."
        )
    read = ("criterion", "scale", "pass_label", "threshold", "columns", "encoding")
    drawing |= {key: source.keywords()[key] for key in read}
    return calibrate.sample_swap(
        pool, judge=names[0], baseline=baseline, labels=source.labels, **drawing
    )


def _one(found: list[str]) -> None:
    if len(found) > 1:
        raise InputError(
            f"a sample is drawn for one judge and criterion, and there are {listing(found)}. "
            "Pick one with --judge or --criterion."
        )


def _sample_runs(
    runs: tuple[str, str], source: options.VerdictSource, metrics: list[str], **drawing: Any
) -> "calibrate.Queue":
    from calibrate.project.config import Project

    source.refuse_stray_options()
    if source.recorded or len(metrics) > 1:
        raise InputError("--runs takes at most one metric's name, and no --labels.")
    history = calibrate.History(source.config and Project.load(source.config).root)
    return history.sample(*runs, metric=metrics[0] if metrics else None, **drawing)


def _file(name: str, about: str) -> Any:
    return Option(name, metavar="FILE", help=about)


def label(
    annotator: Annotated[str, Option(metavar="NAME", help="Who is labelling.")],
    judge: Annotated[
        str | None, Argument(metavar="JUDGE", help="The judge whose cases and labels to use.")
    ] = None,
    cases: Annotated[Path | None, _file("--cases", "The cases to label.")] = None,
    labels: Annotated[Path | None, _file("--labels", "The CSV file that labels go to.")] = None,
    criterion: Annotated[
        list[str] | None, Option(metavar="NAME", help="What is being rated. May be repeated.")
    ] = None,
    scale: Annotated[
        list[str] | None,
        Option(metavar="SCALE", help="binary, 1-5, a,b,c and so on. One, or one a --criterion."),
    ] = None,
    guide: Annotated[Path | None, _file("--guide", "Markdown to show beside each case.")] = None,
    queue: Annotated[Path | None, _file("--queue", "Only what `calibrate sample` chose.")] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Only cases that nobody else has labelled.")
    ] = False,
    settle: Annotated[
        bool, Option("--settle", help="Have the last word where annotators disagree.")
    ] = False,
    review: Annotated[
        bool, Option("--review", help="Open the page even if nothing is left, to correct labels.")
    ] = False,
    export: Annotated[Path | None, _file("--export", "Write an .xlsx or .csv to fill in.")] = None,
    filled: Annotated[Path | None, _file("--import", "Save a filled sheet's labels.")] = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    port: Annotated[
        int,
        Option(min=0, max=65535, metavar="N", show_default=False, help="By default, a free one."),
    ] = 0,
    browser: Annotated[bool, Option("--open/--no-open", help="Open the page in a browser.")] = True,
    config: options.Config = None,
) -> None:
    """Label cases, blind, on a local page or in a spreadsheet."""
    from calibrate.labelling.session import LabellingSession
    from calibrate.labelling.spreadsheet import FilledSheet
    from calibrate.labelling.task import Setup, Task
    from calibrate.project.config import Project
    from calibrate.sampling.sample import beside_queue

    if export and filled:
        raise InputError("give --export or --import, not both.")
    if settle and unlabelled:
        raise InputError("give --settle or --unlabelled, not both.")
    if queue and not (cases or judge) and (beside := beside_queue(queue))[0].exists():
        cases, labels, config = beside[0], labels or beside[1], None
    if cases and labels and not (judge or config):
        setup = Setup(cases=cases, labels=labels)
    else:
        setup = Setup.of(Project.load(config), judge, cases, labels)
    setup = replace(
        setup,
        columns={**setup.columns, **options.column_names(columns)},
        encoding=encoding or setup.encoding,
    )
    sheet = FilledSheet.read(filled) if filled else None
    if sheet is not None and (stamp := sheet.stamp) is not None:
        if not criterion and any(stamp.scales):
            criterion = list(stamp.scales)
        setup = setup.asking(criterion or [], []).defaulting_to(stamp.scales)
        queue, settle = queue or stamp.queue_file(sheet.path), settle or stamp.settle
    task = Task.open(setup.asking(criterion or [], scale or []), queue, guide)
    session = LabellingSession(task, annotator, settle=settle, unlabelled=unlabelled)
    if task.textless:
        output.note(f"Left out {count(task.textless, 'case')} with no text.")
    try:
        if sheet:
            _import(session, sheet)
        elif not session.waiting and (export or not review):
            output.show(f"Nothing to {'settle' if settle else 'label'}. {_progress(session)}")
            if session.done:
                output.note("To correct a label, add --review.")
        elif export:
            _export(session, export)
        else:
            _serve(session, port, browser)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs the `ui` extra ({error}). In a clone, run: pip install ".[ui]"'
        ) from None


def _progress(session: "LabellingSession") -> str:
    if not session.total:
        return "No two annotators disagree." if session.settle else "Every case has a label."
    verb = "settled" if session.settle else f"labelled by {session.annotator}"
    path = session.task.file.path
    return f"{session.done:,} of {count(session.total, 'case')} {verb}, in {path}."


def _serve(session: "LabellingSession", port: int, browser: bool) -> None:
    import asyncio
    import webbrowser

    from calibrate.labelling.server import serve

    def ready(address: str) -> None:
        scales = (f"{q.criterion} {q.scale}".strip() for q in session.task.questions)
        output.note(f"{_progress(session)} Scale: {'; '.join(scales)}.")
        if not (
            session.task.guide or any(q.criterion or q.wording for q in session.task.questions)
        ):
            output.note("To say what is being rated, add --criterion NAME or --guide FILE.")
        output.note("Each answer is saved at once. Press Ctrl+C to stop. The page is at:")
        output.show(address)
        sys.stdout.flush()
        if browser:
            webbrowser.open(address)

    with suppress(KeyboardInterrupt):
        asyncio.run(serve(session, port, ready))
    output.show(f"\n{_progress(session)}")


def _export(session: "LabellingSession", path: Path) -> None:
    from calibrate.labelling.spreadsheet import export_sheet

    export_sheet(session, path)
    first, *others = session.task.questions
    how = "label columns" if others else f"label column with: {', '.join(first.choices)}"
    output.show(
        f"Wrote {count(len(session.waiting), 'case')} to {path}. Fill in its {how}.\n"
        "Then run this command with --import in place of --export."
    )


def _import(session: "LabellingSession", sheet: "FilledSheet") -> None:
    from calibrate.labelling.spreadsheet import import_sheet

    done = import_sheet(session, sheet)
    output.show(f"Saved {count(done.saved, 'label')} to {session.task.file.path}.")
    if done.changed:
        output.show(f"That changed {count(done.changed, 'earlier label')}.")
    if done.blank:
        output.show(f"{count(done.blank, 'row')} had no label.")
    if done.notes:
        output.show(f"Kept {count(done.notes, 'note')} from those rows.")
    if done.unmatched:
        output.show(
            f"Left out {count(len(done.unmatched), 'row')} ({listing(done.unmatched)}): the case "
            "has changed or gone since the export."
        )
