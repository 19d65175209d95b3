"""The `llm_unit` and `parametrize` decorators for pytest tests."""

import inspect
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

import pytest

from calibrate.core.inputs import CasesLike
from calibrate.tracing import spans
from calibrate.tracing.current import UNIT, RunningTest
from calibrate.tracing.values import plain

T = TypeVar("T")


@overload
def llm_unit(input_key: Callable[..., T], /) -> Callable[..., T]: ...
@overload
def llm_unit(
    input_key: str = ..., expected_output_key: str = ..., metadata_key: str = ...
) -> Callable[[T], T]: ...
def llm_unit(
    input_key: Any = "input",
    expected_output_key: str = "expected_output",
    metadata_key: str = "metadata",
) -> Any:
    """Record a pytest test in the history, with its arguments, its trace and a `Passed` score.

    It marks a test or a class of tests, with or without parentheses. The test is not wrapped.

    Args:
        input_key: The name of the test's argument that holds the input.
        expected_output_key: The name of the argument that holds the expected output.
        metadata_key: The name of the argument that holds the metadata.

    Returns:
        A decorator, or the test itself when used without parentheses.

    Example:
        >>> @llm_unit(input_key="question")
        ... @pytest.mark.parametrize(("question", "expected_output"), [("2 + 2", "4")])
        ... def test_sums(question, expected_output):
        ...     assert expected_output == "4"
    """
    if callable(input_key):
        return llm_unit()(input_key)

    def mark(test: T) -> T:
        keys = {
            "input": input_key,
            "expected_output": expected_output_key,
            "metadata": metadata_key,
        }
        setattr(test, UNIT, keys)
        return test

    return mark


def parametrize(
    cases: CasesLike = "evals", layers: str | Iterable[str] | None = None, *, name: str = "case"
) -> pytest.MarkDecorator:
    """Run a pytest test once for each case.

    Each test is named by its case's id, or by the start of its input if it was given no id.

    Args:
        cases: A folder, a file, a frame, a `Dataset`, or an iterable of cases or dicts.
        layers: The layer or layers to run. By default every case runs.
        name: The name of the test's argument that receives the `Case`.

    Returns:
        A `pytest.mark.parametrize` decorator.

    Raises:
        InputError: The cases cannot be read, or there are none.

    Example:
        >>> @parametrize([{"id": "refund", "input": "Refund window?"}])
        ... def test_support(case):
        ...     assert case.input.endswith("?")
    """
    from calibrate.data.dataset import Dataset

    dataset = Dataset.load(cases, layers)
    ids = []
    for case in dataset:
        # Pytest would spell any other letter as an escape.
        text = unicodedata.normalize("NFKD", (case.input or "")[:200]).encode("ascii", "ignore")
        words = "-".join(re.findall(r"\w+", text.decode().lower()))[:40].rstrip("-")
        unnamed = words and case.id.startswith(own := case.content_id())
        ids.append(f"{words}-{own[:4]}{case.id[len(own) :]}" if unnamed else case.id)
    return pytest.mark.parametrize(name, list(dataset), ids=ids)


def begin_unit(test: RunningTest, item: pytest.Item, keys: Any) -> None:
    """Copy a test's arguments before it can change them. One that is not a dict is wrapped."""
    if not test.options.calibrate_tracking:
        return
    parameters = inspect.signature(item.obj).parameters.values()  # type: ignore[attr-defined]
    given = {one.name: one.default for one in parameters if one.default is not one.empty}
    given |= getattr(item, "funcargs", {})
    values = {part: plain(given.get(key)) for part, key in keys.items()}
    test.unit = {
        part: value if value is None or isinstance(value, dict) else {part: value}
        for part, value in values.items()
    }
    spans.root(test).input = test.unit["input"]
