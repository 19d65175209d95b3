"""Inputs on which the usual libraries, used in the usual way, mislead."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from calibrate import agree, gate
from calibrate.stats.kappa import Distance
from calibrate.stats.reliability import fleiss_kappa, gwet_ac
from tests.support.tables import KRIPPENDORFF, from_table, shares, table

PEOPLE, JUDGE = [1, 1, 2, 2, 5, 5], [1, 2, 2, 5, 5, 2]


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def krippendorffs_cases():
    return [[None if v == "." else int(v) for v in case] for case in KRIPPENDORFF]


def test_weights_come_from_the_scale_not_from_the_labels_that_occur():
    assert cohen_kappa_score(PEOPLE, JUDGE, weights="quadratic") == close(0.571429)
    assert agree(PEOPLE, JUDGE).kappa.value == close(0.412371)


def test_named_levels_keep_their_declared_order():
    names = {1: "low", 2: "medium", 5: "high"}
    people, judge = ([names[v] for v in side] for side in (PEOPLE, JUDGE))
    assert cohen_kappa_score(people, judge, weights="quadratic") == close(0)
    assert agree(people, judge, scale="low<medium<high").kappa.value == close(0.571429)


def test_errored_verdicts_are_counted_not_dropped():
    result = agree(["pass", "fail", "pass", "fail"], ["pass", "fail", "ERROR", "ERROR"])
    assert (result.errors, result.unanswered, result.kappa_range) == (2, 2, (0, 1))
    assert gate(result).verdict == "inconclusive"


def test_two_constant_raters_have_no_kappa_or_alpha_and_do_not_pass():
    result = agree([["pass", "pass"]] * 20, [["pass", "pass"]] * 20)
    assert result.kappa.value is result.human_kappa.value is result.jitter.alpha is None
    assert gate(result).verdict == "inconclusive"


def test_a_constant_judge_fails_but_constant_labels_are_missing_evidence():
    varied, constant = ["pass", "fail"] * 10, ["pass"] * 20
    assert agree(varied, constant).kappa.value == 0
    assert gate(agree(varied, constant)).verdict == "fail"
    assert agree(constant, varied).kappa.value is None
    assert gate(agree(constant, varied)).verdict == "inconclusive"


def test_a_flattering_ac1_does_not_pass_the_gate():
    result = agree(["pass"] * 95 + ["fail"] * 5, ["pass"] * 100)
    assert result.ac1 == pytest.approx(0.947, abs=5e-4)
    assert gate(result).verdict == "fail"


def test_perfect_agreement_still_has_an_interval():
    kappa = agree(["pass", "fail"] * 10, ["pass", "fail"] * 10).kappa
    assert 0.4 < kappa.low < 0.9 < kappa.high == kappa.value == 1


def test_alpha_takes_its_metric_from_the_scale_and_its_raters_from_the_table():
    cases, verdicts = krippendorffs_cases(), [1] * 12
    assert agree(cases, verdicts, scale="1,2,3,4,5").reference.alpha == close({"nominal": 0.743421})
    # Gwet's "ordinal" weights would give 0.833638.
    assert agree(cases, verdicts).reference.alpha == close(
        {"ordinal": 0.815388, "interval": 0.849107}
    )


def test_a_missing_rating_is_not_a_category():
    cases = [[np.nan if v is None else v for v in case] for case in krippendorffs_cases()]
    labels = agree(cases, [1] * 12).reference.independent
    assert gwet_ac(labels, Distance.unweighted(np.arange(1.0, 6)))[0] == close(0.775444)


def test_the_headline_is_cohens_kappa_not_fleiss():
    people, judge = from_table(table("20 5 / 10 15"))
    assert agree(people, judge).kappa.value == close(0.4)
    assert fleiss_kappa(shares(list(zip(people, judge, strict=True))), np.arange(2.0)) == close(
        0.393939
    )


def test_fleiss_kappa_takes_unequal_numbers_of_raters():
    # Agreement, by rating: (2 + 2 + 1) / 7. Chance: (4/7)^2 + (3/7)^2.
    expected = (5 / 7 - 25 / 49) / (1 - 25 / 49)
    assert fleiss_kappa(shares(["00", "11", "001"]), np.arange(2.0)) == close(expected)


def test_icc_against_people_does_not_forgive_a_constant_bias():
    people = [1, 2, 3, 4] * 10
    result = agree(people, [label + 1 for label in people])
    assert result.association.pearson == close(1)
    variance = np.var(people, ddof=1)
    assert result.icc == close(variance / (variance + 0.5))
