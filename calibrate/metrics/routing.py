"""Cascades and decision trees, in which one metric's verdict decides which runs next."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, Metric
from calibrate.metrics.composite import Composite, consult, placed, with_working

_PASS_OR_FAIL = Scale.binary()


@dataclass(frozen=True)
class Cascade(Composite):
    """Runs cheap checks first, and asks a judge only about the cases that they cannot decide.

    The other arguments are those of `Metric`.

    Args:
        judge: The metric that scores the undecided cases.
        require: Checks that run first. A case that fails any of them scores 0.
        accept: Checks that run next. A case that passes any of them scores 1. A check is skipped if
            the case lacks its fields.
        threshold: The lowest score that passes. By default it is the judge's.

    Example:
        An exact match passes without a call to the model.

        >>> from calibrate import assert_test
        >>> from calibrate.metrics import Correctness, ExactMatch
        >>> correct = Cascade(Correctness(model=lambda prompt: "no"), accept=[ExactMatch()])
        >>> assert_test(Case(actual_output="30 days", expected_output="30 days"), [correct]).outcome
        'passed'
    """

    judge: Metric
    _: KW_ONLY
    require: Sequence[Metric] = ()
    accept: Sequence[Metric] = ()

    raters: ClassVar = "judge"

    def __post_init__(self) -> None:
        for name in ("require", "accept"):
            checks = getattr(self, name)
            object.__setattr__(
                self, name, tuple(checks if isinstance(checks, Sequence) else [checks])
            )
        super().__post_init__()
        if not (self.require or self.accept):
            raise InputError("a cascade needs a check in `require` or `accept`.")
        if self.labels is not None and self.labels.kind in ("nominal", "pairwise"):
            raise InputError(
                f"a check cannot choose among {listing(self.labels.levels)}; use a decision_tree."
            )

    @property
    def members(self) -> Sequence[Metric]:
        return (*self.require, *self.accept, self.judge)

    def _with(self, members: Sequence[Metric]) -> Metric:
        at = len(self.require)
        return replace(self, require=members[:at], accept=members[at:-1], judge=members[-1])

    def _usual_threshold(self) -> float:
        return self.judge.threshold

    @property
    def labels(self) -> Scale | None:
        return self.judge.labels

    def missing(self, case: Case) -> list[str]:
        return list(dict.fromkeys(f for m in (*self.require, self.judge) for f in m.missing(case)))

    def settings(self) -> Definition:
        checks = {name: list(map(placed, getattr(self, name))) for name in ("require", "accept")}
        return {**checks, "judge": placed(self.judge)["judge"]}

    async def measure(self, case: Case, ask: Ask) -> Score:
        heard = []
        for check, ends_on in [(c, False) for c in self.require] + [(c, True) for c in self.accept]:
            if ends_on and check.missing(case):
                continue
            heard.append((check, score := await consult(check, case, ask)))
            if score.error or (score.value is None and not ends_on):
                return with_working(score, heard)
            if check.passes(score) == ends_on:
                reason = f"{check.name} {'passed' if ends_on else 'failed'}. {score.reason}"
                return with_working(Score(float(ends_on), reason=reason.strip()), heard)
        heard.append((self.judge, score := await consult(self.judge, case, ask)))
        return with_working(score, heard)


@dataclass(frozen=True)
class DecisionTree(Composite):
    """Scores a case with one metric, and follows the branch for its verdict.

    The other arguments are those of `Metric`.

    Args:
        question: The metric whose verdict picks the branch.
        branches: A branch for `pass` and `fail` (or `yes` and `no`), or for each of the question's
            labels. A branch is the final score, or a metric that gives it, such as another tree.
        threshold: The lowest score that passes. By default it is the highest threshold among the
            branches' metrics, or 0.5 if there are none.

    Example:
        >>> from calibrate import assert_test
        >>> from calibrate.metrics import Contains, JsonCorrectness
        >>> tree = DecisionTree(JsonCorrectness(), {"pass": Contains("days"), "fail": 0})
        >>> assert_test(Case(actual_output='{"days": 30}'), [tree]).outcome
        'passed'
    """

    question: Metric
    branches: Mapping[str, float | Metric] = field(hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.branches, Mapping):
            raise InputError(f"branches is a table by verdict; got {self.branches!r:.60}.")
        for key, leaf in self.branches.items():
            if not isinstance(leaf, Metric) and not (
                isinstance(leaf, int | float) and 0 <= leaf <= 1
            ):
                raise InputError(f"the branch {key!r} is a metric or a score from 0 to 1.")
        super().__post_init__()
        scale = self._keyed_by
        levels = set(range(scale.low, scale.high + 1))
        if len(self.branches) != len(levels) or set(map(scale.value, self.branches)) != levels:
            raise InputError(
                f"branches needs one key for each of {listing(scale.levels, 12)}; "
                f"got {listing(self.branches, 12)}."
            )

    @cached_property
    def _keyed_by(self) -> Scale:
        own = self.question.labels or _PASS_OR_FAIL
        by_label = own.kind == "binary" or any(own.value(k) is not None for k in self.branches)
        return own if by_label else _PASS_OR_FAIL

    @property
    def members(self) -> Sequence[Metric]:
        leaves = (self.branches[key] for key in sorted(self.branches, key=str))
        return (self.question, *(leaf for leaf in leaves if isinstance(leaf, Metric)))

    def _with(self, members: Sequence[Metric]) -> Metric:
        new = dict(zip(map(id, self.members[1:]), members[1:], strict=True))
        branches = {key: new.get(id(leaf), leaf) for key, leaf in self.branches.items()}
        return replace(self, question=members[0], branches=branches)

    def _usual_threshold(self) -> float:
        return max((leaf.threshold for leaf in self.members[1:]), default=0.5)

    def settings(self) -> Definition:
        branches = {
            str(key): placed(leaf)["judge"] if isinstance(leaf, Metric) else float(leaf)
            for key, leaf in self.branches.items()
        }
        return {"question": placed(self.question), "branches": branches}

    async def measure(self, case: Case, ask: Ask) -> Score:
        answer = await consult(self.question, case, ask)
        heard = [(self.question, answer)]
        if answer.value is None:
            return with_working(Score(None, None, answer.reason, answer.error), heard)
        key = self._branch_for(answer)
        if isinstance(leaf := self.branches[key], Metric):
            heard.append((leaf, score := await consult(leaf, case, ask)))
        else:
            score = Score(float(leaf), reason=answer.reason)
        reason = f"{self.question.name}: {key}. {score.reason}".strip()
        return with_working(Score(score.value, None, reason, score.error), heard)

    def _branch_for(self, answer: Score) -> str:
        scale = self._keyed_by
        if scale.kind == "binary":
            return next(k for k in self.branches if scale.value(k) == self.question.passes(answer))
        if (value := scale.value(answer.label)) is not None:
            # A rating between two levels, such as a weighted one, takes the nearer.
            return min(self.branches, key=lambda k: abs((scale.value(k) or 0) - value - 1e-9))
        return min(
            self.branches, key=lambda k: abs(scale.score(scale.value(k) or 0) - (answer.value or 0))
        )
