"""Drafting cases from documents with a model."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from calibrate.calibration.view import usage_line
from calibrate.core.case import Case
from calibrate.core.errors import InputError, ProviderError
from calibrate.core.identity import digest
from calibrate.data.cases import entries
from calibrate.data.files import read_text
from calibrate.datasets.add import Added, admit, layer_file
from calibrate.datasets.drafts import MOST_A_PASSAGE, Drafter, passages
from calibrate.datasets.location import DatasetLocation
from calibrate.engine.sampler import Sampler
from calibrate.engine.session import Session
from calibrate.engine.sync import synchronous
from calibrate.models import ModelLike
from calibrate.render.progress import progress
from calibrate.render.text import clip

_DOCUMENTS = (".md", ".markdown", ".mdx", ".rst", ".txt", ".text")


async def synthesize_async(
    documents: str | Path | Iterable[str | Path],
    model: ModelLike,
    *,
    count: int = 20,
    layer: str = "production",
    patterns: Mapping[str, str] | None = None,
    path: str | Path | None = None,
    encoding: str | None = None,
    concurrency: int | None = None,
    fresh: bool = False,
    config: str | Path | None = None,
    show_progress: bool = True,
) -> Added:
    """Draft up to `count` cases from text files or folders, into evals/LAYER/synthetic.jsonl.

    Each has a question, an expected answer and its passage, and is marked unreviewed and
    model-made. Personal data of a known form is replaced before a passage is sent. Passages are
    taken evenly from all the documents, first those that no case in the dataset rests on.
    """
    if count < 1:
        raise InputError(f"count must be 1 or more; got {count}.")
    home, drafter = (
        DatasetLocation.of(path, config, patterns),
        Drafter(name="synthesize", model=model),
    )
    file = layer_file(home, layer, "synthetic")
    old = entries(home.path) if home.path.exists() else ()
    used = {passage for entry in old for passage in entry.case.context or ()}
    found, replaced = dict[str, str](), Counter[str]()
    for document in _files([documents] if isinstance(documents, str | os.PathLike) else documents):
        text, kinds = home.scrubber.scrub(read_text(document, encoding))
        found |= dict.fromkeys(passages(text), document.as_posix())
        replaced.update(kind for _, kind in kinds)
    if not found:
        raise InputError(f"the documents hold no text. Give {', '.join(_DOCUMENTS)} files.")
    unused = [passage for passage in found if passage not in used] or list(found)
    count = min(count, MOST_A_PASSAGE * len(unused))
    shares = Counter(unused[at * len(unused) // count] for at in range(count))
    asks = [
        Case(id=digest(passage, 12), context=[passage], metadata={"count": share})
        for passage, share in shares.items()
    ]
    async with Session(home.project.root, concurrency) as session:
        sampler = Sampler(session, drafter, fresh=fresh, purpose="synthesis")
        with progress(drafter.name, len(asks), sampler.usage, show_progress) as advance:
            scores = await sampler.draw(sampler.jobs(asks, 1), advance)
        sampler.finish()
    errors = [score.reason for score in scores.values() if score.error]
    if len(errors) == len(asks):
        raise ProviderError(f"no case was drafted: {clip(errors[0])}")
    made = {"model_made": True, "model": drafter.judge_model.label}
    records = [
        {
            "input": question,
            "expected_output": answer,
            "context": [passage],
            "metadata": {"source": found[passage], "group": ask.id, **made},
        }
        for ask, passage in zip(asks, shares, strict=True)
        for question, answer in scores[ask.id, 0].steps.get("pairs", ())
    ]
    added = admit(home, file, records)
    notes = [f"A model made them, from {len(asks):,} of {len(found):,} passages."]
    notes += [f"{len(errors):,} of those gave no cases: {clip(errors[0])}"] if errors else []
    notes += [*usage_line(sampler.usage), *added.notes]
    return replace(added, replaced=dict(replaced + Counter(added.replaced)), notes=notes)


synthesize = synchronous(synthesize_async)


def _files(given: Iterable[str | Path]) -> Iterator[Path]:
    for path in map(Path, given):
        if path.is_dir():
            for file in sorted(path.rglob("*")):
                hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
                if file.suffix.lower() in _DOCUMENTS and file.is_file() and not hidden:
                    yield file
        elif path.suffix.lower() in (".pdf", ".doc", ".docx", ".pptx", ".xlsx"):
            raise InputError(f"{path}: only plain text is read. Save it as .txt or .md.")
        else:
            yield path
