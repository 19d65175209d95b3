"""Real hub models, which these tests download."""

import json
import math
import shutil
import sys

import pytest

from calibrate import Case, ProviderError, Rubric, calibrate_judge, load_judge
from calibrate.models import LocalModel
from tests.support.commands import command
from tests.support.judging import project
from tests.support.places import ROOT

SMALL = "google/flan-t5-small"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
CONTEXT = "Refunds are paid within 30 days. Shipping is free."
CASES = [
    Case(id="true", retrieval_context=CONTEXT, actual_output="Shipping is free."),
    Case(id="false", retrieval_context=CONTEXT, actual_output="Shipping is free. We never refund."),
]
LABELS = ["pass", "fail"]


def judged(model, repeats=1, cases=CASES):
    judge = Rubric("The answer is supported by the context.", model=model)
    return calibrate_judge(judge, cases, LABELS, repeats=repeats)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ProviderError, match="`local` extra"):
        judged(f"local:{SMALL}")


@pytest.mark.real_model
def test_the_entailment_judge_finds_the_one_unsupported_sentence():
    result = calibrate_judge(load_judge("entailment", ROOT / "calibrate.toml"), CASES, LABELS)
    assert (result.kappa.value, result.jitter.flip_rate, result.usage.cost_usd) == (1, 0, 0)
    assert "We never refund." in result.findings(["false"])[0].calls[0].reason


@pytest.mark.real_model
def test_a_sampled_model_draws_from_the_chances_that_transformers_gives():
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    judge = Rubric(template="Is {{ input }} blue? Answer yes or no.", model=f"local:{SMALL}")
    cases = [Case(id=thing, input=thing) for thing in ("the sky", "a lemon")]
    result = calibrate_judge(judge, cases, LABELS, repeats=400)
    tokenizer, model = (
        AutoTokenizer.from_pretrained(SMALL),
        AutoModelForSeq2SeqLM.from_pretrained(SMALL),
    )
    prompt = tokenizer("Is the sky blue? Answer yes or no.", return_tensors="pt")
    with torch.no_grad():
        chances = model(**prompt, decoder_input_ids=torch.tensor([[0]])).logits[0, 0].softmax(0)
    yes, no = (
        sum(chances[tokenizer(spelling).input_ids[0]] for spelling in (word, word.title()))
        for word in ("yes", "no")
    )
    calls = result.findings(["the sky"])[0].calls
    assert sum(call.label == "pass" for call in calls) / 400 == pytest.approx(
        float(yes / (yes + no)), abs=0.11
    )
    assert result.jitter.flip_rate > 0


@pytest.mark.real_model
@pytest.mark.parametrize("name", [SMALL, CHAT])
def test_at_temperature_0_there_is_no_jitter(name):
    result = judged(LocalModel(name, params={"temperature": 0}), repeats=20)
    assert (result.errors, result.jitter.flip_rate) == (0, 0)


@pytest.mark.real_model
def test_a_written_reply_that_is_cut_off_is_an_error():
    result = judged(LocalModel(CHAT, structured=False, params={"max_new_tokens": 1}))
    assert result.error_kinds == {"truncated": 2}


@pytest.mark.real_model
def test_a_case_too_long_for_the_model_is_an_error_and_is_not_cut_short():
    long = CASES[1].model_copy(update={"retrieval_context": ["Shipping is free. " * 2000]})
    assert judged(f"local:{SMALL}", cases=[CASES[0], long]).error_kinds == {"too_long": 1}


@pytest.mark.real_model
def test_the_sample_project_runs_and_says_that_its_labels_are_a_models():
    shutil.copy(ROOT / "calibrate.toml", ".")
    shutil.copytree(ROOT / "annotations", "annotations")
    first, second = (command("run", "--limit", 12, "--json").json["judges"] for _ in range(2))
    assert [judge["jitter"]["flip_rate"] > 0 for judge in first] == [True, False]
    assert [judge["jitter"] for judge in second] == [judge["jitter"] for judge in first]
    assert "model-labelled" in json.dumps(first[0]["notes"])


@pytest.mark.real_model
def test_a_local_model_whose_branch_has_moved_is_another_judge(monkeypatch):
    project(f"local:{SMALL}", 45, repeats=1)
    assert command("accept", "--force", "--reason", "A weak model.").code == 0
    assert "not re-measured" in command("gate").out
    monkeypatch.setattr(LocalModel, "_cached_commit", lambda _: "f" * 40)
    done = command("gate", "--max-calls", 0)
    assert (done.code, "not re-measured" in done.out) == (3, False)


@pytest.mark.real_model
def test_a_vision_model_is_scored_on_the_words_that_it_would_write():
    from PIL import Image

    from calibrate.models.weights import Weights

    weights = Weights(VISION, None, "cpu")
    weights.processor.image_processor.do_image_splitting = False  # one tile in place of 17
    chances = {}
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save("square.png")
        ((mark, image),) = Case(images=["square.png"]).images_by_mark().items()
        logs, _ = weights.rank(
            f"{mark} Is the image red? Answer yes or no.", ("yes", "no"), [image]
        )
        chances[colour] = [math.exp(log) for log in logs]
    assert min(map(sum, chances.values())) > 0.8
    assert chances["red"][0] > 0.5 > 0.1 > chances["blue"][0]
