"""Prompt templates, and the quoting that keeps judged text from passing as instructions."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.core.digest import digest
from calibrate.core.errors import InputError

if TYPE_CHECKING:
    from jinja2 import Environment, Template


@cache
def built_in(name: str) -> str:
    """The text of one of the templates beside this file."""
    return (Path(__file__).parent / "templates" / f"{name}.jinja").read_text("utf-8")


def render(template: str, **values: object) -> str:
    """Fill a template. Values are inserted as they are, and never read as template code."""
    return _compile(template).render(values).strip()


def variables(template: str) -> set[str]:
    """The names that a template uses."""
    from jinja2 import TemplateSyntaxError, meta

    try:
        return meta.find_undeclared_variables(_environment().parse(template))
    except TemplateSyntaxError as error:
        raise InputError(f"template, line {error.lineno}: {error.message}") from None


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
def _compile(template: str) -> "Template":
    return _environment().from_string(template)
