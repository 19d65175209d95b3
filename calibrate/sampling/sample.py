"""Which cases to label next, and how many more labels would settle the matter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from calibrate.calibration.analysis import Analysis, Results, doubt_notes, single
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.column import Column, Floats, Ints
from calibrate.core.errors import InputError
from calibrate.core.inputs import CasesLike, ColumnNames, FilePath, RatingsLike
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.times import PERIODS
from calibrate.core.verdict import MIN_KAPPA
from calibrate.data.writing import write_rows
from calibrate.sampling.parts import verdict_cells
from calibrate.sampling.pool import Pool, own_pool, pool_beside, read_pool
from calibrate.sampling.traffic import Traffic, kept_by
from calibrate.stats.interval import Estimate, Units
from calibrate.stats.kappa import kappa_rows
from calibrate.stats.rates import in_proportion
from calibrate.stats.sampling import LEAST, allocate, times_to_settle
from calibrate.stats.shares import Shares

MOST_BANDS = 5
_SAID = ("fails", "passes", "unjudged", "mixed")
COLUMNS = ("case_id", "stratum", "weight", "label")


@dataclass(frozen=True)
class Stratum:
    """Cases that the judge treats alike. The file holds only `code`, so as not to sway anyone."""

    code: str
    verdict: str
    share: float
    labels: int
    weight: float


@dataclass(frozen=True)
class Pick:
    id: str
    stratum: str
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Queue(Analysis):
    """Cases to label, in an order of which any beginning is itself a fair sample."""

    cases: list[Pick]
    strata: list[Stratum]
    pool: int
    labelled: int
    kappa: Estimate
    min_kappa: float
    labels_needed: int | None
    """How many more would put kappa's interval on one side of `min_kappa`, if they turned out
    like those so far. None with no kappa yet, or where a hundred times as many would not do."""
    by: str | None = None
    """The key whose parts the sample is to compare, if it was drawn for that."""

    def save(self, path: FilePath) -> None:
        """Write the queue as a CSV file to fill in. It never replaces a file."""
        if Path(path).exists():
            raise InputError(f"{path} exists, and may hold labels. Move it, or name another file.")
        rows = ((pick.id, pick.stratum, str(pick.weight), "") for pick in self.cases)
        write_rows(Path(path), COLUMNS, rows)

    @property
    def recommendation(self) -> str:
        if self.cases:
            return (
                "Label them from the top, and keep the stratum and weight columns with the labels."
            )
        if self.labels_needed == 0:
            return "No more labels are needed to settle the floor."
        return "Add unlabelled cases, with the judge's verdicts on them, and sample again."


def beside_queue(path: Path) -> tuple[Path, Path]:
    """The files of cases and of labels that go with a queue drawn from two stored runs."""
    return path.with_suffix(".cases.jsonl"), path.with_suffix(".labels.csv")


def queue(
    name: str,
    pool: Pool,
    result: Calibration | None,
    size: int,
    floor: float,
    seed: int,
    by: str | None = None,
    pass_at: str | float | None = None,
    where: Mapping[str, str] | None = None,
) -> Queue:
    pool = pool.only(kept_by(pool.about, where)) if where else pool
    if size < 1 or seed < 0:
        raise InputError(f"size must be 1 or more, and seed 0 or more; got {size} and {seed}.")
    reference = result.reference if result else None
    if by is None:
        cases, strata, free = draw(pool.verdicts, reference, size, seed)
    else:
        cases, strata, free = draw_parts(Traffic.of(pool, pass_at), by, reference, size, seed)
    return Queue(
        name=name,
        criterion=result.criterion if result else None,
        cases=cases,
        strata=strata,
        pool=free,
        labelled=len(result.answered) if result else 0,
        kappa=result.kappa if result else Estimate(),
        min_kappa=floor,
        labels_needed=labels_needed(result, floor) if result and by is None else None,
        by=by,
        notes=doubt_notes(result) if result else (),
    )


def labels_needed(result: Calibration, floor: float) -> int | None:
    if result.kappa.value is None:
        return None
    rows = kappa_rows(result.paired, result.distance)
    units = Units.of(rows, result.paired.pattern, *result.design)
    times = times_to_settle(units, result.distance, floor)
    return None if times is None else math.ceil((times - 1) * len(result.answered))


def draw(
    verdicts: Ratings, reference: HumanLabels | None, size: int, seed: int
) -> tuple[list[Pick], list[Stratum], int]:
    """A stratified sample of the judged cases that have no label, and how many those are."""
    case = verdicts.case.compact()
    stratum, names = _strata(verdicts, case)
    labelled = set(reference.ids) if reference else set()
    free = np.array([one not in labelled for one in case.values], np.bool_)
    # Earlier rounds took more of the rare strata. With them put back, the pool is whole again.
    sampled = reference.sampled if reference is not None else {}
    earlier = np.array([one in sampled for one in case.values])
    available = np.bincount(stratum[free], minlength=len(names))
    if not available.any():
        return [], [], 0
    shares = np.bincount(stratum[free | earlier], minlength=len(names)) * (available > 0)
    taken = allocate(shares / shares.sum(), available, size)
    if taken.sum() > size:
        raise InputError(
            f"a sample takes {LEAST} cases of each kind of verdict, so its size must be at least "
            f"{taken.sum()}; got {size}."
        )
    rng, picks, strata = np.random.default_rng(seed), list[tuple[float, Pick]](), []
    for at in np.flatnonzero(taken).tolist():
        share, labels = float(shares[at] / shares.sum()), int(taken[at])
        weight = float(f"{share * taken.sum() / labels:.6g}")
        strata.append(Stratum(f"s{at + 1}", names[at], share, labels, weight))
        ids = sorted(case.values[i] for i in np.flatnonzero(free & (stratum == at)).tolist())
        places = _places(labels, rng)
        chosen = rng.choice(len(ids), labels, replace=False).tolist()
        picks += zip(places, (Pick(ids[i], f"s{at + 1}", weight) for i in chosen), strict=True)
    return [pick for _, pick in sorted(picks, key=lambda one: one[0])], strata, int(free.sum())


def draw_parts(
    traffic: Traffic, by: str, reference: HumanLabels | None, size: int, seed: int
) -> tuple[list[Pick], list[Stratum], int]:
    """A sample for comparing the parts: whole pairs, stratified in proportion by their verdicts."""
    parts, ids = traffic.parts(by), traffic.ids
    labelled, sampled = (set(reference.ids), reference.sampled) if reference else (set(), {})
    units = traffic.matched(parts.values())
    if by in PERIODS and ((units >= 0).sum(axis=1) > 1).mean() < 0.5:
        units = replace(traffic, groups=()).matched(parts.values())  # sessions past midnight
    members = [[ids[case] for case in unit if case >= 0] for unit in units.tolist()]
    free = np.array([labelled.isdisjoint(unit) for unit in members])
    counted = free | [all(one in sampled for one in unit) for unit in members]
    if not free.any():
        return [], [], 0
    said = np.where(units >= 0, verdict_cells(traffic.passes)[units], -1)
    # Many parts have too many patterns of verdicts, so then only whether they agree counts.
    alike = said.max(axis=1) == np.where(said < 0, 2, said).min(axis=1)
    for patterns in (said, np.where(alike[:, None] | (said < 0), said, 3)):
        kinds, stratum = np.unique(patterns, axis=0, return_inverse=True)
        stratum, cost = stratum.ravel(), (kinds >= 0).sum(axis=1)
        available = np.bincount(stratum[free], minlength=len(kinds))
        if (least := int(np.minimum(available, LEAST) @ cost)) <= size / 2:
            break
    if least > size:
        raise InputError(
            f"a sample takes {LEAST} cases of each kind of verdict in each {by}, so its size must "
            f"be at least {least}; got {size}."
        )
    taken = in_proportion(available, cost, size)
    whole = np.bincount(stratum[counted], minlength=len(kinds)) * (available > 0)
    rng, picks, strata = np.random.default_rng(seed), list[tuple[float, Pick]](), []
    for at in np.flatnonzero(taken).tolist():
        share, many = float(whole[at] * cost[at] / (whole @ cost)), int(taken[at])
        weight = float(f"{share * (taken @ cost) / (many * cost[at]):.6g}")
        words = _pattern(list(parts), kinds[at].tolist())
        strata.append(Stratum(f"p{at + 1}", words, share, many * int(cost[at]), weight))
        pool = sorted(members[unit] for unit in np.flatnonzero(free & (stratum == at)).tolist())
        chosen = rng.choice(len(pool), many, replace=False).tolist()
        for place, unit in zip(_places(many, rng), chosen, strict=True):
            # In random order, so that a case's place does not tell its version.
            order = rng.permutation(len(pool[unit])).tolist()
            picks += [(place, Pick(pool[unit][i], f"p{at + 1}", weight)) for i in order]
    unlabelled = sum(one not in labelled for one in ids)
    return [pick for _, pick in sorted(picks, key=lambda one: one[0])], strata, unlabelled


def _pattern(parts: Sequence[str], kinds: Sequence[int]) -> str:
    """What the judge said in each part that has a case."""
    said = {part: _SAID[kind] for part, kind in zip(parts, kinds, strict=True) if kind >= 0}
    if len(said) > 2 and len(set(said.values())) == 1:
        return f"all {len(said)}: {next(iter(said.values()))}"
    return ", ".join(f"{part} {word}" for part, word in said.items())


def _places(many: int, rng: np.random.Generator) -> Floats:
    """A stratum's places in the queue: spread evenly through it, but for one at its head."""
    places: Floats = (np.arange(many) + rng.random(many)) / many - (np.arange(many) == 0)
    return places


def _strata(verdicts: Ratings, case: Column) -> tuple[Ints, list[str]]:
    """Each case's stratum: its steady verdict, or on an ordinal scale a band of its mean."""
    scale, valid = verdicts.scale, verdicts.valid
    calls = Shares.of(case.codes[valid], verdicts.value[valid], len(case.values))
    level = np.floor(calls.mean() + 0.5 + 1e-9).astype(np.intp) - scale.low
    if scale.kind == "ordinal":
        bands = np.array_split(np.arange(len(scale.levels)), min(MOST_BANDS, len(scale.levels)))
        ends = [dict.fromkeys(scale.levels[i] for i in band[[0, -1]]) for band in bands]
        names = [f"rated {' to '.join(end)}" for end in ends]
        stratum = np.digitize(level, [band[0] for band in bands[1:]])
    else:
        names = [*(f"always {name}" for name in scale.levels), "unstable"]
        stratum = np.where(calls.merged().counts > 1, len(names) - 1, level)
    return np.where(calls.counts > 0, stratum, len(names)), [*names, "no verdict"]


def sample(
    results: Results | None = None,
    verdicts: RatingsLike | None = None,
    *,
    size: int = 100,
    by: str | None = None,
    where: Mapping[str, str] | None = None,
    cases: CasesLike | None = None,
    pass_at: str | float | None = None,
    min_kappa: float | None = None,
    seed: int = 0,
    judge: str | Sequence[str] = (),
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> Queue:
    """Choose judged cases to label, taking more of the rare and the unstable verdicts.

    Each case gets a weight, which kappa, the gate and `estimate` respect.

    Args:
        results: What `agree` or `calibrate_judge` returned. Leave it out before any labels.
        verdicts: The judge's verdicts on the pool: a file, a frame or a dict by case id. By
            default the pool is the result's cases that have verdicts but no label.
        size: How many cases to choose.
        by: Sample to compare the parts that this metadata key makes, or days, weeks or months.
            Cases of different parts that share a `group` are chosen together.
        where: Choose only among the cases with this metadata, as in `{"week": "2027-W04"}`.
        cases: The pool's cases, for `by` and `where` to read. By default, the result's.
        pass_at: With `by` on a scale that is not binary, the worst label that passes.
        min_kappa: The floor that the labels should settle. By default the result's, or 0.6.
        seed: Another seed gives another sample.
        judge: Which judge's `verdicts` to use, where there are several and no result says.
        criterion: Which criterion's, likewise.
        scale: The scale of `verdicts`, where no result says. By default it is inferred.
        pass_label: The good label, where that is not pass, yes or the top of the scale.
        threshold: The lowest score that counts as a pass.
        columns: The names of columns that are not recognised, as in `{"verdict": "Grade"}`.
        encoding: The file's text encoding, if it is unusual.

    Example:
        >>> verdicts = {n: "pass" if n % 10 else "fail" for n in range(1000)}
        >>> [stratum.labels for stratum in sample(verdicts=verdicts, size=40).strata]
        [10, 30]
    """
    if results is None:
        if verdicts is None:
            raise InputError("give a result, or the judge's `verdicts` on the pool.")
        pool = read_pool(
            verdicts,
            judge=[judge] if isinstance(judge, str) else judge,
            criterion=criterion,
            scale=scale,
            pass_label=pass_label,
            threshold=threshold,
            columns=columns,
            encoding=encoding,
        )
        pool = pool if cases is None else pool.with_cases(cases, columns, encoding)
        floor = MIN_KAPPA if min_kappa is None else min_kappa
        return queue(pool.verdicts.rater[0], pool, None, size, floor, seed, by, pass_at, where)
    result = single(results)
    if result.mismatch:
        raise InputError(result.mismatch)
    pool, floor = own_pool(result), result.min_kappa if min_kappa is None else min_kappa
    if verdicts is not None:
        pool = pool_beside(result, verdicts, threshold, columns, encoding, cases)
    elif cases is not None:
        pool = pool.with_cases(cases, columns, encoding)
    return queue(result.name, pool, result, size, floor, seed, by, pass_at, where)
