"""The two vendors' wire formats, as the simulated judge server reads and writes them."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
}


def provider_at(path):
    """Whose format a path speaks. Bedrock and Vertex serve Anthropic's."""
    claude = ("/messages", "/invoke", ":rawPredict")
    return "anthropic" if any(part in path for part in claude) else "openai"


@dataclass
class Call:
    """One request for a completion. Header names are in lower case."""

    path: str
    headers: dict
    body: dict
    number: int
    """Its place among the server's calls, from 1."""
    batched: bool = False

    @property
    def provider(self):
        return provider_at(self.path)

    @property
    def decides(self):
        return self.path.endswith("/decisions")

    @property
    def messages(self):
        given = self.body["input" if self.decides else "messages"]
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @property
    def model(self):
        return self.body.get("model", "")

    @property
    def prompt(self):
        """The last message's text."""
        return _text(self.messages[-1]["content"])

    @property
    def system(self):
        own = [m["content"] for m in self.messages if m["role"] == "system"]
        return _text(own[0] if own else self.body.get("system", ""))

    @cached_property
    def text(self):
        return f"{self.system}\n\n{self.prompt}".strip()

    @cached_property
    def blocks(self):
        """Every part of every message, in the order in which the model reads them."""
        contents = [self.body.get("system"), *(m["content"] for m in self.messages)]
        lists = ([{"text": one}] if isinstance(one, str) else one for one in filter(None, contents))
        return [block for blocks in lists for block in blocks]

    @property
    def tokens(self):
        return len("\n\n".join(block.get("text", "") for block in self.blocks)) // 4 + 1

    @property
    def most_tokens(self):
        """The bound on the reply, if the request sets one."""
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens")

    @property
    def schema(self):
        wanted = self.body.get("response_format", {}).get("json_schema")
        return (wanted or self.body.get("output_config", {}).get("format", {})).get("schema")

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("api-key") or bearer


@dataclass
class Answer:
    """A 200 response. `text` is a string, None, or JSON to be written out."""

    text: object = ""
    stop: str = "done"
    """done, truncated or refused."""
    model: str | None = None
    id: str | None = None
    usage: bool = True
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning: int = 0
    """Hidden tokens, which are billed as output and count toward the request's bound."""
    tokens: list | None = None
    """Logprobs, sent if asked for: each token with {alternative: log probability}."""
    delay: float = 0.0


@dataclass
class Failure:
    """An error response in the vendor's shape, or with `body` as it stands."""

    status: int
    message: str = "simulated failure"
    code: str | None = None
    param: str | None = None
    headers: dict = field(default_factory=dict)
    body: object = None

    def json(self, provider):
        if self.body is not None:
            return self.body
        error = {"type": ERROR_TYPES.get(self.status, "api_error"), "message": self.message}
        if provider == "anthropic":
            return {"type": "error", "error": {**error, "type": self.code or error["type"]}}
        return {"error": {**error, "code": self.code, "param": self.param}}


def instance(schema, pick=lambda options: options[0], root=None):
    """A value that is valid under `schema`. `pick` chooses among an enum's values."""
    root = root or schema
    if "$ref" in schema:
        target = root
        for part in schema["$ref"].split("/")[1:]:
            target = target[part]
        return instance(target, pick, root)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return pick(schema["enum"])
    if branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return instance(branches[0], pick, root)
    kind = schema.get("type", "object")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {k: instance(v, pick, root) for k, v in schema.get("properties", {}).items()}
        case "array":
            size = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", 10**6))
            items = schema.get("prefixItems") or [schema.get("items", {})] * size
            return [instance(item, pick, root) for item in items]
        case "string":
            return "Simulated.".ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
        case "integer" | "number":
            return schema.get("maximum", schema.get("minimum", 1))
        case "boolean":
            return pick([True, False])
    return None


def written(answer):
    return answer.text if isinstance(answer.text, str | None) else json.dumps(answer.text)


def output_tokens(answer):
    return len(written(answer) or "") // 4 + 1 + answer.reasoning


def bounded(answer, most):
    """The answer, cut off at `most` tokens. Reasoning comes first."""
    if most is None or output_tokens(answer) <= most:
        return answer
    reasoning = min(answer.reasoning, most - 1)
    text = (written(answer) or "")[: 4 * (most - 1 - reasoning)]
    return replace(answer, text=text, reasoning=reasoning, stop="truncated")


def decision(call, answer):
    """A response of the Decisions API. The answer's text is a probability for each choice."""
    chances = answer.text
    given = {"type": "refusal", "name": None}
    if answer.stop != "refused":
        given = {
            "type": "choice",
            "choice": max(chances, key=chances.get),
            "confidence": max(chances.values()),
            "probabilities": [{"value": v, "probability": p} for v, p in chances.items()],
        }
    cached = {
        "cached_tokens": answer.cached_tokens,
        "cache_write_tokens": answer.cache_write_tokens,
    }
    usage = {
        "input_tokens": call.tokens,
        "input_tokens_details": cached,
        "output_tokens": 1,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": call.tokens + 1,
    }
    return {"answers": [given], "model": call.model, "usage": usage}


def completion(call, answers):
    """The response that holds `answers`. A token is four characters."""
    if call.decides:
        return decision(call, answers[0])
    first, texts = answers[0], [written(answer) for answer in answers]
    sent, received = call.tokens, sum(map(output_tokens, answers))
    whole = {"id": first.id or f"simulated-{call.number}", "model": first.model or call.model}
    if call.provider == "anthropic":
        stops = {"done": "end_turn", "truncated": "max_tokens", "refused": "refusal"}
        whole |= {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": texts[0]}] if texts[0] else [],
            "stop_reason": stops[first.stop],
        }
        usage = {
            "input_tokens": sent - first.cached_tokens - first.cache_write_tokens,
            "cache_creation_input_tokens": first.cache_write_tokens,
            "cache_read_input_tokens": first.cached_tokens,
            "output_tokens": received,
        }
    else:
        choices = [_choice(call, at, answers[at], text) for at, text in enumerate(texts)]
        whole |= {"object": "chat.completion", "created": 0, "choices": choices}
        usage = {
            "prompt_tokens": sent,
            "prompt_tokens_details": {
                "cached_tokens": first.cached_tokens,
                "cache_write_tokens": first.cache_write_tokens,
            },
            "completion_tokens": received,
            "total_tokens": sent + received,
        }
    return {**whole, "usage": usage} if first.usage else whole


def _choice(call, index, answer, text):
    said = "refusal" if answer.stop == "refused" else "content"
    choice = {
        "index": index,
        "message": {"role": "assistant", "content": None, said: text},
        "finish_reason": "length" if answer.stop == "truncated" else "stop",
    }
    if answer.tokens and call.body.get("logprobs"):
        content = [
            {
                "token": token,
                "logprob": top.get(token, 0.0),
                "top_logprobs": [{"token": other, "logprob": log} for other, log in top.items()],
            }
            for token, top in answer.tokens
        ]
        choice["logprobs"] = {"content": content}
    return choice


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
