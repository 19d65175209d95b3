"""Anthropic's Messages and Message Batches APIs."""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, ClassVar

from calibrate.core.ask import Message, Reply, Request, Stop, image_in
from calibrate.core.errors import InputError
from calibrate.models.connection import Connection
from calibrate.models.delivery import (
    CLAUDE_CACHE,
    CLAUDE_MARK,
    CacheTerms,
    Delivery,
    Json,
    marked,
    with_marks,
)
from calibrate.models.hosted import HostedModel, Outcomes, Tokens, list_price

MAX_TOKENS = 4096
"""The API requires a cap. `params = { max_tokens = N }` sets another."""

_STOPS: dict[str, Stop] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "empty",
}
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
"""A failed request in a batch has its error's type, but no status."""


class AnthropicModel(HostedModel):
    """A model behind Anthropic's Messages API: `anthropic:NAME`.

    Args:
        name: The provider's name for the model.
        base_url: The address of another server. It is sent a key only if `api_key_env` is given.
        api_key_env: The environment variable that holds the key. By default it is
            `ANTHROPIC_API_KEY`.
        params: Extra keys of the request's body, sent as given. `max_tokens` is 4096 unless set.
        structured: Whether to send a JSON Schema for the reply. If not, the text is parsed.
        timeout: The seconds after which a request is sent again.
        prices: US dollars per million tokens, as `input` and `output`, and optionally `cache_read`
            and `cache_write`. By default the vendor's list prices are used.
        prompt_cache: By default prompts are cached where that is known to pay. False turns it off,
            and True caches the instructions from the first request on. Each reply is still new.
        n: Must be 1, since this API gives one sample for each request.
        client: Your own SDK client, sync or async, such as one for Bedrock or Vertex. It takes the
            place of `base_url` and `api_key_env`.

    Example:
        >>> AnthropicModel("claude-haiku-5-5", params={"max_tokens": 1000}).label
        'anthropic:claude-haiku-5-5'
    """

    provider = sdk = "anthropic"
    vendor_url = "https://api.anthropic.com"
    path = "/v1/messages"
    price_list = "anthropic"
    batch_limits: ClassVar[tuple[int, int] | None] = (100_000, 256_000_000)
    default_bound = MAX_TOKENS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n > 1:
            raise InputError(f"{self.label} gives one sample a request: remove n.")

    @property
    def endpoint(self) -> str:
        return super().endpoint.removesuffix("/v1")

    @property
    def cache_terms(self) -> CacheTerms:
        return CLAUDE_CACHE

    @property
    def own_bound(self) -> int | None:
        """A budget for thinking must stay under the bound, so a cost cap cannot lower that."""
        budgeted = "budget_tokens" in (self.params.get("thinking") or ())
        return super().own_bound or (MAX_TOKENS if budgeted else None)

    def listed_cost(self, tokens: Tokens, tier: str | None) -> float | None:
        if "anthropic." in self.name:  # Bedrock's name for it, as with the user's own client
            return list_price("aws", self.name, tokens, tier)
        return super().listed_cost(tokens, tier)

    def make_client(self, sdk: Any, **options: Any) -> Any:
        return sdk.AsyncAnthropic(open_telemetry=False, **options)

    def body(self, request: Request) -> Json:
        messages = [{"role": "user", "content": request.prompt}]
        body = {"model": self.name, "max_tokens": MAX_TOKENS, "messages": messages, **self.params}
        if request.system:
            body["system"] = request.system
        if request.messages:
            body |= self._conversation(request.messages)
        if request.schema is not None:
            wanted = {"format": {"type": "json_schema", "schema": request.schema}}
            body["output_config"] = {**wanted, **self.params.get("output_config", {})}
        return body

    def delivered(self, body: Json, delivery: Delivery) -> Json:
        if delivery.most_tokens is not None:
            body["max_tokens"] = delivery.most_tokens
        if breakpoints := delivery.breakpoints:
            body["messages"] = with_marks(body["messages"], breakpoints, CLAUDE_MARK)
            if "system" in breakpoints and "system" in body:
                body["system"] = marked(body["system"], CLAUDE_MARK)
        return body

    def replies(self, data: Json) -> list[Reply]:
        blocks, usage, tokens = data.get("content") or [], data.get("usage") or {}, None
        read = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        sent = (usage.get("input_tokens") or 0) + read + written
        if sent and usage.get("output_tokens") is not None:
            tokens = Tokens(sent, int(usage["output_tokens"]), read, written)
        details = {"service_tier": usage["service_tier"]} if usage.get("service_tier") else {}
        reply = Reply(
            "".join(block["text"] for block in blocks if block.get("type") == "text"),
            stop=_STOPS.get(data.get("stop_reason") or "", "done"),
            model=data.get("model") or "",
            id=data.get("id") or "",
            input_tokens=None if tokens is None else tokens.input,
            output_tokens=None if tokens is None else tokens.output,
            cost_usd=None if tokens is None else self.cost(tokens),
            details=details | self.cache_details(tokens),
        )
        return [reply]

    async def submit(self, connection: Connection, bodies: Sequence[tuple[str, Json]]) -> str:
        requests = [{"custom_id": name, "params": body} for name, body in bodies]
        opened = await connection.json("post", f"{self.path}/batches", body={"requests": requests})
        return str(opened["id"])

    async def collect(self, connection: Connection, batch: str) -> Outcomes | None:
        path = f"{self.path}/batches/{batch}"
        if (await connection.json("get", path))["processing_status"] != "ended":
            return None
        outcomes: Outcomes = {}
        # Not the `results_url` in the response: the key goes only to the endpoint it is meant for.
        for line in map(json.loads, await connection.lines(f"{path}/results")):
            result = line["result"]
            if result["type"] == "succeeded":
                outcomes[line["custom_id"]] = 200, result["message"]
            elif result["type"] == "errored":
                error = result["error"].get("error", result["error"])
                outcomes[line["custom_id"]] = _STATUSES.get(error.get("type"), 500), error
        return outcomes

    def _conversation(self, messages: Sequence[Message]) -> Json:
        """The API takes the system messages that open a conversation apart from its turns."""
        system = list(takewhile(lambda one: one["role"] in ("system", "developer"), messages))
        turns = list(map(_with_image_blocks, messages[len(system) :]))
        contents = [one["content"] for one in system]
        if len(contents) == 1 and isinstance(contents[0], str):
            return {"messages": turns, "system": contents[0]}
        blocks = [
            block
            for one in contents
            for block in ([{"type": "text", "text": one}] if isinstance(one, str) else one)
        ]
        return {"messages": turns, "system": blocks} if blocks else {"messages": turns}


def _with_image_blocks(message: Message) -> Json:
    def block(part: Json) -> Json:
        if (image := image_in(part)) is None:
            return part
        if not image.startswith("data:"):
            return {"type": "image", "source": {"type": "url", "url": image}}
        kind, _, data = image.removeprefix("data:").partition(";base64,")
        return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}

    content = message["content"]
    return {
        **message,
        "content": content if isinstance(content, str) else list(map(block, content)),
    }
