"""Providers that speak OpenAI's API, each at its own address and with its own key."""

from typing import ClassVar

from calibrate.core.ask import Request
from calibrate.models.connection import Json
from calibrate.models.openai import OpenAIModel


class _Compatible(OpenAIModel):
    price_list: ClassVar[str | None] = None
    batch_limits = None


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

    def body(self, request: Request) -> Json:
        body = super().body(request)
        if self.params:  # or else it silently drops those that the upstream provider lacks
            body["provider"] = {"require_parameters": True, **self.params.get("provider", {})}
        return body
