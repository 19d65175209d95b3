"""`calibrate gate`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.html import Html, save_html
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError
from calibrate.render.target import checked_target

if TYPE_CHECKING:
    from calibrate.gating.result import Gates


def gate(
    names: options.Judges = None,
    *,
    against: options.Against = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    min_kappa: Annotated[
        float | None, Option(metavar="K", help="Fail below this kappa (0.6).")
    ] = None,
    max_drop: Annotated[
        float | None, Option(metavar="D", help="Fail a larger drop that is beyond noise (0.05).")
    ] = None,
    fresh: options.Fresh = False,
    full: Annotated[bool, Option("--full", help="Make every call; never stop early.")] = False,
    strict: Annotated[
        bool, Option("--strict", help="A pass that rests on noise or few labels is inconclusive.")
    ] = False,
    concurrency: options.Concurrency = None,
    flags: RunFlags,
    source: VerdictSource,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="With --labels: the recorded judge to beat.")
    ] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Save a summary.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Save JUnit XML.")] = None,
    html: Html = None,
    as_json: options.Json = False,
) -> None:
    """Fail if a judge has got worse. Exits 0 for pass, 1 for fail, 3 for inconclusive."""
    from calibrate.engine.sync import run_sync
    from calibrate.gating.gate import gate_judges
    from calibrate.render.document import document
    from calibrate.report import gate_files

    markdown = markdown and checked_target(markdown, (".md", ".markdown", ".txt"))
    junit = junit and checked_target(junit, (".xml",))
    limits = {"min_kappa": min_kappa, "max_drop": max_drop, "strict": strict}
    judges = []
    if source.recorded:
        source.refuse_live_options(against=against, model=model, base_url=base_url, fresh=fresh)
        gates = _recorded(source, source.names(names), baseline, limits)
    elif baseline is not None:
        raise InputError("--baseline needs --labels. A configured judge's baseline is the lock.")
    else:
        judges = [
            j.with_settings(concurrency=concurrency) for j in source.judges(names, model, base_url)
        ]
        whole = not source.names(names)
        with output.only_results():
            gates = run_sync(
                gate_judges(judges, limits, flags.options(), against, whole, fresh=fresh, full=full)
            )
    if as_json:
        output.show(document(gate_files.gate_entries(gates), verdict=gates.verdict))
    else:
        output.show(repr(gates))
    if markdown is not None:
        output.save(markdown, gate_files.summary(gates))
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        output.save(Path(step_summary), gate_files.summary(gates), append=True)
    if junit is not None:
        output.save(junit, gate_files.junit_report(gates))
    save_html(html, gates, judges)
    raise Exit(output.EXIT_CODES[gates.verdict])


def _recorded(
    source: VerdictSource, names: list[str], baseline: str | None, limits: dict[str, Any]
) -> "Gates":
    from calibrate.core.errors import unknown
    from calibrate.gating.gate import gate_results
    from calibrate.gating.limits import Limits

    results = replace(source, judge=None).results(
        [*names, baseline] if names and baseline else names
    )
    old = None if baseline is None else [one for one in results if one.name == baseline]
    if baseline is not None and not old:
        raise unknown("judge", baseline, {one.name: None for one in results}, "--baseline")
    new = [one for one in results if one.name != baseline or one.name in names]
    if not new:
        raise InputError(f"there is no judge to gate but the baseline, {baseline!r}.")
    return gate_results(new, old, Limits.of(None, **limits))
