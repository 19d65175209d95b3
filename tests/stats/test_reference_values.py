"""Published figures, each also reproduced by another package."""

import numpy as np
import pytest

from calibrate import agree
from calibrate.stats.kappa import Distance
from calibrate.stats.reliability import fleiss_kappa, gwet_ac, icc, krippendorff_alpha
from calibrate.stats.table import cohen_kappa
from tests.support.tables import KRIPPENDORFF, from_table, shares, table


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def test_cohen_1968():
    counts = table("88 14 18 / 10 40 10 / 2 6 12")
    assert agree(*from_table(counts), weights="none").kappa.value == close(0.491525)
    assert cohen_kappa(counts, table("0 1 3 / 1 0 6 / 3 6 0"))[0] == close(0.347826)


def test_fleiss_cohen_and_everitt_1969():
    assert cohen_kappa(table("106 10 4 / 22 28 10 / 2 12 6")) == close((0.428571, 0.053711))


@pytest.mark.parametrize(
    ("weights", "kappa"), [("none", 0.472789), ("linear", 0.568399), ("quadratic", 0.671371)]
)
def test_boyd_1982(weights, kappa):
    counts = table("21 12 0 0 / 4 17 1 0 / 3 9 15 2 / 0 0 0 1")
    assert agree(*from_table(counts), scale="0-3", weights=weights).kappa.value == close(kappa)


def test_gwet_2008():
    result = agree(*from_table(table("118 5 / 2 0")))
    assert (result.kappa.value, result.ac1) == close((-0.023392, 0.940776))


def test_fleiss_1971():
    subjects = """444444 222555 233335 555555 222444 113333 333355 113334 114444 555555 144444
        124444 222333 144444 224445 333335 111455 111112 224444 133555 555555 244444 224555
        114444 144445 222224 111155 224444 133333 555555""".split()  # noqa: SIM905
    assert fleiss_kappa(shares(subjects), np.arange(1.0, 6)) == close(0.430245)
    result = agree(list(map(list, subjects)), [row[0] for row in subjects], weights="none")
    assert result.human_kappa.value == close(0.430245)


@pytest.mark.parametrize(
    ("measurement", "alpha"),
    [("nominal", 0.743421), ("ordinal", 0.815388), ("interval", 0.849107), ("ratio", 0.797403)],
)
def test_krippendorff_2011(measurement, alpha):
    assert krippendorff_alpha(shares(KRIPPENDORFF), measurement) == close(alpha)


def test_gwet_2014():
    levels = np.arange(1.0, 6)
    ac1, error = gwet_ac(shares(KRIPPENDORFF), Distance.unweighted(levels))
    assert (ac1, round(error, 5)) == close((0.775444, 0.14295))
    assert gwet_ac(shares(KRIPPENDORFF), Distance.quadratic(levels))[0] == close(0.914001)


def test_shrout_and_fleiss_1979():
    found = icc(table("9 2 5 8 / 6 1 3 2 / 8 4 6 8 / 7 1 2 6 / 10 5 6 9 / 6 2 4 7"))
    assert found == close(0.289764)


@pytest.mark.parametrize(
    ("counts", "kappa", "bounds", "within"),
    [("5 0 / 0 45", 1.0, (0.614, 1.0), 0.03), ("8 2 / 3 87", 0.734, (0.429, 0.911), 0.02)],
)
def test_intervals_from_an_independent_implementation(counts, kappa, bounds, within):
    found = agree(*from_table(table(counts))).kappa
    assert found.value == pytest.approx(kappa, abs=5e-4)
    assert (found.low, found.high) == pytest.approx(bounds, abs=within)
