"""OpenAI's Chat Completions API, and any server that copies it."""

from typing import Any

from calibrate.core.ask import Reply, Request, Stop
from calibrate.models.hosted import HostedModel, Json
from calibrate.models.prices import list_price

_STOPS: dict[str, Stop] = {"length": "truncated", "content_filter": "refused"}


class OpenAIModel(HostedModel):
    """`openai:NAME`. The key is read from OPENAI_API_KEY."""

    provider = "openai"
    vendor_url = "https://api.openai.com/v1"
    path = "/chat/completions"

    @property
    def offers_logprobs(self) -> bool:
        return True

    def make_client(self, sdk: Any, **options: Any) -> Any:
        return sdk.AsyncOpenAI(admin_api_key="", **options)

    def body(self, request: Request) -> Json:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages.append({"role": "user", "content": request.prompt})
        body: Json = {"model": self.name, "messages": messages}
        if request.schema is not None:
            schema = {"name": "verdict", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.logprobs:
            body |= {"logprobs": True, "top_logprobs": 20}
        return {**body, **self.params}

    def reply(self, data: Json) -> Reply:
        choice = (data.get("choices") or [{}])[0]
        message, usage = choice.get("message") or {}, data.get("usage") or {}
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        stop = _STOPS.get(choice.get("finish_reason") or "", "done")
        sent, received = usage.get("prompt_tokens"), usage.get("completion_tokens")
        cached = usage.get("prompt_tokens_details") or {}
        read, written = cached.get("cached_tokens") or 0, cached.get("cache_write_tokens") or 0
        details = {k: data[k] for k in ("system_fingerprint", "service_tier") if data.get(k)}
        if tokens := (choice.get("logprobs") or {}).get("content"):
            details["tokens"] = [
                (token["token"], {top["token"]: top["logprob"] for top in token["top_logprobs"]})
                for token in tokens
            ]
        return Reply(
            message.get("refusal") or content,
            stop="refused" if message.get("refusal") else stop,
            model=data.get("model") or "",
            id=data.get("id") or "",
            input_tokens=sent,
            output_tokens=received,
            cost_usd=None
            if sent is None or received is None
            else list_price(self.provider, self.name, sent, received, read, written),
            details=details,
        )
