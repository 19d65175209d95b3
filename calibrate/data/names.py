"""The usual names of columns and fields, and how a header is matched against them."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COUNTER = re.compile(r"\d+|(?<=annotator )[a-z]\b|(?<=rater )[a-z]\b")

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

HUMAN_VALUES = "label labels rating ratings grade annotation annotations judgment judgement"
PREDICTED = (
    "score scores pred preds prediction predictions y_pred predicted_label ai_label ai_score"
)
JUDGE_VALUES = f"{HUMAN_VALUES} decision result {PREDICTED}"
VALUE_WORDS = frozenset(
    f"{HUMAN_VALUES} verdict verdicts score scores decision class result value".split()
)
_FINAL = frozenset(
    {"gold", "ground", "truth", "true", "adjudicated", "final", "consensus", "majority"}
)
_PEOPLE = frozenset(
    {"human", "humans", "annotator", "rater", "expert", "manual", "reviewer", "labeler", "labeller"}
)
_JUDGES = frozenset(
    {"judge", "judges", "llm", "evaluator", "grader", "run", "repeat", "trial", "gpt", "claude"}
    | {"gemini", "gemma", "mistral", "llama", "qwen", "deepseek", "haiku", "sonnet", "opus"}
)
_MACHINES = frozenset(
    {"model", "ai", "auto", "bot", "predicted", "prediction", "pred", "preds"}
    | {"mini", "flash", "pro"}
)
"""These may be the judge or the application, so they settle nothing."""
LABEL_WORDS = VALUE_WORDS | _PEOPLE | _FINAL
RATING_WORDS = LABEL_WORDS | _JUDGES | _MACHINES
TEXT_WORDS = frozenset(
    {"id", "name", "reason", "reasoning", "rationale", "explanation", "critique", "note", "notes"}
    | {"comment", "comments", "confidence", "date", "time", "timestamp", "at", "by", "email"}
    | {"input", "question", "prompt", "answer", "output", "response", "context", "text", "version"}
    | {"cost", "tokens", "latency", "temperature", "error", "index", "unnamed", "metadata"}
    | {"source", "hash", "turns", "tools", "contexts", "query", "completion", "reference", "url"}
    | {"feedback", "justification", "remarks", "threshold", "seconds", "layer", "flaky"}
)
"""A column whose name ends in one of these holds no labels, unless the user says so."""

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

_KNOWN = frozenset(" ".join([*ROLES.values(), *CASE_FIELDS.values()]).replace("_", "").split()) - {
    *NOTES[:4]
}


_SURE = frozenset(f"{_IDS} input question".replace("_", "").split())
_FACT = re.compile(r"(dis)?agree|match|right|wrong|ok$|pass|fail|valid|sure|confiden|.*ed$")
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
    return key(name) in _KNOWN or (bool(parts) and parts <= RATING_WORDS)


def likeness(cells: list[str]) -> int:
    """How like a header a row reads: its usual names, of which an id or an input counts double.

    One name alone counts for nothing, since a row of data may say "gold" or "error".
    """
    usual = {key(cell) for cell in cells if len(cell) < 60 and is_usual(cell)}
    score = len(usual) + bool(usual & _SURE)
    return score if score > 1 else 0


def side(name: str) -> str:
    """`label` if a name speaks of people alone, `verdict` if of a judge alone, or else nothing."""
    own = set(words(name))
    if own & _PEOPLE:
        return "" if own & (_JUDGES | _MACHINES) else "label"
    if own & _JUDGES or (own & {"verdict", "verdicts"} and not own & _FINAL):
        return "verdict"
    return "label" if own & _FINAL and not own & _MACHINES else ""


def topic(name: str) -> str:
    """What a name says beyond whose values it holds: `tone`, of `human_tone_2`.

    A name with a side and no topic is a whole name for that side.
    """
    own = [word for word in words(name) if word not in RATING_WORDS and not word.isdigit()]
    return " ".join(word for word in own if len(word) > 1 or not word.isascii())


def whose(name: str, otherwise: str = "human") -> str:
    """The rest of the name: `human 2`, of `human_tone_2`."""
    about = {*topic(name).split(), *VALUE_WORDS}
    return " ".join(word for word in words(name) if word not in about) or otherwise


def series(name: str) -> str:
    """A name's key without what counts its columns: `rater`, of `Rater 2` and of `rater_b`."""
    return key(_COUNTER.sub("", " ".join(words(name))).strip())


def is_plain(name: str, usual: str) -> bool:
    return series(name) in usual.replace("_", "").split()


def settles(name: str) -> bool:
    """Whether it names the label that overrules the annotators', such as `gold`."""
    return not _FINAL.isdisjoint(words(name))


def names_a_judge(name: str) -> bool:
    """Whether it is `judge` and one word, which is neither a quality nor a fact about the call."""
    own = topic(name)
    return words(name)[0] == "judge" and own.isalpha() and not (quality(name) or _FACT.match(own))


def is_score(name: str) -> bool:
    return not {"score", "scores"}.isdisjoint(words(name))


def is_id(name: str) -> bool:
    return _last(name) in ("id", "qid", "idx", "uid", "uuid")


def is_aside(name: str) -> bool:
    return _last(name) in TEXT_WORDS or is_id(name)


def may_answer(name: str) -> bool:
    """Whether a column of text by this name might be a rating all the same."""
    return _last(name) in ("answer", "feedback", "response", "output", "reply", "text")


def is_about(name: str, criterion: str) -> bool:
    """Whether a name holds a criterion's, as `bot_tone_score` does `tone`."""
    return bool(criterion) and f" {' '.join(words(criterion))} " in f" {' '.join(words(name))} "


def hint(name: str, part: str) -> int:
    """How much a name suggests labels or verdicts. It orders suggestions, and reads no column."""
    own = set(words(name))
    mine = own & {"my", "annotations"} and not own & _JUDGES
    told = "label" if mine else side(name) or ("verdict" if own & _MACHINES else "")
    if told not in ("", part) or (part == "label" and not told and is_score(name)):
        return 0
    valued = not own.isdisjoint(VALUE_WORDS | _FINAL)
    if (told or valued) and not topic(name):
        return 4 if told else 3
    return (2 if told and not settles(name) else 0) + valued


def quality(name: str) -> str:
    """What a name says is rated, such as accuracy, if it is a usual quality."""
    return found[1] if (found := _QUALITY.search(topic(name))) else ""


def _last(name: str) -> str:
    return next((word for word in reversed(words(name)) if not word.isdigit()), "")
