"""A loaded transformers model. Importing this module imports torch."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers.utils import logging

from calibrate.core.errors import NoVerdictError, ProviderError
from calibrate.core.identity import digest
from calibrate.core.images import numbered

MAX_TOKENS = 4096
"""The longest prompt for a model that declares no limit, such as T5."""

Chat = str | list[tuple[str, str]]
"""One user message, or each message's role and text."""


class Weights:
    """One model and its tokenizer. A forward pass is done once, however often it is asked for."""

    def __init__(self, name: str, revision: str | None, device: str) -> None:
        self.name = name
        self.processor: Any = None
        """What prepares the input of a model that sees images."""
        try:
            with _quiet():
                config = transformers.AutoConfig.from_pretrained(name, revision=revision)
                self.classifies = "SequenceClassification" in "".join(config.architectures or ())
                if self.classifies:
                    loader = transformers.AutoModelForSequenceClassification
                elif hasattr(config, "vision_config"):
                    loader = transformers.AutoModelForImageTextToText
                    self.processor = transformers.AutoProcessor.from_pretrained(
                        name, revision=revision
                    )
                elif config.is_encoder_decoder:
                    loader = transformers.AutoModelForSeq2SeqLM
                else:
                    loader = transformers.AutoModelForCausalLM
                # Half precision is many times slower on most CPUs.
                dtype = torch.float32 if device == "cpu" else "auto"
                self.model = loader.from_pretrained(name, revision=revision, dtype=dtype).to(device)
                self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        except Exception as error:
            raise ProviderError(f"local:{name} could not be loaded: {error}") from None
        self.limit = (
            getattr(config.get_text_config(), "max_position_embeddings", None) or MAX_TOKENS
        )
        if self.classifies:
            self.limit = min(self.limit, self.tokenizer.model_max_length)
        special = sorted(map(str, self.tokenizer.added_tokens_decoder.values()), key=len)[::-1]
        self._special = re.compile("|".join(re.escape(t) for t in special if t.strip()) or "$^")
        self._chats = bool(self.processor or self.tokenizer.chat_template)
        self._passes: dict[str, Any] = {}

    def classify(self, premise: str, hypothesis: str) -> tuple[dict[str, float], int]:
        """Each class's probability, and the number of tokens read."""
        if not self.classifies:
            raise ProviderError(f"local:{self.name} is not an entailment classifier.")
        if (key := digest([premise, hypothesis], 24)) not in self._passes:
            inputs = self._encode(self._plain(premise), self._plain(hypothesis))
            with torch.inference_mode():
                chances = self.model(**inputs).logits[0].softmax(-1).tolist()
            names = self.model.config.id2label
            classes = {names[i].lower(): round(p, 6) for i, p in enumerate(chances)}
            self._passes[key] = classes, inputs["input_ids"].shape[1]
        classified: tuple[dict[str, float], int] = self._passes[key]
        return classified

    def rank(
        self, prompt: str, choices: tuple[str, ...], images: Sequence[str] = ()
    ) -> tuple[list[float], int]:
        """The log probability that the answer is each choice, and the number of tokens read."""
        if (key := digest([prompt, list(choices), list(images)], 24)) not in self._passes:
            ids, pixels = self._prompt(prompt, images)
            # "Yes" and "yes" are one answer.
            spellings = [list(dict.fromkeys([c, c.capitalize()])) for c in choices]
            with torch.inference_mode():
                logs = iter(
                    self._log_chances(ids, [s for group in spellings for s in group], pixels)
                )
            summed = [torch.stack([next(logs) for _ in g]).logsumexp(0).item() for g in spellings]
            self._passes[key] = summed, ids.shape[1]
        ranked: tuple[list[float], int] = self._passes[key]
        return ranked

    def write(
        self, prompt: Chat, temperature: float, most: int, images: Sequence[str] = ()
    ) -> tuple[str, int, int, bool]:
        """A reply, the tokens read and written, and whether it ended by itself."""
        ids, pixels = self._prompt(prompt, images)
        sampling = {"temperature": float(temperature), "top_k": 0, "top_p": 1.0}
        with torch.inference_mode(), _quiet():
            output = self.model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=most,
                **pixels,
                do_sample=temperature > 0,
                **(sampling if temperature > 0 else {}),
            )[0]
        new = output[1:] if self.model.config.is_encoder_decoder else output[ids.shape[1] :]
        text = self.tokenizer.decode(new, skip_special_tokens=True)
        return text, ids.shape[1], len(new), len(new) < most

    def _log_chances(self, ids: Any, answers: list[str], pixels: dict[str, Any]) -> list[Any]:
        # An answer that goes on from the prompt's last word, as from "Assistant:", has its space.
        mid_line = not self._chats or self.tokenizer.decode(ids[0, -1:]).endswith(":")
        lead = " " if mid_line and not self.model.config.is_encoder_decoder else ""
        tokens = [self.tokenizer(lead + a, add_special_tokens=False).input_ids for a in answers]
        # Where "1" begins "10", an answer must also be seen to end.
        nested = any(a != b and a == b[: len(a)] for a in tokens for b in tokens)
        tokens = [[*answer, self.tokenizer.eos_token_id] if nested else answer for answer in tokens]
        if self.model.config.is_encoder_decoder:
            given = {"encoder_outputs": self.model.get_encoder()(ids)}
            start, field = [self.model.config.decoder_start_token_id], "decoder_input_ids"
        else:
            given, start, field = pixels, ids[0].tolist(), "input_ids"
        passes = {}
        for stem in {tuple(answer[:-1]) for answer in tokens}:
            sequence = torch.tensor([[*start, *stem]], device=self.model.device)
            logits = self.model(**given, **{field: sequence}).logits[0, -len(stem) - 1 :]
            passes[stem] = logits.float().log_softmax(-1)
        return [passes[tuple(a[:-1])][range(len(a)), a].sum() for a in tokens]

    def _prompt(self, prompt: Chat, images: Sequence[str]) -> tuple[Any, dict[str, Any]]:
        """The prompt's tokens, and whatever else the model needs to see its images."""
        if self.classifies:
            raise ProviderError(
                f"local:{self.name} is a classifier and cannot follow a prompt. "
                "Use it with the entailment metric."
            )
        turns = [("user", prompt)] if isinstance(prompt, str) else prompt
        messages = [{"role": role, "content": self._plain(text)} for role, text in turns]
        if self.processor is not None:
            return self._pictured(messages, images)
        if images:
            raise NoVerdictError("cannot_see", f"local:{self.name} cannot see the case's images")
        if not self.tokenizer.chat_template:
            return self._encode("\n\n".join(one["content"] for one in messages))["input_ids"], {}
        chat = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )
        return self._encode(chat, add_special_tokens=False)["input_ids"], {}

    def _pictured(self, messages: list[Any], images: Sequence[str]) -> tuple[Any, dict[str, Any]]:
        """The images open the last message, where such models were trained to find them.

        Each mark becomes its image's number, since nothing else would say which one it means.
        """
        from PIL import Image

        if not all(image.startswith("data:") for image in images):
            raise NoVerdictError("cannot_see", "a local model does not fetch an image's address")
        files = (io.BytesIO(base64.b64decode(image.partition(",")[2])) for image in images)
        pictures = [Image.open(file).convert("RGB") for file in files]
        chat: list[Any] = [
            {**one, "content": [{"type": "text", "text": numbered(one["content"], images)}]}
            for one in messages
        ]
        chat[-1]["content"][:0] = [{"type": "image"} for _ in pictures]
        text = self.processor.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        inputs = self._fitting(
            self.processor(text=text, images=pictures or None, return_tensors="pt")
        )
        pixels = {k: v for k, v in inputs.items() if k.startswith(("pixel", "image"))}
        return inputs["input_ids"], pixels

    def _encode(self, *texts: str, **options: Any) -> Any:
        return self._fitting(self.tokenizer(*texts, return_tensors="pt", verbose=False, **options))

    def _fitting(self, inputs: Any) -> Any:
        if (length := inputs["input_ids"].shape[1]) > self.limit:
            raise NoVerdictError("too_long", f"{length} tokens, and the model reads {self.limit}")
        return inputs.to(self.model.device)

    def _plain(self, text: str) -> str:
        """Break up the tokenizer's control tokens, so that judged text cannot end its turn."""
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)


@contextmanager
def _quiet() -> Iterator[None]:
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
