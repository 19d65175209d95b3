"""The commands that hold a judge to its baseline: `gate` and `accept`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import calibrate
from calibrate.cli import options, output
from calibrate.core.errors import InputError
from calibrate.core.verdict import MAX_DROP, RULE_OUT
from calibrate.render.target import checked_target


def gate(
    names: options.Judges = None,
    *,
    against: options.Against = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    min_kappa: options.MinKappa = None,
    max_drop: Annotated[
        float | None,
        Option(metavar="D", help=f"Fail a larger drop that is beyond noise ({MAX_DROP})."),
    ] = None,
    rule_out: Annotated[
        float | None,
        Option(metavar="D", help=f"The drop that a changed judge must rule out ({RULE_OUT})."),
    ] = None,
    fresh: options.Fresh = False,
    full: Annotated[bool, Option("--full", help="Make every call; never stop early.")] = False,
    strict: Annotated[
        bool, Option("--strict", help="A pass that rests on noise or few labels is inconclusive.")
    ] = False,
    concurrency: options.Concurrency = None,
    flags: options.RunFlags,
    source: options.VerdictSource,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="With --labels: the recorded judge to beat.")
    ] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Save a summary.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Save JUnit XML.")] = None,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Fail if a judge has got worse. Exits 0 for pass, 1 for fail, 3 for inconclusive."""
    from calibrate.gating.gate import gate_judges, gate_recorded
    from calibrate.gating.limits import Limits
    from calibrate.gating.report import project_contexts
    from calibrate.gating.view import gates_view, junit_report
    from calibrate.render.markdown import markdown as as_markdown

    markdown = markdown and checked_target(markdown, (".md", ".markdown", ".txt"))
    junit = junit and checked_target(junit, (".xml",))
    limits = {"min_kappa": min_kappa, "max_drop": max_drop, "rule_out": rule_out, "strict": strict}
    judges, wanted = [], source.names(names)
    if source.recorded:
        source.refuse_live_options(against=against, model=model, base_url=base_url, fresh=fresh)
        read = [*wanted, baseline] if wanted and baseline else wanted
        results = replace(source, judge=None).results(read)
        gates = gate_recorded(results.judges, wanted, baseline, Limits.of(None, **limits))
    elif baseline is not None:
        raise InputError("--baseline needs --labels. A configured judge's baseline is the lock.")
    else:
        configured = source.judges(names, model, base_url)
        judges = [judge.with_settings(concurrency=concurrency) for judge in configured]
        budget, whole = flags.options(), not wanted
        work = gate_judges(judges, limits, budget, against, whole, fresh=fresh, full=full)
        gates = output.run(work)
    view = gates_view(gates, project_contexts(judges if html else (), gated=True))
    output.emit(view, as_json)
    summary = as_markdown(gates_view(gates, tabled=True))
    if markdown is not None:
        output.save(markdown, summary)
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        output.save(Path(step_summary), summary, append=True)
    if junit is not None:
        output.save(junit, junit_report(gates))
    output.save_page(view, html)
    raise Exit(output.EXIT_CODES[gates.verdict])


def accept(
    names: options.Judges = None,
    *,
    force: Annotated[
        bool, Option("--force", help="Accept a judge that fails, or retire one that is gone.")
    ] = False,
    reason: Annotated[
        str | None, Option(metavar="TEXT", help="Why, for --force. It is kept in the lock.")
    ] = None,
    against: options.Against = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    flags: options.RunFlags,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Make each judge, as it is now, the baseline in calibrate.lock. It must pass the gate."""
    with output.only_results():
        done = calibrate.accept(
            names or (),
            force=force,
            reason=reason,
            against=against,
            repeats=repeats,
            concurrency=concurrency,
            config=config,
            **vars(flags),
        )
    output.emit(done, as_json)
    raise Exit(output.EXIT_CODES[done.verdict])
