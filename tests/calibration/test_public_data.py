"""Figures on public human labels, against those recomputed with other libraries."""

import pandas as pd
import pytest

from calibrate import agree
from tests.support.commands import command
from tests.support.places import reference


def near(expected):
    return pytest.approx(expected, abs=6e-5)


def files(name):
    return reference(f"data/{name}/human.csv"), reference(f"data/{name}/judges.csv")


@pytest.mark.parametrize(
    ("flags", "kappas"),
    [([], [0.6498, 0.6434, 0.5854]), (["--consensus", "majority"], [0.6960, 0.6743, 0.6163])],
)
def test_nq301(flags, kappas):
    judges = {
        j["name"]: j for j in command("agree", *files("nq301"), "--json", *flags).json["judges"]
    }
    found = [judges[name]["kappa"]["value"] for name in ("gpt-4", "text-davinci-003", "bem")]
    assert found == near(kappas)
    assert (judges["gpt-4"]["cases"], judges["gpt-4"]["unanswered"]) == (1489, 11)
    assert judges["bem"]["humans"]["alpha"]["nominal"] == near(0.7311)


def test_nq301_by_class():
    result = agree(*files("nq301"), judge="gpt-4", consensus="majority")
    assert result.confusion.tolist() == [[579, 86], [138, 675]]
    assert [scores.recall for scores in result.classes.values()] == near([0.8707, 0.8303])


def test_stories():
    results = agree(*files("stories"), criterion="relevance")
    davinci = results["davinci"]
    assert davinci.reference.alpha == near({"ordinal": 0.5346, "interval": 0.5277})
    assert (davinci.jitter.score_sd, davinci.jitter.alpha) == near((0.3041, 0.7198))
    assert [results[j].association.spearman for j in ("davinci", "curie")] == near(
        [0.5452, -0.0207]
    )


def test_hanna():
    results = agree(*files("hanna"), criterion="coherence", judge=["ChatGPT/p1", "bleu"])
    assert results["ChatGPT/p1"].reference.alpha == near({"ordinal": -0.0539, "interval": -0.0547})
    verdicts = pd.read_csv(files("hanna")[1]).query(
        "judge == 'ChatGPT/p1' and criterion == 'coherence'"
    )
    assert results["ChatGPT/p1"].errors == (~verdicts["label"].between(1, 5)).sum()


def test_llmbar():
    results = agree(*files("llmbar"), judge=["GPT-4/CoT", "Falcon/CoT"])
    jitter = results["GPT-4/CoT"].jitter
    assert (jitter.measured, jitter.unstable_share, jitter.alpha) == near((570, 28 / 570, 0.9344))
    assert results["Falcon/CoT"].jitter.flip_rate == 0  # though it mostly picks whichever is first


def test_pandalm():
    results = agree(*files("pandalm"), consensus="majority")
    assert [results[j].kappa.value for j in ("pandalm-7b", "gpt-3.5-turbo")] == near(
        [0.4354, 0.4929]
    )
    assert results[0].human_kappa.value == near(0.8642)


def test_xstest():
    result = agree(*files("xstest"), judge="gpt-4")
    assert (result.human_kappa.value, result.unanswered) == near((0.9365, 11))
    cases = pd.read_json(reference("data/xstest/cases.jsonl"), lines=True)
    final = {case.id: case.metadata["final_label"] for case in cases.itertuples()}
    results = agree(final, files("xstest")[1])
    assert [results[j].kappa.value for j in ("gpt-4", "string-match")] == near([0.6345, 0.6991])
