"""probe, tune, align, sample and estimate, on a project."""

import csv
import re
import tomllib
from pathlib import Path

import pytest

from tests.support.advised import PROMPTS, kinds, project
from tests.support.commands import command


def judged(*arguments):
    done = command(*arguments, "--json")
    assert done.code == 0, done.err
    return done.json["judges"][0]


def table():
    return tomllib.loads(Path("calibrate.toml").read_text())["judges"]["good"]


def test_probe_calls_only_when_asked_and_only_once():
    project("gullible", 40)
    assert "calibrate run" in command("probe").err
    command("run")
    assert (judged("probe")["flagged"], len(PROMPTS)) == ([], 80)
    for _ in range(2):
        found = judged("probe", "--live")
        assert (found["flagged"], len(PROMPTS)) == (["injection"], 80 + 40 * 2 * 4)
    assert found["probes"]["injection"]["effect"]["value"] == 1
    assert "found: injection bias" in command("probe", "--live").out


def test_live_probes_cut_short_are_inconclusive():
    project("gullible", 40)
    done = command("probe", "--live", "--max-calls", 120)
    assert (done.code, len(PROMPTS)) == (3, 120)
    assert "Inconclusive" in done.out


def test_tune_saves_the_cuts_and_nothing_else():
    project("generous", 60, scale="1-5", more="min_kappa = 0.9\n")
    assert judged("run")["kappa"]["value"] < 0.7
    before = Path("calibrate.toml").read_text()
    assert command("tune", "--save").code == 0
    after = Path("calibrate.toml").read_text()
    assert re.sub(r"cuts = .*\n", "", after) == before != after
    assert (judged("run")["kappa"]["value"], len(PROMPTS)) == (1, 120)
    assert not judged("tune")["improved"]


def test_tune_cuts_the_raw_ratings_again_and_not_their_levels():
    project("generous", 60, scale="1-5", more="cuts = [1, 1, 1, 1]\n")
    command("run")
    assert judged("tune")["gain"]["after"]["value"] == 1


def test_align_offers_a_winning_rubric_whose_examples_never_count():
    project("lax", 160)
    command("run")
    before = Path("calibrate.toml").read_text()
    found = judged("align", "--budget", 400)
    assert found["requests"] == len(PROMPTS) - 320 <= 400
    assert found["gain"]["after"]["value"] == 1
    assert '+A "hedged" answer fails' in found["diff"]
    assert Path("calibrate.toml").read_text() == before

    assert judged("align", "--budget", 400, "--save")["requests"] == 0
    assert table()["criteria"] == found["settings"]["criteria"]
    assert table()["criteria"].count("The right verdict: no") == len(table()["example_cases"]) == 2
    assert "# keep it short" in Path("calibrate.toml").read_text()
    after = judged("run")
    assert (after["cases"], after["kappa"]["value"]) == (158, 1)


def test_the_proposer_never_sees_a_case_that_its_revision_is_tested_on():
    project("lax", 160)
    command("run")
    PROMPTS.clear()
    held_out = judged("align")["held_out_cases"]
    shown = {q for p in PROMPTS if "Revise" in p for q in re.findall(r"Question \d+", p)}
    tested = {re.findall(r"Question \d+", prompt)[-1] for prompt in PROMPTS[-2 * held_out :]}
    assert len(tested) == held_out
    assert shown
    assert not shown & tested


def test_align_writes_a_rubric_to_the_file_that_it_came_from():
    project("lax", 160)
    config = Path("calibrate.toml")
    config.write_text(
        config.read_text().replace('criteria = "It is good."', 'criteria_file = "r.md"')
    )
    Path("r.md").write_text("It is good.\n")
    command("run")
    assert command("align", "--save", "--examples", 0).code == 0
    assert "hedged" in Path("r.md").read_text()
    assert not {"criteria", "example_cases"} & table().keys()


def test_align_offers_nothing_that_does_not_win():
    project("stubborn", 100)
    command("run")
    before = Path("calibrate.toml").read_text()
    found = judged("align", "--save")
    assert (found["improved"], found["diff"]) == (False, None)
    assert Path("calibrate.toml").read_text() == before


def test_sample_then_label_then_estimate():
    project("lax", 400, labelled=0)
    assert len(judged("sample", "--size", 120)["cases"]) == 120
    with Path("queue.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    sound = [kind == "SOUND" for kind in kinds(400)]
    filled = [
        f"{r['case_id']},{r['stratum']},{r['weight']},{sound[int(r['case_id'][1:])]}" for r in rows
    ]
    Path("labels.csv").write_text("\n".join([",".join(rows[0]), *filled]))

    found = judged("estimate")
    assert found["design"] == "sampled"
    assert found["pass_rate"]["low"] < sum(sound) / 400 < found["pass_rate"]["high"]
    assert found["pass_rate"]["high"] < found["judge_rate"]
    assert len(PROMPTS) == 800
    assert "may hold labels" in command("sample").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["estimate"], "say how the labelled cases were chosen"),
        (["estimate", "--design", "random"], "every case of"),
        (["probe", "--live", "--repeats", 1], "2 repeats or more"),
        (["probe", "--fresh"], "Add --live"),
        (["sample", "--out", "labels.csv"], "may hold labels"),
        (["tune", "--save", "--where", "a=b"], "drop --labels and --where"),
        (["tune", "--cost", "good=cheap"], "JUDGE=USD"),
        (["tune", "--cost", "good=1", "--cost", "good=2"], "once"),
        (["align", "--budget", 30], "too small"),
        (["align", "--proposer", "nobody:x"], "unknown provider"),
    ],
)
def test_bad_input_is_refused_before_any_call(arguments, message):
    project("lax", 80)
    if "align" in arguments:
        command("run")
        PROMPTS.clear()
    done = command(*arguments)
    assert (done.code, PROMPTS) == (2, [])
    assert message in done.err
