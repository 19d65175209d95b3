"""A changed judge: the rules, and the labels that settle a close call."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from calibrate import InputError, agree, compare, gate
from calibrate.data.swap_labels import Drawn, pool_weights
from tests.support.commands import command
from tests.support.team import ALSO_GOOD

LABELS = [n % 2 for n in range(100)]


def judged(wrong, labels=LABELS, **how):
    return agree(labels, [label ^ (n in wrong) for n, label in enumerate(labels)], **how)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (range(5), range(5), "pass"),
        (range(5), range(14), "fail"),
        (range(8), range(8, 19), "inconclusive"),
        (range(20), range(20, 40), "inconclusive"),
    ],
)
def test_a_drop_must_be_shown_to_fail_and_ruled_out_to_pass(old, new, verdict):
    (found,) = gate(judged(new), judged(old), min_kappa=0)
    assert found.verdict == verdict
    assert found.drop_low <= found.drop <= found.drop_high
    assert (found.need is not None) == (verdict == "inconclusive")


def test_copies_of_a_steady_verdict_are_no_more_evidence():
    old, new = ([label ^ (n in w) for n, label in enumerate(LABELS)] for w in ({1}, {2, 3, 4, 5}))
    once, often = (
        gate(*(agree(LABELS, [[v] * repeats for v in side]) for side in (new, old)))
        for repeats in (1, 5)
    )
    assert (once.verdict, often.verdict) == ("inconclusive", "inconclusive")
    assert often.drop_low == pytest.approx(once.drop_low)


def test_more_repeats_are_advised_where_jitter_is_the_doubt():
    rng = np.random.default_rng(1)
    flaky = np.array(LABELS)[:, None] ^ (rng.random((100, 2)) < 0.25)
    steady = np.tile(np.array(LABELS)[:, None], 40) ^ (rng.random((100, 40)) < 0.25)
    found = gate(
        agree(LABELS, flaky), agree(LABELS, steady), min_kappa=0, max_drop=0, rule_out=0.01
    )
    assert "try repeats = 8" in found.reasons[0]


def test_letting_bad_answers_through_fails_at_the_same_kappa():
    labels = [1] * 900 + [0] * 100
    old, new = (
        judged({*range(45), *range(900, 910)}, labels),
        judged({*range(18), *range(900, 930)}, labels),
    )
    assert [one.rule for one in gate(new, old).violations] == ["recall_drop"]
    assert gate(new, old, max_recall_drop=0.2).verdict == "pass"
    assert gate(judged(range(900, 930), labels), judged(range(200), labels)).verdict == "pass"


def test_a_slice_that_got_worse_is_named_and_can_be_limited():
    labels = [n % 2 for n in range(400)]
    cases = [{"id": n, "metadata": {"topic": f"t{n // 50}"}} for n in range(400)]
    keyed = dict(enumerate(labels))
    old, new = (
        agree(keyed, {n: label ^ (n in wrong) for n, label in keyed.items()}, cases=cases)
        for wrong in (range(50, 400, 25), range(14))
    )
    assert gate(new, old).verdict == "pass"
    assert "Agreement on topic=t0 fell from 100% to 72% (50 cases)." in repr(gate(new, old))
    assert [gate(new, old, max_slice_drop=d).verdict for d in (0.2, 0.3)] == ["fail", "pass"]


@pytest.mark.parametrize(("wrong", "verdict"), [(0, "inconclusive"), (14, "fail")])
def test_unanswered_cases_cannot_hide_a_slice_that_got_worse(wrong, verdict):
    labels = {n: n % 2 for n in range(1000)}
    cases = [{"id": n, "metadata": {"topic": f"t{n // 50}"}} for n in labels]
    said = {n: None if 30 <= n < 44 else label ^ (n < wrong) for n, label in labels.items()}
    old, new = (agree(labels, verdicts, cases=cases) for verdicts in (labels, said))
    (found,) = gate(new, old, max_drop=0.1, max_slice_drop=0.2)
    assert [one[:2] for one in found.violations] == [("slice_drop", verdict)]


def test_a_half_point_counts_half_for_each_level_as_it_does_in_kappa():
    labels = [1] * 20 + [4] * 20
    result = agree(labels, [1] * 20 + [3.5] * 20, scale="1-5")
    assert result.classes["4"].recall == 0.5
    assert [gate(result, min_recall={"4": r}).verdict for r in (0.5, 0.6)] == ["pass", "fail"]


def test_unanswered_cases_cannot_keep_a_judge_under_the_total_drop():
    silent = agree(LABELS, [None, None, *LABELS[2:]])
    verdicts = [gate(silent, judged(()), max_total_drop=most).verdict for most in (0.03, 0.05)]
    assert verdicts == ["inconclusive", "pass"]


def test_rule_out_must_leave_room_above_max_drop():
    with pytest.raises(InputError, match="rule_out must be above max_drop"):
        gate(judged(()), judged(()), rule_out=0.05)


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, ["case_id", "stratum", "weight", "label"])
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def pool():
    """`same` errs as often as `old`, on other cases, and `poor` twice as often."""
    rng = np.random.default_rng(4)
    truth = (rng.random(2000) < 0.6) * 1
    rates = {"old": 0.05, "same": 0.05, "poor": 0.11}
    said = {name: truth ^ (rng.random(2000) < rate) for name, rate in rates.items()}
    words = ("fail", "pass")
    rows = (f"p{n},{name},{words[v]}\n" for name in said for n, v in enumerate(said[name]))
    Path("pool.csv").write_text("case_id,judge,verdict\n" + "".join(rows))
    kappas = {name: cohen_kappa_score(truth, verdicts) for name, verdicts in said.items()}
    return {f"p{n}": words[label] for n, label in enumerate(truth)}, kappas


def labelled_queue(truth, judge, *more, out="queue.csv"):
    pair = "--judge", judge, "--baseline", "old"
    assert command("sample", "--verdicts", "pool.csv", *pair, "--out", out, *more).code == 0
    rows = [row | {"label": truth[row["case_id"]]} for row in rows_of(out)]
    save(out, rows)
    return rows


def gated(labels, judge):
    pair = "--judge", judge, "--baseline", "old"
    return command("gate", "--labels", labels, "--verdicts", "pool.csv", *pair, "--json")


@pytest.mark.parametrize(("judge", "code"), [("same", 0), ("poor", 1)])
def test_a_hundred_swap_labels_measure_the_whole_pools_difference(pool, judge, code):
    truth, kappas = pool
    assert len(labelled_queue(truth, judge)) == 100
    done = gated("queue.csv", judge)
    found = done.json["judges"][0]["gate"]
    assert (done.code, found["swap_labels"]) == (code, 100)
    assert found["drop_low"] < kappas["old"] - kappas[judge] < found["drop_high"]
    assert found["drop_high"] - found["drop_low"] < 0.16


def test_swap_labels_bend_no_kappa_and_serve_only_their_own_pair(pool):
    truth, _ = pool
    gold = [{"case_id": f"p{n}", "label": truth[f"p{n}"]} for n in range(60)]
    save("gold.csv", gold)
    queue = labelled_queue(truth, "poor", "--labels", "gold.csv")
    assert {row["case_id"] for row in gold}.isdisjoint(row["case_id"] for row in queue)
    save("both.csv", gold + queue)
    for judge, used in (("poor", 100), ("same", 0)):
        alone, both = (gated(name, judge).json["judges"][0] for name in ("gold.csv", "both.csv"))
        assert (both["kappa"], both["cases"]) == (alone["kappa"], 60)
        assert both["gate"]["swap_labels"] == used

    results = agree("both.csv", "pool.csv", judge=["old", "poor"])
    (poor,) = (one for one in compare(results, baseline="old").ranking if one.name == "poor")
    assert (poor.verdict, poor.gate.change.contrast.swap_labels) == ("fail", 100)

    more = labelled_queue(truth, "poor", "--labels", "both.csv", "--size", "30", out="more.csv")
    save("both.csv", gold + queue + more)
    assert gated("both.csv", "poor").json["judges"][0]["gate"]["swap_labels"] == 130

    save("both.csv", gold + [row for row in queue if row["stratum"] != queue[0]["stratum"]])
    found = gated("both.csv", "poor").json["judges"][0]["gate"]
    assert found["drop"] == gated("gold.csv", "poor").json["judges"][0]["gate"]["drop"]


def test_compare_ranks_by_the_swap_labels_that_its_verdict_goes_by(pool):
    truth, _ = pool
    said = {(row["case_id"], row["judge"]): row["verdict"] for row in rows_of("pool.csv")}
    lucky = [case for case in truth if said[case, "poor"] == truth[case]][:60]
    gold = [{"case_id": case, "label": truth[case]} for case in lucky]
    save("gold.csv", gold)
    assert compare(agree("gold.csv", "pool.csv", judge=["old", "poor"])).best.name == "poor"
    save("both.csv", gold + labelled_queue(truth, "poor", "--labels", "gold.csv"))
    old, poor = compare(agree("both.csv", "pool.csv", judge=["old", "poor"])).ranking
    assert (old.name, old.verdict, poor.verdict, poor.worse) == ("old", "pass", "fail", True)
    assert (poor.difference.value, poor.difference.high) == (-poor.gate.drop, -poor.gate.drop_low)


def test_queues_from_two_pools_of_one_size_add_up():
    sizes = {"a": ("same", 90), "b": ("else", 10), "c": ("same", 88), "d": ("else", 12)}
    drawn = {case: Drawn(*how, 100, ("", "")) for case, how in sizes.items()}
    assert pool_weights(drawn) == {"a": 45, "b": 6, "c": 45, "d": 6}
    assert pool_weights({case: drawn[case] for case in "ac"}) is None


def test_swap_labels_lapse_when_a_recorded_judges_verdicts_are_replaced(pool):
    labelled_queue(pool[0], "same")
    text = Path("pool.csv").read_text()
    Path("pool.csv").write_text(text.replace(",same,", ",gone,").replace(",poor,", ",same,"))
    assert gated("queue.csv", "same").json["judges"][0]["gate"]["swap_labels"] == 0


def test_a_damaged_stratum_is_named(pool):
    rows = labelled_queue(pool[0], "same")
    save("queue.csv", [rows[0] | {"stratum": "swap-1"}, *rows[1:]])
    done = gated("queue.csv", "same")
    assert (done.code, "row 2" in done.err) == (2, True)


@pytest.mark.heavy
def test_an_inconclusive_swap_is_settled_and_passes_in_a_ci_with_no_key(team, monkeypatch):
    usual = team.server.reply

    def reply(call):
        team.wrong = {1, 2, *range(5, 400, 50)}
        if ALSO_GOOD in call.system:
            team.wrong = {1, 2, 9, 10, 11, 13, 14, *range(106, 400, 50)}
        return usual(call)

    team.server.reply = reply
    team.set(repeats=1)
    team.release()
    team.texts |= {f"c{n}": f"Answer [{n}]" for n in range(100, 400)}
    team.labels |= dict.fromkeys(list(team.texts)[100:], "")
    team.set(criteria=ALSO_GOOD)
    unsure = team.run("gate", "--against", "main", "--json")
    needed = unsure.json["judges"][0]["gate"]["labels_needed"]
    advice = f"calibrate sample right --swap --against main --size {needed}"
    assert (unsure.code, advice in team.run("gate", "--against", "main").out) == (3, True)
    assert team.run("accept").code == 3

    assert team.run(*advice.split()[1:]).calls == 600
    labelling = "label", "--annotator", "ana", "--queue", "queue.csv"
    lines = Path("labels.csv").read_text().splitlines(keepends=True)
    Path("labels.csv").write_text("".join(lines[:101]))
    assert team.run(*labelling, "--export", "sheet.csv").code == 0
    sheet = rows_of("sheet.csv")
    for row in sheet:
        number = int(json.dumps(row).split("Answer [")[1].split("]")[0])
        row["label"] = "pass" if number % 4 else "fail"
    with Path("sheet.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(sheet[0]))
        writer.writeheader()
        writer.writerows(sheet)
    assert team.run(*labelling, "--import", "sheet.csv").code == 0
    assert team.run("accept").code == 0

    shutil.rmtree(".calibrate")
    monkeypatch.delenv("JUDGE_KEY")
    done = team.run("gate", "--against", "main")
    assert (done.code, done.calls) == (0, 0)
    assert f"by {needed} swap labels" in done.out

    def figures():
        done = team.run("gate", "--against", "main", "--json")
        (judge,) = done.json["judges"]
        drop = [round(judge["gate"][key], 9) for key in ("drop", "drop_low", "drop_high")]
        return done.code, done.calls, judge["kappa"], judge["gate"]["swap_labels"], drop

    # The lock has the evidence, whatever becomes of the stratum column, the labels or the pool.
    whole, lock = figures(), Path("calibrate.lock").read_text()
    rows = [{"case_id": row["case_id"], "label": row["label"]} for row in rows_of("labels.csv")]
    save("labels.csv", rows)
    assert figures() == whole
    team.git("checkout", "main", "labels.csv", "cases.jsonl")
    assert figures() == whole
    assert team.run("accept", "--against", "main").code == 0
    assert Path("calibrate.lock").read_text() == lock


@pytest.mark.heavy
@pytest.mark.parametrize("version", ["", "score.version = '1'"])
def test_the_accepted_code_and_its_files_are_taken_from_git(team, version):
    team.labels |= dict.fromkeys(list(team.texts)[60:], "")
    team.save()
    Path("calibrate.toml").write_text(
        '[judges.s]\nmetric = "swapped:score"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
    )
    Path("swapped.py").write_text(
        "from pathlib import Path\ndef score(case):\n"
        "    return int(case.id[1:]) % 4 > 0 or case.id in Path('spared.txt').read_text().split()\n"
        + version
    )
    Path("spared.txt").write_text("")
    team.release()
    assert "no swap to settle" in team.run("sample", "--swap").err
    Path("spared.txt").write_text("c60 c64 c68")
    assert "differ on 3 of 40 cases" in team.run("sample", "--swap", "--size", "20").out
    gold = [{"case_id": case, "label": label} for case, label in team.labels.items() if label]
    queue = [
        row | {"label": "pass" if int(row["case_id"][1:]) % 4 else "fail"}
        for row in rows_of("queue.csv")
    ]
    save("labels.csv", gold + queue)
    assert team.run("gate", "--json").json["judges"][0]["gate"]["swap_labels"] == 20
