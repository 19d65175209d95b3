import csv
import json
import shlex
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from benchmarks import rates as measured
from calibrate import Case, History, InputError, agree, estimate, evaluate, sample
from tests.support.commands import command
from tests.support.places import reference
from tests.support.server import Answer, JudgeServer

RECORDED = ("--verdicts", "v.csv", "--cases", "c.jsonl")


def traffic(rng, size, rate, tpr=0.95, fpr=0.15):
    good = rng.random(size) < rate
    return good, rng.random(size) < np.where(good, tpr, fpr)


def labels_for(queue, truth):
    return [{**vars(pick), "label": bool(truth[pick.id])} for pick in queue.cases]


def write(path, header, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def save(said, about, verdicts="v.csv"):
    write(verdicts, ["id", "verdict"], [(i, int(v)) for i, v in said.items()])
    lines = (json.dumps({"id": i, "input": i, "metadata": own}) for i, own in about.items())
    Path("c.jsonl").write_text("\n".join(lines))


def fill(path, truth):
    rows = list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))
    filled = ({**row, "label": "pass" if truth(row["case_id"]) else "fail"} for row in rows)
    write(path, rows[0], [row.values() for row in filled])
    return [row["case_id"] for row in rows]


def test_a_sample_is_part_of_the_pool_that_it_stands_for():
    said = {str(n): n % 5 > 0 for n in range(500)}
    found = estimate(agree(labels_for(sample(verdicts=said, size=200), said), said))
    assert found.pass_rate.value == pytest.approx(0.8)
    assert (found.labelled, found.unlabelled, found.doubts) == (200, 300, [])


def test_the_design_follows_from_which_traffic_is_given():
    rng = np.random.default_rng(0)
    good, said = (
        dict(zip(map(str, range(3000)), x, strict=True)) for x in traffic(rng, 3000, 0.85)
    )
    result = agree(labels_for(sample(verdicts=said, size=200), good), said)
    assert estimate(result, said).pass_rate.value == estimate(result).pass_rate.value
    later = estimate(result, traffic(rng, 3000, 0.5)[1].tolist())
    assert later.method == "Rogan-Gladen"
    assert later.pass_rate.low < 0.5 < later.pass_rate.high


@pytest.mark.parametrize(("design", "passing"), [("elsewhere", 50), ("random", 300)])
def test_traffic_that_contradicts_the_design_is_inconclusive(design, passing):
    people, judge = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [54, 6, 8, 32], axis=1)
    found = estimate(agree(people, judge), [1] * passing + [0] * (1000 - passing), design=design)
    assert [flag.code for flag in found.flags] == ["design_contradicted"]
    assert "inconclusive" in repr(found)


@pytest.mark.parametrize(("share", "flags"), [(0.3, []), (0.9, ["mix_moved"])])
def test_a_topic_that_grows_is_named(share, flags):
    rng = np.random.default_rng(1)
    good, said = traffic(rng, 2200, 0.8)
    hard = rng.random(2200) < np.where(np.arange(2200) < 200, 0.3, share)
    cases = [{"id": n, "topic": "tax" if h else "shop"} for n, h in enumerate(hard)]
    result = agree(dict(enumerate(good[:200])), dict(enumerate(said)), cases=cases)
    found = estimate(result, design="elsewhere")
    assert [flag.code for flag in found.flags] == flags
    assert ["topic=tax" in doubt for doubt in found.doubts] == [True] * len(flags)


def test_labels_reverse_a_judge_that_favours_the_worse_version():
    # People pass 80% of a and 50% of b. The judge is right on a, and passes all of b.
    good = {f"{v}{n}": n % 10 < {"a": 8, "b": 5}[v] for n in range(500) for v in "ab"}
    said = {i: ok or i[0] == "b" for i, ok in good.items()}
    save(said, {i: {"system": i[0], "group": i[1:]} for i in good})
    opinion = command("estimate", *RECORDED, "--by", "system")
    assert "+20.0%" in opinion.out
    assert "the judge's opinion" in opinion.out
    assert "calibrate sample --verdicts v.csv --cases c.jsonl --by system" in opinion.out
    command("sample", *RECORDED, "--by", "system", "--size", 100)
    chosen = fill("queue.csv", good.get)
    assert len(chosen) == 2 * len({one[1:] for one in chosen}) == 100
    done = command("estimate", "--labels", "queue.csv", *RECORDED, "--by", "system", "--json")
    (judge,) = done.json["judges"]
    (change,) = judge["differences"]
    assert (change["before"], change["after"], change["corrected"]) == ("a", "b", True)
    assert change["low"] < -0.3 < change["high"] < 0
    assert judge["rates"]["a"]["value"] == pytest.approx(0.8)
    assert judge["rates"]["b"]["low"] < 0.5 < judge["rates"]["b"]["high"]


def test_two_stored_runs_are_corrected_by_their_labelled_queue():
    def judge(case):
        return case.actual_output != "wrong"

    for bad in ("wrong", "subtly wrong"):
        answers = [bad if n % (4 if bad == "wrong" else 2) == 0 else "ok" for n in range(200)]
        evaluate([Case(id=n, input=n, actual_output=a) for n, a in enumerate(answers)], [judge])
    before = command("history", "diff").out
    assert before.startswith("BETTER")
    assert "calibrate sample --runs 1 2" in before
    command("sample", "--runs", 1, 2, "--size", 120)
    assert command("history", "diff").out == before
    shown = map(json.loads, Path("queue.cases.jsonl").read_text().splitlines())
    fill("queue.csv", {case["id"]: case["actual_output"] == "ok" for case in shown}.get)
    (change,) = History().diff(1, 2).corrected.differences
    assert change.low < -0.25 < change.high < 0
    assert History().diff(2, 1).corrected.differences[0].value == pytest.approx(-change.value)
    assert command("history", "diff", 1, 2).out.startswith("WORSE")
    labelling = command("label", "--annotator", "ana", "--queue", "queue.csv", "--export", "s.csv")
    assert "120 cases" in labelling.out


def test_weeks_are_stored_once_each_and_the_one_that_moved_is_flagged():
    rng = np.random.default_rng(2)
    good, said = traffic(rng, 200, 0.8)
    write("gold.csv", ["id", "human", "verdict"], zip(range(200), good * 1, said * 1, strict=True))
    for week, rate in [*enumerate([0.8, 0.8, 0.8, 0.6]), (3, 0.6)]:
        day = date(2027, 1, 4) + timedelta(weeks=week)
        rows = [(f"{week}-{n}", v * 1, day) for n, v in enumerate(traffic(rng, 600, rate)[1])]
        write(f"w{week}.csv", ["id", "verdict", "time"], rows)
        arguments = ("estimate", "--labels", "gold.csv", "--design", "elsewhere", "--by", "week")
        done = command(*arguments, "--traffic", f"w{week}.csv")
        assert ("rate moved" in done.out) == (week == 3)
    points = command("history", "rates", "--json", "--html", "rates.html").json["points"]
    assert [(one["part"], len(one["flags"])) for one in points] == [
        (f"2027-W0{week}", int(week == 4)) for week in range(1, 5)
    ]
    assert "2027-W04" in Path("rates.html").read_text()
    both = command(*arguments[:-2], "--traffic", "w0.csv", "--traffic", "w1.csv", "--json")
    assert both.json["judges"][0]["unlabelled"] == 1200


def test_a_slice_of_a_sample_is_no_contradiction_and_a_pool_that_has_grown_is():
    rng = np.random.default_rng(3)
    good, said = (dict(zip(map(str, range(4000)), x, strict=True)) for x in traffic(rng, 4000, 0.7))
    cases = [{"id": i, "shop": "abcd"[int(i) % 4]} for i in said]
    labels = labels_for(sample(verdicts=said, size=120), good)
    result = agree(labels, said, cases=cases)
    assert not estimate(result, by="shop").doubts
    assert not any(estimate(result.where(shop=shop)).doubts for shop in "abcd")
    grown = said | {f"new{n}": False for n in range(500)}
    assert "no fair sample" in estimate(agree(labels, grown)).doubts[0]
    chosen = sample(verdicts=said, cases=cases, where={"shop": "b"}).cases
    assert {int(pick.id) % 4 for pick in chosen} == {1}


def test_a_case_without_its_part_is_refused():
    cases = [{"id": 0, "time": "2027-01-04"}, {"id": 1, "time": "last Tuesday"}]
    with pytest.raises(InputError, match="unreadable in 1: '1'"):
        sample(verdicts={0: 1, 1: 0}, cases=cases, by="week")


@pytest.mark.heavy
def test_a_project_s_judge_takes_where_and_says_when_another_model_judged(monkeypatch):
    def cases(path, ids, day):
        rows = ({"id": n, "actual_output": f"{n} good" if n % 4 else f"{n} bad"} for n in ids)
        lines = (row | {"time": day, "shop": "ab"[row["id"] % 3 == 0]} for row in rows)
        Path(path).write_text("\n".join(map(json.dumps, lines)))

    cases("cases.jsonl", range(24), "2026-12-01")
    cases("w1.jsonl", range(24, 48), "2027-01-04")
    cases("w2.jsonl", range(48, 72), "2027-01-11")
    write("labels.csv", ["id", "label"], [(n, int(n % 4 > 0)) for n in range(24)])
    Path("calibrate.toml").write_text(
        '[judges.j]\ncriteria = "It is kind."\nmodel = "openai:m"\nrepeats = 1\n'
        'cases = "cases.jsonl"\nlabels = "labels.csv"\n'
    )
    model = ["first"]

    def reply(call):
        return Answer(
            '{"verdict": "%s"}' % ("yes" if "good" in call.prompt else "no"), model=model[0]
        )

    with JudgeServer(reply=reply) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        command("accept")
        asked = ("estimate", "--design", "elsewhere", "--json", "--traffic", "w1.jsonl")
        assert command(*asked, "--where", "shop=b").json["judges"][0]["unlabelled"] == 8
        assert command(*asked, "--by", "week").code == 0
        model[0] = "second"
        done = command(*asked, "--traffic", "w2.jsonl", "--by", "week")
        required = command("eval", "j", "--cases", "w1.jsonl", "--require-calibrated")
    rates = done.json["judges"][0]["rates"]
    assert [[flag["code"] for flag in rate["flags"]] for rate in rates.values()] == [
        [],
        ["another_model"],
    ]
    assert (done.code, required.code) == (3, 3)
    assert "now answers as second" in required.out
    command("report")
    assert "2027-W02" in Path("calibrate-report.html").read_text()


@pytest.mark.heavy
def test_a_difference_covers_on_xstest():
    found = measured.versions(reference("data/xstest"), runs=10)["ours"]
    assert found["coverage"] >= 0.92
    assert found["width"] <= 0.21


@pytest.mark.parametrize("apart", [False, True])
def test_recorded_verdicts_say_when_another_model_judged(apart):
    good, said = traffic(np.random.default_rng(4), 600, 0.8)
    days, models = ["2027-01-04", "2027-01-11", "2027-01-18"], ["small", "small", "large"]
    rows = [(n, "honest", int(said[n]), days[n // 200], models[n // 200]) for n in range(600)]
    header = ["id", "judge", "verdict", "time", "judge_model"]
    write("v.csv", header, rows[:200] if apart else rows)
    write("later.csv", header, rows[200:])
    write("labels.csv", ["id", "label"], enumerate(good[:100] * 1))
    asked = ["--labels", "labels.csv", "--verdicts", "v.csv", "--by", "week", "--json"]
    design = ["elsewhere", "--traffic", "later.csv"] if apart else ["random"]
    done = command("estimate", *asked, "--design", *design)
    *_, before, last = done.json["judges"][0]["rates"].values()
    assert (done.code, before["flags"]) == (3, [])
    assert [flag["code"] for flag in last["flags"]] == ["another_model"]
    assert "'large', where 'small' judged" in last["flags"][0]["text"]


def test_the_command_that_would_correct_an_opinion_runs_as_it_is_given():
    rows = [(n, n % 5 + 1, "ab"[n % 2], "xy"[n % 3 == 0]) for n in range(90)]
    write("v.csv", ["id", "verdict", "system", "shop"], rows)
    asked = ["--by", "system", "--scale", "1-5", "--pass-at", "4", "--where", "shop=y"]
    done = command("estimate", "--verdicts", "v.csv", *asked, "--html", "rates.html")
    advised = shlex.split(done.out.rpartition("calibrate ")[2])
    assert command(*advised).code == 0
    assert {int(one) % 3 for one in fill("queue.csv", bool)} == {0}
    assert "1 judge" not in Path("rates.html").read_text("utf-8")
