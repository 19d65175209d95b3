"""A gate's page, and the report that a failed gate recommends."""

import json
import re
from pathlib import Path

import pytest

from calibrate import agree, gate
from tests.support.browser import PHONE, opened, visit
from tests.support.team import CARELESS, GOOD, LENIENT

pytestmark = pytest.mark.heavy

RUBRIC = "Check each claim of the answer against the policy. " * 9


def seen(browser, name, **options):
    return visit(browser, Path(name).resolve().as_uri(), offline=True, **options)


def test_the_report_after_an_early_stop_is_the_gates_own_page(browser, team):
    team.set(repeats=5)
    team.run("accept")
    team.set(criteria=CARELESS)
    gated = team.run("gate", "--min-kappa", "0.7", "--html", "gate.html")
    assert (gated.code, gated.calls < 500, team.run("report", "right").calls) == (1, True, 0)
    now, was = re.search(r"kappa about (\S+), was (\S+)", gated.out).groups()
    with seen(browser, "gate.html") as page:
        answer, found = page.inner_text(".answer"), page.inner_text(".found")
    with seen(browser, "calibrate-report.html") as page:
        assert (page.inner_text(".answer"), page.inner_text(".found")) == (answer, found)
        assert page.inner_text(".badge").endswith("Fail")
        assert page.locator(".tiles b").all_inner_texts()[:2] == [now, was]
        assert "floor of 0.70" in answer
        assert f"after {gated.calls} of 500 calls" in page.inner_text(".notes")
    team.labels["c3"] = "fail"
    team.save()
    team.run("report")
    assert "This is the gate of run" not in Path("calibrate-report.html").read_text("utf-8")


def test_a_reviewer_sees_the_edit_the_drop_and_both_reasons_with_the_note(browser, team):
    def save(criteria):
        team.set(criteria=RUBRIC + criteria)
        rows = (f"{case},{label},Ours: {case}\n" for case, label in team.labels.items())
        Path("labels.csv").write_text("case_id,label,note\n" + "".join(rows))
        cases = [json.loads(line) for line in Path("cases.jsonl").read_text().splitlines()]
        for n, case in enumerate(cases):
            case["metadata"] = {"topic": "refunds" if n < 24 else "other"}
        Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))

    save(GOOD)
    team.run("accept")
    save(LENIENT)
    gated = team.run("gate", "--full")
    assert "{+Be lenient: the+} answer is right." in gated.out
    drop, low, high = re.search(
        r"Dropped (\S+) \(90% interval (\S+) to (\S+)\)", gated.out
    ).groups()
    team.run("report")
    with seen(browser, "calibrate-report.html", **PHONE) as page:
        assert (page.inner_text("del"), page.inner_text("ins")) == ("The", "Be lenient: the")
        tiles = " ".join(page.inner_text(".tiles").split())
        assert f"DROP {drop} likely {low} to {high}" in tiles
        rows = [" ".join(row.split()) for row in page.locator("tbody tr").all_inner_texts()]
        assert "fail (TNR) 100% 76% -24 points" in rows  # 6 of 25
        assert any(row.endswith("topic=refunds (24) 92% 67% -25 points") for row in rows)
        page.get_by_role("button", name="topic=refunds (24)").click()
        assert page.inner_text(".found").startswith("24 of 100")
        assert "Baseline fail x2" in page.locator(".said").first.inner_text()
        page.locator(".entry > summary").first.click()
        assert "Ours: c0" in page.inner_text(".opened")
        old, new = page.locator(".compared > div").all_inner_texts()
        assert (old.count("fail"), old.count("Checked"), new.count("pass")) == (2, 2, 2)


def test_an_inconclusive_gate_says_what_would_settle_it(browser):
    labels = ["pass", "fail"] * 20
    old, new = (labels[:at] + labels[at : at + 4][::-1] + labels[at + 4 :] for at in (0, 8))
    result = gate(agree(labels, new), baseline=agree(labels, old))
    assert result.verdict == "inconclusive"
    with opened(browser, result) as page:
        assert re.search(
            rf"settle it: .* --size {result[0].need.labels} ", page.inner_text(".answer")
        )
        assert page.get_by_label("The drop from the baseline").is_visible()
