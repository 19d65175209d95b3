"""Comparing judges whose verdicts are in hand."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from calibrate.calibration.analysis import Results, check_costs, listed, sharing_labels
from calibrate.calibration.result import Calibration
from calibrate.choosing.result import Comparison, Comparisons, Entry, across_criteria
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.verdict import MAX_DROP
from calibrate.gating.limits import Limits


def compare(
    *results: Results,
    costs: Mapping[str, float] | None = None,
    baseline: str | None = None,
    exclude: str | Collection[str] = (),
    margin: float = MAX_DROP,
    min_kappa: float | None = None,
) -> Comparisons:
    """Rank judges that share their labels, and name the cheapest that would pass the gate.

    Args:
        *results: What `agree` or `calibrate_judge` returned, for two or more judges in all.
        costs: Dollars for 1,000 verdicts, by judge. Recorded verdicts do not say.
        baseline: The judge in use, which the others are gated against. By default, the best.
        exclude: Judges not to recommend, such as a baseline whose model is being retired.
        margin: The gate's `max_drop`: the loss of kappa that a cheaper judge is allowed.
        min_kappa: The floor that a judge must reach. By default, each result's own.

    Returns:
        A `Comparison` for each criterion. Its `choice` is None if no judge would pass.

    Example:
        >>> from calibrate import agree
        >>> labels = ["pass", "fail"] * 30
        >>> table = {"human": labels, "judge_a": labels, "judge_b": ["pass"] * 60}
        >>> compare(agree(table), costs={"judge_a": 3, "judge_b": 0.1}).choice.name
        'judge_a'
    """
    if not 0 <= margin <= 2:
        raise InputError(f"margin is a loss of kappa, from 0 to 2; got {margin!r}.")
    every, costs = [one for some in results for one in listed(some)], costs or {}
    groups = list(map(_named_apart, sharing_labels(without_quoted(every))))
    names = [one.name for group in groups for one in group]
    excluded = [exclude] if isinstance(exclude, str) else list(exclude)
    check_costs(costs, names)
    for option, given in (("baseline", [baseline] if baseline else []), ("exclude", excluded)):
        for name in set(given) - set(names):
            raise unknown("judge", name, names, option)
    require_rivals([[one.name for one in group] for group in groups])

    def entry(result: Calibration) -> Entry:
        floor = result.min_kappa if min_kappa is None else min_kappa
        usd, seconds = result.unit_cost
        limits = Limits(min_kappa=floor, max_drop=margin)
        return Entry(replace(result, min_kappa=floor), limits, costs.get(result.name, usd), seconds)

    found = []
    for group in groups:
        present = baseline if any(one.name == baseline for one in group) else None
        if kept := [one for one in group if one.name == present or one.name not in excluded]:
            found.append(Comparison(list(map(entry, kept)), present, excluded))
    if not found:
        raise InputError("every judge is excluded.")
    return across_criteria(found)


def require_rivals(groups: Sequence[Sequence[str]]) -> None:
    if all(len(group) < 2 for group in groups):
        names = listing(name for group in groups for name in group) or "none"
        raise InputError(
            "comparing takes two or more judges with the same cases, labels and criterion; got "
            f"{names}. To try a judge on other models, add --model."
        )


def without_quoted(results: Sequence[Calibration]) -> list[Calibration]:
    """Each result less the cases that any rival's prompt quotes, so that all sit one test."""
    if not any(result.quoted_cases for result in results):
        return list(results)
    keys = [(r.criterion, r.reference.split.quoted.union(r.reference.ids)) for r in results]
    quoted: dict[object, set[str]] = {}
    for key, result in zip(keys, results, strict=True):
        quoted.setdefault(key, set()).update(result.quoted_cases)

    def less(result: Calibration, cases: set[str]) -> Calibration:
        rest, people = result.subset(lambda case: case not in cases), result.reference
        split = people.split.quoting(cases)
        return replace(rest, reference=replace(rest.reference, split=split, swap=people.swap))

    return [less(result, quoted[key]) for key, result in zip(keys, results, strict=True)]


def _named_apart(results: Sequence[Calibration]) -> list[Calibration]:
    found: dict[str, Calibration] = {}
    for result in results:
        twins = (f"{result.name} ({number})" for number in range(2, len(results) + 2))
        name = next(name for name in (result.name, *twins) if name not in found)
        found[name] = result if name == result.name else replace(result, name=name)
    return list(found.values())
