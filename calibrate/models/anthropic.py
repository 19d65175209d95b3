"""Anthropic's Messages API."""

from typing import Any

from calibrate.core.ask import Reply, Request, Stop
from calibrate.models.hosted import HostedModel, Json
from calibrate.models.prices import list_price

MAX_TOKENS = 4096
"""The API requires a cap. `params = { max_tokens = N }` sets another."""

_STOPS: dict[str, Stop] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "empty",
}


class AnthropicModel(HostedModel):
    """`anthropic:NAME`. The key is read from ANTHROPIC_API_KEY."""

    provider = "anthropic"
    vendor_url = "https://api.anthropic.com"
    path = "/v1/messages"

    @property
    def endpoint(self) -> str:
        return super().endpoint.removesuffix("/v1")

    def make_client(self, sdk: Any, **options: Any) -> Any:
        return sdk.AsyncAnthropic(open_telemetry=False, **options)

    def body(self, request: Request) -> Json:
        messages = [{"role": "user", "content": request.prompt}]
        body = {"model": self.name, "max_tokens": MAX_TOKENS, "messages": messages, **self.params}
        if request.system:
            body["system"] = request.system
        if request.schema is not None:
            wanted = {"format": {"type": "json_schema", "schema": request.schema}}
            body["output_config"] = {**wanted, **self.params.get("output_config", {})}
        return body

    def reply(self, data: Json) -> Reply:
        blocks, usage = data.get("content") or [], data.get("usage") or {}
        read = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        sent, received = usage.get("input_tokens"), usage.get("output_tokens")
        sent = None if sent is None else sent + read + written
        return Reply(
            "".join(block["text"] for block in blocks if block.get("type") == "text"),
            stop=_STOPS.get(data.get("stop_reason") or "", "done"),
            model=data.get("model") or "",
            id=data.get("id") or "",
            input_tokens=sent,
            output_tokens=received,
            cost_usd=None
            if sent is None or received is None
            else list_price(self.provider, self.name, sent, received, read, written),
            details={"service_tier": usage["service_tier"]} if usage.get("service_tier") else {},
        )
