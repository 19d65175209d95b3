"""The usual names of columns and fields, and how a header is matched against them."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COUNTER = re.compile(r"\d+|(?<= )[a-z]\b")

SLOT = re.compile(r"\[\d+\]$")
"""How the columns of a list's items end."""
ID_JOINT = "/"
NOTES = ("note", "notes", "comment", "comments", "critique", "reason", "rationale")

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
    "note": "human_note human_notes human_comment human_reason human_rationale human_critique "
    "annotator_note annotator_notes note notes comment comments",
    "error": "error",
    "group": "group metadata_group group_id",
    "stratum": "stratum sampling_stratum",
    "weight": "sampling_weight sample_weight weight",
    "case_hash": "case_hash",
    "scale": "scale",
    "order_shown": "order_shown",
}
"""For each part that a column can play, its usual names, the likeliest first."""

JUDGE_MODEL = "judge_model grader_model evaluator_model"
"""The column that says which model gave a verdict. A plain `model` may be the application's."""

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

HUMAN_VALUES = "label labels rating ratings grade annotation annotations judgment judgement"
FINAL = "gold gold_label gold_labels ground_truth y_true true_label final final_label adjudicated"
USUAL = {"label": "label labels rating ratings", "verdict": "verdict verdicts"}
"""A side's own names, which do not say who rated."""
POSSIBLE = {
    "label": f"{HUMAN_VALUES} {FINAL} consensus majority",
    "verdict": "score scores pred preds prediction y_pred predicted_label ai_label ai_score",
}
"""Names under which a column as often holds something else."""
_WHO = {
    "label": frozenset(
        {"human", "humans", "annotator", "rater", "expert", "manual", "reviewer", "labeler"}
        | {"labeller"}
    ),
    "verdict": frozenset(
        {"judge", "judges", "llm", "evaluator", "grader", "run", "repeat", "trial", "gpt", "claude"}
        | {"gemini", "gemma", "mistral", "llama", "qwen", "deepseek", "haiku", "sonnet", "opus"}
    ),
}
_FINAL = frozenset(
    {"gold", "ground", "truth", "true", "adjudicated", "final", "consensus", "majority"}
)
_MACHINES = frozenset(
    {"model", "ai", "auto", "bot", "predicted", "prediction", "pred", "preds", "mini", "flash"}
    | {"pro"}
)
VALUE_WORDS = frozenset(
    f"{HUMAN_VALUES} verdict verdicts score scores decision class result value".split()
)
LABEL_WORDS = VALUE_WORDS | _WHO["label"] | _FINAL
RATING_WORDS = LABEL_WORDS | _WHO["verdict"] | _MACHINES
TEXT_WORDS = frozenset(
    {"id", "name", "reason", "reasoning", "rationale", "explanation", "critique", "note", "notes"}
    | {"comment", "comments", "confidence", "date", "time", "timestamp", "at", "by", "email"}
    | {"input", "question", "prompt", "answer", "output", "response", "context", "text", "version"}
    | {"cost", "tokens", "latency", "temperature", "error", "index", "unnamed", "metadata", "ms"}
    | {"source", "hash", "turns", "tools", "contexts", "query", "completion", "reference", "url"}
    | {"feedback", "justification", "remarks", "threshold", "seconds", "layer", "flaky"}
)

_KNOWN = frozenset(" ".join([*ROLES.values(), *CASE_FIELDS.values()]).replace("_", "").split())
_SURE = frozenset(f"{_IDS} input question".replace("_", "").split())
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
    """Whether a cell reads like a header that we know. Each annotator may have a `notes`."""
    parts = set(words(name))
    known = key(name) in _KNOWN and key(name) not in NOTES[:4]
    return known or (bool(parts) and parts <= RATING_WORDS)


def likeness(cells: list[str]) -> int:
    """How like a header a row reads: its usual names, of which an id or an input counts double.

    One name alone counts for nothing, since a row of data may say "gold" or "error".
    """
    usual = {key(cell) for cell in cells if len(cell) < 60 and is_usual(cell)}
    score = len(usual) + bool(usual & _SURE)
    return score if score > 1 else 0


def side(name: str) -> str:
    """`label` if a name speaks of people alone, `verdict` if of a judge alone, or else nothing."""
    found = [part for part, raters in _WHO.items() if not raters.isdisjoint(words(name))]
    return found[0] if len(found) == 1 else ""


def says_who(name: str) -> bool:
    """Whether a whole name says who rated, as `human_label`, `judge` and `gpt-4` do."""
    return bool(side(name)) and not topic(name) and not find(JUDGE_MODEL, [name])


def topic(name: str) -> str:
    """What a name says beyond whose values it holds: `tone`, of `human_tone_2`."""
    own = [word for word in words(name) if word not in RATING_WORDS and not word.isdigit()]
    return " ".join(word for word in own if len(word) > 1 or not word.isascii())


def whose(name: str, otherwise: str = "human") -> str:
    """The rest of the name: `human 2`, of `human_tone_2`."""
    about = {*topic(name).split(), *VALUE_WORDS}
    return " ".join(word for word in words(name) if word not in about) or otherwise


def series(name: str) -> str:
    """A name's key without what counts its columns: `rater`, of `Rater 2` and of `rater_b`."""
    return key(_COUNTER.sub("", " ".join(words(name))))


def go_together(headers: list[str]) -> bool:
    """Whether they are one column, a numbered series, or a column for each of some named judges."""
    raters = {whose(header, "judge") + topic(header) for header in headers}
    judges = all(side(h) == "verdict" for h in headers) and raters.isdisjoint({"judge", "llm"})
    return len(raters) == len(headers) and (judges or len(set(map(series, headers))) == 1)


def settles(name: str) -> bool:
    """Whether it names the label that overrules the annotators', such as `gold`."""
    return not _FINAL.isdisjoint(words(name))


def is_id(name: str) -> bool:
    return words(name)[-1:] in (["id"], ["qid"], ["idx"], ["uid"], ["uuid"])


def is_aside(name: str) -> bool:
    """Whether it names an id, a text or a fact about the call, and so no rating."""
    return is_id(name) or not TEXT_WORDS.isdisjoint([w for w in words(name) if w.isalpha()][-1:])


def are_qualities(headers: list[str]) -> bool:
    """Whether they name different things rated, such as accuracy and tone, and so no raters."""
    return len({found[1] if (found := _QUALITY.search(topic(h))) else "" for h in headers}) > 1


def is_about(name: str, criterion: str) -> bool:
    """Whether a name holds a criterion's, as `bot_tone_score` does `tone`."""
    return bool(criterion) and f" {' '.join(words(criterion))} " in f" {' '.join(words(name))} "
