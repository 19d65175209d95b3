"""Converts our cases and models to DeepEval's types, importing DeepEval only when needed."""

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

from calibrate.core.ask import Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import NoVerdictError
from calibrate.models import JudgeModel


def asked_model(ask: Any, judge: JudgeModel | None) -> Any:
    """A DeepEval model for one measurement, whose every call goes through a blocking `Ask`."""
    return _model_class()(ask, judge)


@cache
def _model_class() -> type:
    from deepeval.models import DeepEvalBaseLLM

    return type("AskedModel", (_Asked, DeepEvalBaseLLM), {})


class _Asked:
    def __init__(self, ask: Any, judge: JudgeModel | None) -> None:
        self._ask, self._judge = ask, judge
        self.failure: BaseException | None = None
        self.steps: dict[str, str] = {}
        self.name, self.model = self.get_model_name(), self

    def load_model(self) -> "_Asked":
        return self

    def get_model_name(self) -> str:
        return "calibrate" if self._judge is None else self._judge.label

    def generate(self, prompt: str, schema: Any = None) -> Any:
        return self._send(
            Request(prompt),
            lambda r: r.text if schema is None else _parsed(r, schema.model_validate),
        )

    async def a_generate(self, prompt: str, schema: Any = None) -> Any:
        return self.generate(prompt, schema)

    def generate_raw_response(self, prompt: str, top_logprobs: int = 0) -> tuple[Any, None]:
        """For G-Eval's weighting: the parts of an OpenAI completion that it reads."""
        offered = self._judge is not None and self._judge.offers_logprobs

        def read(reply: Reply) -> Reply:
            _parsed(reply, itemgetter("score", "reason"))
            return reply

        reply = self._send(Request(prompt, logprobs=offered), read)
        self.steps["instrument"] = "logprobs" if reply.tokens else "plain score"
        content = [
            SimpleNamespace(
                token=token,
                top_logprobs=[SimpleNamespace(token=t, logprob=p) for t, p in top.items()],
            )
            for token, top in reply.tokens
        ]
        logprobs = SimpleNamespace(content=content) if content else None
        choice = SimpleNamespace(message=SimpleNamespace(content=reply.text), logprobs=logprobs)
        return SimpleNamespace(choices=[choice]), None

    async def a_generate_raw_response(self, prompt: str, top_logprobs: int = 0) -> tuple[Any, None]:
        return self.generate_raw_response(prompt)

    def _send(self, request: Request, read: Callable[[Reply], Any]) -> Any:
        try:
            return self._ask(request, read)
        except BaseException as error:
            self.failure = self.failure or error
            raise


def as_test_case(case: Case, conversation: bool) -> Any:
    """A conversation's own settings, such as `chatbot_role`, come from the case's metadata."""
    from deepeval.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn

    def tools(calls: Any) -> list[Any]:
        return [
            ToolCall(
                name=c["name"], input_parameters=c["arguments"] or None, output=c.get("output")
            )
            for c in calls
        ]

    content = case.content()
    if conversation:
        turns = [
            Turn(
                role=turn["role"],
                content="\n".join([turn["content"], *turn.get("images", ())]),
                retrieval_context=case.retrieval_context if turn["role"] == "assistant" else None,
                tools_called=tools(turn.get("tools_called", ())) or None,
            )
            for turn in content.get("turns", ())
            if turn["role"] in ("user", "assistant")
        ]
        own = ("chatbot_role", "scenario", "expected_outcome", "user_description")
        given = {name: case.metadata[name] for name in own if name in case.metadata}
        return ConversationalTestCase(turns=turns, context=case.context, **given)
    for name in {"tools_called", "expected_tools"} & content.keys():
        content[name] = tools(content[name])
    kept = {name: part for name, part in content.items() if name in LLMTestCase.model_fields}
    return LLMTestCase(**{"input": "", **kept}, metadata=dict(case.metadata))


def _parsed(reply: Reply, validate: Callable[[Any], Any]) -> Any:
    """Read as DeepEval reads it, but so that an unreadable reply is asked for again."""
    from deepeval.metrics.utils import trimAndLoadJson

    try:
        return validate(trimAndLoadJson(reply.text))
    except (ValueError, KeyError):
        raise NoVerdictError("unreadable", f"DeepEval cannot read {reply.text[:120]!r}") from None
