"""The command that reports on an application's traffic: `estimate`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from calibrate.cli import options, output

if TYPE_CHECKING:
    from calibrate.sampling.live import Question
    from calibrate.sampling.pool import Pool
    from calibrate.sampling.result import PassRate, Rates

By = Annotated[
    str | None,
    Option(metavar="KEY", help="Split the traffic by a metadata key, or by day, week or month."),
]
PassAt = Annotated[
    str | None, Option(metavar="LABEL", help="On a wider scale, the worst label that passes.")
]


def estimate(
    names: options.Judges = None,
    *,
    source: options.VerdictSource,
    by: By = None,
    design: Annotated[
        str | None,
        Option(
            metavar="random|by-verdict|by-label|elsewhere",
            help="How the labelled cases were chosen, unless `calibrate sample` chose them.",
        ),
    ] = None,
    traffic: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Other cases; with --labels, the verdicts on them. Repeatable."
        ),
    ] = None,
    pass_at: PassAt = None,
    where: options.Where = None,
    html: options.Html = None,
    flags: options.RunFlags,
    as_json: options.Json = False,
) -> None:
    """Estimate the true pass rate behind a judge's verdicts, or compare versions or weeks."""
    from calibrate.project.config import Project, default_root
    from calibrate.render.display import ResultSet
    from calibrate.sampling.live import Question, estimate_judges
    from calibrate.sampling.result import Rates
    from calibrate.sampling.series import record_rates
    from calibrate.sampling.traffic import where_text

    files = list({path.resolve(): path for path in traffic or ()}.values())
    asked = Question(files, design, pass_at, by, options.where(where))
    live = not (source.recorded or (source.verdicts and by))
    if live:
        judges = source.judges(names)
        found, root = (
            output.run(estimate_judges(judges, asked, flags.options())),
            judges[0].project.root,
        )
    else:
        found = _recorded(source, names, asked, where)
        root = Project.load(source.config).root if source.config else default_root()
    found = [
        replace(one, command=_sample_command(source, one, asked)) if isinstance(one, Rates) else one
        for one in found
    ]
    found = [record_rates(one, root, where_text(asked.where)) for one in found]
    output.emit(ResultSet(found), as_json)
    output.save_page(ResultSet(found), html)
    if any(one.doubts and (live or by or one.flags) for one in found):
        raise Exit(output.INCONCLUSIVE)


def recorded_pool(source: options.VerdictSource, names: list[str] | None, file: Path) -> "Pool":
    """Verdicts with no labels beside them, with the metadata of --cases or else their own."""
    from calibrate.sampling.pool import read_pool

    given = source.keywords()
    read = ("criterion", "scale", "pass_label", "threshold", "columns", "encoding")
    pool = read_pool(file, judge=source.names(names), **{key: given[key] for key in read})
    return pool.with_cases(source.cases or file, given["columns"], source.encoding)


def _recorded(
    source: options.VerdictSource,
    names: list[str] | None,
    asked: "Question",
    where: list[str] | None,
) -> list["PassRate | Rates"]:
    from calibrate.sampling.estimate import estimate_from
    from calibrate.sampling.parts import rates_by
    from calibrate.sampling.pool import own_pool, pool_beside
    from calibrate.sampling.traffic import Traffic, kept_by

    def sliced(pool: "Pool") -> "Pool":
        return pool.only(kept_by(pool.about, asked.where)) if where else pool

    if source.labels is None:
        files = asked.traffic or filter(None, [source.verdicts])
        pools = [sliced(recorded_pool(source, names, file)) for file in files]
        whole = Traffic.joined([Traffic.of(pool, asked.pass_at) for pool in pools])
        return [rates_by(pools[0].verdicts.rater[0], source.criterion, whole, asked.by or "", None)]
    reading = source.keywords()["columns"], source.encoding
    # With no --cases, a file of verdicts or traces has the metadata itself.
    itself, found = bool(asked.by and not source.cases), []
    for result in source.results(names, where):
        pools = [
            sliced(pool_beside(result, file, source.threshold, *reading, file if itself else None))
            for file in asked.traffic
        ]
        own = own_pool(result)
        own = own.with_cases(source.verdicts or source.labels, *reading) if itself else own
        found.append(estimate_from(result, pools, asked.design, asked.pass_at, asked.by, own))
    return found


def _sample_command(source: options.VerdictSource, found: "Rates", asked: "Question") -> str:
    """It reads the files as this command did, and keeps to the same traffic."""
    live = not (source.labels or source.verdicts)
    given = {
        "--labels": source.labels,
        "--verdicts": source.verdicts,
        "--cases": source.cases,
        "--judge": found.name if live or source.judge else None,
        "--criterion": source.criterion,
        "--scale": source.scale,
        "--pass-label": source.pass_label,
        "--threshold": source.threshold,
        "--encoding": source.encoding,
        "--config": source.config,
        "--pass-at": asked.pass_at,
    }
    pairs = [*given.items(), *(("--column", one) for one in source.column or ())]
    pairs += [("--where", f"{key}={value}") for key, value in asked.where.items()]
    pairs += [("--by", found.by), ("--size", 100)]
    words = [str(word) for pair in pairs if pair[1] is not None for word in pair]
    return shlex.join(["calibrate", "sample", *words])
