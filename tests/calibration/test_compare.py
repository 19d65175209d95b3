import numpy as np
import pandas as pd
import pytest

from calibrate import InputError, agree, compare
from tests.support.team import CARELESS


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


def test_the_cheapest_judge_not_shown_worse_is_named():
    table = judges(3000, big=0.05, tiny=0.2)
    table["judge_small"] = table["judge_big"] ^ (table.index % 500 == 0)
    table["judge_big"] ^= table.index % 750 == 1
    found = compare(agree(table), costs={"judge_big": 9, "judge_small": 1, "judge_tiny": 0.1})
    assert (found.best.name, found.cheapest.name) == ("judge_big", "judge_small")
    assert [one.worse for one in found.ranking] == [False, False, True]
    assert "too few" not in repr(found)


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
