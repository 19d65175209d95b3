"""Where a command's verdicts come from: the judges of calibrate.toml, or recorded files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from calibrate.cli import options, output
from calibrate.core.errors import InputError

if TYPE_CHECKING:
    from calibrate.calibration.result import Calibrations
    from calibrate.project.judges import Judge


@dataclass(frozen=True)
class Reading:
    """How to read recorded labels and verdicts."""

    judge: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this judge. Repeatable.")
    ] = None
    criterion: options.Criterion = None
    scale: options.ScaleSpec = None
    cases: options.Cases = None
    weights: options.Weights = None
    consensus: options.Consensus = None
    pass_label: options.PassLabel = None
    threshold: options.Threshold = None
    column: options.Columns = None
    encoding: options.Encoding = None

    def keywords(self) -> dict[str, Any]:
        """The options as `agree` takes them."""
        own = {name: getattr(self, name) for name in Reading.__dataclass_fields__}
        return {
            "columns": options.column_names(own.pop("column")),
            **own,
            "judge": self.judge or (),
        }


@dataclass(frozen=True)
class VerdictSource(Reading):
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Read labels from this file, not calibrate.toml.")
    ] = None
    verdicts: Annotated[
        Path | None, Option(metavar="FILE", help="Recorded verdicts, to go with --labels.")
    ] = None
    config: options.Config = None

    @property
    def recorded(self) -> bool:
        return self.labels is not None

    def names(self, names: Sequence[str] | None) -> list[str]:
        """The judges named, as arguments or with --judge."""
        return [*(names or ()), *(self.judge or ())]

    def refuse_stray_options(self) -> None:
        """An option that a project's judges would ignore must not look as if it had worked."""
        for name in ("verdicts", *Reading.__dataclass_fields__):
            if name != "judge" and getattr(self, name) is not None:
                raise InputError(
                    f"--{name.replace('_', '-')} is for recorded verdicts, and needs --labels. "
                    "A judge in calibrate.toml takes its settings from there."
                )

    def refuse_live_options(self, **given: object) -> None:
        for name in (name for name, value in given.items() if value):
            raise InputError(f"--{name.replace('_', '-')} does not apply to recorded verdicts.")

    def judges(
        self, names: Sequence[str] | None, model: str | None = None, base_url: str | None = None
    ) -> list["Judge"]:
        """The judges of calibrate.toml."""
        from calibrate.project.config import Project
        from calibrate.project.judges import load_judges

        self.refuse_stray_options()
        judges, skipped = load_judges(Project.load(self.config), self.names(names), model, base_url)
        for reason in skipped:
            output.note(f"Skipped: {reason}")
        return judges

    def results(
        self, names: Sequence[str] | None, where: list[str] | None = None
    ) -> "Calibrations":
        """A result for each judge, from recorded or stored verdicts. No model is called."""
        from calibrate.calibration.result import Calibrations

        wanted = options.where(where)
        if self.labels is not None:
            from calibrate.calibration.agree import agree

            keywords: dict[str, Any] = {**self.keywords(), "judge": self.names(names)}
            return agree(self.labels, self.verdicts, **keywords).where(**wanted)
        from calibrate.calibration.run import current_calibrations

        return Calibrations(output.run(current_calibrations(self.judges(names)))).where(**wanted)
