"""Finding the labelled cases that a judge's prompt quotes, and so cannot be measured on."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import islice
from pathlib import Path

from calibrate.core.case import Case
from calibrate.core.imports import texts_in_source
from calibrate.core.watching import is_installed
from calibrate.metrics.base import Metric
from calibrate.metrics.command import Command
from calibrate.metrics.criterion import whole_of
from calibrate.metrics.identity import described
from calibrate.metrics.naming import (
    SCRIPTS,
    WATCHABLE,
    folders_named,
    named_by_command,
    named_by_module,
)

# Lengths are in bytes of UTF-8, since a Chinese character says about as much as three letters.
TELLING = 30
"""An answer this long is a quotation by itself."""
TELLING_IF_COMMON = 150
TELLING_INPUT = 8
"""A shorter answer is one beside an input of this length."""
COMMON = 3
"""Text that so many cases share is a stock phrase."""
EXCERPT = 20
"""So many words in a row are a quotation of a longer answer."""

_PROSE = (".txt", ".md", ".prompt", ".jinja", ".jinja2", ".j2", ".tmpl")
_CODE = (*WATCHABLE, *SCRIPTS)
_DATA = (".json", ".yaml", ".yml")
_MOST_IN_A_FOLDER = 20
"""A folder that the code names is searched if it is small, as one of prompts is."""
_LARGEST_PROMPT = 1_000_000

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# What JSON makes of a line break or an accent, for a case that was pasted from its file.
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


def quoted_cases(judge: object, cases: Iterable[Case]) -> set[str]:
    """The ids of the cases whose answer is in a judge's text, in any letter case or spacing.

    The judge is a metric, or its settings as plain data.
    """
    files = _files_of(judge) if isinstance(judge, Metric) else {}
    prose = [text for path, text in files.items() if path.suffix.lower() in _PROSE]
    own = _Prompt(" ".join(dict.fromkeys(_texts([judge, prose]))))
    others = [_Prompt(text) for path, text in files.items() if path.suffix.lower() not in _PROSE]
    if not others and len(own.text.encode()) < TELLING_INPUT:
        return set()
    total = 0
    for case in cases:
        total += 1
        answers = list(map(_words, _answers(case)))
        for prompt in (own, *others):
            prompt.search(case, answers)
    # Code or data that holds most of the cases is a table of them, such as a cache, and no prompt.
    return own.quoted().union(*(one.quoted() for one in others if 2 * one.held <= total))


class _Prompt:
    """A text, and what it has been found to hold of each case."""

    def __init__(self, text: str) -> None:
        words = _words(text)
        self.text, self._vocabulary = f" {' '.join(words)} ", set(words)
        self._runs = set(_runs(words))
        self._whole: dict[str, tuple[str, str]] = {}
        self._excerpts: dict[str, set[str]] = {}

    @property
    def held(self) -> int:
        return len(self._whole) + len(self._excerpts)

    def search(self, case: Case, answers: Sequence[Sequence[str]]) -> None:
        if answers and all(map(self.holds, answers)):
            asked = _words(case.input or " ".join(case.user_messages()[-1:]))
            answer = " ".join(word for words in answers for word in words)
            self._whole[case.id] = " ".join(asked) if self.holds(asked) else "", answer
        elif found := set().union(*map(self.excerpts, answers)):
            self._excerpts[case.id] = found

    def quoted(self) -> set[str]:
        whole, excerpts = self._whole, self._excerpts
        pairs, alike = Counter(whole.values()), Counter(answer for _, answer in whole.values())
        shared = Counter(run for found in excerpts.values() for run in found)

        def telling(asked: str, answer: str) -> bool:
            alone = TELLING if alike[answer] < COMMON else TELLING_IF_COMMON
            beside_input = len(asked.encode()) >= TELLING_INPUT and pairs[asked, answer] < COMMON
            return beside_input or len(answer.encode()) >= alone

        return {case for case, texts in whole.items() if telling(*texts)}.union(
            case for case, found in excerpts.items() if any(shared[run] < COMMON for run in found)
        )

    def holds(self, words: Sequence[str]) -> bool:
        known = bool(words) and self._vocabulary.issuperset(words)
        return known and f" {' '.join(words)} " in self.text

    def excerpts(self, words: Sequence[str]) -> set[str]:
        if not self._runs or sum(word in self._vocabulary for word in words) < EXCERPT:
            return set()
        return self._runs.intersection(_runs(words))


def _runs(words: Sequence[str]) -> Iterator[str]:
    return (" ".join(words[at : at + EXCERPT]) for at in range(len(words) - EXCERPT + 1))


def _words(text: str) -> list[str]:
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _answers(case: Case) -> list[str]:
    """What is judged: the answer, both of a pair, a conversation's last, or else the input."""
    if given := [text for text in (case.actual_output, case.alternative_output) if text]:
        return given
    said = [turn.content for turn in case.turns or () if turn.role == "assistant" and turn.content]
    return said[-1:] or ([case.input] if case.input and case.actual_output is None else [])


def _files_of(metric: Metric) -> dict[Path, str]:
    """For code in a project: its source, and the files that `depends_on` or the code names."""
    if (sources := (whole := whole_of(metric))._sources) is None:
        return {}
    found = described(metric)
    paths = [sources.root / name for name in sources.fixed(found.code, found.depends_on)["files"]]
    for module in sorted(sources.modules):
        paths += sorted(named_by_module(module, sources.root))
        for folder in folders_named(texts_in_source(module), [Path(module).parent, sources.root]):
            inner = sorted(islice(folder.iterdir(), _MOST_IN_A_FOLDER + 1))
            ours = folder.resolve().is_relative_to(sources.root)
            paths += inner if ours and len(inner) <= _MOST_IN_A_FOLDER else []
    if command := isinstance(whole, Command) and whole.command:
        paths += sorted(named_by_command(command, sources.root, _CODE))
    # A script that builds its judge in Python may well write out some of its cases too.
    kinds = (*_PROSE, *_CODE, *_DATA) if sources.specs or command else _PROSE
    files = (path for path in paths if not is_installed(str(path)) and path.is_file())
    texts = (path for path in files if path.suffix.lower() in kinds)
    return {
        p: p.read_text("utf-8", "replace") for p in texts if p.stat().st_size <= _LARGEST_PROMPT
    }


def _texts(setting: object) -> Iterator[str]:
    """Every text among a metric's settings, and its members'."""
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, Metric):
        apart = ("name", "model", "example_cases", "depends_on")
        yield from _texts(
            [getattr(setting, f.name) for f in fields(setting) if f.name not in apart]
        )
    elif isinstance(setting, Mapping | list | tuple):
        for item in setting.values() if isinstance(setting, Mapping) else setting:
            yield from _texts(item)
