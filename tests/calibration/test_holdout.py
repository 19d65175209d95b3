import json
import re
from pathlib import Path

import pytest

from calibrate import Case, InputError, Prompt, calibrate_judge, load_judge
from calibrate.calibration.holdout import in_test
from calibrate.calibration.quotes import quoted_cases
from tests.support import judging
from tests.support.team import ALSO_GOOD, GOOD, LENIENT

TEST = [n for n in range(100) if in_test(f"c{n}", None, 0.5)]
DEV = [n for n in range(100) if n not in TEST]


def entry(outcome):
    return outcome.json["judges"][0]


def shown(text):
    return set(map(int, re.findall(r"Answer \[(\d+)\]", text)))


def judged(cases, **options):
    def judge(case):
        return True

    labels = [judging.label(n) for n in range(len(cases))]
    return calibrate_judge(judge, cases, labels, repeats=1, holdout=0.5, **options)


def test_a_case_keeps_its_side_as_the_set_grows_and_a_group_stays_together():
    cases = [Case(id=f"c{n}", actual_output="x", metadata={"group": n // 3}) for n in range(300)]
    few, many = (set(judged(some).reference.ids) for some in (cases[:90], cases[::-1]))
    assert few == many & {case.id for case in cases[:90]}
    assert len(many) == 3 * len({int(case[1:]) // 3 for case in many}) == pytest.approx(150, abs=40)


def test_metadata_decides_the_side_and_train_never_counts():
    sides = ["Train"] * 10 + ["dev"] * 40 + ["TEST"] * 30
    cases = [
        Case(id=f"c{n}", actual_output="x", metadata={"split": s}) for n, s in enumerate(sides)
    ]
    assert [judged(cases, split=side).cases for side in ("dev", "test", "all")] == [40, 30, 70]
    cases[3].metadata["split"] = "tset"
    with pytest.raises(InputError, match="'c3' has the split 'tset'"):
        judged(cases)


def test_under_sixty_cases_nothing_is_held_out():
    result = judged(judging.cases(59))
    assert (result.cases, result.to_dict()["heldout"]) == (59, None)
    assert "Nothing is held out" in repr(result)
    with pytest.raises(InputError, match="no test cases"):
        judged(judging.cases(59), split="test")


def test_no_command_shows_a_test_case_until_asked(team):
    team.wrong = {*DEV[:2], *TEST[:2]}
    team.set(holdout=0.5, repeats=1)
    ran = team.run("run", "--show", 50)
    assert (ran.calls, shown(ran.out)) == (len(DEV), set(DEV[:2]))
    assert entry(team.run("run", "--json"))["heldout"] == {
        "cases": len(TEST),
        "kappa": None,
        "looks": 0,
    }
    assert team.run("tune", "--json").json["judges"][0]["cases"] == len(DEV)
    assert team.run("gate").calls == len(TEST)
    team.run("report")
    page = Path("calibrate-report.html").read_text()
    assert [f"Answer [{n}]" in page for n in (DEV[0], TEST[0])] == [True, False]
    assert shown(team.run("run", "--split", "test", "--show", 50).out) == set(TEST[:2])


def test_the_floor_is_on_the_held_out_cases_and_changing_the_split_hides_nothing(team):
    team.wrong = set(TEST[:12])
    team.set(holdout=0.5, repeats=1)
    team.commit()
    found = entry(team.run("gate", "--json"))
    assert found["heldout"]["kappa"]["value"] < 0.6 < found["kappa"]["value"]
    assert found["gate"]["rules"] == ["floor"]
    del team.judges["right"]["holdout"]
    team.save()
    assert (team.run("gate").code, team.run("gate", "--against", "main").code) == (0, 3)
    team.set(holdout=0.5)
    moved = [
        {"id": f"c{n}", "actual_output": f"Answer [{n}]", "split": "dev" if n in TEST else "test"}
        for n in range(100)
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, moved)))
    assert (team.run("gate").code, team.run("gate", "--against", "main").code) == (0, 3)


def test_a_gate_that_stops_early_predicts_the_held_out_kappa(team):
    team.wrong = set(TEST[:12])
    team.set(holdout=0.5, repeats=5)
    early, full = (entry(team.run("gate", "--json", *flags)) for flags in ((), ("--full",)))
    assert (early["gate"]["stopped_early"], early["gate"]["rules"]) == (True, ["floor"])
    expected = pytest.approx(full["heldout"]["kappa"]["value"], abs=0.1)
    assert early["heldout"]["kappa"]["value"] == expected


def test_looks_count_different_judges_and_travel_in_the_lock(team):
    team.set(holdout=0.5, repeats=1)
    looks = []
    for criteria, command in (
        (GOOD, "gate"),
        (GOOD, "gate"),
        (LENIENT, "run"),
        (ALSO_GOOD, "accept"),
    ):
        team.set(criteria=criteria)
        looks.append(entry(team.run(command, "--json"))["heldout"]["looks"])
    team.git("clean", "-qfdx", ".calibrate")
    assert [*looks, entry(team.run("gate", "--json"))["heldout"]["looks"]] == [1, 1, 1, 2, 2]


def test_pasting_in_a_judges_errors_does_not_get_it_past_the_ref(team):
    team.texts = {f"c{n}": f"This is the whole of the long answer [{n}]." for n in range(100)}
    team.wrong = set(range(25))
    team.set(repeats=1)
    team.commit()
    team.wrong = set()
    team.set(criteria=" ".join([GOOD, *(team.texts[f"c{n}"].upper() for n in range(25))]))
    found = entry(team.run("gate", "--json"))
    assert (found["cases"], set(found["quoted_cases"])) == (75, {f"c{n}" for n in range(25)})
    assert team.run("gate", "--against", "main").code == 3


def test_a_run_says_what_an_edit_fixed_and_broke_with_the_annotators_note(team):
    team.set(repeats=1)
    assert entry(team.run("run", "--json"))["progress"] is None
    team.wrong = {2}
    team.set(criteria=LENIENT)
    rows = (f"{c},{v},{'Wrong date.' if c == 'c0' else ''}\n" for c, v in team.labels.items())
    Path("labels.csv").write_text("case_id,label,reason\n" + "".join(rows))
    moved = entry(team.run("run", "--json"))["progress"]
    assert (moved["fixed"], set(moved["broken"])) == (["c1"], {f"c{n}" for n in range(0, 21, 4)})
    # By hand: 98 and then 93 of 100 agree, where chance gives 61.5 and 65.
    assert moved["change"]["value"] == pytest.approx((1 - 7 / 35) - (1 - 2 / 38.5))
    said = team.run("run").out
    assert "Since the last run: 0.95 -> 0.80" in said
    assert re.search(r"note: Wrong date\.\n +reason: Checked", said)


QUOTED = "Refunds take five working days from the day we get it [7]"
READS = "def judge(case):\n    return bool(open({!r}).read())"


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"quoting_judge.py": READS.format("rules.txt"), "rules.txt": f"Say: {QUOTED}"}, ["c7"]),
        ({"quoting_judge.py": READS.format("shots.json"), "shots.json": f'["{QUOTED}"]'}, ["c7"]),
        ({"quoting_judge.py": f"SHOT = {QUOTED!r}\n{READS.format('labels.csv')}"}, ["c7"]),
        ({"quoting_judge.py": READS.format("cache.json"), "cache.json": None}, []),
    ],
    ids=["text", "json", "constant", "a table of every case"],
)
def test_a_teams_code_and_the_files_that_it_names_are_searched(team, files, found):
    team.texts["c7"] = QUOTED
    team.save()
    for name, text in files.items():
        Path(name).write_text(text or Path("cases.jsonl").read_text())
    Path("calibrate.toml").write_text(
        '[judges.own]\nmetric = "quoting_judge:judge"\ncases = "cases.jsonl"\nlabels = "labels.csv"'
    )
    assert entry(team.run("run", "--json", "--repeats", 1))["quoted_cases"] == found


def test_a_file_that_a_commands_script_names_is_searched(team):
    Path("judge.mjs").write_text('import { shots } from "./shots.mjs";')
    Path("shots.mjs").write_text(f"export const shots = [`{QUOTED}`];")
    Path("calibrate.toml").write_text(
        '[judges.own]\nmetric = "command"\ncommand = ["node", "judge.mjs"]'
    )
    cases = [Case(id="in", actual_output=QUOTED), Case(id="out", actual_output="Other text.")]
    assert quoted_cases(load_judge("own"), cases) == {"in"}


LONG = " ".join(f"word{n}" for n in range(60))
CASES = {
    "plain": {"actual_output": "Refunds take five working days, from the day we get it."},
    "longer": {"actual_output": "Refunds take five working days, from the day we get items."},
    "accents": {"actual_output": "Le remboursement prend cinq journées ouvrées."},
    "chinese": {"actual_output": "退款将在五个工作日内到账请耐心等待"},
    "long": {"actual_output": LONG},
    "short": {"input": "What is the capital of France?", "actual_output": "Paris"},
    "rival": {"input": "What is the capital of France?", "actual_output": "Lyon"},
    "yes": {"input": "Is it open today?", "actual_output": "Yes."},
    **{
        f"stock{n}": {
            "input": f"Question {n}?",
            "actual_output": "I am sorry, but I cannot help you with that request.",
        }
        for n in range(3)
    },
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("REFUNDS  take five\nworking days,from the day we get it", {"plain"}),
        (json.dumps("Le remboursement\nprend cinq journées ouvrées."), {"accents"}),
        ("例：退款将在五个工作日\n内到账请耐心等待。", {"chinese"}),
        (f"For one, {LONG[:200]}...", {"long"}),
        ("Q: what is the capital of france? A: paris", {"short"}),
        ("Say yes if it names Paris or Lyon.", set()),
        ('"I am sorry, but I cannot help you with that request." fails.', set()),
        ("Question 1? I am sorry, but I cannot help you with that request.", {"stock1"}),
    ],
)
def test_quotations_are_found_and_short_or_common_answers_are_not(text, expected):
    messages = [{"role": "system", "content": text}, {"role": "user", "content": "{{ input }}"}]
    judge = Prompt(messages, verdicts={"ok": "ok"}, model=lambda prompt: "")
    assert quoted_cases(judge, [Case(id=name, **c) for name, c in CASES.items()]) == expected


def test_an_error_on_a_test_case_shows_neither_its_id_nor_its_reply(team):
    usual = team.server.reply
    team.server.reply = lambda c: "Hmm." if f"[{TEST[0]}]" in c.prompt else usual(c)
    team.set(holdout=0.5, repeats=1)
    said = " ".join(team.run("gate").out.split())
    assert ("1 call gave no valid verdict" in said, "Hmm" in said) == (True, False)
