"""Sends requests through a vendor's SDK, and turns its error responses into our exceptions."""

import json
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import Any, Protocol

from calibrate.core.ask import Reply, Request
from calibrate.core.code import call
from calibrate.core.errors import NoVerdictError, ProviderError, TransientError
from calibrate.core.redaction import redact_key
from calibrate.core.scale import number

_NO_CREDIT = (
    r"insufficient_quota|billing_not_active|billing_error|credit.balance|spend.limit"
    r"|api usage limits|out of credit"
)
_BAD_KEY = r"api.key.(not.valid|invalid|expired)|valid api key"
_BAD_MODEL = r"model_not_found|not a valid model|(invalid|unknown) model"
_TOO_LONG = (
    r"context.(length|size|window)|(request|prompt|input|string).{0,12}too.(long|large)"
    r"|exceeds? the .*(context|token)|string_above_max_length"
)
_FILTERED = r"content.(filter|policy|management)|invalid_prompt|flagged"
_FEATURES = {
    "logprobs": r"log.?probs",
    "schema": r"response_format|json_schema|output_config|output.format|structured.output",
}
Json = dict[str, Any]


class UnsupportedError(ProviderError):
    """The provider refuses a `feature` of the request, "schema" or "logprobs", for this model."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(message)
        self.feature = feature


class NotFoundError(ProviderError):
    """The provider knows no such model, path or batch."""


@dataclass(frozen=True)
class Sender:
    """Who sent a request, as far as the remedy for its failure depends on that."""

    model: str
    key: str
    key_remedy: str
    key_variable: str | None
    params: Collection[str]

    def failure(
        self, status: int, body: Any, headers: Mapping[str, str], features: Collection[str] = ()
    ) -> Exception:
        """The exception for a failed request that used `features`. No message holds the key."""
        detail = _detail(body)
        everything = json.dumps(detail, default=str)[:4000]
        said = " ".join(redact_key(str(detail.get("message", everything)), self.key).split())[:300]
        if status == 200:  # some gateways put the real status in the body
            status = code if isinstance(code := detail.get("code"), int) else 500
        answer = f"{self.model} answered {status}: {said}"

        def says(pattern: str) -> bool:
            return re.search(pattern, everything, re.IGNORECASE) is not None

        if status == 402 or says(_NO_CREDIT):
            account = f"the account behind {self.key_variable or 'the key'}"
            return ProviderError(f"{answer}\nAdd credit to {account}, or raise its spend limit.")
        if status == 429:
            return TransientError("rate_limit", answer, _retry_after(headers))
        if status in (408, 409) or status >= 500:
            return TransientError("server", answer, _retry_after(headers))
        blamed = [name for name in self.params if detail.get("param") == name]
        for feature in () if blamed or status == 401 else features:
            if says(_FEATURES[feature]) and not any(says(_named(p)) for p in self._own(feature)):
                return UnsupportedError(feature, answer)
        if status != 401 and says(_FILTERED):
            return NoVerdictError("refused", answer)
        if status in (401, 403) or says(_BAD_KEY):
            return ProviderError(f"{answer}\n{self.key_remedy}")
        if status == 404 or status < 400 or says(_BAD_MODEL):
            return NotFoundError(f"{answer}\nCheck the model's name and base_url.")
        if not blamed and (status == 413 or says(_TOO_LONG)):
            return NoVerdictError("too_long", answer)
        for name in blamed or [name for name in self.params if re.search(_named(name), said)]:
            where = "settings" if name == "n" else "params"
            return ProviderError(f"{answer}\nRemove {name!r} from the judge's {where}, or mend it.")
        return NoVerdictError("rejected", answer)

    def _own(self, feature: str) -> list[str]:
        """The user's params for a feature. What the user set is never dropped."""
        return [name for name in self.params if re.search(_FEATURES[feature], name)]


def _named(name: str) -> str:
    return rf"(?<![\w\\]){re.escape(name)}\b"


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
    if (milliseconds := number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    date = parsedate_tz(given := headers.get("retry-after", ""))
    return number(given) if date is None else mktime_tz(date) - time.time()


class Api(Protocol):
    """What a connection needs from a hosted model: its address and its JSON formats."""

    @property
    def endpoint(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def client(self) -> object: ...
    @property
    def structured(self) -> bool: ...
    def body(self, request: Request) -> Json: ...
    def replies(self, data: Json) -> list[Reply]: ...


class Connection:
    """Sends each request once, and turns the SDK's exceptions into ours."""

    def __init__(self, model: Api, sdk: Any, client: Any, sender: Sender) -> None:
        self.model, self.sender = model, sender
        self._sdk, self._client, self._url = sdk, client, model.endpoint + model.path

    async def __call__(self, request: Request) -> Reply:
        return (await self.several(request, 1))[0]

    async def several(self, request: Request, count: int) -> list[Reply]:
        """Up to `count` samples from one request. Some servers give one whatever is asked."""
        body = self.body(request) | ({"n": count} if count > 1 else {})
        features = self.features(request)
        if self.model.client is None:  # spares the SDK joining the address and inspecting the body
            data = await self.json("post", self._url, features, content=json.dumps(body).encode())
        else:  # the cloud clients rewrite both
            data = await self.json("post", self.model.path, features, body=body)
        return self.read(200, data, features)[:count]

    def body(self, request: Request) -> Json:
        return self.model.body(request if self.model.structured else replace(request, schema=None))

    def features(self, request: Request) -> list[str]:
        """What the request asks for that a provider may refuse."""
        features = ["logprobs"] if request.logprobs else []
        if request.schema is not None and self.model.structured:
            features.append("schema")
        return features

    def read(self, status: int, data: Any, features: Collection[str]) -> list[Reply]:
        """The replies in a response's JSON, or else the exception that it stands for."""
        if status != 200 or not isinstance(data, dict) or data.get("error"):
            raise self.sender.failure(status, data, {}, features)
        try:
            replies = self.model.replies(data)
        except (AttributeError, LookupError, TypeError):
            raise NoVerdictError("malformed", "the response does not follow the API") from None
        key = self.sender.key
        return [replace(r, text=redact_key(r.text, key)) if key in r.text else r for r in replies]

    async def json(
        self, method: str, path: str, features: Collection[str] = (), **options: Any
    ) -> Json:
        # A plain `post` skips the typed models of `create`, which cost more than all the rest.
        data = await self._send(method, path, features, {"cast_to": object, **options})
        if not isinstance(data, dict):
            raise TransientError("connection", f"{self.model.endpoint} does not answer in JSON")
        return data

    async def lines(self, path: str) -> list[bytes]:
        """The lines of a file."""
        content: bytes = await self._send("get", path, (), {"cast_to": bytes})
        return [line for line in content.splitlines() if line.strip()]

    async def _send(
        self, method: str, path: str, features: Collection[str], options: Mapping[str, Any]
    ) -> Any:
        try:
            return await call(partial(getattr(self._client, method), **options), path)
        except self._sdk.APIConnectionError:
            raise TransientError("connection", f"cannot reach {self.model.endpoint}") from None
        except self._sdk.APIStatusError as error:
            status, body, headers = error.status_code, error.body, error.response.headers
        except ValueError:
            raise TransientError("server", "the response was not valid JSON") from None
        raise self.sender.failure(status, body, headers, features)
