"""`calibrate accept`."""

from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags
from calibrate.core.errors import InputError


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
    from calibrate.engine.sync import run_sync
    from calibrate.gating.accept import accept_judges
    from calibrate.gating.view import describe_acceptance
    from calibrate.project.config import Project
    from calibrate.render.document import document

    if force != bool(reason and reason.strip()):
        raise InputError(
            "--force and --reason TEXT go together: a waiver records why it was given."
        )
    settings = {"repeats": repeats, "concurrency": concurrency}
    with output.only_results():
        done = run_sync(
            accept_judges(
                Project.load(config), names or (), settings, flags.options(), against, reason
            )
        )
    if as_json:
        entries = (gate.to_dict() | {"accepted": gate not in done.refused} for gate in done.gates)
        output.show(document(entries, retired=done.retired, lock_changed=done.written))
    else:
        output.show(describe_acceptance(*done))
    codes = [output.EXIT_CODES[gate.verdict] or output.INCONCLUSIVE for gate in done.refused]
    raise Exit(min(codes, default=0))
