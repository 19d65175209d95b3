import numpy as np
import pytest
from scipy.stats import ttest_1samp

from calibrate import Case, agree, alt_test, probe, tune


def test_a_band_is_offered_only_when_its_lower_bound_reaches_the_target():
    def tuned(cases):
        scores = np.linspace(0, 1, cases).round(3)
        return tune(
            agree((scores > 0.5) ^ (abs(scores - 0.5) < 0.08) & (np.arange(cases) % 2 > 0), scores)
        )

    few, many = tuned(60), tuned(600)
    assert few.band is None
    assert few.agreement.value < 0.95 < max(band.agreement.value for band in few.bands)
    assert many.band.agreement.low >= 0.95


def test_copies_of_a_case_in_one_group_add_no_evidence_to_the_annotator_test():
    labels = np.tile(np.arange(40) % 2, (3, 1)).T
    verdicts = labels[:, 0] ^ (np.arange(40) < 6)
    cases = [Case(id=str(n), input=str(n), metadata={"group": n // 5}) for n in range(200)]
    copied = labels.repeat(5, axis=0), verdicts.repeat(5)
    expected = ttest_1samp(np.arange(40) < 6, 0.2, alternative="less").pvalue
    assert alt_test(agree(*copied, cases=cases)).annotators[0].p == pytest.approx(expected)
    assert alt_test(agree(*copied)).annotators[0].p < 0.05 < expected


@pytest.mark.parametrize(("slips", "noisy"), [(0.15, False), (0.27, True)])
def test_a_perfect_judge_beats_human_agreement_and_hopeless_labels_are_named(slips, noisy):
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.5
    result = agree(truth[:, None] ^ (rng.random((2000, 2)) < slips), truth)[0]
    assert result.human_kappa.value < 0.6
    assert result.reference.best_possible.value == pytest.approx(1 - 2 * slips, abs=0.04)
    assert ("noisy_labels" in result.to_dict()["note_codes"]) == noisy


def test_the_next_step_is_one_that_applies_to_the_judge():
    labels = np.arange(60) % 2 == 0
    said = labels ^ (np.arange(60) < 14)
    plain, scored = agree(labels, said), agree(labels, said * 0.6 + 0.2)
    assert "calibrate tune" in probe(scored).recommendation
    for advice in (probe(plain), tune(plain), tune(scored)):
        assert "Read its 14 disagreements" in advice.recommendation
        assert "calibrate tune" not in advice.recommendation
        assert "align" not in advice.recommendation
    assert "Brier" not in repr(tune(agree(labels, np.column_stack([said, said]))))
