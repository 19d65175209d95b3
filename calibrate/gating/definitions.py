"""Two definitions of a judge, laid out so that their differences read as the user's own edits."""

from calibrate.core.identity import digest
from calibrate.core.redaction import hidden, redacted
from calibrate.metrics.base import Definition

_OF_CODE = ("imports", "files", "values", "key_order")


def comparable(then: Definition | None, now: Definition) -> tuple[Definition, Definition]:
    """A file goes by its own name. What an older lock did not record is left out of both."""
    if then is None:
        return {}, {}
    before: Definition = redacted(hidden(then))
    if "imports" in now and "imports" not in before:
        return before, {key: value for key, value in now.items() if key not in _OF_CODE}
    if before == now and digest(before) != digest(now):  # as with 0 and 0.0, which are equal
        return {"spelling of a value": digest(before, 8)}, {"spelling of a value": digest(now, 8)}
    same_files = before.get("files") == now.get("files")
    return _flat(before, same_files), _flat(now, same_files)


def _flat(definition: Definition, same_files: bool) -> Definition:
    """The hash of a function's source says nothing that its file's name does not."""
    left_out = ("files",) if same_files else ("files", "source")
    flat = {key: value for key, value in definition.items() if key not in left_out}
    if "imports" in flat:
        flat["imports"] = ", ".join(flat["imports"])
    files = definition.get("files", {})
    return flat | {f"./{name}" if name in flat else name: mark[:8] for name, mark in files.items()}
