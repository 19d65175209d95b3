"""The names that people give their columns."""

import re
import unicodedata

_WORD = re.compile(r"[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

ROLES = {
    "id": "case_id id item_id example_id sample_id test_id task_id row_id uid uuid case",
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
}
"""For each part that a column can play, its usual names, the likeliest first."""

HUMAN_VALUES = "label rating grade annotation class judgment judgement decision value verdict score"
JUDGE_VALUES = "verdict label rating grade judgment judgement decision class result value score"
VALUE_WORDS = frozenset(f"{HUMAN_VALUES} {JUDGE_VALUES} labels ratings scores verdicts".split())
HUMAN_WORDS = frozenset(
    {"human", "humans", "gold", "annotator", "rater", "expert", "ground", "truth", "manual"}
    | {"reviewer", "labeler", "labeller", "adjudicated", "final"}
)
JUDGE_WORDS = frozenset(
    {"judge", "llm", "model", "ai", "auto", "predicted", "prediction", "pred", "evaluator"}
    | {"grader", "gpt", "claude", "gemini", "run", "repeat", "trial"}
)
TEXT_WORDS = frozenset(
    {"id", "name", "reason", "reasoning", "rationale", "explanation", "critique", "note", "notes"}
    | {"comment", "comments", "confidence", "date", "time", "timestamp", "at", "by", "email"}
    | {"input", "question", "prompt", "answer", "output", "response", "context", "text", "version"}
    | {"cost", "tokens", "latency", "temperature", "error", "index", "unnamed", "metadata"}
)
"""A column with one of these words in its name holds no labels."""

CASE_FIELDS = {
    "id": ROLES["id"],
    "input": "input question query prompt user_input instruction",
    "actual_output": "actual_output output answer response completion model_output model_answer",
    "expected_output": "expected_output expected expected_answer reference reference_answer",
    "alternative_output": "alternative_output",
    "context": "context",
    "retrieval_context": "retrieval_context retrieved_contexts contexts",
    "tools_called": "tools_called",
    "expected_tools": "expected_tools",
    "turns": "turns",
    "metadata": "metadata additional_metadata",
    "flaky": "flaky",
}

_KNOWN = frozenset(" ".join([*ROLES.values(), *CASE_FIELDS.values()]).replace("_", "").split())


def words(name: str) -> list[str]:
    """A column's name as lower-case words: `Case ID`, `caseId` and `case_id` are the same."""
    return _WORD.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", name)).casefold())


def key(name: str) -> str:
    return "".join(words(name)) or name


def find(usual: str, headers: list[str]) -> str | None:
    """The header that matches the earliest of the `usual` names."""
    by_key = {key(header): header for header in reversed(headers)}
    return next((by_key[k] for k in usual.replace("_", "").split() if k in by_key), None)


def is_usual(name: str) -> bool:
    """Whether a cell reads like one of the headers that we know."""
    parts = set(words(name))
    return key(name) in _KNOWN or (bool(parts) and parts <= VALUE_WORDS | HUMAN_WORDS | JUDGE_WORDS)
