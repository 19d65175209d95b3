"""Judge models behind one small interface."""

from calibrate.models.anthropic import AnthropicModel
from calibrate.models.base import FunctionModel, JudgeModel
from calibrate.models.local import LocalModel
from calibrate.models.openai import OpenAIModel
from calibrate.models.resolve import ModelLike, resolve_model

__all__ = [
    "AnthropicModel",
    "FunctionModel",
    "JudgeModel",
    "LocalModel",
    "ModelLike",
    "OpenAIModel",
    "resolve_model",
]
