"""What the adapters for HTTP APIs share: endpoints, keys, and the meaning of failures."""

import json
import os
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import urlsplit

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import (
    InputError,
    MissingKeyError,
    NoVerdictError,
    ProviderError,
    TransientError,
)
from calibrate.models.base import JudgeModel, Send
from calibrate.models.failures import SchemaRefusedError, classify

Json = dict[str, Any]

_OURS = ("model", "messages", "system", "stream", "n")


@dataclass(frozen=True)
class HostedModel(JudgeModel):
    """A model behind an HTTP API, called through the vendor's SDK.

    `params` are sent as given, and nothing else is sent unasked. A `base_url` gets a key only
    through `api_key_env`. With `structured=False`, no schema is sent and the text is parsed.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key_env: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    structured: bool = True
    timeout: float = 120.0

    provider: ClassVar[str]
    vendor_url: ClassVar[str]
    path: ClassVar[str]

    def __post_init__(self) -> None:
        address = urlsplit(self.endpoint)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError(f"base_url must start with http:// or https://, for {self.label}.")
        if address.username or address.query:
            raise InputError("base_url must hold no password or query. Use api_key_env for a key.")
        if self.api_key_env is not None and not self.api_key_env.isidentifier():
            raise InputError("api_key_env is the name of a variable, not the key itself.")
        for name in set(self.params) & set(_OURS):
            raise InputError(f"params cannot set {name!r}: calibrate sets it for every request.")
        try:
            json.dumps(dict(self.params), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"params must be JSON values: {error}.") from None

    @abstractmethod
    def body(self, request: Request) -> Json:
        """The JSON to send."""

    @abstractmethod
    def reply(self, data: Json) -> Reply:
        """The reply in a successful response's JSON."""

    @abstractmethod
    def make_client(self, sdk: Any, **options: Any) -> Any:
        """The SDK's async client."""

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def endpoint(self) -> str:
        from_env = os.environ.get(f"{self.provider.upper()}_BASE_URL")
        return (self.base_url or from_env or self.vendor_url).rstrip("/")

    @property
    def key_variable(self) -> str | None:
        """The variable whose value is sent as the key, if any is."""
        return self.api_key_env or (None if self._foreign else f"{self.provider.upper()}_API_KEY")

    def definition(self) -> Json:
        return {
            "model": self.label,
            "endpoint": self.endpoint,
            "params": dict(self.params),
            "structured": self.structured,
        }

    def check(self) -> None:
        if self.key_variable and not self._key:
            raise MissingKeyError(f"{self.label} needs a key: set {self.key_variable}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ProviderError(f"{self.key_variable} holds a character that no key has.")

    async def complete(self, request: Request) -> Reply:
        async with self.connect() as send:
            return await send(request)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        self.check()
        sdk, key = import_module(self.provider), self._key
        use_schema = self.structured

        async def send(request: Request) -> Reply:
            nonlocal use_schema
            if request.schema is None or use_schema:
                try:
                    return await self._post(sdk, client, request, key)
                except SchemaRefusedError:
                    use_schema = False
            reply = await self._post(sdk, client, replace(request, schema=None), key)
            refused = {"schema_refused": True} if self.structured else {}
            return replace(reply, details={**reply.details, **refused})

        async with self.make_client(
            sdk,
            # Given no key, the SDKs would take the vendor's from the environment.
            api_key=key or "none",
            base_url=self.endpoint,
            default_headers=dict.fromkeys(self._ambient_headers(), sdk.omit),
            http_client=sdk.DefaultAioHttpClient(follow_redirects=False),
            max_retries=0,
            timeout=self.timeout,
        ) as client:
            yield send

    async def _post(self, sdk: Any, client: Any, request: Request, key: str) -> Reply:
        try:
            # `post` skips the typed models of `create`, which cost more than the rest of a call.
            data = await client.post(self.path, body=self.body(request), cast_to=object)
        except sdk.APITimeoutError:
            raise TransientError("timeout", f"no answer from {self.endpoint} in time") from None
        except sdk.APIConnectionError:
            raise TransientError("connection", f"cannot reach {self.endpoint}") from None
        except sdk.APIStatusError as error:
            status, body, headers = error.status_code, error.body, error.response.headers
        except ValueError:
            raise TransientError("server", "the response was not valid JSON") from None
        else:
            if not isinstance(data, dict):
                raise ProviderError(f"{self.endpoint} does not answer in JSON. Check base_url.")
            if not data.get("error"):
                return self._read(data)
            status, body, headers = 200, data, {}
        raise classify(
            status,
            body,
            headers,
            model=self.label,
            key=key,
            key_variable=self.key_variable,
            params=self.params,
            sent_schema=request.schema is not None,
        )

    def _read(self, data: Json) -> Reply:
        try:
            return self.reply(data)
        except (AttributeError, LookupError, TypeError):
            raise NoVerdictError("malformed", "the response does not follow the API") from None

    @property
    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""

    @property
    def _foreign(self) -> bool:
        """Whether the endpoint was named by something other than the vendor or the environment."""
        return self.base_url is not None and self.endpoint != self.vendor_url

    def _ambient_headers(self) -> list[str]:
        """Headers that the SDK takes from the environment, and a foreign endpoint must not get."""
        if not self._foreign:
            return []
        lines = os.environ.get(f"{self.provider.upper()}_CUSTOM_HEADERS", "").splitlines()
        custom = [line.partition(":")[0].strip() for line in lines if ":" in line]
        return ["OpenAI-Organization", "OpenAI-Project", *custom]
