"""Checks on an answer's text, which need no model."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Literal, NoReturn

from pydantic import BaseModel, ValidationError

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing
from calibrate.core.score import Score
from calibrate.metrics.base import Metric, one_of, texts

_MATCHES = Score(1.0, reason="The answer equals the expected output.")
_MOST_PROBLEMS = 10


@dataclass(frozen=True, kw_only=True)
class ExactMatch(Metric):
    """Scores 1 if `actual_output` equals `expected_output`, and otherwise 0.

    White space at either end is ignored.

    The other arguments are those of `Metric`.

    Args:
        ignore_case: Whether upper and lower case count as the same.

    Example:
        >>> from calibrate import assert_test
        >>> case = Case(actual_output="PARIS ", expected_output="Paris")
        >>> assert_test(case, [ExactMatch(ignore_case=True)]).outcome
        'passed'
    """

    ignore_case: bool = False

    needs: ClassVar = ("actual_output", "expected_output")
    may_read: ClassVar = ()
    version: ClassVar = "1"

    async def measure(self, case: Case, ask: Ask) -> Score:
        actual = _comparable(case.actual_output or "", self.ignore_case).strip()
        expected = _comparable(case.expected_output or "", self.ignore_case).strip()
        if actual == expected:
            return _MATCHES
        return Score(0.0, reason=f"Expected {_excerpt(expected)}, got {_excerpt(actual)}.")


@dataclass(frozen=True)
class PatternMatch(Metric):
    """Checks `actual_output` against a regular expression, and scores 1 or 0.

    The other arguments are those of `Metric`.

    Args:
        pattern: The regular expression.
        mode: With `full` it must match the whole answer, with `search` some part of it, and with
            `forbidden` no part of it.
        ignore_case: Whether upper and lower case count as the same.

    Example:
        >>> from calibrate import assert_test
        >>> no_card = PatternMatch("[0-9]{16}", mode="forbidden")
        >>> assert_test(Case(actual_output="Your card ends in 4242."), [no_card]).outcome
        'passed'
    """

    pattern: str
    _: KW_ONLY
    mode: Literal["full", "search", "forbidden"] = "full"
    ignore_case: bool = False

    needs: ClassVar = ("actual_output",)
    may_read: ClassVar = ()
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("mode", self.mode, ("full", "search", "forbidden"))
        try:
            _ = self._compiled
        except (re.error, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"pattern {self.pattern!r:.60} is not valid: {error}.") from None

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE if self.ignore_case else 0)

    async def measure(self, case: Case, ask: Ask) -> Score:
        answer, pattern = case.actual_output or "", self._compiled
        found = pattern.fullmatch(answer.strip()) if self.mode == "full" else pattern.search(answer)
        value = float((found is None) == (self.mode == "forbidden"))
        if found is None:
            return Score(value, reason=f"The answer does not match /{pattern.pattern}/.")
        # The place and not the text, since what is forbidden is often a secret.
        reason = f"/{pattern.pattern}/ matches at character {found.start() + 1}."
        return Score(value, reason=reason, steps={"span": list(found.span())})


@dataclass(frozen=True)
class Contains(Metric):
    """Checks whether `actual_output` contains some texts, and scores 1 or 0.

    The other arguments are those of `Metric`.

    Args:
        text: The text or texts to look for. By default it is the case's `expected_output`.
        mode: Whether the answer must contain `all`, `any` or `none` of them.
        ignore_case: Whether upper and lower case count as the same.

    Example:
        >>> from calibrate import assert_test
        >>> deadline = Contains(["30 days", "a month"], mode="any")
        >>> assert_test(Case(actual_output="You have 30 days."), [deadline]).outcome
        'passed'
    """

    text: str | Sequence[str] | None = None
    _: KW_ONLY
    mode: Literal["all", "any", "none"] = "all"
    ignore_case: bool = False

    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("mode", self.mode, ("all", "any", "none"))
        if self.text is not None:
            object.__setattr__(self, "text", texts("text", self.text))

    @property
    def reads(self) -> tuple[str, ...]:
        return ("actual_output",) if self.text else ("actual_output", "expected_output")

    def missing(self, case: Case) -> list[str]:
        return [field for field in self.reads if getattr(case, field) is None]

    async def measure(self, case: Case, ask: Ask) -> Score:
        sought = self.text or [(case.expected_output or "").strip()]
        if not all(sought):
            return Score.not_applicable("the expected output is empty")
        answer = _comparable(case.actual_output or "", self.ignore_case)
        found = [text for text in sought if _comparable(text, self.ignore_case) in answer]
        absent = [text for text in sought if text not in found]
        passed = {"all": not absent, "any": bool(found), "none": not found}[self.mode]
        lacks = passed == (self.mode == "none")
        reason = (
            f"The answer {'lacks' if lacks else 'holds'} {listing(absent if lacks else found)}."
        )
        return Score(float(passed), reason=reason, steps={"found": found, "absent": absent})


def _comparable(text: str, ignore_case: bool) -> str:
    """Text in which one accented letter, or one line break, has one spelling."""
    text = text.replace("\r\n", "\n")
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")


@dataclass(frozen=True)
class JsonCorrectness(Metric):
    """Scores 1 if the whole of `actual_output` is strict JSON that fits a schema, and otherwise 0.

    JSON inside a code fence fails, as it would in a parser.

    The other arguments are those of `Metric`.

    Args:
        schema: A pydantic model, or a JSON Schema as a dict or as text. By default any JSON passes.

    Example:
        >>> from calibrate import assert_test
        >>> has_days = JsonCorrectness({"type": "object", "required": ["days"]})
        >>> assert_test(Case(actual_output='{"days": 30}'), [has_days]).outcome
        'passed'
    """

    schema: type[BaseModel] | Mapping[str, Any] | str | None = None

    needs: ClassVar = ("actual_output",)
    may_read: ClassVar = ()
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.schema, str):
            try:
                object.__setattr__(self, "schema", json.loads(self.schema))
            except (ValueError, RecursionError) as error:
                raise InputError(f"schema is not valid JSON: {error}.") from None
        model = isinstance(self.schema, type) and issubclass(self.schema, BaseModel)
        if not (model or isinstance(self.schema, Mapping | None)):
            raise InputError(
                f"schema is a pydantic model or a JSON Schema; got {self.schema!r:.60}."
            )

    def check(self) -> None:
        if isinstance(self.schema, Mapping):
            _ = self._validator

    async def measure(self, case: Case, ask: Ask) -> Score:
        if problems := self._problems(case.actual_output or ""):
            return Score(0.0, reason="; ".join(problems[:3]), steps={"problems": problems})
        fits = "" if self.schema is None else " that fits the schema"
        return Score(1.0, reason=f"The answer is JSON{fits}.")

    def _problems(self, answer: str) -> list[str]:
        try:
            document = json.loads(answer, parse_constant=_refuse)
        except (ValueError, RecursionError) as error:
            return [f"The answer is not JSON: {error}."]
        if isinstance(self.schema, Mapping):
            return self._schema_problems(document)
        if isinstance(self.schema, type):
            try:
                self.schema.model_validate_json(answer)
            except ValidationError as error:
                found = error.errors()[:_MOST_PROBLEMS]
                return [f"{'.'.join(map(str, ('$', *e['loc'])))}: {e['msg']}" for e in found]
        return []

    def _schema_problems(self, document: Any) -> list[str]:
        from referencing.exceptions import Unresolvable

        try:
            found = islice(self._validator.iter_errors(document), _MOST_PROBLEMS)
            return [f"{error.json_path}: {error.message:.200}" for error in found]
        except Unresolvable as error:
            raise InputError(
                f"{self.name}: the schema refers to {error.ref!r}, which is not in it. "
                "Nothing is fetched: put it under $defs."
            ) from None

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        assert isinstance(self.schema, Mapping)
        schema = dict(self.schema)
        draft = validators.validator_for(schema, Draft202012Validator)
        try:
            draft.check_schema(schema)
        except SchemaError as error:
            raise InputError(
                f"{self.name}: the schema is not valid at {error.json_path}: {error.message:.200}."
            ) from None
        return draft(schema, registry=Registry())  # the default registry fetches URLs


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
