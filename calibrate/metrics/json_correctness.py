"""A metric that checks an answer against a JSON Schema or a pydantic model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NoReturn

from pydantic import BaseModel, ValidationError

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.score import Score
from calibrate.metrics.base import Metric

_MOST_PROBLEMS = 10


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
