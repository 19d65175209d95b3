"""Options that several commands share, and the judges or recorded verdicts that they name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import calibrate
from calibrate.cli import output
from calibrate.cli.env_file import read_env_file
from calibrate.core.errors import InputError
from calibrate.core.verdict import MIN_KAPPA
from calibrate.render.target import HTML, checked_target

if TYPE_CHECKING:
    from calibrate.engine.options import RunOptions
    from calibrate.project.judges import Judge

Judges = Annotated[
    list[str] | None, Argument(metavar="JUDGE", help="Judges from calibrate.toml. By default, all.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Another calibrate.toml.", callback=read_env_file)
]
Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="MODEL",
        help="PROVIDER:NAME, as in openai:, anthropic:, ollama: or local:.",
    ),
]
Against = Annotated[
    str | None, Option(metavar="GIT_REF", help="Take the baseline and limits from this ref.")
]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="Call this compatible server. It is sent no key.")
]
Repeats = Annotated[int | None, Option(min=1, metavar="N", help="Calls for each case.")]
Concurrency = Annotated[
    int | None, Option(min=1, metavar="N", help="Calls at once. By default it adapts.")
]
Fresh = Annotated[bool, Option("--fresh", help="Draw new samples instead of reusing stored ones.")]
MaxCost = Annotated[
    float | None, Option(min=0, metavar="USD", help="Stop, resumably, at this cost.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Show = Annotated[int, Option(min=0, metavar="N", help="How many example cases to print.")]

Criterion = Annotated[str | None, Option(metavar="NAME", help="Only this criterion.")]
ScaleSpec = Annotated[
    str | None,
    Option("--scale", metavar="SCALE", help="binary, pairwise, 1-5, low<medium<high or a,b,c."),
]
Cases = Annotated[Path | None, Option(metavar="FILE", help="The cases, for their text and groups.")]
Weights = Annotated[
    str | None,
    Option(metavar="none|linear|quadratic", help="By default quadratic on an ordinal scale."),
]
Consensus = Annotated[
    str | None, Option(metavar="majority", help="Compare with the annotators' majority.")
]
PassLabel = Annotated[str | None, Option(metavar="LABEL", help="The good label.")]
Threshold = Annotated[
    float | None, Option(metavar="X", help="The lowest score that counts as a pass (0.5).")
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="PART=NAME", help="A column or JMESPath, as in label=Score. Repeatable."
    ),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The files' encoding, if unusual.")]
Costs = Annotated[
    list[str] | None,
    Option("--cost", metavar="JUDGE=USD", help="A judge's cost for 1,000 verdicts. Repeatable."),
]


Where = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Only the cases with this metadata. Repeatable."),
]
Split = Annotated[
    str | None,
    Option(metavar="dev|test|all", help="With `holdout`, the cases to use. By default, dev."),
]
MinKappa = Annotated[
    float | None, Option(metavar="K", help=f"The floor for kappa: the judge's own, or {MIN_KAPPA}.")
]
Html = Annotated[
    Path | None,
    Option(
        "--html",
        metavar="FILE",
        callback=lambda path: path and checked_target(path, HTML),
        help="Save the report as one HTML page.",
    ),
]


def costs(given: list[str] | None) -> dict[str, float]:
    form = "JUDGE=USD, as in gpt-4=1.20"
    try:
        return {name: float(usd) for name, usd in named(given, "--cost", form, last=True).items()}
    except ValueError:
        raise BadParameter(f"write {form}", param_hint="--cost") from None


def column_names(given: list[str] | None) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for part, name in _pairs(given, "--column", "PART=NAME, as in label=Score"):
        columns.setdefault(part, []).append(name.strip())
    return columns


def where(given: list[str] | None) -> dict[str, str]:
    return {key: value.strip() for key, value in named(given, "--where", "NAME=VALUE").items()}


def named(given: list[str] | None, flag: str, form: str, last: bool = False) -> dict[str, str]:
    """NAME=VALUE pairs, each name once. With `last`, it is the name that may hold an `=`."""
    if len(found := dict(_pairs(given, flag, form, last))) < len(given or ()):
        raise BadParameter("give each name once", param_hint=flag)
    return found


def _pairs(
    given: list[str] | None, flag: str, form: str, last: bool = False
) -> Iterator[tuple[str, str]]:
    for pair in given or ():
        name, equals, value = pair.rpartition("=") if last else pair.partition("=")
        if not (name.strip() and equals and (value or flag == "--where")):
            raise BadParameter(f"write {form}; got {pair!r}", param_hint=flag)
        yield name.strip(), value


@dataclass(frozen=True)
class RunFlags:
    max_cost: MaxCost = None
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


@dataclass(frozen=True)
class Reading:
    """How to read recorded labels and verdicts."""

    judge: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this judge. Repeatable.")
    ] = None
    criterion: Criterion = None
    scale: ScaleSpec = None
    cases: Cases = None
    weights: Weights = None
    consensus: Consensus = None
    pass_label: PassLabel = None
    threshold: Threshold = None
    column: Columns = None
    encoding: Encoding = None

    def keywords(self) -> dict[str, Any]:
        """The options as `agree` takes them."""
        own = {name: getattr(self, name) for name in Reading.__dataclass_fields__}
        return {"columns": column_names(own.pop("column")), **own, "judge": self.judge or ()}


@dataclass(frozen=True)
class VerdictSource(Reading):
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Read labels from this file, not calibrate.toml.")
    ] = None
    verdicts: Annotated[
        Path | None, Option(metavar="FILE", help="Recorded verdicts, to go with --labels.")
    ] = None
    config: Config = None

    @property
    def recorded(self) -> bool:
        return self.labels is not None

    def names(self, names: Sequence[str] | None) -> list[str]:
        """The judges named, as arguments or with --judge."""
        return [*(names or ()), *(self.judge or ())]

    def working_on(self, split: str | None) -> str | None:
        """The split for a command that improves a judge. Recorded verdicts have none."""
        return split if self.recorded else split or "dev"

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
        self,
        names: Sequence[str] | None,
        conditions: list[str] | None = None,
        split: str | None = None,
    ) -> "calibrate.Calibrations":
        """A result for each judge, from recorded or stored verdicts. No model is called."""
        wanted = where(conditions)
        if self.labels is not None:
            self.refuse_live_options(split=split)
            keywords: dict[str, Any] = {**self.keywords(), "judge": self.names(names)}
            return calibrate.agree(self.labels, self.verdicts, **keywords).where(**wanted)
        from calibrate.calibration.holdout import Side
        from calibrate.calibration.run import current_calibrations

        side = Side.parse(split) if split else Side.BOTH
        current = output.run(current_calibrations(self.judges(names), side=side))
        return calibrate.Calibrations(current).where(**wanted)
