"""A gate's page, and the report that a failed gate recommends."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import tomlkit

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


def same_page(browser, team, *flags):
    """A gate's outcome, once its own page and the later report have shown just what it said."""
    gated = team.run("gate", *flags, "--html", "gate.html")
    assert team.run("report").code == 0
    shown = []
    for name in ("gate.html", "calibrate-report.html"):
        with seen(browser, name) as page:
            shown.append(page.locator(".answer, .edits, .found, .panel table").all_inner_texts())
            badge, tiles = page.inner_text(".badge"), page.locator(".tiles b").all_inner_texts()
    assert shown[0] == shown[1]
    assert badge.endswith({1: "Fail", 3: "Inconclusive"}[gated.code])
    assert tiles[:2] == list(
        re.search(r"kappa (?:about )?([-\d.]+).*?was ([\d.]+\d)", gated.out).groups()
    )
    return gated


@pytest.mark.parametrize("keyless", [False, True])
def test_the_report_keeps_the_ref_s_verdict_though_the_branch_s_own_lock_is_met(
    browser, team, monkeypatch, keyless
):
    team.release()
    team.set(criteria=LENIENT)
    Path("calibrate.lock").unlink()
    assert (team.run("accept").code, team.run("gate").code) == (0, 0)
    if keyless:
        monkeypatch.delenv("JUDGE_KEY")
        shutil.rmtree(".calibrate")
    assert same_page(browser, team, "--against", "main").code == 1


OWN_JUDGE = """
import re

def judge(case):
    n = int(re.search(r"\\d+", case.actual_output)[0])
    return n % 4 > 0 or n < LEAST

LEAST = {least}
"""


@pytest.mark.parametrize("settings", [{}, {"version": "1"}])
def test_the_report_of_a_judge_that_is_code_is_its_gate_s_until_the_code_changes(
    browser, team, settings
):
    def write(least):
        Path("own.py").write_text(OWN_JUDGE.format(least=least))

    def run(*arguments):  # the module is read afresh, as it is in real use
        done = subprocess.run(
            [sys.executable, "-B", "-m", "calibrate", *arguments],
            capture_output=True,
            text=True,
            check=False,
        )
        return SimpleNamespace(code=done.returncode, out=done.stdout + done.stderr)

    table = {"metric": "own:judge", "cases": "cases.jsonl", "labels": "labels.csv", **settings}
    Path("calibrate.toml").write_text(tomlkit.dumps({"judges": {"right": table}}))
    team.run = run
    write(2)
    assert run("accept").code == 0
    write(60)
    assert same_page(browser, team).code == 1
    write(2)
    assert run("report").code == 0
    assert "This is the gate of run" not in Path("calibrate-report.html").read_text("utf-8")


def test_the_held_out_kappa_has_its_place_in_the_chart(browser, team):
    team.set(holdout=0.5)
    held = team.run("gate", "--json").json["judges"][0]["heldout"]["kappa"]["value"]
    team.run("report")
    with seen(browser, "calibrate-report.html", **PHONE) as page:
        chart = page.get_by_label("Kappa against the floor")
        row = chart.get_by_text("On held-out cases").bounding_box()
        beside = (one.bounding_box() for one in chart.get_by_text(f"{held:.2f}").all())
        assert min(abs(box["y"] - row["y"]) for box in beside) < 5
