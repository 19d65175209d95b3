"""Prompt templates, and the quoting that keeps judged text from passing as instructions."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.data.files import read_text

if TYPE_CHECKING:
    from jinja2 import Environment, Template


TEXT = {"type": "string"}

_FOLDER = Path(__file__).parent / "templates"
_CODE = re.compile(r"\{#.*?#\}|\{[{%](.*?)[%}]\}", re.DOTALL)
_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|extends|import|from)\s+(?:["']([^"']+)["'])?""")
_NAME = re.compile(r""""[^"]*"|'[^']*'|\.\w+|(\w+)""")


@cache
def built_in(name: str) -> str:
    """The text of one of the templates beside this file."""
    return (_FOLDER / f"{name}.jinja").read_text("utf-8")


@cache
def task(name: str) -> str:
    """What one step of a ready-made metric asks, in plain words."""
    return (_FOLDER / "tasks" / f"{name}.txt").read_text("utf-8").strip()


def annotator_question(kind: type) -> str:
    """What annotators are shown for a built-in metric. Empty for one that has `criteria`."""
    questions = tomllib.loads((_FOLDER / "annotator_questions.toml").read_text("utf-8"))
    return str(questions.get(kind.__name__, ""))


def record(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON Schema of an object with just these keys, as providers' strict modes want it."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


@cache
def mentions(template: str) -> frozenset[str]:
    """Every word in a template's code. Building a judge must not wait for Jinja to load."""
    return frozenset(
        name for code in _CODE.findall(template) for name in _NAME.findall(code) if name
    )


def tested(template: str) -> set[str]:
    """The words in a template's conditions, which is how it allows for an absent field."""
    conditions = (code.partition("if ")[2] for code in _CODE.findall(template))
    return {name for condition in conditions for name in _NAME.findall(condition)}


def read_template(path: Path) -> str:
    """A file's text, with the line breaks that Python reads, whatever a checkout made of them."""
    return read_text(path).replace("\r\n", "\n")


def beside(name: str, folders: Sequence[Path]) -> Path:
    """The file of this name in the first folder that has one."""
    paths = [folder / name.replace("\\", "/") for folder in folders]
    return next((path for path in paths if path.is_file()), paths[0])


def included(templates: Iterable[str], folders: Sequence[Path]) -> dict[str, str]:
    """By name, the text of every file that the templates include, directly or not."""
    found: dict[str, str] = {}
    waiting = list(templates)
    while waiting:
        for name in _INCLUDE.findall(re.sub(r"(?s)\{#.*?#\}", "", waiting.pop())):
            if not name or Path(name).is_absolute() or ".." in Path(name).parts:
                raise InputError(
                    "a template includes a file by a quoted name, in or under its own folder or "
                    'the project\'s: {% include "rules.txt" %}.'
                )
            if name not in found:
                found[name] = read_template(beside(name, folders))
                waiting.append(found[name])
    return found


def render(template: str, includes: Mapping[str, str] | None = None, /, **values: object) -> str:
    """Fill a template. Values are inserted as they are, and never read as template code."""
    return _compile(template, *(includes or {}).items()).render(values).strip()


def variables(template: str) -> set[str]:
    """The names that a template uses."""
    from jinja2 import meta

    _compile(template)
    return meta.find_undeclared_variables(_environment().parse(template))


def quote(parts: Mapping[str, Any]) -> str:
    """Each part between tags. The tags end in a hash of the text, so it cannot close them."""
    code = digest(parts, 8)
    return "\n\n".join(f"<{n}-{code}>\n{as_text(part)}\n</{n}-{code}>" for n, part in parts.items())


def as_text(part: Any) -> str:
    """A field as a judge sees it: passages as paragraphs, turns and tools as JSON lines."""
    if not isinstance(part, list):
        return str(part)
    if all(isinstance(item, str) for item in part):
        return "\n\n".join(part)
    return "\n".join(json.dumps(item, ensure_ascii=False) for item in part)


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else as_text(value),
    )


@cache
def _compile(template: str, *includes: tuple[str, str]) -> "Template":
    from jinja2 import DictLoader, TemplateSyntaxError

    try:
        return _environment().overlay(loader=DictLoader(dict(includes))).from_string(template)
    except TemplateSyntaxError as error:
        raise InputError(f"template, line {error.lineno}: {error.message}") from None
