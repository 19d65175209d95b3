"""The base class of models behind an HTTP API: their settings, endpoints, keys and prices."""

import asyncio
import json
import math
import os
from abc import abstractmethod
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import InputError, MissingKeyError, ProviderError, unknown
from calibrate.core.redaction import is_secret_name
from calibrate.models.base import JudgeModel
from calibrate.models.connection import Connection
from calibrate.models.delivery import CacheTerms, Delivery, Json
from calibrate.models.failures import Sender

BATCH_SHARE = 0.5
"""Both vendors bill a batched request at half the price."""

_PARTS = ("input", "output", "cache_read", "cache_write")
_READ, _WRITE = 0.1, 1.25
_unpriced: set[tuple[str, str]] = set()
Outcomes = dict[str, tuple[int, Any]]
"""The status and JSON of each request that a batch reached, by its custom id."""

WHOLE_BATCH = ""
"""In place of a custom id: the outcome of every request that has none of its own."""

_CONNECT_SECONDS = 10.0
_OURS = ("model", "messages", "system", "stream")
_MISPLACED = {
    "n": "set n beside params, where the samples that come back are counted",
    "extra_body": "put its keys in params itself, which is sent as the body",
    "extra_headers": "for headers of your own, pass a client that you have built",
}


_BILLING = (
    *("service_tier", "store", "metadata", "user", "safety_identifier", "cache_control"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
_all_params = ContextVar("all_params", default=False)


def deciding(params: Mapping[str, Any]) -> Json:
    """The params that can change a reply, and not just its price or its records."""
    return {name: value for name, value in params.items() if name not in _BILLING}


@contextmanager
def keyed_with_all_params() -> Iterator[None]:
    """In this block a model's definition holds every param, as it does in what 0.1.0 stored."""
    token = _all_params.set(True)
    try:
        yield
    finally:
        _all_params.reset(token)


class Tokens(NamedTuple):
    """`input` includes the tokens read from the provider's cache and written to it."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


def check_prices(prices: Mapping[str, float]) -> None:
    for part, price in prices.items():
        if part not in _PARTS:
            raise unknown("price", part, _PARTS, "prices")
        if not isinstance(price, int | float) or not 0 <= price < math.inf:
            raise InputError(f"prices are US dollars a million tokens; got {part} = {price!r}.")
    if not {"input", "output"} <= set(prices):
        raise InputError("prices needs both `input` and `output`, in US dollars a million tokens.")


def own_price(prices: Mapping[str, float], tokens: Tokens, read_share: float) -> float:
    """Cached tokens with no price of their own cost the usual share of other input."""
    usual = {"cache_read": read_share * prices["input"], "cache_write": _WRITE * prices["input"]}
    uncached = tokens._replace(input=tokens.input - tokens.cache_read - tokens.cache_write)
    rates = ({**usual, **prices}[part] for part in _PARTS)
    return sum(rate * count for rate, count in zip(rates, uncached, strict=True)) / 1e6


@lru_cache(maxsize=8192)
def list_price(provider: str, model: str, tokens: Tokens, tier: str | None) -> float | None:
    """US dollars, or None for a model with no known price."""
    if (provider, model) in _unpriced:
        return None
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read or None,
            cache_write_tokens=tokens.cache_write or None,
        )
        context = {"service_tier": tier} if tier else None
        price = calc_price(usage, model, provider_id=provider, price_context=context)
        return float(price.total_price)
    except LookupError:
        _unpriced.add((provider, model))
    except ValueError:  # counts that do not add up
        pass
    return None


@dataclass(frozen=True)
class HostedModel(JudgeModel):
    """A model behind an HTTP API, called through the vendor's SDK.

    Its fields are described on `OpenAIModel` and `AnthropicModel`, where users meet them.
    """

    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key_env: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    structured: bool = True
    timeout: float = 120.0
    prices: Mapping[str, float] | None = None
    prompt_cache: bool | None = None
    n: int = 1
    client: Any = field(default=None, repr=False)

    provider: ClassVar[str]
    sdk: ClassVar[str]
    vendor_url: ClassVar[str]
    path: ClassVar[str]
    price_list: ClassVar[str | None] = None
    """The provider's name in genai-prices."""
    needs_key: ClassVar[bool] = True
    batch_limits: ClassVar[tuple[int, int] | None] = None
    """The most requests and bytes in a batch, where the provider takes batches."""
    default_bound: ClassVar[int | None] = None
    """The bound on a reply's tokens that is sent unless `params` sets one."""

    def __post_init__(self) -> None:
        if self.client is None:
            _check_address(self.endpoint, self.label)
        elif self.base_url or self.api_key_env:
            raise InputError("a client has its own address and key: give no base_url or key too.")
        elif not hasattr(self.client, "with_options"):
            raise InputError(f"client must be a client of the {self.sdk} SDK.")
        if self.api_key_env is not None and not self.api_key_env.isidentifier():
            raise InputError("api_key_env is the name of a variable, not the key itself.")
        if not isinstance(self.timeout, int | float) or not self.timeout > 0:
            raise InputError(f"timeout is a number of seconds above 0; got {self.timeout!r}.")
        if not isinstance(self.n, int) or not 1 <= self.n <= 128:
            raise InputError(f"n runs from 1 to 128; got {self.n!r}.")
        if self.prices is not None:
            check_prices(self.prices)
        _check_params(self.params)

    @abstractmethod
    def body(self, request: Request) -> Json:
        """The JSON to send."""

    @abstractmethod
    def delivered(self, body: Json, delivery: Delivery) -> Json:
        """The same body, with a number of samples, a bound or what to cache."""

    @abstractmethod
    def replies(self, data: Json) -> list[Reply]:
        """The replies in a successful response's JSON: at least one."""

    @abstractmethod
    def make_client(self, sdk: Any, **options: Any) -> Any:
        """The SDK's async client."""

    @abstractmethod
    async def submit(self, connection: Connection, bodies: Sequence[tuple[str, Json]]) -> str:
        """Open a batch of requests, each with its custom id, and give the batch's id."""

    @abstractmethod
    async def collect(self, connection: Connection, batch: str) -> Outcomes | None:
        """What became of a batch's requests, or None while it runs."""

    @property
    def sees_images(self) -> bool:
        return True  # a provider refuses them for a model that does not

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def rewrites(self) -> bool:
        """Whether the client changes a request's address and body, as those of the clouds do."""
        return self.client is not None

    @property
    def own_bound(self) -> int | None:
        """The most tokens in a reply, if `params` says."""
        bounds = (self.params.get(name) for name in ("max_completion_tokens", "max_tokens"))
        return next((bound for bound in bounds if isinstance(bound, int) and bound > 0), None)

    @property
    def cache_terms(self) -> CacheTerms | None:
        """The rules of the provider's prompt cache, if it is known to have one."""
        return None

    @property
    def manages_cache(self) -> bool:
        """Whether `params` says what to cache, which calibrate then leaves alone."""
        return "cache_control" in self.params or "prompt_cache_options" in self.params

    def check_reply(self, request: Request, reply: Reply) -> None:
        """Raise `NoVerdictError` if a reply shows that the model did not read all it was sent."""

    @property
    def endpoint(self) -> str:
        if self.client is not None:
            address = urlsplit(str(self.client.base_url))
            host = address.netloc.rpartition("@")[2]
            return f"{address.scheme}://{host}{address.path}".rstrip("/")
        return (self.base_url or self.address_from_env or self.vendor_url).rstrip("/")

    @property
    def vendor(self) -> str:
        """Whose variables it reads."""
        return self.provider

    @property
    def address_variable(self) -> str:
        return f"{self.vendor.upper()}_BASE_URL"

    @property
    def own_key_variable(self) -> str:
        return f"{self.vendor.upper()}_API_KEY"

    @property
    def address_from_env(self) -> str | None:
        if self.base_url or self.client is not None:
            return None
        assumed: str | None = self.__dict__.get("_assumed")
        return assumed if assumed and not self._key else os.environ.get(self.address_variable)

    def assume_address(self, address: str) -> None:
        """While there is no key, and so nothing can be sent, take the variable to hold this."""
        if self.needs_key:
            self.__dict__["_assumed"] = address

    @property
    def key_variable(self) -> str | None:
        """The variable whose value is sent as the key, if any is."""
        own = self.client is None and not self._foreign
        return self.api_key_env or (self.own_key_variable if own else None)

    @property
    def route(self) -> Hashable:
        return self.endpoint, self.key_variable

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.cost(Tokens(input_tokens, output_tokens), self.params.get("service_tier"))

    def cost(self, tokens: Tokens, tier: str | None = None) -> float | None:
        if self.prices is not None:
            known = self.cache_terms is not None and self.cache_terms.charges
            return own_price(self.prices, tokens, _READ if known else 1.0)
        return self.listed_cost(tokens, tier)

    def listed_cost(self, tokens: Tokens, tier: str | None) -> float | None:
        return list_price(self.price_list, self.name, tokens, tier) if self.price_list else None

    def cache_details(self, tokens: Tokens | None, tier: str | None = None) -> Json:
        """For a reply's details: the tokens read from the cache and written, and what it saved."""
        if tokens is None or not (tokens.cache_read or tokens.cache_write):
            return {}
        details: Json = {"cache_read": tokens.cache_read, "cache_write": tokens.cache_write}
        listed = self.cost(Tokens(tokens.input, 0), tier)
        paid = self.cost(tokens._replace(output=0), tier)
        if listed is not None and paid is not None:
            details["cache_saved_usd"] = listed - paid
        return details

    def definition(self) -> Json:
        return {
            "model": self.label,
            "endpoint": self.endpoint,
            "params": dict(self.params) if _all_params.get() else deciding(self.params),
            "structured": self.structured,
        }

    def check(self) -> None:
        if self.key_variable and not self._key and (self.needs_key or self.api_key_env):
            raise MissingKeyError(f"{self.label} needs a key: set {self.key_variable}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ProviderError(f"{self.key_variable} holds a character that no key has.")

    async def complete(self, request: Request) -> Reply:
        async with self.connect() as send, asyncio.timeout(self.timeout):
            return await send(request)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        self.check()
        sdk = import_module(self.sdk)
        if self.client is not None:  # it is the user's to close
            # An async client's idle connections would outlive this event loop, and fail the next.
            closing = {"Connection": "close"} if hasattr(self.client, "__aenter__") else {}
            client = self.client.with_options(
                max_retries=0, timeout=self.timeout, default_headers=closing
            )
            yield Connection(self, sdk, client, self._sender)
            return
        options = await self.client_options()
        async with self.make_client(
            sdk,
            default_headers=dict.fromkeys(self._ambient_headers(), sdk.omit),
            http_client=sdk.DefaultAioHttpClient(follow_redirects=False),
            max_retries=0,
            timeout=sdk.Timeout(None, connect=_CONNECT_SECONDS),  # the engine keeps the deadline
            **options,
        ) as client:
            # The price list takes a quarter of a second to load: spend it awaiting the first reply.
            asyncio.get_running_loop().call_later(0.02, self.price, 1, 1)
            yield Connection(self, sdk, client, self._sender)

    async def client_options(self) -> Json:
        # Given no key, the SDKs would take the vendor's from the environment.
        return {"api_key": self._key or "none", "base_url": self.endpoint}

    @property
    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""

    @property
    def _sender(self) -> Sender:
        key, remedy = self._key, f"Check the key in {self.key_variable}."
        if self.client is not None:
            key = given if isinstance(given := getattr(self.client, "api_key", ""), str) else ""
            remedy = "Check your client's credentials."
        elif self.key_variable and not key and self.rewrites:
            remedy = "Check that your cloud credentials may use this model."
        elif not self.key_variable:
            remedy = "No key was sent: name the variable that holds one with api_key_env."
        params = [*self.params, "n"] if self.n > 1 else list(self.params)
        return Sender(self.label, key, remedy, self.key_variable, params)

    @property
    def _foreign(self) -> bool:
        """Whether the endpoint was named by something other than the vendor or the environment."""
        return self.base_url is not None and self.endpoint != self.vendor_url

    def _ambient_headers(self) -> list[str]:
        """Headers that the SDK takes from the environment, which only its own vendor may get."""
        if not self._foreign and self.vendor == self.sdk:
            return []
        lines = os.environ.get(f"{self.sdk.upper()}_CUSTOM_HEADERS", "").splitlines()
        custom = [line.partition(":")[0].strip() for line in lines if ":" in line]
        return ["OpenAI-Organization", "OpenAI-Project", *custom]


def _check_address(endpoint: str, label: str) -> None:
    try:
        address = urlsplit(endpoint)
        valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        valid = False
    if not valid or not endpoint.isprintable() or " " in endpoint:
        raise InputError(f"base_url must be an address such as http://host:8000/v1, for {label}.")
    if address.username or address.password or address.query:
        raise InputError("base_url must hold no password or query. Use api_key_env for a key.")


def _check_params(params: Mapping[str, Any]) -> None:
    for name in params:
        if name in _OURS:
            raise InputError(f"params cannot set {name!r}: calibrate sets it for every request.")
        if name in _MISPLACED:
            raise InputError(f"params cannot set {name!r}: {_MISPLACED[name]}.")
        if is_secret_name(name):
            raise InputError(f"params go into the lock, so no {name!r}. Use api_key_env for a key.")
    try:
        json.dumps(dict(params), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"params must be JSON values: {error}.") from None
