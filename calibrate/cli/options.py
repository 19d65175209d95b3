"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

Judges = Annotated[
    list[str] | None,
    Argument(metavar="JUDGE", help="Judges from calibrate.toml. By default, all."),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="Another calibrate.toml.")]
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
    Option("--column", metavar="PART=NAME", help="Name a column, as in label=Score. Repeatable."),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The files' encoding, if unusual.")]
Costs = Annotated[
    list[str] | None,
    Option("--cost", metavar="JUDGE=USD", help="A judge's cost for 1,000 verdicts. Repeatable."),
]


def costs(pairs: list[str] | None) -> dict[str, float]:
    try:
        found = {name: float(usd) for name, _, usd in (p.rpartition("=") for p in pairs or ())}
    except ValueError:
        raise BadParameter("write JUDGE=USD, as in gpt-4=1.20", param_hint="--cost") from None
    if len(found) < len(pairs or ()):
        raise BadParameter("give each judge's cost once", param_hint="--cost")
    return found


def column_names(pairs: list[str] | None) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for pair in pairs or ():
        part, _, name = pair.partition("=")
        if not name:
            raise BadParameter(
                f"write PART=NAME, as in label=Score; got {pair!r}", param_hint="--column"
            )
        columns.setdefault(part.strip(), []).append(name.strip())
    return columns
