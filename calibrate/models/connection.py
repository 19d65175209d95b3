"""Sends a run's requests to a hosted model through the vendor's SDK."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from calibrate.core.ask import Reply, Request
from calibrate.core.code import call
from calibrate.core.errors import NoVerdictError, TransientError
from calibrate.core.redaction import redact_key
from calibrate.models.failures import Sender

Json = dict[str, Any]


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
