"""The options of every command that calls a judge."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from calibrate.cli import output

if TYPE_CHECKING:
    from calibrate.engine.options import RunOptions


@dataclass(frozen=True)
class RunFlags:
    max_cost: Annotated[
        float | None, Option(min=0, metavar="USD", help="Stop, resumably, at this cost.")
    ] = None
    max_calls: Annotated[
        int | None, Option(min=0, metavar="N", help="Stop, resumably, after this many requests.")
    ] = None
    batch: Annotated[
        bool, Option("--batch", help="Use the provider's batch API: half the price, within a day.")
    ] = False
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run local and Python judges on a Dask cluster.")
    ] = None

    def options(self) -> "RunOptions":
        """Call it once for a command: the sessions that get the result share one budget."""
        from calibrate.engine.options import RunOptions

        return RunOptions(**vars(self), note=output.note)
