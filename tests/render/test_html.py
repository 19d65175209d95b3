from pathlib import Path

import pytest

from calibrate import agree, compare
from calibrate.render.view import view_of
from tests.support.commands import command
from tests.support.reports import known, listed, words


def test_the_verdict_comes_first_and_the_figures_are_right():
    known().to_html("report.html")
    page = words()
    assert page.index("the same verdict as the label 80% of the time") < page.index("Kappa 0.60")
    assert "“pass” to 30% of the cases labelled “fail”, and “fail” to 10%" in page
    assert "pass 45 5 90% fail 15 35 70%" in page
    assert "threshold 0.5" in page
    assert len(listed()[0]) == 20


@pytest.mark.parametrize(
    ("verdicts", "tone", "badge"),
    [
        ("pf" * 50, "pass", "Reliable"),
        ("pf" * 42 + "fp" * 8, "unsure", "Likely reliable"),
        ("pf" * 38 + "fp" * 12, "fail", "Doubtful"),
        ("pp" * 50, "fail", "Unreliable"),
        ("pf" * 5 + "--" * 45, "unsure", "Inconclusive"),
    ],
)
def test_only_clear_agreement_is_green(verdicts, tone, badge):
    said = [{"p": "pass", "f": "fail", "-": None}[one] for one in verdicts]
    view = view_of(agree(["pass", "fail"] * 50, said))
    assert (view.tone, view.badge) == (tone, badge)


def test_labels_of_one_class_are_inconclusive_and_still_make_a_page():
    agree(["pass"] * 3, ["pass"] * 3).to_html("report.html")
    assert "Inconclusive" in words()


def test_recorded_judges_are_ranked_and_each_is_shown_in_full():
    rows = [f"c{n},{n % 2},{n % 2},{n // 2 % 2}" for n in range(40)]
    Path("both.csv").write_text("\n".join(["id,human,judge_good,judge_bad", *rows]))
    assert command("report", "--labels", "both.csv").code == 0
    assert "1 of 2 judges is clearly reliable" in words("calibrate-report.html")
    assert [len(entries) for entries in listed("calibrate-report.html")] == [0, 0, 20]


@pytest.mark.parametrize("name", ["both.csv", "both.csv/report.html", "folder.html"])
def test_a_report_cannot_take_the_place_of_another_file(name):
    Path("both.csv").write_text("human,judge\n1,1\n0,0\n")
    Path("folder.html").mkdir()
    done = command("report", "--labels", "both.csv", "--html", name)
    assert (done.code, name in done.err) == (2, True)
    assert Path("both.csv").read_text() == "human,judge\n1,1\n0,0\n"


def test_a_comparison_leads_with_the_judge_to_use_and_charts_the_costs():
    labels = ["pass", "fail"] * 30
    table = {
        "human": labels,
        "judge_dear": labels,
        "judge_cheap": labels,
        "judge_bad": ["pass"] * 60,
    }
    costs = {"judge_dear": 9.0, "judge_cheap": 0.2, "judge_bad": 0.1}
    compare(agree(table), costs=costs).to_html("report.html")
    assert words().index("Use judge_cheap") < words().index("dollars per 1,000 verdicts")


def test_a_weak_slice_and_a_bias_are_marked():
    labels = ["pass", "fail"] * 100
    cases = [{"id": n, "metadata": {"language": "de" if n < 60 else "en"}} for n in range(200)]
    agree(labels, ["pass"] * 60 + labels[60:], cases=cases).to_html("report.html")
    assert "⚠ de" in words()
    assert "Leniency ⚠ Bias. It passes 65%" in words()
