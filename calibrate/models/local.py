"""Hub models run on this machine, through transformers (the `local` extra)."""

import asyncio
import json
import math
import random
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.core.ask import Reply, Request, message_text
from calibrate.core.errors import InputError, ProviderError, unknown
from calibrate.core.identity import digest
from calibrate.models.base import JudgeModel, Send

if TYPE_CHECKING:
    from calibrate.models.weights import Weights

_DEFAULTS: dict[str, Any] = {"temperature": 1.0, "max_new_tokens": 256, "device": "cpu"}


@dataclass(frozen=True)
class LocalModel(JudgeModel):
    """A Hugging Face model that runs on this machine: `local:HUB_NAME_OR_FOLDER`.

    It is an instruction-tuned model or an entailment classifier, and needs the `local` extra.
    Nothing is downloaded until a run needs the model.

    Args:
        name: The model's name on the hub, or the folder that holds it.
        revision: The branch, tag or commit on the hub.
        params: `temperature` (1 by default; 0 always takes the likeliest answer), `max_new_tokens`
            (256) and `device` (`cpu`).
        structured: Whether the model picks among the allowed answers instead of writing a reply.
            One forward pass then serves every repeat, but the verdict has no reason.

    Example:
        >>> LocalModel("Qwen/Qwen2.5-0.5B-Instruct", params={"temperature": 0}).label
        'local:Qwen/Qwen2.5-0.5B-Instruct'
    """

    name: str
    _: KW_ONLY
    revision: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    structured: bool = True

    def __post_init__(self) -> None:
        for name in set(self.params) - set(_DEFAULTS):
            raise unknown("parameter", name, _DEFAULTS, self.label)
        temperature = self._setting("temperature")
        if not isinstance(temperature, int | float) or not temperature >= 0:
            raise InputError(f"{self.label}: temperature must be 0 or more; got {temperature!r}.")

    @property
    def label(self) -> str:
        return f"local:{self.name}"

    @property
    def sees_images(self) -> bool:
        return True  # only its weights can tell, and they refuse if they do not

    @property
    def constrained_choice(self) -> bool:
        return self.structured

    @property
    def max_concurrency(self) -> int:
        return 1  # torch already uses every core

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def definition(self) -> dict[str, Any]:
        folder = Path(self.name)
        return {
            "model": f"local:{folder.name}" if folder.is_dir() else self.label,
            "revision": self._revision if folder.is_dir() else self.revision,
            "params": {name: value for name, value in self.params.items() if name != "device"},
            "structured": self.structured,
        }

    def identity(self) -> dict[str, Any]:
        return {**self.definition(), "revision": self._revision}

    def on_this_machine(self) -> str | None:
        """The name under which a hub model would answer here. None if it is not yet fetched."""
        if Path(self.name).is_dir() or find_spec("huggingface_hub") is None:
            return None
        commit = self._cached_commit()
        return commit and f"{self.name}@{commit[:12]}"

    def _cached_commit(self) -> str | None:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        return Path(config).parent.name if isinstance(config, str) else None

    def check(self) -> None:
        if find_spec("torch") is None or find_spec("transformers") is None:
            raise ProviderError(
                f"{self.label} runs on this machine, which needs the `local` extra. "
                "In calibrate's folder, run: pip install '.[local]'"
            )

    async def complete(self, request: Request) -> Reply:
        async with self.connect() as send:
            return await send(request)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        self.check()
        from calibrate.models.weights import Weights

        revision = None if Path(self.name).is_dir() else self._revision
        weights = await asyncio.to_thread(Weights, self.name, revision, self._setting("device"))
        rng = random.Random()
        yield lambda request: asyncio.to_thread(self._answer, weights, request, rng)

    def _answer(self, weights: "Weights", request: Request, rng: random.Random) -> Reply:
        temperature, written, finished = self._setting("temperature"), 0, True
        details = {}
        if request.hypothesis is not None:
            classes, read = weights.classify(request.prompt, request.hypothesis)
            text = json.dumps(classes)
        elif request.choices:
            logs, read = weights.rank(request.text, request.choices, request.images)
            odds = [math.exp((log - max(logs)) / max(temperature, 1e-9)) for log in logs]
            text = rng.choices(request.choices, odds)[0]
            details["chances"] = {
                c: o / sum(odds) for c, o in zip(request.choices, odds, strict=True)
            }
        else:
            turns = [(one["role"], message_text(one)) for one in request.messages]
            text, read, written, finished = weights.write(
                turns or request.text, temperature, self._setting("max_new_tokens"), request.images
            )
        return Reply(
            text,
            stop="done" if finished else "truncated",
            model=f"{self.name}@{self._revision[:12]}",
            input_tokens=read,
            output_tokens=written,
            cost_usd=0.0,
            details=details,
        )

    def _setting(self, name: str) -> Any:
        return self.params.get(name, _DEFAULTS[name])

    @cached_property
    def _revision(self) -> str:
        """The commit of a hub model, or a hash of a folder's files."""
        folder = Path(self.name)
        if folder.is_dir():
            return digest([_sample(file) for file in sorted(folder.iterdir()) if file.is_file()])
        self.check()
        from huggingface_hub import hf_hub_download

        try:
            if commit := self._cached_commit():
                return commit
            config = hf_hub_download(self.name, "config.json", revision=self.revision)
        except Exception as error:
            raise ProviderError(
                f"{self.label} is not a folder, and could not be fetched from the hub: "
                f"{str(error).strip().splitlines()[0]}"
            ) from None
        return Path(config).parent.name


def _sample(file: Path) -> list[object]:
    """A file's name, size and 64 slices. Training changes weights throughout the file."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        slices = []
        for start in range(0, size, max(size // 64, 4096)):
            stream.seek(start)
            slices.append(stream.read(4096).hex())
    return [file.name, size, digest(slices)]
