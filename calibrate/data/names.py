"""The usual names of columns and fields, and how a header is matched against them."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

_IDS = (
    "case_id id test_case_id item_id example_id sample_id test_id task_id row_id uid uuid "
    "case test_case"
)

ROLES = {
    "id": f"{_IDS} trace_id task_hash test_idx",
    "annotator": "annotator annotator_id annotator_name rater rater_id rater_name labeler labeller "
    "labeled_by labelled_by reviewer worker_id coder",
    "judge_name": "judge judge_name judge_id judge_model evaluator grader llm model model_name",
    "criterion": "criterion criteria aspect dimension",
    "repeat": "repeat run trial epoch repetition run_id repeat_index",
    "order": "order",
    "reason": "reason judge_reason llm_reason reasoning judge_reasoning rationale explanation "
    "judge_explanation critique",
    "error": "error",
    "group": "group metadata_group group_id",
    "stratum": "stratum sampling_stratum",
    "weight": "sampling_weight sample_weight weight",
    "case_hash": "case_hash",
}
"""For each part that a column can play, its usual names, the likeliest first."""

HUMAN_VALUES = "label rating grade annotation class judgment judgement decision value verdict score"
JUDGE_VALUES = "verdict label rating grade judgment judgement decision class result value score"
VALUE_WORDS = frozenset(f"{HUMAN_VALUES} {JUDGE_VALUES} labels ratings scores verdicts".split())
FINAL_WORDS = frozenset({"gold", "truth", "adjudicated", "final", "consensus", "majority"})
HUMAN_WORDS = FINAL_WORDS | frozenset(
    {"human", "humans", "annotator", "rater", "expert", "ground", "manual", "true"}
    | {"reviewer", "labeler", "labeller"}
)
LABEL_WORDS = VALUE_WORDS | HUMAN_WORDS
JUDGE_WORDS = frozenset(
    {"judge", "llm", "model", "ai", "auto", "predicted", "prediction", "pred", "evaluator"}
    | {"grader", "gpt", "claude", "gemini", "run", "repeat", "trial"}
)
TEXT_WORDS = frozenset(
    {"id", "name", "reason", "reasoning", "rationale", "explanation", "critique", "note", "notes"}
    | {"comment", "comments", "confidence", "date", "time", "timestamp", "at", "by", "email"}
    | {"input", "question", "prompt", "answer", "output", "response", "context", "text", "version"}
    | {"cost", "tokens", "latency", "temperature", "error", "index", "unnamed", "metadata"}
    | {"source", "hash", "turns", "tools", "contexts", "query", "completion", "reference", "url"}
    | {"feedback", "justification", "remarks", "threshold", "seconds", "layer", "flaky"}
)
"""A column with one of these words in its name holds no labels."""

CASE_FIELDS = {
    "id": _IDS,
    "input": "input question query prompt user_input instruction text",
    "actual_output": "actual_output output answer response completion model_output model_answer",
    "expected_output": "expected_output expected expected_answer reference reference_answer",
    "alternative_output": "alternative_output",
    "context": "context",
    "retrieval_context": "retrieval_context retrieved_contexts contexts",
    "tools_called": "tools_called",
    "expected_tools": "expected_tools",
    "turns": "turns",
    "images": "images",
    "metadata": "metadata additional_metadata",
    "flaky": "flaky",
}

_KNOWN = frozenset(" ".join([*ROLES.values(), *CASE_FIELDS.values()]).replace("_", "").split())


_SURE = frozenset(f"{_IDS} input question".replace("_", "").split())
_GENERIC = LABEL_WORDS | JUDGE_WORDS
_QUALITY = re.compile(
    r"\b(accura|correct|relevan|faithful|grounded|helpful|harm|toxic|safe|tone|fluen|coheren|"
    r"cohes|complete|concis|clarity|quality|style|gramma|factual|consisten|polite|hallucinat)"
)


def words(name: str) -> list[str]:
    """A column's name as lower-case words: `Case ID`, `caseId` and `case_id` are the same."""
    return _WORD.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", name)).casefold())


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    return "".join(words(name)) or name


def find(usual: str, headers: list[str]) -> str | None:
    """The header that matches the earliest of the `usual` names."""
    by_key = {key(header): header for header in reversed(headers)}
    return next((by_key[k] for k in usual.replace("_", "").split() if k in by_key), None)


def is_usual(name: str) -> bool:
    """Whether a cell reads like one of the headers that we know."""
    parts = set(words(name))
    return key(name) in _KNOWN or (bool(parts) and parts <= _GENERIC)


def likeness(cells: list[str]) -> int:
    """How like a header a row reads: its usual names, of which an id or an input counts double.

    One name alone counts for nothing, since a row of data may say "gold" or "error".
    """
    usual = {key(cell) for cell in cells if len(cell) < 60 and is_usual(cell)}
    score = len(usual) + bool(usual & _SURE)
    return score if score > 1 else 0


def topic(name: str) -> str:
    """What a name says beyond whose values it holds: `tone`, of `human_tone_2`."""
    own = [word for word in words(name) if word not in _GENERIC and not word.isdigit()]
    return " ".join(word for word in own if len(word) > 1 or not word.isascii())


def whose(name: str) -> str:
    """The rest of the name: `human 2`, of `human_tone_2`."""
    about = {*topic(name).split(), *VALUE_WORDS}
    return " ".join(word for word in words(name) if word not in about) or "human"


def is_quality(name: str) -> bool:
    """Whether a name is that of something rated, such as `accuracy`, and not of who rated it."""
    return bool(_QUALITY.search(topic(name)))
