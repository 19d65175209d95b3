import numpy as np
import pandas as pd
import pytest

from calibrate import Case, InputError, agree, calibrate_judge, compare, gate, metric
from tests.support.team import CARELESS, LENIENT


def judges(cases, seed=0, **error_rates):
    rng = np.random.default_rng(seed)
    human = rng.random(cases) < 0.6
    verdicts = {f"judge_{k}": human ^ (rng.random(cases) < p) for k, p in error_rates.items()}
    return pd.DataFrame({"human": human, **verdicts})


def test_the_interval_is_that_of_resampling_cases_in_pairs():
    table = judges(600, a=0.05, b=0.12)
    rows = table.to_numpy()[np.random.default_rng(1).integers(600, size=(3000, 600))]
    share = rows.mean(axis=1)
    chance = share[:, :1] * (1 - share[:, 1:]) + (1 - share[:, :1]) * share[:, 1:]
    kappas = 1 - (rows[..., 1:] != rows[..., :1]).mean(axis=1) / chance
    found = compare(agree(table)).ranking[1].difference
    expected = np.quantile(kappas[:, 1] - kappas[:, 0], [0.025, 0.975])
    assert (found.low, found.high) == pytest.approx(expected, abs=0.008)


def test_the_cheapest_judge_that_would_pass_the_gate_is_named():
    table = judges(3000, big=0.05, tiny=0.2)
    table["judge_small"] = table["judge_big"] ^ (table.index % 500 == 0)
    table["judge_big"] ^= table.index % 750 == 1
    found = compare(agree(table), costs={"judge_big": 9, "judge_small": 1, "judge_tiny": 0.1})
    assert (found.best.name, found.cheapest.name) == ("judge_big", "judge_small")
    assert [one.worse for one in found.ranking] == [False, False, True]
    assert repr(found).startswith("Use judge_small: it is the cheapest")
    assert "TNR" in repr(found)


def test_a_cheap_judge_that_is_only_not_shown_worse_is_not_recommended():
    table = judges(80, big=0.05)
    table["judge_cheap"] = table["judge_big"] ^ table.index.isin([0, 1, 2, 3, 4])
    table.loc[[5, 6], "judge_big"] = ~table.loc[[5, 6], "human"]
    results = agree(table)
    found = compare(results, costs={"judge_big": 3, "judge_cheap": 0.1})
    assert gate(results["judge_cheap"], results["judge_big"]).verdict == "inconclusive"
    assert [one.name for one in found.not_worse] == ["judge_big", "judge_cheap"]
    assert found.cheapest.name == "judge_big"
    first = repr(found).splitlines()[0]
    assert "too few to tell whether judge_cheap" in first
    assert "sample --swap" in first
    assert "--judge judge_cheap --baseline judge_big" in repr(found)
    assert "Below the floor of 0.99" in repr(compare(results, min_kappa=0.99)).splitlines()[0]


def test_where_none_would_pass_there_is_no_choice_and_no_saving():
    results = agree(judges(60, a=0.3, b=0.3))
    for dear, cheap in (("judge_a", "judge_b"), ("judge_b", "judge_a")):
        found = compare(results, costs={dear: 3, cheap: 0.1}, min_kappa=0.9)
        assert (found.choice, found.cheapest.name) == (None, dear)


def test_candidates_are_held_to_the_judge_in_use_even_when_it_is_retiring():
    results = agree(judges(4000, best=0.02, old=0.12, cheap=0.11))
    costs = {"judge_best": 9, "judge_old": 0.5, "judge_cheap": 1}
    assert compare(results, costs=costs).choice.name == "judge_best"
    assert compare(results, costs=costs, baseline="judge_old").choice.name == "judge_old"
    found = compare(results, costs=costs, baseline="judge_old", exclude="judge_old")
    assert found.choice.name == "judge_cheap"
    with pytest.raises(InputError, match="exclude"):
        compare(results, exclude="judge_odl")


def test_of_ten_equal_judges_none_is_marked_worse():
    equals = dict.fromkeys("abcdefghij", 0.15)
    runs = [compare(agree(judges(150, seed, **equals))).ranking for seed in range(4)]
    assert not any(one.worse for ranking in runs for one in ranking)
    assert any(one.difference and one.difference.high < 0 for ranking in runs for one in ranking)


def test_skipping_a_few_hard_cases_gains_nothing():
    table = judges(400, steady=0.09, shy=0.09).astype(object)
    table.loc[table.index[table["judge_shy"] != table["human"]][:19], "judge_shy"] = None
    results = agree(table)
    assert results["judge_shy"].kappa.value > results["judge_steady"].kappa.value
    assert compare(results).best.name == "judge_steady"
    assert "judge_steady ranks first" in repr(results)


def test_few_labels_are_said_to_be_too_few():
    assert "too few to tell" in repr(compare(agree(judges(30, a=0.05, b=0.1))))


def test_a_judge_that_skips_its_hard_cases_is_not_the_best():
    table = judges(300, steady=0.05, shy=0.3).astype(object)
    table.loc[table["judge_shy"] != table["human"], "judge_shy"] = None
    found = compare(agree(table), costs={"judge_steady": 2, "judge_shy": 1})
    assert found.best.name == found.cheapest.name == "judge_steady"


def test_judges_with_different_labels_are_not_compared():
    with pytest.raises(InputError, match="same cases"):
        compare(agree(judges(50, a=0.1)), agree(judges(50, seed=1, b=0.1)))


def test_live_judges_are_compared_with_their_cost_even_from_the_lock(team):
    team.set(model="openai:gpt-6.2-sol")
    usage = team.run("accept", "--json").json["judges"][0]["usage"]
    # The list prices are $2 and $10 for a million tokens in and out, and a twentieth of that.
    price = (2 * usage["input_tokens"] + 10 * usage["output_tokens"]) / 1e6 / 200 * 1000
    team.git("clean", "-qfdx", ".calibrate")
    outcome = team.run("compare", "--model", "openai:gpt-6-luna", "--json")
    assert (outcome.code, outcome.calls) == (0, 200)
    costs = {judge["name"]: judge["usd_per_1000"] for judge in outcome.json["judges"]}
    expected = {"right (openai:gpt-6.2-sol)": price, "right (openai:gpt-6-luna)": price / 20}
    assert costs == pytest.approx(expected, rel=1e-4)
    assert outcome.json["comparisons"][0]["cheapest"] == "right (openai:gpt-6-luna)"


def test_prompts_are_compared(team):
    team.set("careless", criteria=CARELESS)
    assert "Use right" in team.run("compare").out


def test_a_judge_that_falls_behind_is_no_longer_called(team):
    team.set("careless", criteria=CARELESS)
    raced = team.run("compare", "--json")
    right, careless = raced.json["judges"]
    assert (right["dropped"], careless["dropped"], careless["verdict"]) == (False, True, None)
    assert raced.calls == 200 + careless["cases"] < 270
    full = team.run("compare", "--full", "--json")
    assert raced.calls + full.calls == 400
    assert (
        raced.json["comparisons"][0]["choice"] == full.json["comparisons"][0]["choice"] == "right"
    )


def test_a_spent_budget_drops_no_judge_and_recommends_none(team):
    team.set("other", criteria="The answer is correct.")
    outcome = team.run("compare", "--max-calls", 30, "--json")
    assert (outcome.code, outcome.json["comparisons"][0]["choice"]) == (3, None)
    assert not any(judge["dropped"] for judge in outcome.json["judges"])


def test_a_dry_run_prices_each_candidate_and_calls_nothing(team):
    team.run("accept")
    team.git("clean", "-qfdx", ".calibrate")
    outcome = team.run(
        "compare", "--model", "openai:new", "--prices", "openai:new=2,0", "--dry-run", "--json"
    )
    old, new = outcome.json["judges"]
    assert (outcome.calls, old["requests"], new["requests"]) == (0, 0, 200)
    assert new["cost_usd"] == pytest.approx(2 * new["input_tokens"] / 1e6)
    assert "openai:nwe" in team.run("compare", "--prices", "openai:nwe=1,1").err


def test_a_retiring_model_is_the_yardstick_and_is_not_recommended(team):
    outcome = team.run("compare", "--model", "openai:new", "--exclude", "openai:simulated")
    assert outcome.out.startswith("Use right (openai:new)")


def test_candidates_are_held_to_the_accepted_judge_and_not_to_an_edit_since(team):
    team.set(model="openai:gpt-6.2-sol")
    assert team.run("accept").code == 0
    team.set(criteria=LENIENT)
    (found,) = team.run("compare", "--model", "openai:gpt-6-luna", "--json").json["comparisons"]
    assert (found["baseline"], found["choice"]) == ("right (as accepted)", None)
    assert team.run("gate", "--model", "openai:gpt-6-luna").code == 1


def test_a_judge_of_two_criteria_is_chosen_only_if_it_would_pass_on_both():
    def judge(name, tone):
        def grade(case):
            return {"right": int(case.id) % 2 == 0, "tone": int(case.id) % tone == 0}

        return metric(grade, name=name)

    cases = [Case(id=str(n), actual_output=str(n)) for n in range(100)]
    rows = [(n, criterion, n % 2 == 0) for n in range(100) for criterion in ("right", "tone")]
    labels = pd.DataFrame(rows, columns=["id", "criterion", "label"])
    results = [
        calibrate_judge(judge(*one), cases, labels, repeats=1) for one in (("big", 2), ("small", 3))
    ]
    right, tone = compare(results, costs={"big": 3, "small": 1}, baseline="big")
    assert (right.choice.name, tone.choice.name) == ("big", "big")
    assert "fail on tone" in repr(right)
