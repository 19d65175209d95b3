"""Judge models behind one small interface, and how a name or a function becomes one."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from calibrate.core.errors import InputError, unknown
from calibrate.models.anthropic import AnthropicModel
from calibrate.models.base import FunctionModel, JudgeModel
from calibrate.models.clouds import AzureModel, BedrockModel, VertexModel
from calibrate.models.decisions import DecisionsModel
from calibrate.models.local import LocalModel
from calibrate.models.openai import (
    GeminiModel,
    OllamaModel,
    OpenAIModel,
    OpenRouterModel,
    VLLMModel,
)

__all__ = [
    "AnthropicModel",
    "FunctionModel",
    "JudgeModel",
    "LocalModel",
    "ModelLike",
    "OpenAIModel",
    "resolve_model",
]

ModelLike = str | JudgeModel | Callable[[str], Any]
"""What `model` takes: `provider:NAME`, a `JudgeModel`, or a function from a prompt to text."""

PROVIDERS: dict[str, Any] = {
    "openai": OpenAIModel,
    "anthropic": AnthropicModel,
    "openai-decisions": DecisionsModel,
    "azure": AzureModel,
    "bedrock": BedrockModel,
    "vertex": VertexModel,
    "gemini": GeminiModel,
    "openrouter": OpenRouterModel,
    "ollama": OllamaModel,
    "vllm": VLLMModel,
    "local": LocalModel,
}


def resolve_model(model: ModelLike | None, **options: Any) -> JudgeModel:
    """Turn a model's name, or a function, into a `JudgeModel`. It needs no key and makes no call.

    Args:
        model: `provider:NAME`, a `JudgeModel`, or a function from a prompt to text. The providers
            are `openai`, `anthropic`, `openai-decisions`, `azure`, `bedrock`, `vertex`,
            `gemini`, `openrouter`, `ollama`, `vllm` and `local`.
        **options: For `provider:NAME` only, arguments of the provider's class, such as `params`.

    Returns:
        The model. A `JudgeModel` is returned as it is.

    Raises:
        InputError: No model is given, the provider is unknown, or an option does not apply.

    Example:
        >>> resolve_model("openai:gpt-6-luna", timeout=30).timeout
        30
    """
    if isinstance(model, str) and all(model.strip().partition(":")):
        provider, _, name = model.partition(":")
        if provider not in PROVIDERS:
            raise unknown("provider", provider, PROVIDERS, f"model {model!r}")
        for option in set(options) - {field.name for field in fields(PROVIDERS[provider])}:
            raise InputError(f"{option} does not apply to the model {model!r}.")
        resolved: JudgeModel = PROVIDERS[provider](name.strip(), **options)
        return resolved
    if not (isinstance(model, JudgeModel) or callable(model)):
        given = "there is no default model" if model is None else f"got {model!r}"
        raise InputError(
            "name a model as openai:NAME, anthropic:NAME or local:HUB_NAME_OR_FOLDER, "
            f"or pass a JudgeModel or a function; {given}."
        )
    for option in options:
        raise InputError(f"{option} applies only to a model named as provider:NAME.")
    return model if isinstance(model, JudgeModel) else FunctionModel(model)
