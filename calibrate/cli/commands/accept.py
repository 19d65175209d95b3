"""`calibrate accept`."""

from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags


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
    flags: RunFlags,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Make each judge, as it is now, the baseline in calibrate.lock. It must pass the gate."""
    from calibrate.gating.accept import accept

    with output.only_results():
        done = accept(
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
