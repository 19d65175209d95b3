"""Turns a cell into text, in the same way for every file format."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

VERBATIM = "verbatim"
"""The column in which a saved sheet keeps the texts that a cell cannot hold exactly."""

_NEGATIVE = re.compile(r"-\d+(\.\d+)?")
_INVISIBLE = "\ufeff\u200b\u200e\u200f"
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_STRING_AND_GAP = re.compile(rf"({_STRING})\s*(?:,\s*)?", re.DOTALL)
_LIST_OF_STRINGS = re.compile(rf"\[\s*+(?:{_STRING}\s*+(?:,\s*+)?)++\]", re.DOTALL)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cell_text(cell: object) -> str:
    """Spell a cell without the space round it. `17`, `17.0` as a number and `"17"` are the same."""
    if isinstance(cell, str):
        if not cell.isascii():
            cell = unicodedata.normalize("NFC", cell).strip().strip(_INVISIBLE)
        return unguard(cell.strip())
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if is_missing(cell) else str(cell)


def parsed(value: Any) -> Any:
    """A list or an object written as JSON, or as Python or NumPy prints it and pandas saves it."""
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        # NumPy puts no commas between strings, and Python would join them into one.
        listed = _LIST_OF_STRINGS.fullmatch(value)
        text = f"[{','.join(_STRING_AND_GAP.findall(value))}]" if listed else value
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value


def is_plain(cells: Sequence[Any]) -> bool:
    """Whether `cell_text` would surely change none of them: a quick test for a million ids."""
    try:
        whole = "\0".join(["", *cells])
    except TypeError:
        return False
    return whole.isascii() and "\0'" not in whole and [*map(str.strip, cells)] == [*cells]


def passage_text(text: str) -> str:
    """A case's text from a sheet, whose line ends and outer space are the editor's doing."""
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN, or one of a data frame's markers for no value."""
    if isinstance(cell, float):
        return cell != cell
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def guard(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `unguard` undoes it."""
    risky = text.lstrip("'").startswith(_FORMULA_STARTS) and not _NEGATIVE.fullmatch(text)
    return f"'{text}" if risky else text


def unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and text.lstrip("'").startswith(_FORMULA_STARTS) else text
