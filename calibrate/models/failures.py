"""What a provider's error means: whether it is one case's or the run's, and if waiting cures it.

The status and the error's codes decide first. Its words count only after those, and only words
that the request did not hold, since an error may quote the text that was being judged.
"""

import json
import re
import ssl
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from calibrate.core.errors import NoVerdictError, ProviderError, TransientError
from calibrate.core.redaction import redact, redact_key
from calibrate.core.scale import number

_NO_CREDIT = (
    r"insufficient_quota|billing_not_active|billing_error|credit.balance|spend.limit"
    r"|api usage limits|out of credit"
)
_BAD_KEY = r"api.key.(not.valid|invalid|expired)|valid api key"
_NOT_ALLOWED = r"permission|access.?denied|unsupported_country|authentication"
_BAD_MODEL = r"model_not_found|DeploymentNotFound|not a valid model|(invalid|unknown) model"
_TOO_LONG = (
    r"context.(length|size|window)|(request|prompt|input|string).{0,12}too.(long|large)"
    r"|exceeds? the .{0,40}(context|token)|string_above_max_length"
)
_FILTERED = r"content.(filter|policy|management)|invalid_prompt|flagged"
_DAILY = r"per.day|\b[RT]PD\b|daily|limit: 0\b"
_SIZES = re.compile(r"Limit:? (\d+), Requested:? (\d+)", re.IGNORECASE)
_LARGE_SCHEMA = r"(grammar|schema) is too (large|complex)"
_NO_ROUTE = r"no endpoints found that can handle"
_FEATURES = {
    "cache": r"prompt_cache_(options|breakpoint)|cache_control|prompt caching",
    "logprobs": r"log.?probs",
    "schema": r"response_format|json_schema|output_config|output.format|structured.output",
    "bound": r"max_(completion_)?tokens",
}
_GATEWAY_GAVE_UP = (408, 502, 504, 524)
_MINUTE, _LONGEST_WAIT = 60.0, 900.0


class UnsupportedError(ProviderError):
    """The provider refuses a `feature` that calibrate added to the request."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(message)
        self.feature = feature


class NotFoundError(ProviderError):
    """The provider knows no such model, path or batch."""


class RejectedError(NoVerdictError):
    """The provider will not take this one request, however long we wait."""


class UnbilledError(TransientError):
    """The provider turned the request away, or never got it. Any other failure may be billed."""


@dataclass(frozen=True)
class _Error:
    status: int
    codes: str
    message: str
    param: object
    answer: str
    """What the user is told."""
    sent: str

    def coded(self, pattern: str) -> bool:
        return re.search(pattern, self.codes, re.IGNORECASE) is not None

    def says(self, pattern: str) -> bool:
        found = re.finditer(pattern, self.message, re.IGNORECASE)
        return self.coded(pattern) or any(match[0].lower() not in self.sent for match in found)


@dataclass(frozen=True)
class Sender:
    """Who sent a request, as far as the remedy for its failure depends on that."""

    model: str
    key: str
    key_remedy: str
    key_variable: str | None
    params: Collection[str]

    def failure(
        self,
        status: int,
        body: Any,
        headers: Mapping[str, str],
        features: Collection[str] = (),
        sent: str = "",
    ) -> Exception:
        """The exception for a request of the text `sent`, with `features`. It holds no key."""
        detail = _detail(body)
        message = str(detail.get("message") or json.dumps(detail, default=str))[:4000]
        if status == 200:  # some gateways put the real status in the body
            status = code if isinstance(code := detail.get("code"), int) else 502
        said = " ".join(redact_key(message, self.key).split())[:300]
        answer = f"{self.model} answered {status}: {said}"
        error = _Error(status, _codes(detail), message, detail.get("param"), answer, sent.lower())
        if status == 402 or error.coded(_NO_CREDIT):
            return self._no_credit(error)
        if status == 429:
            return self._limited(error, _retry_after(headers))
        if status in (408, 409) or status >= 500:
            kind = TransientError if status in _GATEWAY_GAVE_UP else UnbilledError
            return kind("server", answer, _retry_after(headers))
        if status == 401:
            return ProviderError(f"{answer}\n{self.key_remedy}")
        return self._refused(error, features)

    def _no_credit(self, error: _Error) -> Exception:
        account = f"the account behind {self.key_variable or 'the key'}"
        return ProviderError(f"{error.answer}\nAdd credit to {account}, or raise its spend limit.")

    def _limited(self, error: _Error, wait: float | None) -> Exception:
        sizes = _SIZES.search(error.message)
        if sizes and int(sizes[2]) > int(sizes[1]) and error.says(_SIZES.pattern):
            return RejectedError("too_long", error.answer)
        # A day's limit that refills by the minute is only a slow rate.
        daily = error.says(_DAILY) and (wait is None or wait > _MINUTE)
        if daily or error.coded("PerDay") or (wait or 0.0) > _LONGEST_WAIT:
            return ProviderError(
                f"{error.answer}\nThe quota is spent, and a short wait will not bring it back. "
                "Replies so far are stored, and the same command resumes."
            )
        if wait is None and error.says(_NO_CREDIT):
            return self._no_credit(error)
        return UnbilledError("rate_limit", error.answer, wait)

    def _refused(self, error: _Error, features: Collection[str]) -> Exception:
        answer, says = error.answer, error.says
        blamed = [name for name in self.params if error.param == name]
        # The bound on a reply is blamed too where one long case leaves no room for it.
        settings = [name for name in blamed if not re.fullmatch(_FEATURES["bound"], name)]
        for shows in (error.coded, says):
            if shows(_FILTERED):
                return RejectedError("refused", answer)
            if not settings and (error.status == 413 or shows(_TOO_LONG)):
                return RejectedError("too_long", answer)
        if says(_NO_CREDIT):
            return self._no_credit(error)
        if not blamed and (feature := self._unsupported(error, features)):
            return UnsupportedError(feature, answer)
        if says(_BAD_KEY) or (error.status == 403 and error.coded(_NOT_ALLOWED)):
            return ProviderError(f"{answer}\n{self.key_remedy}")
        if says(_NO_ROUTE):
            return ProviderError(f"{answer}\nNo provider of this model takes all of its params.")
        if error.status == 404 or error.status < 400 or says(_BAD_MODEL):
            return NotFoundError(f"{answer}\nCheck the model's name and base_url.")
        for name in blamed or [name for name in self.params if says(_named(name))]:
            return ProviderError(f"{answer}\n{self._param_remedy(name)}")
        # A firewall gives 403 for one case's text. If every case gets it, the run stops.
        remedy = f" {self.key_remedy}" if error.status == 403 else ""
        return RejectedError("rejected", answer + remedy)

    def _unsupported(self, error: _Error, features: Collection[str]) -> str | None:
        """Which of our `features` the error is about. What the user set is never dropped."""
        if "schema" in features and error.says(_LARGE_SCHEMA):
            return "large_schema"
        for feature in features:
            pattern = _FEATURES[feature]
            own = [name for name in self.params if re.search(pattern, name)]
            named = error.says(pattern) or re.search(pattern, str(error.param))
            if named and not any(error.says(_named(name)) for name in own):
                return feature
        optional = (name for name in ("logprobs", "schema") if name in features)
        return next(optional, None) if error.says(_NO_ROUTE) else None

    def _param_remedy(self, name: str) -> str:
        remedy = f"Remove {name!r} from the judge's {'settings' if name == 'n' else 'params'}"
        reasons = self.model.startswith(("openai:", "azure:")) and name in ("temperature", "top_p")
        if reasons:
            return f'{remedy}, or set reasoning_effort = "none" there: reasoning rules it out.'
        return f"{remedy}, or mend it."


def connection_failure(error: BaseException, endpoint: str) -> Exception:
    """The exception for a request that got no response."""
    causes: list[BaseException] = []
    while error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__ or error
    for cause in reversed(causes):
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", None) or redact(str(cause))
            return ProviderError(
                f"the certificate of {endpoint} is not trusted: {why}. If a proxy of your company "
                "signs it, set SSL_CERT_FILE to a file that holds the company's certificate."
            )
    unsent = any(type(cause).__name__.startswith("ClientConnector") for cause in causes) or any(
        isinstance(cause, ConnectionRefusedError) for cause in causes
    )
    return (UnbilledError if unsent else TransientError)("connection", f"cannot reach {endpoint}")


def _named(name: str) -> str:
    return rf"(?<![\w\\])(?-i:{re.escape(name)})\b"


def _detail(body: Any) -> dict[str, Any]:
    """The innermost error object. Vendors wrap it in `error`, and Gemini in a list too."""
    while True:
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict) and body.get("error"):
            body = body["error"]
        else:
            return body if isinstance(body, dict) else {"message": body or "no message"}


def _codes(detail: Any, depth: int = 4) -> str:
    """The fields of an error that the provider fills from a list of its own."""
    if isinstance(detail, list) and depth:
        return " ".join(_codes(one, depth - 1) for one in detail)
    if not (isinstance(detail, dict) and depth):
        return ""
    names = ("code", "type", "status", "error_code", "reason", "quotaId")
    own = [code for name in names if re.fullmatch(r"[\w.-]+", code := str(detail.get(name, "")))]
    inner = [_codes(detail.get(name), depth - 1) for name in ("details", "innererror")]
    return " ".join([*own, *inner, _codes(detail.get("violations"), depth)])


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    date = parsedate_tz(given := headers.get("retry-after", ""))
    return number(given) if date is None else mktime_tz(date) - time.time()
