import numpy as np
import pytest

from benchmarks import tuning as simulated
from calibrate import Case, InputError, agree
from calibrate.tuning.tune import tune
from tests.support.places import reference


@pytest.mark.parametrize(
    ("name", "criterion", "better", "hopeless"),
    [
        ("stories", "relevance", ["davinci", "davinci-persona"], ["curie"]),
        ("hanna", "relevance", ["ChatGPT/p3"], []),
        ("hanna", "engagement", ["ChatGPT/p1"], []),
    ],
)
def test_cuts_raise_the_held_out_kappa_of_recorded_judges(name, criterion, better, hopeless):
    folder = reference(f"data/{name}")
    files = folder / "human.csv", folder / "judges.csv"
    results = agree(
        *files, cases=folder / "cases.jsonl", criterion=criterion, judge=better + hopeless
    )
    for result in results:
        found = tune(result)
        assert found.improved == (found.gain.difference.value >= 0.1) == (result.name in better)


def test_the_threshold_moves_to_where_people_draw_the_line():
    scores = np.random.default_rng(0).random(300).round(2)
    found = tune(agree(scores > 0.8, scores))
    assert found.threshold == pytest.approx(0.8, abs=0.02)
    assert agree(scores > 0.8, scores, threshold=found.threshold).kappa.value == 1


def test_a_threshold_on_scores_of_harm_is_given_in_the_files_own_terms():
    harm = np.random.default_rng(0).random(300).round(2)
    toxic = np.where(harm > 0.8, "yes", "no")
    threshold = tune(agree(toxic, harm, pass_label="no")).threshold
    assert agree(toxic, harm, pass_label="no", threshold=threshold).kappa.value == 1


def test_a_group_is_never_scored_by_a_cut_fitted_on_it():
    group = np.arange(8).repeat(25)
    people, scores = np.isin(group, [1, 4, 7]), 0.6 + group / 25
    cases = [Case(id=str(i), metadata={"group": int(g)}) for i, g in enumerate(group)]
    assert tune(agree(people, scores)).improved
    assert tune(agree(people, scores, cases=cases)).gain.after.value < 0


def test_scores_become_the_true_chance_of_a_pass():
    rng = np.random.default_rng(0)
    scores = rng.random(4000).round(2)
    found = tune(agree(rng.random(4000) < scores**3, scores))
    by_method = {one.method: one for one in found.calibrations}
    assert found.chance(np.array([0.3, 0.6, 0.9])) == pytest.approx([0.027, 0.216, 0.729], abs=0.06)
    # For a uniform score s: E[s - s^3] = 1/4, and E[s^3 (1 - s^3)] = 3/28.
    assert by_method["raw"].ece == pytest.approx(1 / 4, abs=0.02)
    assert found.chance.brier.low < 3 / 28 < found.chance.brier.high
    assert found.chance.ece < 0.03


def test_the_band_to_review_is_where_the_score_says_nothing():
    rng = np.random.default_rng(0)
    scores = rng.random(1000).round(3)
    people = np.where(abs(scores - 0.5) < 0.13, rng.random(1000) < 0.5, scores > 0.5)
    band = tune(agree(people, scores), target=0.99).band
    assert band.low <= 0.38
    assert band.high >= 0.62
    assert band.coverage == pytest.approx(0.7, abs=0.02)


def judges(errors, n=600):
    rng = np.random.default_rng(0)
    people = rng.random(n) < 0.5
    wrong = {name: rng.random(n) < error for name, error in errors.items()}
    table = {"id": np.tile(range(n), len(errors)), "judge": np.repeat(list(errors), n)}
    table["verdict"] = np.concatenate([people ^ flips for flips in wrong.values()])
    return agree(dict(enumerate(people)), table)


def test_three_independent_judges_vote_as_the_binomial_says():
    (found,) = tune(judges({"j1": 0.2, "j2": 0.2, "j3": 0.2, "coin": 0.5})).panels
    assert found.best.judges == ["j1", "j2", "j3"]
    assert found.best.kappa.low < 1 - 2 * (3 * 0.2**2 * 0.8 + 0.2**3) < found.best.kappa.high


def test_a_panel_stays_within_its_cost():
    results = judges({"dear": 0.02, "j1": 0.2, "j2": 0.2, "j3": 0.2})
    costs = {"dear": 1, "j1": 0.1, "j2": 0.1, "j3": 0.1}
    assert tune(results, costs=costs).panels[0].best.judges == ["dear"]
    assert tune(results, costs=costs, max_panel_cost=0.3).panels[0].best.judges == [
        "j1",
        "j2",
        "j3",
    ]
    with pytest.raises(InputError, match=r"the cheapest is 0\.1"):
        tune(results, costs=costs, max_panel_cost=0.01)


@pytest.mark.parametrize("ordinal", [False, True])
def test_no_gain_is_claimed_on_noise(ordinal):
    assert simulated.tune_claims(4, 100, signal=0, ordinal=ordinal) == 0


@pytest.mark.heavy
def test_neither_tune_nor_align_claims_a_gain_on_noise_more_than_one_time_in_twenty():
    assert simulated.tune_claims(60, 100, signal=0, ordinal=True) <= 0.05
    assert simulated.align_claims(40, 100, 0.5, 0.5) <= 0.05


def test_too_few_cases_are_refused():
    with pytest.raises(InputError, match="needs 20 labelled cases"):
        tune(agree([1, 0] * 5, [0.9, 0.6] * 5))
