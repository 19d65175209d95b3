"""OpenAI's Batch API and Anthropic's Message Batches, for the simulated judge server."""

import json
import re

from tests.support.wire import Failure

EXPIRE = "expire"
"""In place of a reply: the batch ended before this request was reached."""


class Batches:
    """A batch ends after `polls` looks at it, and gives its results in reverse order."""

    def __init__(self, server):
        self.server = server
        self.polls = 0
        self.sizes = []
        """How many requests each batch held."""
        self.files = {}
        self._batches = {}

    def handle(self, method, path, headers, body):
        """JSON, or the bytes of a file."""
        parts = path.partition("?")[0].strip("/").split("/")[1:]
        match method, parts:
            case "POST", ["files"]:
                lines = re.findall(rb'^\{"custom_id".*\}(?=\r?$)', body, re.MULTILINE)
                return {"id": self._file(b"\n".join(lines)), "object": "file"}
            case "GET", ["files", name, "content"] if name in self.files:
                return self.files[name]
            case "POST", ["batches"]:
                lines = map(json.loads, self.files[json.loads(body)["input_file_id"]].splitlines())
                requests = [(line["custom_id"], line["body"]) for line in lines]
                return self._create("/v1/chat/completions", headers, requests)
            case "POST", ["messages", "batches"]:
                requests = [(r["custom_id"], r["params"]) for r in json.loads(body)["requests"]]
                return self._create("/v1/messages", headers, requests)
            case "GET", [*_, "batches", name] if name in self._batches:
                self._batches[name]["looks"] += 1
                return self._state(name, self._batches[name]["looks"] > self.polls)
            case "GET", ["messages", "batches", name, "results"] if name in self._batches:
                return self._batches[name]["results"]
        return Failure(404, "no such path or batch")

    def _file(self, content):
        self.files[name := f"file-{len(self.files)}"] = content
        return name

    def _create(self, path, headers, requests):
        names = [name for name, _ in requests]
        if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]{1,64}", n) for n in names):
            return Failure(400, "each custom_id must be unique, and match ^[a-zA-Z0-9_-]{1,64}$")
        self.sizes.append(len(requests))
        done = [
            (name, self.server.complete(path, headers, body, batched=True)[0])
            for name, body in requests
        ][::-1]
        batch = self._batches[name := f"batch_{len(self.sizes)}"] = {"looks": 0}
        if "messages" in path:
            batch["results"] = _lines({"custom_id": n, "result": _result(r)} for n, r in done)
        else:
            good = [_line(n, r) for n, r in done if isinstance(r, dict)]
            bad = [_line(n, r) for n, r in done if not isinstance(r, dict)]
            batch["ended"] = {
                "status": "expired" if any(line["error"] for line in bad) else "completed",
                "output_file_id": self._file(_lines(good)) if good else None,
                "error_file_id": self._file(_lines(bad)) if bad else None,
            }
        return self._state(name, ended=False)

    def _state(self, name, ended):
        batch = self._batches[name]
        if "ended" in batch:
            return {"id": name, **(batch["ended"] if ended else {"status": "in_progress"})}
        results = f"{self.server.url}/v1/messages/batches/{name}/results" if ended else None
        status = "ended" if ended else "in_progress"
        return {"id": name, "processing_status": status, "results_url": results}


def _lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _line(name, result):
    line = {"custom_id": name, "response": None, "error": None}
    if isinstance(result, dict):
        return {**line, "response": {"status_code": 200, "body": result}}
    if isinstance(result, Failure):
        return {**line, "response": {"status_code": result.status, "body": result.json("openai")}}
    return {**line, "error": {"code": "batch_expired", "message": "not reached in time"}}


def _result(result):
    if isinstance(result, dict):
        return {"type": "succeeded", "message": result}
    if isinstance(result, Failure):
        return {"type": "errored", "error": result.json("anthropic")}
    return {"type": "expired"}
