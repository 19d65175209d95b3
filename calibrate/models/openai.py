"""OpenAI's Chat Completions and Batch APIs, and the providers that copy them."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from calibrate.core.ask import Reply, Request, Stop
from calibrate.core.errors import NoVerdictError
from calibrate.core.identity import digest
from calibrate.models.connection import Connection
from calibrate.models.delivery import (
    AUTOMATIC_CACHE,
    CLAUDE_CACHE,
    CLAUDE_MARK,
    GPT_CACHE,
    GPT_MARK,
    Breakpoint,
    CacheTerms,
    Delivery,
    Json,
    with_marks,
)
from calibrate.models.hosted import WHOLE_BATCH, HostedModel, Outcomes, Tokens, list_price

_STOPS: dict[str, Stop] = {"length": "truncated", "content_filter": "refused", "error": "empty"}
_BATCHED_PATH = "/v1/chat/completions"
_ENDED = ("completed", "failed", "expired", "cancelled")
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?![\d])")
_FIRST_TO_CHARGE = (5, 6)
_OLLAMA_PORT = ":11434/"
_LEAST_CONTEXT = 2048


class OpenAIModel(HostedModel):
    """A model behind OpenAI's Chat Completions API, or a server that copies it: `openai:NAME`.

    Args:
        name: The provider's name for the model.
        base_url: The address of another server. It is sent a key only if `api_key_env` is given.
        api_key_env: The environment variable that holds the key. By default it is `OPENAI_API_KEY`.
        params: Extra keys of the request's body, such as `temperature`, sent as given.
        structured: Whether to send a JSON Schema for the reply. If not, the text is parsed.
        timeout: The seconds after which a request is sent again.
        prices: US dollars per million tokens, as `input` and `output`, and optionally `cache_read`
            and `cache_write`. By default the vendor's list prices are used.
        prompt_cache: By default prompts are cached where that is known to pay. False turns it off,
            and True caches the instructions from the first request on. Each reply is still new.
        n: How many repeats of a case may share one request, from 1 to 128.
        client: Your own SDK client, sync or async, such as one for Azure. It takes the place of
            `base_url` and `api_key_env`.

    Example:
        >>> OpenAIModel("gpt-6-luna", params={"temperature": 0}).label
        'openai:gpt-6-luna'
    """

    provider = sdk = "openai"
    vendor_url = "https://api.openai.com/v1"
    path = "/chat/completions"
    price_list: ClassVar[str | None] = "openai"
    batch_limits: ClassVar[tuple[int, int] | None] = (50_000, 200_000_000)
    bound_key: ClassVar[str] = "max_completion_tokens"

    @property
    def offers_logprobs(self) -> bool:
        return True

    @property
    def cache_terms(self) -> CacheTerms | None:
        named = _GPT.search(self.name)
        version = (int(named[1]), int(named[2] or 0)) if named else (0, 0)
        # Azure spells 3.5 as 35.
        return GPT_CACHE if _FIRST_TO_CHARGE <= version < (35, 0) else AUTOMATIC_CACHE

    def make_client(self, sdk: Any, **options: Any) -> Any:
        return sdk.AsyncOpenAI(admin_api_key="", **options)

    def body(self, request: Request) -> Json:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages.append({"role": "user", "content": request.prompt})
        body: Json = {"model": self.name, "messages": list(request.messages) or messages}
        if request.schema is not None:
            schema = {"name": "verdict", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.logprobs:
            body |= {"logprobs": True, "top_logprobs": 20}
        if self.prompt_cache and self.provider == self.sdk:
            body["prompt_cache_key"] = digest(request.messages[:-1] or request.system)
        return {**body, **self.params}

    def delivered(self, body: Json, delivery: Delivery) -> Json:
        if delivery.samples > 1:
            body["n"] = delivery.samples
        if delivery.most_tokens is not None:
            body[self.bound_key] = delivery.most_tokens
        if (breakpoints := delivery.breakpoints) is None:
            return body
        if self.cache_terms is CLAUDE_CACHE:
            return body | {"messages": with_marks(body["messages"], breakpoints, CLAUDE_MARK)}
        return body | gpt_caching("messages", body["messages"], breakpoints)

    def check_reply(self, request: Request, reply: Reply) -> None:
        """Ollama drops the start of a prompt that is longer than its context, and answers 200."""
        read = reply.input_tokens or 0
        if read < _LEAST_CONTEXT // 2:
            return
        if self.provider != "ollama" and _OLLAMA_PORT not in self.endpoint:
            return
        context = 1 << (read - 1).bit_length()
        if context - read <= 2 or read < len(request.text.split()):  # a word is at least a token
            raise NoVerdictError(
                "too_long",
                f"{self.label} read only {read:,} tokens, so the prompt was cut to fit its "
                "context. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH.",
            )

    def replies(self, data: Json) -> list[Reply]:
        details = {k: data[k] for k in ("system_fingerprint", "service_tier") if data.get(k)}
        usage, tokens, cost = data.get("usage") or {}, None, None
        tier = data.get("service_tier")
        # Some servers fill in zeros for a usage that they do not count.
        if usage.get("prompt_tokens") and usage.get("completion_tokens") is not None:
            cached = usage.get("prompt_tokens_details") or {}
            sent = int(usage["prompt_tokens"])
            tokens = Tokens(
                sent,
                # Gemini counts its thinking, which is billed, only in the total.
                max(int(usage["completion_tokens"]), (usage.get("total_tokens") or 0) - sent),
                cached.get("cached_tokens") or 0,
                cached.get("cache_write_tokens") or 0,
            )
            cost = self.billed(usage, tokens, tier)
        first, *others = (
            Reply(
                text,
                stop,
                model=data.get("model") or "",
                id=data.get("id") or "",
                input_tokens=None if tokens is None else tokens.input,
                output_tokens=None if tokens is None else tokens.output,
                cost_usd=cost,
                details=details | _logprobs(choice),
            )
            for choice in data.get("choices") or [{}]
            for text, stop in [_said(choice)]
        )
        # The first sample carries the whole request's usage.
        free: Json = {"input_tokens": 0, "output_tokens": 0, "cost_usd": cost and 0.0}
        if caching := self.cache_details(tokens, tier):
            first = replace(first, details={**first.details, **caching})
        return [first, *(replace(reply, id="", **free) for reply in others)]

    def billed(self, usage: Json, tokens: Tokens, tier: str | None) -> float | None:
        return self.cost(tokens, tier)

    async def submit(self, connection: Connection, bodies: Sequence[tuple[str, Json]]) -> str:
        lines = (
            json.dumps({"custom_id": name, "method": "POST", "url": _BATCHED_PATH, "body": body})
            for name, body in bodies
        )
        file = await connection.json(
            "post",
            "/files",
            body={"purpose": "batch"},
            files=[("file", ("requests.jsonl", "\n".join(lines).encode()))],
            options={"headers": {"Content-Type": "multipart/form-data"}},
        )
        batch = {"input_file_id": file["id"], "endpoint": _BATCHED_PATH, "completion_window": "24h"}
        return str((await connection.json("post", "/batches", body=batch))["id"])

    async def collect(self, connection: Connection, batch: str) -> Outcomes | None:
        state = await connection.json("get", f"/batches/{batch}")
        if state["status"] not in _ENDED:
            return None
        outcomes: Outcomes = {}
        if state["status"] == "failed":
            errors = (state.get("errors") or {}).get("data") or ["the batch failed"]
            outcomes[WHOLE_BATCH] = 400, errors
        for file in filter(None, (state.get("output_file_id"), state.get("error_file_id"))):
            for line in map(json.loads, await connection.lines(f"/files/{file}/content")):
                if response := line.get("response"):
                    outcomes[line["custom_id"]] = response["status_code"], response.get("body")
        return outcomes


def gpt_caching(key: str, messages: list[Json], breakpoints: frozenset[Breakpoint]) -> Json:
    """What has OpenAI cache just these prefixes. Unless told not to, it writes the whole prompt."""
    asked: Json = {key: with_marks(messages, breakpoints - {"prompt"}, GPT_MARK)}
    if "prompt" not in breakpoints:
        asked["prompt_cache_options"] = {"mode": "explicit"}
    return asked


def _said(choice: Json) -> tuple[str, Stop]:
    message = choice.get("message") or {}
    if refusal := message.get("refusal"):
        return str(refusal), "refused"
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return content, _STOPS.get(choice.get("finish_reason") or "", "done")


def _logprobs(choice: Json) -> Json:
    tokens = [
        (token["token"], {top["token"]: top["logprob"] for top in token.get("top_logprobs") or ()})
        for token in (choice.get("logprobs") or {}).get("content") or ()
    ]
    return {"tokens": tokens} if tokens else {}


class _Compatible(OpenAIModel):
    price_list: ClassVar[str | None] = None
    batch_limits = None
    bound_key = "max_tokens"

    @property
    def cache_terms(self) -> CacheTerms | None:
        return AUTOMATIC_CACHE if self.needs_key else None


class OllamaModel(_Compatible):
    """`ollama:NAME`, on this machine. OLLAMA_API_KEY is sent if it is set."""

    provider = "ollama"
    vendor_url = "http://localhost:11434/v1"
    needs_key = False

    @property
    def max_concurrency(self) -> int:
        return 8  # it queues the rest, where they would only run down their deadline


class VLLMModel(_Compatible):
    """`vllm:NAME`, on this machine. VLLM_API_KEY is sent if it is set."""

    provider = "vllm"
    vendor_url = "http://localhost:8000/v1"
    needs_key = False


class GeminiModel(_Compatible):
    """`gemini:NAME`. The key is read from GEMINI_API_KEY."""

    provider = "gemini"
    vendor_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    price_list = "google"


class OpenRouterModel(_Compatible):
    """`openrouter:VENDOR/NAME`. The key is read from OPENROUTER_API_KEY."""

    provider = "openrouter"
    vendor_url = "https://openrouter.ai/api/v1"
    price_list = "openrouter"

    @property
    def cache_terms(self) -> CacheTerms | None:
        if self.name.startswith("anthropic/"):
            return CLAUDE_CACHE
        return super(_Compatible, self).cache_terms

    def listed_cost(self, tokens: Tokens, tier: str | None) -> float | None:
        """OpenRouter passes on the vendor's price, which the list may have where it lacks this."""
        if (cost := super().listed_cost(tokens, tier)) is not None:
            return cost
        vendor, _, name = self.name.partition("/")
        return list_price(
            vendor, name.replace(".", "-") if vendor == "anthropic" else name, tokens, tier
        )

    def billed(self, usage: Json, tokens: Tokens, tier: str | None) -> float | None:
        if self.prices is not None or not isinstance(usage.get("cost"), int | float):
            return self.cost(tokens, tier)
        # With the user's own key, `cost` is only OpenRouter's fee.
        upstream = (usage.get("is_byok") and usage.get("cost_details")) or {}
        return float(usage["cost"] + (upstream.get("upstream_inference_cost") or 0.0))

    def body(self, request: Request) -> Json:
        body = super().body(request)
        if self.params:  # or else it silently drops those that the upstream provider lacks
            body["provider"] = {"require_parameters": True, **self.params.get("provider", {})}
        return body
