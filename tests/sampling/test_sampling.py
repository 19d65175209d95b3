from collections import Counter

import numpy as np
import pytest

from benchmarks import sampling as simulated
from calibrate import InputError, agree
from calibrate.sampling.estimate import estimate
from calibrate.sampling.sample import sample
from tests.support.places import reference

# Sensitivity 54/60 and specificity 32/40; people pass 54/62 of its passes and 6/38 of its fails.
PEOPLE, JUDGE = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [54, 6, 8, 32], axis=1)
TRAFFIC = [1] * 800 + [0] * 200


@pytest.mark.parametrize(
    ("design", "rate"),
    [
        ("random", 0.8 * 54 / 62 + 0.2 * 6 / 38),
        ("by-verdict", 0.8 * 54 / 62 + 0.2 * 6 / 38),
        ("by-label", (0.8 + 0.8 - 1) / (0.9 + 0.8 - 1)),
        ("elsewhere", 6 / 7),
    ],
)
def test_each_design_gets_its_own_estimator(design, rate):
    found = estimate(agree(PEOPLE, JUDGE), TRAFFIC, design=design).pass_rate
    assert found.low < found.value == pytest.approx(rate)


@pytest.mark.parametrize(
    ("judge", "traffic", "design", "message"),
    [
        (JUDGE, TRAFFIC, None, "say how the labelled cases were chosen"),
        (JUDGE, TRAFFIC, "randm", "Did you mean 'random'"),
        (1 - JUDGE, TRAFFIC, "by-label", "no better than chance"),
        (JUDGE * 0 + 1, TRAFFIC, "random", "no labelled case is one that judge failed"),
        (JUDGE, None, "random", "no verdict on an unlabelled case"),
    ],
)
def test_what_cannot_be_known_is_refused(judge, traffic, design, message):
    with pytest.raises(InputError, match=message):
        estimate(agree(PEOPLE, judge), traffic, design=design)


def test_traffic_with_no_verdict_could_have_gone_either_way():
    result = agree(PEOPLE, JUDGE)
    whole = estimate(result, TRAFFIC, design="random").pass_rate
    holed = estimate(result, TRAFFIC + [None] * 1000, design="random")
    assert (holed.pass_rate.low, holed.pass_rate.high) == pytest.approx(
        (whole.low / 2, whole.high / 2 + 0.5)
    )
    assert holed.doubts


def test_a_rating_scale_needs_its_pass_mark():
    result, traffic = agree(2 + 2 * PEOPLE, 3 + 2 * JUDGE), [3 + 2 * x for x in TRAFFIC]
    with pytest.raises(InputError, match="--pass-at"):
        estimate(result, traffic, design="random")
    found = estimate(result, traffic, design="by-label", pass_at=4)
    assert found.pass_rate.value == pytest.approx(6 / 7)


@pytest.mark.heavy
@pytest.mark.parametrize("design", simulated.DESIGNS)
def test_the_interval_covers(design):
    assert simulated.coverage(300, design, 0.9, traffic=2000)[0] >= 0.93


@pytest.mark.heavy
def test_the_interval_covers_on_subsamples_of_nq301():
    found = simulated.subsamples(80, reference("data/nq301"))
    assert np.mean([judge["coverage"] for judge in found.values()]) >= 0.93


@pytest.mark.heavy
def test_a_sample_saves_labels_without_bias():
    found = simulated.savings(150, 0.85)
    assert found["saved"] >= 0.35
    assert found["coverage"] >= 0.93
    assert abs(found["bias"]) < 0.02


POOL = {f"c{i}": [[1, 1], [0, 0], [1, 0]][(i >= 810) + (i >= 970)] for i in range(980)}


def test_the_weights_restore_the_pool_and_any_beginning_is_balanced():
    queue = sample(verdicts=POOL, size=70)
    assert {one.verdict: one.labels for one in queue.strata} == {
        "always pass": 45,
        "always fail": 20,
        "unstable": 5,
    }
    passing = sum(pick.weight for pick in queue.cases if POOL[pick.id] == [1, 1])
    assert passing / 70 == pytest.approx(810 / 980, abs=1e-5)
    assert len({pick.stratum for pick in queue.cases[:3]}) == 3
    assert max(Counter(pick.stratum for pick in queue.cases[:35]).values()) in (22, 23, 24)


def test_the_seed_alone_decides_the_sample():
    backwards = dict(reversed(POOL.items()))
    assert sample(verdicts=POOL).cases == sample(verdicts=backwards).cases
    assert sample(verdicts=POOL).cases != sample(verdicts=POOL, seed=1).cases


def test_a_second_round_takes_new_cases_and_still_weighs_the_whole_pool():
    first = sample(verdicts=POOL, size=70).cases
    labels = [{**vars(pick), "label": POOL[pick.id][0]} for pick in first]
    second = sample(agree(labels, POOL), size=70)
    assert not {pick.id for pick in first} & {pick.id for pick in second.cases}
    assert sorted(one.share * 980 for one in second.strata) == pytest.approx([10, 160, 810])


def test_that_many_more_labels_do_settle_the_floor():
    times = 1 + sample(agree(PEOPLE, JUDGE)).labels_needed / 100

    def low(copies):
        return agree(PEOPLE.repeat(copies), JUDGE.repeat(copies)).kappa.low

    assert low(int(times)) < 0.6 < low(int(times) + 1)
    assert sample(agree(PEOPLE, JUDGE), min_kappa=0.3).labels_needed == 0
    assert sample(agree(PEOPLE, JUDGE), min_kappa=0.705).labels_needed is None
