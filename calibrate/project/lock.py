"""calibrate.lock: each accepted judge's definition and raw scores, as JSON with one case a line."""

import json
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrate.core.errors import InputError
from calibrate.core.identity import added_fields, digest, pinned
from calibrate.core.score import Score
from calibrate.data.files import read_text, write_bytes
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import criterion_of, full_name
from calibrate.models.hosted import deciding

FILE = "calibrate.lock"
FORMAT = 2
"""A lock that uses nothing which format 1 lacks is still written as format 1."""

Json = dict[str, Any]
_ENTRY_FIELDS = (
    *("accepted", "fingerprint", "definition", "generated", "reads", "threshold", "cuts", "models"),
    *("sampled_at", "figures", "max_bias", "waiver", "earlier", "cases"),
)
"""What every entry holds. A later field is written, and so checksummed, only where it is set."""

_LISTS = ("cases", "earlier", "swap")
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_REMEDY = "Restore it from git (after a merge, take either side), and run: calibrate accept"


@dataclass(frozen=True, kw_only=True)
class Locked:
    """One judge as it was accepted. It holds no case's text, and so no reason either."""

    accepted: str
    fingerprint: str | None
    """None for the user's own code without a `version`, which is measured afresh each time."""
    definition: Json | None
    generated: Json
    """What a model wrote once for the judge, such as its evaluation steps."""
    reads: list[str]
    """The fields that each case's hash covers."""
    threshold: float
    cuts: list[float] | None
    models: dict[str, list[str]]
    """For each model asked, the names of the models that answered."""
    sampled_at: float
    figures: Json
    max_bias: dict[str, float]
    """The limits that its live probes met, which an unchanged judge need not call for again."""
    waiver: Json | None
    earlier: list[Json]
    """The checksum, date and kappa of each acceptance before this one, oldest first."""
    cases: dict[str, Json]
    """By id, a case's `hash` and its `scores`, one for each repeat; and its `labels`."""
    total_drop: float = 0.0
    """The accepted drops in kappa, added up since the best judge or the last waiver."""
    addresses: dict[str, str] = field(default_factory=dict)
    """The endpoints that came from the environment, by variable, for a job that lacks them."""
    swap: dict[str, Json] = field(default_factory=dict)
    """By id, the `labels` that were drawn to settle a swap, and the `stratum` that says how."""

    def __post_init__(self) -> None:
        if "input" in self.reads:  # which covers the images too
            object.__setattr__(self, "reads", [name for name in self.reads if name != "images"])

    @cached_property
    def checksum(self) -> str:
        return digest(self.to_json())

    def to_json(self) -> Json:
        return pinned(self, _ENTRY_FIELDS)

    @property
    def is_newer(self) -> bool:
        scores = (held for line in self.cases.values() for held in line["scores"])
        several = any(isinstance(held, dict) and "criteria" in held for held in scores)
        return several or bool(added_fields(self, _ENTRY_FIELDS))

    def scores(self, case_id: str, case_hash: str) -> list[Score]:
        """A case's scores, or none if its text has changed since."""
        line = self.cases.get(case_id)
        return list(map(_score, line["scores"])) if line and line["hash"] == case_hash else []


@dataclass(frozen=True)
class Lock:
    """The accepted judges, and the reason for each that was removed."""

    judges: dict[str, Locked] = field(default_factory=dict)
    retired: dict[str, Json] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, shown_as: str | None = None) -> "Lock":
        """The lock at `path`, which is empty where there is no file."""
        if not os.path.lexists(path):
            return cls()
        text, name = read_text(path, "utf-8"), shown_as or str(path)
        if _CONFLICT.search(text):
            raise InputError(f"{name} holds an unresolved merge conflict. {_REMEDY}")
        try:
            document = json.loads(text, object_hook=_joined)
            if (written := document["format"]) > FORMAT:
                raise InputError(
                    f"{name} has format {written}, and this calibrate reads up to {FORMAT}. "
                    "Upgrade calibrate."
                )
            judges = {}
            for judge, entry in document["judges"].items():
                if entry.pop("checksum") != digest(entry):
                    raise ValueError(f"the entry for {judge!r} does not match its checksum")
                judges[judge] = Locked(**_without_billing(entry))
            return cls(judges, dict(document["retired"]))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{name} is damaged: {error}. {_REMEDY}") from None

    def key(self, metric: Metric) -> str:
        """Where the metric's baseline is. It stays when a judge gains or loses other criteria."""
        own, criterion = full_name(metric), criterion_of(metric)
        if own in self.judges or criterion is None:
            return own
        if own == metric.name:
            return former if (former := f"{own}.{criterion}") in self.judges else own
        alone = self.judges.get(metric.name)
        if alone is None:
            return own
        was = list((alone.definition or {}).get("verdicts") or [alone.figures.get("criterion")])
        return metric.name if was == [criterion] else own

    def entry(self, metric: Metric) -> Locked | None:
        return self.judges.get(self.key(metric))

    def save(self, path: Path) -> None:
        """Replace the file whole, so that no crash can leave half of it."""
        judges = {
            name: {"checksum": locked.checksum, **locked.to_json()}
            for name, locked in sorted(self.judges.items())
        }
        written = FORMAT if any(one.is_newer for one in self.judges.values()) else 1
        text = _laid_out({"format": written, "retired": self.retired, "judges": judges}, ())
        write_bytes(path, f"{text}\n".encode(errors="backslashreplace"))


def _without_billing(entry: Json) -> Json:
    """0.1.0 counted params such as `service_tier` as part of a judge. It is the same judge."""

    def stripped(value: Any) -> Any:
        if not isinstance(value, dict):
            return list(map(stripped, value)) if isinstance(value, list) else value
        if "endpoint" in value and "params" in value:
            return {**value, "params": deciding(value["params"])}
        return {key: stripped(item) for key, item in value.items()}

    definition = stripped(held := entry["definition"])
    if definition == held or entry["fingerprint"] != digest(held):
        return entry
    return {**entry, "definition": definition, "fingerprint": digest(definition)}


def raw(score: Score, labelled: bool) -> Any:
    """A score as the lock holds it. Its label is kept only where the value does not imply it."""
    if score.criteria:
        return {"criteria": {name: raw(part, True) for name, part in score.criteria.items()}}
    if score.orders:
        return {order: raw(part, labelled) for order, part in score.orders.items()}
    if score.value is None:
        return score.error
    value = int(score.value) if score.value in (0, 1) else float(score.value)
    return [value, score.label] if labelled and score.label is not None else value


def _score(held: Any) -> Score:
    if isinstance(held, dict) and "criteria" in held:
        return Score(None, criteria={name: _score(part) for name, part in held["criteria"].items()})
    if isinstance(held, dict):
        return Score(None, orders={order: _score(part) for order, part in held.items()})
    if isinstance(held, list):
        return Score(*held)
    return Score(None, error=held) if isinstance(held, str) else Score(held)


def _laid_out(value: Any, keys: tuple[str, ...]) -> str:
    """JSON that diffs well: a line for each setting, each line of a prompt, and each case."""
    if isinstance(value, str) and "\n" in value:
        value = {"$lines": value.split("\n")}
    pad, one_line = "  " * len(keys), len(keys) == 4 and keys[2] in _LISTS
    if value and isinstance(value, dict) and not one_line:
        items = (f"{_dump(key)}: {_laid_out(item, (*keys, key))}" for key, item in value.items())
        return f"{{\n{pad}  " + f",\n{pad}  ".join(items) + f"\n{pad}}}"
    if isinstance(value, list) and len(_dump(value)) > 100:
        items = (_laid_out(item, (*keys, "")) for item in value)
        return f"[\n{pad}  " + f",\n{pad}  ".join(items) + f"\n{pad}]"
    return _dump(value)


def _joined(value: Json) -> Any:
    return "\n".join(value["$lines"]) if isinstance(value.get("$lines"), list) else value


_dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
