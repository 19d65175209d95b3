"""What must hold of any ratings."""

import random
from itertools import combinations

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from calibrate import agree

level = st.integers(1, 5)
pairs = st.lists(st.tuples(level, level), min_size=3, max_size=40).filter(
    lambda rows: len({label for label, _ in rows}) > 1
)
several = st.lists(level, min_size=1, max_size=4)
panels = st.lists(st.tuples(several, several), min_size=3, max_size=25).filter(
    lambda rows: len({label for labels, _ in rows for label in labels}) > 1
)
weightings = st.sampled_from(["none", "linear", "quadratic"])


def sides(rows):
    return [list(side) for side in zip(*rows, strict=True)]


def by_scikit_learn(people, judge, weights, **more):
    named = None if weights == "none" else weights
    return metrics.cohen_kappa_score(people, judge, labels=range(1, 6), weights=named, **more)


@given(pairs, weightings)
def test_one_call_and_one_annotator_give_scikit_learns_figures(rows, weights):
    people, judge = sides(rows)
    result = agree(people, judge, scale="1-5", weights=weights)
    assert result.kappa.value == pytest.approx(by_scikit_learn(people, judge, weights))
    assert result.agreement.value == pytest.approx(metrics.accuracy_score(people, judge))
    assert (
        result.confusion.tolist()
        == metrics.confusion_matrix(people, judge, labels=range(1, 6)).tolist()
    )
    expected = metrics.precision_recall_fscore_support(
        people, judge, labels=range(1, 6), zero_division=np.nan
    )
    found = np.array([[c.precision, c.recall] for c in result.classes.values()], float)
    np.testing.assert_allclose(found.T, expected[:2])


@given(panels, weightings)
def test_kappa_is_that_of_every_label_against_every_call_with_cases_weighing_the_same(
    rows, weights
):
    crossed = [(a, b, 1 / len(ours) / len(its)) for ours, its in rows for a in ours for b in its]
    people, judge, weight = sides(crossed)
    kappa = agree(*sides(rows), scale="1-5", weights=weights).kappa
    assert kappa.value == pytest.approx(
        by_scikit_learn(people, judge, weights, sample_weight=weight), abs=1e-9
    )
    assert -1 - 1e-9 <= kappa.low <= kappa.value <= kappa.high <= 1


@given(panels, st.integers())
def test_the_order_of_rows_changes_nothing(rows, seed):
    def figures(shuffle):
        tables = []
        for side, rater in ((0, "annotator"), (1, "repeat")):
            long = [(i, i % 7, n, v) for i, row in enumerate(rows) for n, v in enumerate(row[side])]
            shuffle(long)
            tables.append(pd.DataFrame(long, columns=["case_id", "group", rater, "label"]))
        result = agree(*tables, scale="1-5")
        return [*vars(result.kappa).values(), *vars(result.agreement).values()]

    assert figures(random.Random(seed).shuffle) == pytest.approx(figures(len), abs=1e-9)


@given(pairs, st.permutations("vwxyz"))
def test_renaming_classes_or_reversing_a_scale_changes_no_kappa(rows, names):
    people, judge = sides(rows)
    renamed = ([names[v - 1] for v in side] for side in (people, judge))
    plain = agree(people, judge, scale="1-5", weights="none").kappa.value
    assert agree(*renamed, scale="v,w,x,y,z").kappa.value == pytest.approx(plain)
    reversed_ = ([6 - v for v in side] for side in (people, judge))
    quadratic = agree(people, judge, scale="1-5").kappa.value
    assert agree(*reversed_, scale="1-5").kappa.value == pytest.approx(quadratic)


@given(panels)
def test_jitter_is_what_its_definitions_say(rows):
    repeated = [calls for _, calls in rows if len(calls) > 1]
    assume(len({call for calls in repeated for call in calls}) > 1)
    jitter = agree(*sides(rows), scale="1-5").jitter
    differ = [np.mean([a != b for a, b in combinations(calls, 2)]) for calls in repeated]
    assert jitter.flip_rate == pytest.approx(np.mean(differ))
    assert jitter.unstable_share == pytest.approx(np.mean([len(set(c)) > 1 for c in repeated]))
    assert jitter.score_sd == pytest.approx(np.mean([np.std(c, ddof=1) for c in repeated]))
    padded = np.array([calls + [np.nan] * (4 - len(calls)) for calls in repeated]).T
    assert jitter.alpha == pytest.approx(
        krippendorff.alpha(padded, level_of_measurement="interval"), abs=1e-9
    )


@given(
    st.lists(
        st.tuples(st.booleans(), st.lists(st.booleans(), min_size=5, max_size=5)),
        min_size=4,
        max_size=20,
    )
)
def test_a_votes_kappa_is_that_of_every_way_to_choose_its_voters(rows):
    assume(len({label for label, _ in rows}) > 1)
    found = agree(*sides(rows)).jitter.vote_kappa
    for voters in (3, 5):
        votes = [
            (label, sum(some) > voters / 2)
            for label, calls in rows
            for some in combinations(calls, voters)
        ]
        assert found[voters] == pytest.approx(metrics.cohen_kappa_score(*sides(votes)), abs=1e-9)


@given(pairs, st.lists(level, min_size=1, max_size=3))
def test_filling_unanswered_cases_gives_the_true_extremes(rows, unanswered):
    people, judge = sides(rows)
    result = agree(people + unanswered, judge + [None] * len(unanswered), scale="1-5")
    labels = np.array(people + unanswered)
    fills = np.indices([5] * len(unanswered)).reshape(len(unanswered), -1).T + 1
    kappas = [
        1 - ((labels - calls) ** 2).mean() / (np.subtract.outer(labels, calls) ** 2).mean()
        for calls in (np.r_[judge, fill] for fill in fills)
    ]
    assert result.kappa_range == pytest.approx((min(kappas), max(kappas)), abs=1e-9)


def test_correlations_and_auc_are_scipys_and_scikit_learns():
    rng = np.random.default_rng(3)
    people = rng.integers(1, 6, (80, 3))
    judge = (people.mean(axis=1) + rng.normal(0, 1, 80)).clip(1, 5).round(2)
    linked, mean = agree(people.tolist(), judge).association, people.mean(axis=1)
    expected = [
        test(mean, judge).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)
    ]
    assert [linked.pearson, linked.spearman, linked.kendall] == pytest.approx(expected)
    assert linked.mae == pytest.approx(metrics.mean_absolute_error(mean, judge))
    passed, scores = mean > 3, (judge - 1) / 4
    assert agree(passed, scores).auc == pytest.approx(metrics.roc_auc_score(passed, scores))


def test_the_interval_of_agreement_is_clopper_pearsons():
    found = agree([1] * 25 + [0] * 25, [1] * 32 + [0] * 18).agreement
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(43, 50).proportion_ci(), abs=0.01
    )


def test_copies_within_a_group_add_no_certainty():
    table = pd.DataFrame(
        {"human": [1, 0] * 30, "judge": [1, 0] * 24 + [0, 1] * 6, "group": range(60)}
    )
    once, tenfold = agree(table).kappa, agree(pd.concat([table] * 10, ignore_index=True)).kappa
    assert tenfold.high - tenfold.low == pytest.approx(once.high - once.low, rel=0.15)
