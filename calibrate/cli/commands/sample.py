"""`calibrate sample`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError, listing


def sample(
    names: options.Judges = None,
    *,
    source: VerdictSource,
    size: Annotated[int, Option(min=1, metavar="N", help="How many cases to choose.")] = 100,
    out: Annotated[Path, Option(metavar="FILE", help="The new CSV file.")] = Path("queue.csv"),
    min_kappa: Annotated[
        float | None,
        Option(min=-1, max=1, metavar="K", help="The floor to settle. By default, the judge's."),
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Another seed, another sample.")] = 0,
    flags: RunFlags,
    as_json: options.Json = False,
) -> None:
    """Choose the cases to label next, and say how many more would settle the floor."""
    from calibrate.render.display import ResultSet
    from calibrate.sampling.sample import sample

    if out.exists():
        raise InputError(f"{out} exists, and may hold labels. Move it, or name another with --out.")
    if out.suffix.lower() != ".csv" or not out.parent.is_dir():
        raise InputError(f"--out {out}: name a .csv file in a folder that exists.")
    if source.recorded:
        results = source.results(names)
        _one([f"{result.name} {result.criterion or ''}".strip() for result in results])
        queue = sample(results, size=size, min_kappa=min_kappa, seed=seed)
    elif source.verdicts:
        read = ("criterion", "scale", "pass_label", "threshold", "columns", "encoding")
        reading = {key: source.keywords()[key] for key in read}
        reading["judge"] = source.names(names)
        queue = sample(None, source.verdicts, size=size, min_kappa=min_kappa, seed=seed, **reading)
    else:
        from calibrate.sampling.live import sample_judge

        judges = source.judges(names)
        _one([judge.metric.name for judge in judges])
        judge = judges[0].with_settings(min_kappa=min_kappa)
        queue = output.run(sample_judge(judge, size, seed, flags.options()))
    if queue.cases:
        queue.save(out)
    output.emit(ResultSet([queue]), as_json)
    if queue.cases:
        output.note(f"Wrote {out}. Next: calibrate label --annotator NAME --queue {out}")


def _one(found: list[str]) -> None:
    if len(found) > 1:
        raise InputError(
            f"a sample is drawn for one judge and criterion, and there are {listing(found)}. "
            "Pick one with --judge or --criterion."
        )
