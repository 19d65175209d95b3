"""Two stored evaluations as two versions: what to label, and the difference that labels show."""

from contextlib import closing
from pathlib import Path
from typing import Any

from calibrate.calibration.agree import agree
from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.core.verdict import MIN_KAPPA
from calibrate.data.loading import label_sheet
from calibrate.data.writing import write_cases
from calibrate.evaluation.case_result import CaseResult
from calibrate.evaluation.result import Evaluation
from calibrate.sampling.estimate import estimate_from
from calibrate.sampling.pool import Pool
from calibrate.sampling.result import Rates
from calibrate.sampling.sample import Queue, beside_queue, queue
from calibrate.store.database import Database
from calibrate.store.estimates import add_queue, queues_of

BY = "run"
WHOLE = "all metrics"


class Versions:
    """Each run's first answer to every case that they share. Its id is `RUN:CASE`."""

    def __init__(self, before: Evaluation, after: Evaluation, metric: str | None, root: Path):
        if before.run.id == after.run.id:
            raise InputError(f"name two different runs; both are run {before.run.id}.")
        known = [name for name in after.metrics if name in before.metrics]
        if metric not in (None, WHOLE, *known):
            raise unknown("metric", str(metric), known, "in both runs")
        self.metric = metric or (known[0] if len(known) == 1 else WHOLE)
        self.runs, self.root = (before.run, after.run), root
        firsts = [self._firsts(one) for one in (before, after)]
        if not (shared := [key for key in firsts[1] if key in firsts[0]]):
            raise InputError(f"runs {before.run.id} and {after.run.id} share no case.")
        self.cases: dict[str, Case] = {}
        scores = []
        for run, results in zip(self.runs, firsts, strict=True):
            for key in shared:
                one, name = results[key], f"{run.id}:{key[0]}"
                # Cases of one group come in the same order in both runs, so they are paired.
                about = {BY: f"run {run.id}", "group": one.case.metadata.get("group") or one.name}
                self.cases[name] = one.case.model_copy(update={"id": name, "metadata": about})
                scores.append((name, 0, self._score(one)))
        self.verdicts = Ratings.from_scores(self.metric, scores, Scale.binary(), 0.5)

    def sample(self, size: int, seed: int, out: Path) -> Queue:
        """Write a queue with its cases beside it, and note where `history diff` will find it."""
        for path in filter(Path.exists, beside_queue(out)):
            raise InputError(f"{path} exists. Move it, or name another queue with --out.")
        drawn = queue(self.metric, self._pool(), None, size, MIN_KAPPA, seed, BY)
        with closing(Database(self.root)) as database:
            add_queue(database, self.runs, self.metric, str(out.resolve()))
        drawn.save(out)
        write_cases(beside_queue(out)[0], [self.cases[pick.id] for pick in drawn.cases])
        return drawn

    def corrected(self, labels: Path) -> Rates | None:
        """None while the file has no label."""
        sheet = label_sheet(labels, {}, None)
        if sheet.label.equals("").all():
            return None
        if strays := [name for name in sheet.case.counts() if name not in self.cases]:
            raise InputError(
                f"{labels} labels cases that are not of these two runs: {listing(strays, 3)}."
            )
        result = agree(labels, self.verdicts, scale="binary").only()
        found = estimate_from(result, [], None, None, BY, self._pool())
        assert isinstance(found, Rates)
        return found

    def _pool(self) -> Pool:
        about: dict[str, Any] = {name: case.metadata for name, case in self.cases.items()}
        groups = {name: str(own["group"]) for name, own in about.items()}
        return Pool(self.verdicts, groups, about=about)

    def _firsts(self, evaluation: Evaluation) -> dict[tuple[str, str], CaseResult]:
        found: dict[tuple[str, str], CaseResult] = {}
        for one in evaluation.cases:
            if not one.part and self._outcome(one) != "skipped":
                found.setdefault((one.name, one.item_id), one)
        return found

    def _outcome(self, one: CaseResult) -> str:
        own = (got.outcome for got in one.metrics if got.name == self.metric)
        return next(own, one.outcome if self.metric == WHOLE or not one.metrics else "skipped")

    def _score(self, one: CaseResult) -> Score:
        outcome = self._outcome(one)
        if outcome in ("passed", "failed", "flaky"):
            return Score(float(outcome == "passed"))
        return Score.failed(outcome, "")


def corrected_difference(
    before: Evaluation, after: Evaluation, root: Path, labels: Path | None
) -> Rates | None:
    """From `labels`, or else from the newest queue of these runs that has been labelled."""
    with closing(Database(root)) as database:
        queues = [(m, Path(path)) for m, path in queues_of(database, (before.run, after.run))]
    if labels is not None:
        own = (m for m, path in queues if labels.resolve() in (path, beside_queue(path)[1]))
        metric = next(own, queues[-1][0] if queues else None)
        if (found := Versions(before, after, metric, root).corrected(labels)) is None:
            raise InputError(f"{labels} has no label yet.")
        return found
    for metric, path in reversed(queues):
        for file in filter(Path.exists, (beside_queue(path)[1], path)):
            if found := Versions(before, after, metric, root).corrected(file):
                return found
    return None
