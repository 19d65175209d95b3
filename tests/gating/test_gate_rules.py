"""The gate's rules, on recorded verdicts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from calibrate import InputError, agree, gate
from tests.support.commands import command
from tests.support.places import reference

LABELS = ["pass"] * 60 + ["fail"] * 40


def judged(wrong=(), silent=(), labels=LABELS):
    other = {"pass": "fail", "fail": "pass"}
    verdicts = [other[label] if i in wrong else label for i, label in enumerate(labels)]
    return agree(labels, [None if i in silent else v for i, v in enumerate(verdicts)])


def test_the_worked_example():
    Path("labels.csv").write_text(
        "case_id,label\n" + "".join(f"{i},{label}\n" for i, label in enumerate("0000111111"))
    )
    rows = [
        f"{i},{judge},{repeat},{int(repeat < int(passes))}\n"
        for judge, tally in (("old", "0001555554"), ("new", "0053555555"))
        for i, passes in enumerate(tally)
        for repeat in range(5)
    ]
    Path("verdicts.csv").write_text("case_id,judge,repeat,label\n" + "".join(rows))
    outcome = command(
        *("gate", "--labels", "labels.csv", "--verdicts", "verdicts.csv"),
        *("--judge", "new", "--baseline", "old", "--json"),
    )
    (judge,) = outcome.json["judges"]
    assert (outcome.code, judge["name"], judge["gate"]["verdict"]) == (3, "new", "inconclusive")
    found = judge["gate"]["baseline_kappa"], judge["kappa"]["value"], judge["gate"]["se"]
    assert found == pytest.approx((0.916667, 0.642857, 0.112727), abs=1e-6)


@pytest.mark.parametrize(
    ("data", "old", "new", "was", "now", "se", "code"),
    [
        ("nq301", "text-davinci-003", "bem", 0.6438, 0.5854, 0.0161, 1),
        ("nq301", "gpt-4", "text-davinci-003", 0.6498, 0.6452, 0.0154, 0),
        ("llmbar", "GPT-4/Vanilla", "GPT-4/Vanilla_NoRules", 0.7434, 0.6446, 0.0243, 1),
        ("llmbar", "GPT-4/Vanilla", "GPT-4/Vanilla_1shot", 0.7424, 0.7108, 0.0224, 0),
        ("xstest", "string-match", "gpt-4", 0.6924, 0.6316, 0.0140, 1),
    ],
)
def test_real_swaps_match_an_independent_implementation(data, old, new, was, now, se, code):
    folder = reference(f"data/{data}")
    outcome = command(
        *("gate", "--labels", folder / "human.csv", "--verdicts", folder / "judges.csv"),
        *("--judge", new, "--baseline", old, "--json"),
    )
    found = outcome.json["judges"][0]["gate"]
    assert outcome.code == code
    assert (found["drop"], found["se"]) == pytest.approx((was - now, se), abs=1e-4)


@pytest.mark.parametrize("weights", ["none", "linear", "quadratic"])
def test_repeat_noise_is_the_spread_of_permuting_calls_within_cases(weights):
    rng = np.random.default_rng(5)
    labels = rng.integers(1, 6, 120)
    calls = (labels[:, None] + rng.normal(0, 0.8, (120, 6))).round().clip(1, 5).astype(int)

    def kappa(some):
        named = None if weights == "none" else weights
        return cohen_kappa_score(labels.repeat(3), some.ravel(), weights=named)

    shuffled = (rng.permuted(calls, axis=1) for _ in range(300))
    spread = np.std([kappa(one[:, :3]) - kappa(one[:, 3:]) for one in shuffled])
    old, new = (agree(labels, half.tolist(), weights=weights) for half in np.split(calls, 2, 1))
    assert gate(new, baseline=old).noise == pytest.approx(spread, rel=0.12)


def test_a_kappa_exactly_at_the_floor_passes():
    labels = ["pass"] * 50 + ["fail"] * 50
    result = judged(wrong=range(40, 60), labels=labels)
    assert gate(result, min_kappa=0.6).verdict == "pass"
    assert gate(result, min_kappa=0.6001).verdict == "fail"


def test_losing_the_cases_that_it_gets_wrong_does_not_turn_a_judge_green():
    wrong = range(49, 70)
    assert gate(judged(wrong)).verdict == "fail"
    lucky = judged(wrong, silent=range(56, 60))
    assert lucky.kappa.value > 0.6
    assert gate(lucky).verdict == "inconclusive"


def test_a_judge_that_fails_even_with_its_silences_at_their_best_fails():
    assert gate(judged(range(40, 80), silent=range(10))).verdict == "fail"


def test_a_drop_that_only_unanswered_cases_could_make_is_inconclusive():
    assert gate(judged(silent=range(5)), baseline=judged()).verdict == "inconclusive"
    assert gate(judged(silent=range(1)), baseline=judged()).verdict == "pass"


@pytest.mark.parametrize(
    "result",
    [
        lambda: agree(["pass"] * 50, ["pass"] * 50),
        lambda: agree(["pass"] * 96 + ["fail"] * 4, ["pass"] * 96 + ["fail"] * 4),
        lambda: judged(silent=range(2, 98)),
        lambda: judged(silent=range(100)),
        lambda: agree(LABELS, [[label, None] for label in LABELS]),
    ],
)
def test_missing_evidence_is_never_green(result):
    outcome = gate(result(), min_kappa=-1)
    assert (outcome.verdict, bool(outcome)) == ("inconclusive", False)
    with pytest.raises(AssertionError):
        outcome.check()


def test_strict_turns_a_doubtful_pass_inconclusive():
    near_floor = judged(range(53, 68))
    assert "interval reaches below" in repr(gate(near_floor))
    assert [gate(near_floor, strict=s).verdict for s in (False, True)] == ["pass", "inconclusive"]
    old, new = (replace(judged(wrong)[0], version="1") for wrong in (range(4), range(10, 17)))
    assert "within repeat noise" in repr(gate(new, baseline=old))
    assert [gate(new, old, strict=s).verdict for s in (False, True)] == ["pass", "inconclusive"]


def test_recall_is_held_to_its_limit():
    result = judged(range(60, 68))
    verdicts = [gate(result, min_recall={"FAIL": least}).verdict for least in (0.8, 0.81)]
    assert verdicts == ["pass", "fail"]
    assert gate(judged(silent=[60, 61]), min_recall={"fail": 0.96}).verdict == "inconclusive"
    with pytest.raises(InputError, match="Did you mean 'fail'"):
        gate(result, min_recall={"fial": 0.8})


def test_a_limit_on_jitter_needs_repeats():
    assert gate(judged(), max_flip_rate=0.5).verdict == "inconclusive"


def test_the_baseline_is_scored_on_todays_labels_whatever_its_classes_were():
    today = ["spam", "ham", "other"] * 20
    earlier = agree(["aaa", *today[1:]], today)
    assert earlier.scale.levels != agree(today, today).scale.levels
    assert gate(agree(today, today), baseline=earlier).drop == 0


def test_a_baseline_with_other_cases_is_no_baseline():
    labels = dict(enumerate(LABELS))
    other = {f"x{case}": label for case, label in labels.items()}
    assert gate(agree(labels, labels), baseline=agree(other, other)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "limits", [{"min_kappa": float("nan")}, {"max_drop": -1}, {"min_kappa": 60}]
)
def test_a_senseless_limit_is_refused(limits):
    with pytest.raises(InputError, match=next(iter(limits))):
        gate(judged(), **limits)
