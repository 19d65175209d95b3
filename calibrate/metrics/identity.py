"""What makes a judge the judge that it is: its whole definition, and the hashes of that."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from calibrate.core.code import noting
from calibrate.core.identity import digest
from calibrate.core.redaction import hidden, redacted
from calibrate.metrics.base import Definition, Metric, UnknowableError, plain
from calibrate.metrics.sources import Sources

_READING = ("parser", "verdicts", "verdict", "pass_label", "threshold", "combine")


class Described(NamedTuple):
    """A metric's definition, whether or not it has a version, and the user's code that is in it."""

    definition: Definition
    code: list[Any]
    depends_on: list[str]
    reusable: bool
    """Whether the user vouches, by a version or `depends_on`, that nothing unseen decides it."""


def described(metric: Metric) -> Described:
    with noting() as noted:
        try:
            definition, vouched = plain(metric._whole), bool(noted.depends_on) or noted.versioned
        except UnknowableError:
            definition, vouched = {"metric": metric._whole.kind()}, False
    return Described(definition, noted.code, noted.depends_on, vouched)


def sources_of(metric: Metric, root: Path | None = None) -> Sources:
    """The files behind a metric's own code. They are named relative to the first `root` given."""
    metric = metric._whole
    if metric._sources is None and root is not None:
        object.__setattr__(metric, "_sources", Sources(root.resolve()))
    return metric._sources or Sources(Path.cwd())


def full_definition(metric: Metric, watched: bool = True) -> Definition:
    """All that decides a raw score, with no credential.

    To a metric's own definition it adds the import paths and files of any code. Without `watched`
    it leaves out the files that only running the code reveals.
    """
    return _full(metric, described(metric), watched)


def shown_definition(metric: Metric) -> Definition:
    """The full definition as the lock and every output have it."""
    shown: Definition = redacted(full_definition(metric))
    return shown


def fingerprint(metric: Metric) -> str | None:
    """Changes when a raw score could. None for code with no `version`, which may always have."""
    return digest(_full(metric, found, True)) if (found := described(metric)).reusable else None


def reply_scope(metric: Metric, as_released: bool = False) -> str | None:
    """What a model's replies are filed under: the judge's definition, less how a reply is read.

    No file of code is in it, as a reply's key holds the whole request. 0.1.0 left credentials in.
    """
    found = described(metric)
    if not found.reusable:
        return None
    definition = found.definition if as_released else hidden(found.definition)
    definition = definition | key_order(found.definition, everywhere=False)
    if found.depends_on and not found.code:
        definition |= sources_of(metric).fixed((), found.depends_on)
    return digest(_asking(definition))


def _full(metric: Metric, found: Described, watched: bool) -> Definition:
    definition: Definition = hidden(found.definition)
    definition |= key_order(definition, everywhere=bool(found.code))
    if found.code or found.depends_on:
        sources = sources_of(metric)
        definition |= sources.fixed(found.code, found.depends_on)
        files = (sources.watched() if watched else {}) | definition["files"]
        definition["files"] = dict(sorted(files.items()))
    return definition


def key_order(definition: Definition, everywhere: bool) -> Definition:
    """Hashes sort keys. But a model writes a schema's keys in order, and code may use any order."""

    def orders(value: Any, key: str, sent: bool) -> Iterator[list[str]]:
        if isinstance(value, dict):
            counts = (everywhere and key != "verdicts") or (sent and key == "properties")
            if counts and key not in ("", "model") and list(value) != sorted(value):
                yield list(value)
            for name in sorted(value):
                yield from orders(value[name], name, sent or name == "params")
        for item in value if isinstance(value, list) else ():
            yield from orders(item, key, sent)

    found = list(orders(definition, "", False))
    return {"key_order": digest(found, 8)} if found else {}


def _asking(definition: object) -> object:
    if isinstance(definition, dict):
        return {key: _asking(item) for key, item in definition.items() if key not in _READING}
    return list(map(_asking, definition)) if isinstance(definition, list) else definition
