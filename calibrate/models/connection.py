"""Sends requests through a vendor's SDK, and turns its exceptions into ours."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from calibrate.core.ask import Reply, Request
from calibrate.core.code import call
from calibrate.core.errors import NoVerdictError, TransientError
from calibrate.core.redaction import redact_key
from calibrate.models.delivery import PLAINLY, Delivery, Json
from calibrate.models.failures import Sender, connection_failure


class Asked(NamedTuple):
    """What a request held, as far as the meaning of its error depends on that."""

    features: Collection[str] = ()
    """What calibrate added to it that a provider may refuse."""
    text: str = ""


NOTHING = Asked()


class Api(Protocol):
    """What a connection needs from a hosted model: its address and its JSON formats."""

    @property
    def endpoint(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def rewrites(self) -> bool: ...
    @property
    def structured(self) -> bool: ...
    def body(self, request: Request) -> Json: ...
    def delivered(self, body: Json, delivery: Delivery) -> Json: ...
    def replies(self, data: Json) -> list[Reply]: ...
    def check_reply(self, request: Request, reply: Reply) -> None: ...


class Connection:
    """Sends each request once, and turns the SDK's exceptions into ours."""

    def __init__(self, model: Api, sdk: Any, client: Any, sender: Sender) -> None:
        self.model, self.sender = model, sender
        self._sdk, self._client, self._url = sdk, client, model.endpoint + model.path
        # The client's own settings. The SDK deep-copies a marker for each that a call leaves out.
        self._given = {"headers": {}, "max_retries": 0, "timeout": client.timeout}

    async def __call__(self, request: Request) -> Reply:
        return (await self.deliver(request, PLAINLY))[0]

    async def deliver(self, request: Request, delivery: Delivery) -> list[Reply]:
        """Up to `delivery.samples` replies. Some servers give one whatever is asked."""
        body, asked = self.body(request, delivery), self.asked(request, delivery)
        if self.model.rewrites:
            data = await self.json("post", self.model.path, asked, body=body)
        else:  # spares the SDK joining the address and inspecting the body
            content = json.dumps(body).encode()
            data = await self.json("post", self._url, asked, content=content, options=self._given)
        replies = self.read(200, data, asked)[: delivery.samples]
        self.model.check_reply(request, replies[0])
        return replies

    def body(self, request: Request, delivery: Delivery) -> Json:
        body = self.model.body(request if self.model.structured else replace(request, schema=None))
        return body if delivery == PLAINLY else self.model.delivered(body, delivery)

    def asked(self, request: Request, delivery: Delivery) -> Asked:
        features = {
            "cache": delivery.breakpoints is not None,
            "logprobs": request.logprobs,
            "schema": request.schema is not None and self.model.structured,
            "bound": delivery.most_tokens is not None,
        }
        return Asked([name for name, used in features.items() if used], request.text)

    def read(self, status: int, data: Any, asked: Asked) -> list[Reply]:
        """The replies in a response's JSON, or else the exception that it stands for."""
        if status != 200 or not isinstance(data, dict) or data.get("error"):
            raise self.sender.failure(status, data, {}, *asked)
        try:
            replies = self.model.replies(data)
        except (AttributeError, LookupError, TypeError):
            raise NoVerdictError("malformed", "the response does not follow the API") from None
        key = self.sender.key
        return [replace(r, text=redact_key(r.text, key)) if key in r.text else r for r in replies]

    async def json(self, method: str, path: str, asked: Asked = NOTHING, **options: Any) -> Json:
        # A plain `post` skips the typed models of `create`, which cost more than all the rest.
        data = await self._send(method, path, asked, {"cast_to": object, **options})
        if not isinstance(data, dict):
            raise TransientError("connection", f"{self.model.endpoint} does not answer in JSON")
        return data

    async def lines(self, path: str) -> list[bytes]:
        """The lines of a file."""
        content: bytes = await self._send("get", path, NOTHING, {"cast_to": bytes})
        return [line for line in content.splitlines() if line.strip()]

    async def _send(self, method: str, path: str, asked: Asked, options: Mapping[str, Any]) -> Any:
        try:
            return await call(partial(getattr(self._client, method), **options), path)
        except self._sdk.APIConnectionError as error:
            raise connection_failure(error, self.model.endpoint) from None
        except self._sdk.APIStatusError as error:
            status, body, headers = error.status_code, error.body, error.response.headers
        except ValueError:
            raise TransientError("server", "the response was not valid JSON") from None
        raise self.sender.failure(status, body, headers, *asked)
