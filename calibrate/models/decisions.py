"""OpenAI's Decisions API, which gives a probability for each choice and writes nothing."""

from typing import ClassVar

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.models.delivery import Delivery, Json
from calibrate.models.hosted import Tokens
from calibrate.models.openai import OpenAIModel

_INSTRUCTIONS = "The input sets a judging task. Choose the answer that it calls for."
_MOST_CHOICES = 255


class DecisionsModel(OpenAIModel):
    """`openai-decisions:NAME`. The key is read from OPENAI_API_KEY."""

    provider = "openai-decisions"
    path = "/decisions"
    batch_limits: ClassVar[tuple[int, int] | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n > 1:
            raise InputError(f"{self.label} gives one sample a request: remove n.")

    @property
    def vendor(self) -> str:
        return "openai"

    @property
    def constrained_choice(self) -> bool:
        return True

    @property
    def offers_logprobs(self) -> bool:
        return False

    def cost(self, tokens: Tokens, tier: str | None = None) -> float | None:
        """Only input is billed."""
        return super().cost(tokens._replace(output=0), tier)

    def body(self, request: Request) -> Json:
        if not 2 <= len(request.choices) <= _MOST_CHOICES:
            raise InputError(
                f"{self.label} only picks among 2 to {_MOST_CHOICES} choices. Use it with a rubric "
                "or the pairwise metric."
            )
        choices = [{"value": choice} for choice in request.choices]
        question = {"type": "choice", "instructions": _INSTRUCTIONS, "choices": choices}
        given = list(request.messages) or request.text
        return {"model": self.name, "input": given, "questions": [question], **self.params}

    def delivered(self, body: Json, delivery: Delivery) -> Json:
        if delivery.breakpoints is not None and "prompt" not in delivery.breakpoints:
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body

    def replies(self, data: Json) -> list[Reply]:
        (answer,), usage, tokens = data["answers"], data.get("usage") or {}, None
        if usage.get("input_tokens"):
            cached = usage.get("input_tokens_details") or {}
            read, written = cached.get("cached_tokens"), cached.get("cache_write_tokens")
            tokens = Tokens(int(usage["input_tokens"]), 0, read or 0, written or 0)
        refused, details = answer["type"] == "refusal", self.cache_details(tokens)
        if not refused:
            given = answer["probabilities"]
            details["probabilities"] = {one["value"]: one["probability"] for one in given}
        reply = Reply(
            "" if refused else str(answer["choice"]),
            stop="refused" if refused else "done",
            model=data.get("model") or "",
            input_tokens=None if tokens is None else tokens.input,
            output_tokens=None if tokens is None else 0,
            cost_usd=None if tokens is None else self.cost(tokens),
            details=details,
        )
        return [reply]

    def check_reply(self, request: Request, reply: Reply) -> None:
        if reply.stop != "done":
            return
        chances = reply.details["probabilities"]
        valid = all(isinstance(p, int | float) and 0 <= p <= 1 for p in chances.values())
        offered = {reply.text, *chances} <= set(request.choices)
        if not (valid and offered and abs(sum(chances.values()) - 1) < 0.05):
            raise NoVerdictError("malformed", "the probabilities do not fit the choices")
