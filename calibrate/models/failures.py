"""What an API's error response means for a run: stop, try again, or give up on one call."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from calibrate.core.errors import NoVerdictError, ProviderError, TransientError
from calibrate.core.scale import number

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_not_active|billing_error|credit.balance|spend.limit"
    r"|api usage limits",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|too long|too.large|exceeds? the .*(context|token)", re.IGNORECASE
)
_FILTERED = re.compile(r"content.(filter|policy|management)|invalid_prompt", re.IGNORECASE)
_SCHEMA = re.compile(
    r"response_format|json_schema|output_config\.format|output.format|structured.output",
    re.IGNORECASE,
)


class SchemaRefusedError(Exception):
    """The provider says that this model takes no response schema."""


def classify(
    status: int,
    body: Any,
    headers: Mapping[str, str],
    *,
    model: str,
    key: str,
    key_variable: str | None,
    params: Collection[str],
    sent_schema: bool,
) -> Exception:
    """The exception to raise for a failed request. No message holds the key."""
    detail = _detail(body)
    everything = json.dumps(detail, default=str)
    said = str(detail.get("message", everything))
    said = " ".join((said.replace(key, "[key]") if len(key) > 3 else said).split())[:300]
    if status == 200:  # some gateways put the real status in the body
        status = code if isinstance(code := detail.get("code"), int) else 500
    answer = f"{model} answered {status}: {said}"

    if status == 402 or _NO_CREDIT.search(everything):
        account = f"the account behind {key_variable}" if key_variable else "the account"
        return ProviderError(f"{answer}\nAdd credit to {account}, or raise its spend limit.")
    if status in (401, 403):
        remedy = f"Check the key in {key_variable}." if key_variable else ""
        remedy = remedy or "No key was sent: name the variable that holds one with api_key_env."
        return ProviderError(f"{answer}\n{remedy}")
    if status == 429:
        return TransientError("rate_limit", answer, _retry_after(headers))
    if status == 413 or _TOO_LONG.search(everything):
        return NoVerdictError("too_long", answer)
    if status in (408, 409) or status >= 500:
        return TransientError("server", answer, _retry_after(headers))
    if status == 404 or status < 400:
        return ProviderError(f"{answer}\nCheck the model's name and base_url.")
    if _FILTERED.search(everything):
        return NoVerdictError("refused", answer)
    for name in params:
        if detail.get("param") == name or re.search(rf"\b{re.escape(name)}\b", said):
            return ProviderError(f"{answer}\nRemove {name!r} from the judge's params, or mend it.")
    if sent_schema and _SCHEMA.search(everything):
        return SchemaRefusedError()
    return ProviderError(answer)


def _detail(body: Any) -> dict[str, Any]:
    """The innermost error object. Vendors wrap it in `error`, and Gemini in a list too."""
    while True:
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict) and body.get("error"):
            body = body["error"]
        else:
            return body if isinstance(body, dict) else {"message": body or "no message"}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    milliseconds = number(headers.get("retry-after-ms", ""))
    return number(headers.get("retry-after", "")) if milliseconds is None else milliseconds / 1000
