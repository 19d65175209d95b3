"""Choosing between judges."""

from collections.abc import Mapping
from dataclasses import replace

from calibrate.calibration.analysis import Results, listed
from calibrate.calibration.compare import Comparison, Comparisons
from calibrate.calibration.costs import check_costs
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, listing
from calibrate.core.identity import digest
from calibrate.gating.edits import labels_of


def compare(
    *results: Results,
    costs: Mapping[str, float] | None = None,
    margin: float = 0.05,
) -> Comparisons:
    """Rank judges that share their labels, and name the cheapest that is not shown to be worse.

    `costs` gives dollars for 1,000 verdicts by judge, which recorded verdicts do not say. Where
    a judge might still be worse than the best by over `margin`, the labels are too few to tell.

    >>> from calibrate import agree
    >>> labels = ["pass", "fail"] * 30
    >>> table = {"human": labels, "judge_a": labels, "judge_b": ["pass"] * 60}
    >>> import pandas as pd
    >>> [one.name for one in compare(agree(pd.DataFrame(table))).level]
    ['judge_a']
    """
    every = [one for some in results for one in listed(some)]
    if not 0 <= margin <= 2:
        raise InputError(f"margin is a loss of kappa, from 0 to 2; got {margin!r}.")
    groups: dict[tuple[str | None, str], dict[str, Calibration]] = {}
    labels: dict[int, str] = {}
    for result in every:
        if id(result.human_labels) not in labels:
            alone = all(other.human_labels is result.human_labels for other in every)
            labels[id(result.human_labels)] = (
                "" if alone else digest(labels_of(result.human_labels))
            )
        group = groups.setdefault((result.criterion, labels[id(result.human_labels)]), {})
        twins = (f"{result.name} ({number})" for number in range(2, len(every) + 2))
        name = next(name for name in (result.name, *twins) if name not in group)
        group[name] = result if name == result.name else replace(result, name=name)
    names = [name for group in groups.values() for name in group]
    check_costs(costs or {}, names)
    if all(len(group) < 2 for group in groups.values()):
        raise InputError(
            "comparing takes two or more judges with the same cases, labels and criterion; got "
            f"{listing(names) or 'none'}. To try a judge on other models, add --model."
        )
    return Comparisons([Comparison(list(g.values()), costs or {}, margin) for g in groups.values()])
