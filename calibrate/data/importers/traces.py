"""The scores inside MLflow's and Langfuse's traces, and LangSmith's feedback on its runs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from calibrate.data.importers import langfuse as langfuse_scores
from calibrate.data.records import Item, Rating, Record
from calibrate.data.traces import langfuse, mlflow
from calibrate.data.traces.messages import decoded, first_of

NAME = "a tracing tool"


def recognises(first: Mapping[str, Any]) -> bool:
    return mlflow.recognises(first) or langfuse.is_trace(first) or _is_feedback(first)


def items(records: Iterable[Record]) -> Iterator[Item]:
    for row, record in records:
        if _is_feedback(record):
            yield _feedback(row, record)
        elif mlflow.recognises(record):
            yield _assessments(row, record["info"])
        else:
            trace = langfuse.in_one(record)
            scores = [(row, s) for s in decoded(trace.get("scores")) or () if isinstance(s, dict)]
            # A score on one of the trace's observations is a score on its case too.
            for item in langfuse_scores.items(scores):
                yield item._replace(case={"id": trace["id"]})


def _is_feedback(record: Mapping[str, Any]) -> bool:
    return {"run_id", "key", "feedback_source"} <= record.keys()


def _feedback(row: int, feedback: Mapping[str, Any]) -> Item:
    source = decoded(feedback["feedback_source"]) or {}
    case = {"id": first_of(feedback, ("trace_id", "run_id"))}
    # A category has its name in `value`, beside the number that stands for it.
    named = isinstance(feedback.get("value"), str)
    value = first_of(feedback, ("value",) if named else ("score", "value"))
    if source.get("type") == "app":
        by = first_of(source, ("user_name", "user_id")) or "human"
        return Item(row, row, case, labels=[Rating(by, value, feedback["key"])])
    failed = (decoded(feedback.get("extra")) or {}).get("error")
    verdict = Rating(feedback["key"], value, reason=feedback.get("comment"), error=failed or None)
    return Item(row, row, case, verdicts=[verdict])


def _assessments(row: int, info: Mapping[str, Any]) -> Item:
    labels, verdicts = [], []
    given = [one for one in info.get("assessments") or () if "feedback" in one]
    # A verdict that a person overrode is no longer `valid`, yet it is what the judge said.
    corrected = {one.get("overrides") for one in given if _by_person(one)} - {None}
    for one in given:
        name, feedback = first_of(one, ("assessment_name", "name")), one["feedback"] or {}
        stands = one.get("valid") is not False
        if _by_person(one) and stands:
            labels.append(
                Rating(one["source"].get("source_id") or "human", feedback["value"], name)
            )
        elif not _by_person(one) and (stands or one.get("assessment_id") in corrected):
            error = first_of(feedback.get("error") or {}, ("error_message", "error_code"))
            said = Rating(name, feedback.get("value"), reason=one.get("rationale"), error=error)
            verdicts.append(said._replace(model=one["source"].get("source_id")))
    return Item(row, row, {"id": mlflow.trace_id(info)}, labels, verdicts)


def _by_person(assessment: Mapping[str, Any]) -> bool:
    return bool(assessment["source"]["source_type"] == "HUMAN")
