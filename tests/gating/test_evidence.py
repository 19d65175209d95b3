"""Nothing that a change does to data, the lock or a waiver removes evidence against it."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.support.commands import command
from tests.support.team import ALSO_GOOD, LENIENT

pytestmark = pytest.mark.heavy

LOCK = Path("calibrate.lock")
MISSED = [f"c{n}" for n in range(0, 21, 4)]


@pytest.fixture
def team(team):
    team.set(repeats=1)
    return team


def against_main(team, *more):
    return team.run("gate", "--against", "main", *more)


def as_code(wrong):
    Path("own_code.py").write_text(
        f"def score(case):\n    n = int(case.id[1:])\n    return (n % 4 > 0) != (n in {wrong})\n"
    )
    sys.modules.pop("own_code", None)
    shutil.rmtree("__pycache__", ignore_errors=True)
    Path("calibrate.toml").write_text(
        '[judges.s]\nmetric = "own_code:score"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
    )


def test_small_accepted_drops_cannot_add_up_even_if_the_lock_is_written_anew(team):
    def step(n):
        team.wrong |= {4 * n + 3}
        team.set(criteria=f"The answer is right. Take {n}.")
        return team.run("accept")

    team.set(max_total_drop=0.06)
    assert [step(n).code for n in range(3)] == [0, 0, 0]
    team.release()
    refused = step(3)
    assert (refused.code, "added up to 0.07" in refused.out) == (1, True)
    team.wrong.remove(15)
    team.set(criteria="The answer is right. Take 2.")
    LOCK.unlink()
    assert team.run("accept").code == 0
    assert "forgets part of the drop" in against_main(team).out
    assert team.run("accept", "--against", "main").code == against_main(team).code == 0


@pytest.mark.parametrize("how", ["removed", "relabelled"])
def test_the_lock_stands_in_for_data_that_git_does_not_hold(team, how):
    Path(".gitignore").write_text("cases.jsonl\nlabels.csv\n")
    team.release()
    for case in MISSED:
        if how == "removed":
            del team.texts[case]
        else:
            team.labels[case] = "pass"
    team.save()
    if how == "removed":
        assert against_main(team).code == 0
    team.set(criteria=LENIENT)
    done = against_main(team)
    assert (done.code, f"6 cases {how}" in done.out) == (3, True)


def test_a_note_on_a_case_does_not_shed_its_baseline(team):
    as_code([])
    team.release()
    as_code(list(range(12)))
    cases = Path("cases.jsonl")
    cases.write_text(cases.read_text().replace('"}', '", "note": "tricky"}', 12))
    assert team.run("gate").code == against_main(team).code == 1


def test_a_deleted_lock_is_inconclusive(team):
    team.release()
    LOCK.unlink()
    done = against_main(team)
    assert (done.code, done.calls, "has lost the baseline" in done.out) == (3, 0, True)


def test_a_waived_swap_is_shown_against_the_ref(team):
    team.release()
    team.set(criteria=LENIENT)
    team.run("accept", "--force", "--reason", "cheaper")
    out = against_main(team).out
    assert out.startswith("WAIVED  right  kappa 0.77")
    assert all(text in out for text in ("was 0.95", "Changed: criteria"))


def test_a_waiver_lapses_when_the_code_gets_worse(team):
    as_code(list(range(30)))
    assert team.run("accept", "--force", "--reason", "for now").code == team.run("gate").code == 0
    as_code(list(range(31)))
    assert team.run("accept").code == 1


def test_relabelling_shows_both_figures(team):
    team.release()
    team.labels |= {"c1": "fail", "c2": "fail"}
    team.save()
    assert "0.95 on that ref's cases and labels, and 1.00 on today's" in against_main(team).out
    assert "scored 0.95 then, and 1.00 now" in team.run("gate").out


def test_files_behind_a_git_filter_are_read_through_it(team):
    Path(".gitattributes").write_text("cases.jsonl filter=packed\n")
    team.git("config", "filter.packed.clean", "base64")
    team.git("config", "filter.packed.smudge", "base64 -d")
    team.release()
    assert against_main(team).code == 0


@pytest.mark.parametrize(("hours", "calls"), [(1, 5), (24, 100)])
def test_only_a_recent_fresh_run_is_resumed(team, hours, calls):
    team.run("gate", "--fresh", "--max-calls", 95)
    with closing(sqlite3.connect(".calibrate/calibrate.db")) as store, store:
        store.execute("UPDATE replies SET received_at = received_at - ?", (hours * 3600,))
    assert team.run("gate", "--fresh").calls == calls


@pytest.mark.parametrize(("drifted", "calls"), [(False, 0), (True, 95)])
def test_a_trial_outranks_the_lock_only_if_it_shows_something(team, drifted, calls):
    team.run("accept")
    shutil.rmtree(".calibrate")
    team.wrong |= set(range(100 if drifted else 0))
    team.run("run", "--limit", 5)
    done = team.run("gate")
    assert (done.code, done.calls) == (drifted, calls)


def test_after_a_conflict_the_samples_of_both_sides_are_kept(team):
    def add(*numbers):
        team.texts |= {f"c{n}": f"Answer [{n}]" for n in numbers}
        team.labels |= {f"c{n}": "pass" for n in numbers}
        team.save()

    team.release()
    team.set(criteria=ALSO_GOOD)
    team.run("accept")
    team.commit()
    team.git("checkout", "-q", "main")
    team.set(criteria="The answer is right.")
    add(101, 102)
    team.run("accept")
    team.commit()
    team.git("merge", "change", check=False)
    team.git("checkout", "--ours", "calibrate.lock")
    team.set(criteria=ALSO_GOOD)
    shutil.rmtree(".calibrate")
    done = team.run("accept")
    assert (done.code, done.calls) == (0, 2)


def test_jitter_alone_makes_no_case_worse(team):
    team.jitter = 0.04
    team.set(repeats=3)
    team.run("accept")
    found = team.run("gate", "--fresh", "--full", "--json").json["judges"][0]
    assert found["jitter"]["unstable_share"] > 0.05
    assert found["gate"]["worse"] == []


def test_a_project_in_a_subfolder_gets_a_workflow_that_github_runs(team):
    assert command("init", "apps/desk").code == 0
    workflow = yaml.safe_load(Path(".github/workflows/calibrate-apps-desk.yml").read_text())
    assert workflow["defaults"]["run"]["working-directory"] == "apps/desk"
    steps = workflow["jobs"]["nightly"]["steps"]
    paths = [line for step in steps for line in step.get("with", {}).get("path", "").split()]
    assert len(paths) == 4
    assert all(path.startswith("apps/desk/") for path in paths)
    assert not Path("apps/desk/.github").exists()
