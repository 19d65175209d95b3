"""Write docs/api.md from the docstrings. Run it as `python docs/make_api.py`.

Types are copied from the source, since their run-time form differs between Python versions.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from docstring_parser import DocstringStyle, parse

import calibrate
from calibrate import metrics, models
from calibrate.render.display import Displayable, ResultSet

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

<!-- Written by `python docs/make_api.py`. Edit the docstrings, not this page. -->
<!-- fmt:off -->

This page lists the public names of `calibrate`, `calibrate.metrics` and `calibrate.models`. \
The [glossary](glossary.md) explains the terms. The examples assume that the name being \
described has been imported, along with common ones such as `Case`."""

# A name belongs to the first task that lists its package.
TASKS = {
    "Calibrate a judge": ("calibration", "project"),
    "Gate a judge": ("gating",),
    "Diagnose, improve and choose a judge": ("diagnostics", "tuning", "choosing"),
    "Sample cases and estimate pass rates": ("sampling",),
    "Evaluate an application": ("evaluation", "pytest_plugin", "tracing"),
    "Manage cases and datasets": ("core.case", "data", "datasets"),
    "Choose or write a metric": ("metrics", "core.score", "core.scale"),
    "Connect a model": ("models", "core.ask"),
    "Handle errors": ("core.errors",),
    "Shared types": ("core", "stats"),
}
SHARED = (Displayable, ResultSet)
WIDTH = 100


def public() -> dict[str, tuple[str, str]]:
    """For each public name, the package to import it from and the module that defines it."""
    found: dict[str, tuple[str, str]] = {}
    for package in (calibrate, metrics, models):
        source = Path(package.__file__)
        stub = source.with_suffix(".pyi")
        for node in ast.parse((stub if stub.exists() else source).read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom):
                module = f"{package.__name__}.{node.module}" if node.level else node.module
                for name in (alias.name for alias in node.names):
                    if package is calibrate or name in package.__all__:
                        found.setdefault(name, (package.__name__, module))
    return found


def load(name: str, package: str) -> Any:
    return getattr(sys.modules[package], name)


@cache
def syntax(thing: Any) -> Any:
    """The syntax tree of a module, or of a class or function at the top of one."""
    if inspect.ismodule(thing):
        return ast.parse(inspect.getsource(thing))
    body = syntax(sys.modules[thing.__module__]).body
    return [node for node in body if getattr(node, "name", None) == thing.__name__][-1]


def lineage(cls: type) -> list[type]:
    """A class and its bases, as far as calibrate defines them."""
    return [base for base in cls.__mro__ if base.__module__.startswith("calibrate.")]


def assignments(tree: Any) -> Iterator[tuple[str, Any, str]]:
    """Each name assigned in a class or module, with its statement and the docstring after it."""
    for node, after in pairwise([*tree.body, None]):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            documented = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            yield ast.unparse(target), node, after.value.value if documented else ""


def hint(annotation: ast.expr) -> str:
    return re.sub(r"'([A-Z][^']*)'", r"\1", ast.unparse(annotation))


def without_private_aliases(text: str, module: str) -> str:
    """Write `T` where the source has a private name for `Annotated[T, ...]`."""
    for name, node, _ in assignments(syntax(sys.modules[module])):
        if name.startswith("_") and name in text and hint(node.value).startswith("Annotated["):
            text = text.replace(name, hint(node.value.slice.elts[0]))
    return text


def definition(function: Any) -> Any:
    function = inspect.unwrap(function)
    owner, _, name = function.__qualname__.rpartition(".")
    module = sys.modules[function.__module__]
    body = syntax(getattr(module, owner) if owner else module).body
    return [node for node in body if getattr(node, "name", None) == name][-1]


def hints(thing: Any) -> dict[str, str]:
    """The written type of each parameter, and under `return` that of the result."""
    if not inspect.isclass(thing):
        node = definition(thing)
        written = {arg.arg: arg.annotation for arg in ast.walk(node.args) if type(arg) is ast.arg}
        return {k: hint(v) for k, v in (written | {"return": node.returns}).items() if v}
    found = {}
    for base in reversed(lineage(thing)):
        for name, node, _ in assignments(syntax(base)):
            if isinstance(node, ast.AnnAssign):
                found[name] = without_private_aliases(hint(node.annotation), base.__module__)
        if any(getattr(node, "name", None) == "__init__" for node in syntax(base).body):
            found |= hints(base.__init__)
    return {name: text for name, text in found.items() if name != "return"}


def default(value: Any) -> str:
    text = getattr(value, "__name__", None) or repr(value)
    return "..." if "<" in text or len(text) > 40 else text


def parameters(thing: Any, types: dict[str, str]) -> list[str]:
    parts, starred = [], False
    for one in inspect.signature(thing).parameters.values():
        if one.name in ("self", "cls") or one.name.startswith("_"):
            continue
        if one.kind is one.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred |= one.kind in (one.KEYWORD_ONLY, one.VAR_POSITIONAL)
        part = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, "") + one.name
        equals = "="
        if one.name in types:
            part, equals = f"{part}: {types[one.name]}", " = "
        parts.append(part if one.default is one.empty else part + equals + default(one.default))
    return parts


def signature(name: str, thing: Any) -> str:
    types = hints(thing)
    parts = parameters(thing, types)
    result = f" -> {types['return']}" if "return" in types else ""
    line = f"{name}({', '.join(parts)}){result}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){result}"])
    return f"```text\n{line}\n```"


def has_signature(thing: Any) -> bool:
    if not inspect.isclass(thing):
        return True
    if issubclass(thing, Enum | ResultSet) or getattr(thing, "_is_protocol", False):
        return False
    return any({"__init__", "__new__", "model_config"} & set(vars(b)) for b in lineage(thing))


def unwrapped(text: str | None) -> str:
    return " ".join((text or "").split())


def table(heading: str, rows: dict[str, str]) -> Iterator[str]:
    if rows:
        cells = [(f"`{name}`", unwrapped(text)) for name, text in rows.items()]
        lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in cells]
        yield "\n".join([f"| {heading} | Description |", "|---|---|", *(f"| {x} |" for x in lines)])


def docstring(thing: Any) -> Any:
    return parse(inspect.cleandoc(thing.__doc__ or ""), DocstringStyle.GOOGLE)


def summary(thing: Any) -> str:
    """A member's whole docstring but for its example, as one paragraph."""
    doc = docstring(thing)
    parts = [doc.short_description, doc.long_description]
    parts += [f"`{one.arg_name}`: {one.description}" for one in doc.params]
    if doc.returns:
        parts.append(f"Returns: {doc.returns.description}")
    return " ".join(filter(None, parts))


def members(cls: type, described: set[type]) -> dict[str, str]:
    """The documented public members, less those of bases that are described elsewhere."""
    elsewhere = {b for base in lineage(cls)[1:] if base in described for b in lineage(base)}
    found: dict[str, tuple[str, str]] = {}
    for base in (base for base in lineage(cls) if base not in elsewhere):
        for name, _, text in assignments(syntax(base)):
            if text:
                found.setdefault(name, (name, text))
        for name in (node.name for node in syntax(base).body if hasattr(node, "args")):
            member = vars(base)[name]
            if isinstance(member, property | cached_property):
                shown = name
            else:
                member = getattr(base, name)
                shown = f"{name}({', '.join(parameters(member, {}))})"
                if inspect.iscoroutinefunction(member):
                    shown = f"await {shown}"
            if member.__doc__:
                found.setdefault(name, (shown, summary(member)))
    return dict(row for name, row in found.items() if not name.startswith("_"))


def entry(name: str, names: dict[str, tuple[str, str]], described: set[type]) -> Iterator[str]:
    package, module = names[name]
    thing = load(name, package)
    yield f"### {name}"
    if not getattr(thing, "__module__", "").startswith("calibrate."):
        _, node, text = next(a for a in assignments(syntax(sys.modules[module])) if a[0] == name)
        yield f"```text\n{package}.{name} = {hint(node.value)}\n```"
        yield unwrapped(text)
        return
    if has_signature(thing):
        yield signature(f"{package}.{name}", thing)
    doc = docstring(thing)
    prose = f"{doc.short_description}\n\n{doc.long_description or ''}"
    yield from map(unwrapped, prose.split("\n\n"))
    if f"{name}_async" in names:
        yield f"`{name}_async` takes the same arguments, and is awaited."
    for kind, heading in [("param", "Parameter"), ("attribute", "Attribute")]:
        yield from table(heading, {p.arg_name: p.description for p in doc.params if kind in p.args})
    if doc.returns:
        yield f"**Returns:** {unwrapped(doc.returns.description)}"
    for error in doc.raises:
        yield f"**Raises `{error.type_name}`:** {unwrapped(error.description)}"
    if inspect.isclass(thing):
        if issubclass(thing, Enum):
            yield "Its values are " + ", ".join(f'`"{one.value}"`' for one in thing) + "."
        bases = [b.__name__ for b in lineage(thing)[1:] if b in described and b not in SHARED]
        if bases:
            yield f"It extends `{bases[0]}`."
        yield from table("Member", members(thing, described))
    for example in doc.examples:
        yield "```pycon\n" + re.sub(r" +# doctest:.*", "", example.description) + "\n```"


def task_of(module: str) -> str:
    for task, packages in TASKS.items():
        if any(f"{module}.".startswith(f"calibrate.{package}.") for package in packages):
            return task
    raise LookupError(f"Add the package of {module} to TASKS in docs/make_api.py.")


def page() -> str:
    """The text of docs/api.md."""
    names = public()
    things = [load(name, package) for name, (package, _) in names.items()]
    described = {*SHARED, *(thing for thing in things if isinstance(thing, type))}
    tasks: dict[str, list[str]] = {task: [] for task in TASKS}
    for name in sorted(names, key=lambda name: (name[0].isupper(), name)):
        if not name.endswith("_async"):
            tasks[task_of(names[name][1])].append(name)
    # Names such as `gate` and `Gate` share an anchor, and GitHub numbers the second.
    index, seen = ["| Task | Names |", "|---|---|"], set()
    for task, listed in tasks.items():
        links = []
        for name in listed:
            links.append(f"[`{name}`](#{name.lower()}{'-1' if name.lower() in seen else ''})")
            seen.add(name.lower())
        index.append(f"| {task} | {', '.join(links)} |")
    blocks = [INTRODUCTION, "\n".join(index), "## What results share"]
    for cls in SHARED:
        blocks += [summary(cls), *table("Member", members(cls, described))]
    for task, listed in tasks.items():
        blocks.append(f"## {task}")
        blocks += [block for name in listed for block in entry(name, names, described)]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
