import pytest
from matplotlib.figure import Figure

from calibrate import InputError, agree, compare, estimate, gate, probe, sample, tune
from tests.support.browser import HOSTILE
from tests.support.reports import known


def axes():
    return Figure().add_subplot()


def test_the_kappa_chart_marks_the_estimate_and_the_floor_on_the_given_axes():
    ax = axes()
    result = agree(["pass", "fail", "pass", "fail"], ["pass", "fail", "fail", "fail"])
    assert result.plot(ax=ax) is ax
    drawn = [list(line.get_xdata()) for line in ax.lines]
    assert [0.5] in drawn
    assert [0.6, 0.6] in drawn


@pytest.mark.parametrize("threshold", [0.15, 0.5, 0.7, 0.73, 0.9, 1.0])
def test_each_score_is_drawn_on_its_side_of_the_threshold(threshold):
    bars = known(threshold=threshold).plot("scores", axes()).patches
    heights = [bar.get_height() for bar in bars]
    passing = sum(abs(bar.get_height()) for bar in bars if bar.get_x() > threshold)
    assert (sum(heights), sum(map(abs, heights))) == (0, 100)
    assert passing == sum(
        n for score, n in {0.9: 45, 0.7: 15, 0.2: 5}.items() if score >= threshold
    )


def test_the_jitter_map_has_a_row_for_each_case_that_flips():
    result = agree({"$a^$": 1, "b": 0}, {"$a^$": ["pass", "fail", None], "b": ["fail"] * 3})
    ax = result.plot("jitter", axes())
    ax.figure.draw_without_rendering()
    assert len(ax.get_yticklabels()) == 1
    assert [text.get_text() for text in ax.texts] == ["1", "0", "×"]


def test_an_unknown_chart_names_those_on_offer():
    with pytest.raises(InputError, match="'kappa', 'confusion', 'scores'"):
        known().plot("pie")


def test_a_frame_has_a_row_for_each_case_or_for_each_judge():
    frame = known().to_frame()
    assert (len(frame), frame.disagrees.sum()) == (100, 20)
    assert frame.score.mean() == pytest.approx(0.555)
    assert frame.groupby(["label", "verdict"]).size()["fail", "pass"] == 15
    table = {"human": [1, 0, 1, 0], "judge_a": [1, 0, 1, 0], "judge_b": [1, 0, 0, 0]}
    assert agree(table).to_frame().set_index("name").kappa.to_dict() == {
        "judge_a": 1,
        "judge_b": 0.5,
    }


def test_a_display_has_no_script_and_keeps_text_as_text():
    cases = [{"id": text, "actual_output": text} for text in HOSTILE[:2]]
    shown = agree([1, 0], [[0, 0, 1], [1, 1, 0]], cases=cases)._repr_html_()
    assert "&lt;img src=x" in shown
    assert "<script" not in shown
    assert "<img src=x" not in shown


@pytest.mark.parametrize(
    ("make", "chart", "rows"),
    [
        (lambda result: gate(result, baseline=result), "kappa", 1),
        (lambda result: compare(result, result), "kappa", 2),
        (probe, "probes", 1),
        (tune, "reliability", 1),
        (lambda result: tune([result, result]), "kappa", 2),
        (lambda result: estimate(result, [0.9, 0.1] * 20, design="random"), "pass_rate", 1),
        (lambda _: sample(agree({0: 1, 1: 0}, dict(enumerate([1, 0] * 5)))), "strata", 8),
    ],
)
def test_each_kind_of_result_has_a_chart_and_a_frame(make, chart, rows):
    result = make(known())
    assert result.plot(chart, axes()).has_data()
    assert len(result.to_frame()) == rows
