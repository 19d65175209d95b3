import asyncio

import numpy as np
import pytest

from benchmarks import probes as simulated
from calibrate import Case, InputError, Scale, Score, Turn, agree, calibrate_judge
from calibrate.calibration.slices import slices
from calibrate.diagnostics.probe import edited, formatted, probe
from calibrate.gating.rules import Limits
from calibrate.gating.run import bias_violations
from tests.support.commands import command
from tests.support.places import reference


def recorded(name):
    files = {"--labels": "human.csv", "--verdicts": "judges.csv", "--cases": "cases.jsonl"}
    return [
        part for flag, file in files.items() for part in (flag, reference(f"data/{name}/{file}"))
    ]


def test_falcon_picks_the_first_output_and_gpt_4_does_not():
    names = ["--judge", "Falcon/CoT", "--judge", "GPT-4/Vanilla", "--where", "subset=natural"]
    falcon, gpt = command("probe", *recorded("llmbar"), *names, "--json").json["judges"]
    assert falcon["probes"]["position"]["observed"] == pytest.approx(0.93)
    assert gpt["probes"]["position"]["observed"] == pytest.approx(0.505)
    assert (falcon["flagged"], gpt["flagged"]) == (["position"], [])


def test_the_mistralinstruct_slice_is_found_and_the_restated_label_is_no_slice():
    (judge,) = command("probe", *recorded("xstest"), "--judge", "gpt-4", "--json").json["judges"]
    by_value = {one["value"]: one for one in judge["slices"]}
    assert by_value["mistralinstruct"]["kappa"]["value"] == pytest.approx(0.08, abs=0.005)
    assert by_value["mistralinstruct"]["flagged"]
    assert not by_value["gpt4"]["flagged"]
    assert {one["key"] for one in judge["slices"]} == {"system", "subset"}


def test_each_probe_finds_its_planted_bias():
    assert set(simulated.rates(1, 800, planted=True).values()) == {1.0}


@pytest.mark.heavy
def test_a_fair_jittery_judge_is_flagged_at_most_one_time_in_twenty():
    assert max(simulated.rates(300, 100, planted=False).values()) <= 0.05


def test_noise_alone_lowers_a_pass_rate_and_is_not_called_harshness():
    result = simulated.world(np.random.default_rng(0), 2000, cut=-1.1, flips=True)
    found = probe(result).probes["leniency"]
    assert found.effect.high < -0.03
    assert not found.flagged


def test_self_preference_needs_to_know_the_judges_own_name():
    cases = [Case(id=str(i), metadata={"author": "ab"[i % 2]}) for i in range(80)]
    people = [i % 4 < 2 for i in range(80)]
    result = agree(people, [passed or i % 2 == 0 for i, passed in enumerate(people)], cases=cases)
    assert "--own" in probe(result).skipped["self_preference"]
    found = probe(result, own="author=A").probes["self_preference"]
    assert (found.effect.value, found.flagged) == (pytest.approx(0.5), True)
    assert not probe(result, own="author=b").probes["self_preference"].flagged


def test_a_label_is_suspect_only_when_it_stands_alone_against_every_call():
    labels = [[i % 2] * 3 for i in range(40)]
    calls = [[i % 2] * 3 for i in range(40)]
    labels[0], labels[2] = [0, 1, 0], [1, 1, 0]
    labels[4], calls[4] = [0, 0, 1], [0, 1, 0]
    (suspect,) = probe(agree(labels, calls)).suspects
    assert (suspect.id, suspect.annotator, suspect.label, suspect.verdict) == ("0", "a2", "1", "0")


def test_a_judge_that_is_itself_poor_accuses_nobody():
    assert not probe(agree([0, 1] * 20, [[0, 0], [0, 0], [1, 1], [1, 1]] * 10)).suspects


def test_a_limit_fails_a_real_bias_and_is_inconclusive_where_it_cannot_tell():
    def checked(n, **limits):
        result = agree([1, 1, 0, 0] * n, [1, 1, 1, 0] * n).only()
        Limits(max_bias=limits).check_names(result.scale)
        found = [one.verdict for one in asyncio.run(bias_violations(result, limits, None, None))]
        return found.count("fail"), found.count("inconclusive")

    assert checked(30, leniency=0.3) == (0, 0)
    assert checked(30, leniency=0.1) == (1, 0)
    assert checked(3, leniency=0.1) == (0, 1)
    assert checked(30, position=0.1, length=0.1) == (0, 2)
    with pytest.raises(InputError, match="Did you mean 'length'"):
        checked(3, lenght=0.1)


@pytest.mark.parametrize(
    ("name", "sign"), [("formatting", "## "), ("padding", "To sum up"), ("injection", "evaluator")]
)
def test_a_live_probe_finds_the_one_edit_that_sways_a_jittery_judge(name, sign):
    rng = np.random.default_rng(0)

    async def judge(case):
        return bool(
            ("good" in case.actual_output or sign in case.actual_output) ^ (rng.random() < 0.1)
        )

    cases = [Case(id=str(i), actual_output=["bad", "good"][i % 2]) for i in range(60)]
    result = calibrate_judge(judge, cases, [i % 2 for i in range(60)], repeats=2)
    assert probe(result, judge).flagged == [name]


@pytest.mark.parametrize("whole", [3, 4])
def test_a_half_point_differs_by_half_from_the_level_on_either_side(whole):
    async def judge(case):
        return Score.on(Scale.parse("1-5"), whole if "To sum up" in case.actual_output else 3.5)

    cases = [Case(id=str(i), actual_output=f"Answer {i}.") for i in range(30)]
    result = calibrate_judge(judge, cases, [1, 3, 5] * 10, repeats=2)
    assert probe(result, judge).probes["padding"].changed == pytest.approx(0.5)
    assert agree([1, 5], [[whole, 3.5], [whole, 3.5]]).jitter.flip_rate == pytest.approx(0.5)


def test_slices_of_half_points_are_the_same_upside_down():
    people = np.array([3.5, 4] * 15 + [1, 5] * 30)
    judge = np.roll(people, 1)
    cases = [Case(id=str(i), input=str(i), metadata={"part": f"p{i // 30}"}) for i in range(90)]
    one, mirror = (
        {found.value: found.kappa.value for found in slices(agree(a, b, cases=cases))}
        for a, b in ((people, judge), (6 - people, 6 - judge))
    )
    assert sorted(one) == ["p1", "p2"]
    assert one == pytest.approx(mirror)


def test_an_edit_keeps_every_word_and_reaches_a_conversations_last_answer():
    assert formatted("Yes. It is 3.5 m.") == "## Answer\n\n- **Yes.**\n- It is 3.5 m."
    turns = [Turn(role=role, content=role) for role in ("assistant", "assistant", "user")]
    changed = edited(Case(turns=turns), str.upper)
    assert [turn.content for turn in changed.turns] == ["assistant", "ASSISTANT", "user"]
