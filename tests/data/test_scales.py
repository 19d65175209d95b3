"""Labels and recorded verdicts, put on a scale."""

import pytest
from sklearn.metrics import cohen_kappa_score

from calibrate import InputError, agree
from calibrate.data.verdicts import write_verdicts
from tests.support.sheets import saved


@pytest.mark.parametrize(
    ("labels", "scale"),
    [
        (["Yes", "no", "N/A"], "binary"),
        (["2", "4,5", "3"], "1-5"),
        ([0, 7, 3], "0-10"),
        (["A", "b", "tie"], "pairwise"),
        (["spam", "Ham", "ham"], "Ham,spam"),
    ],
)
def test_the_scale_is_inferred_from_the_labels(labels, scale):
    assert str(agree(labels, labels).scale) == scale


def test_a_word_among_numbers_does_not_become_a_class():
    with pytest.raises(InputError, match="row 3: unknown label 'four'"):
        agree([2, 3, "four"], [2, 3, 4])


def test_scores_are_cut_and_what_is_no_score_is_an_error():
    result = agree([1, 1, 0, 0, 1], ["0,9", "０．６", 0.55, 0.1, "timeout"], threshold=0.58)
    assert (result.kappa.value, result.auc, result.errors) == (1, 1, 1)


def test_a_class_that_only_the_judge_uses_is_a_disagreement_unless_the_scale_is_declared():
    people, judge = ["x", "y", "x", "y"], ["x", "y", "z", "y"]
    assert agree(people, judge).kappa.value == pytest.approx(cohen_kappa_score(people, judge))
    assert agree(people, judge, scale="x,y").errors == 1


def test_a_judge_on_another_scale_gets_no_kappa():
    with pytest.raises(InputError, match=r"gave '4', '2'.* people gave pass or fail"):
        agree(["pass", "fail"], [4, 2])


def test_saved_verdicts_read_back_the_same(tmp_path):
    labels = {"=a": 1, "b": -1, "c": 0}
    rows = "id,repeat,verdict,reason\n=a,0,1,=SUM(A1)\n=a,1,,\nb,0,-1,\nb,1,0,\nc,0,0,\nc,1,0,\n"
    first = agree(labels, saved("v.csv", rows))
    write_verdicts(tmp_path / "out.csv", [("tone", first.verdicts)])
    again = agree(labels, "out.csv")
    assert (again.kappa, again.errors, again.jitter.flip_rate) == (
        first.kappa,
        1,
        first.jitter.flip_rate,
    )
    assert ",=" not in (tmp_path / "out.csv").read_text("utf-8")
