"""Reading calibrate.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import FilePath
from calibrate.core.verdict import MAX_DROP, MAX_RECALL_DROP, MIN_KAPPA
from calibrate.data.files import read_text
from calibrate.project.lock import FILE as LOCK

FILE = "calibrate.toml"

_Share = Annotated[float, Field(ge=0, le=1)]


class JudgeConfig(BaseModel):
    """One `[judges.NAME]` table. Its other keys belong to the metric, and are in `model_extra`."""

    model_config = ConfigDict(frozen=True, extra="allow", strict=True)

    metric: str = "rubric"
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    params: dict[str, Any] | None = None
    structured: bool | None = None
    timeout: float | None = Field(None, gt=0)
    revision: str | None = None
    prices: dict[str, float] | None = None
    prompt_cache: bool | None = None
    n: int | None = Field(None, ge=1)
    region: str | None = None
    cloud_project: str | None = None

    cases: str | None = None
    labels: str | None = None
    criterion: str | None = None
    columns: dict[str, str | list[str]] = Field(default_factory=dict)
    encoding: str | None = None
    scale: str | None = None
    pass_label: str | int | bool | None = None

    holdout: float | None = Field(None, ge=0, lt=1)

    repeats: int = Field(5, ge=1)
    concurrency: int | None = Field(None, ge=1)
    min_kappa: float = Field(MIN_KAPPA, ge=-1, le=1)
    max_drop: float = Field(MAX_DROP, ge=0, le=2)
    rule_out: float | None = Field(None, gt=0, le=4)
    max_recall_drop: _Share = MAX_RECALL_DROP
    max_total_drop: float | None = Field(None, ge=0, le=4)
    max_slice_drop: _Share | None = None
    max_unstable_share: _Share | None = None
    max_flip_rate: _Share | None = None
    min_recall: dict[str, _Share] = Field(default_factory=dict)
    max_bias: dict[str, float] = Field(default_factory=dict)


class DatasetConfig(BaseModel):
    """The `[dataset]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    folder: str = "evals"
    patterns: dict[str, str] = Field(default_factory=dict)
    """The project's own kinds of personal data, each a regular expression."""
    allow: list[str] = Field(default_factory=list)
    """Regular expressions for text that only looks personal, such as a support address."""


@dataclass(frozen=True)
class Project:
    """A calibrate.toml. Paths in it are relative to `root`."""

    path: Path
    judges: dict[str, JudgeConfig]
    dataset: DatasetConfig

    @classmethod
    def load(cls, path: FilePath | None = None) -> "Project":
        """Read `path`, or else the nearest calibrate.toml at or above the working directory."""
        file = find_config() if path is None else Path(path)
        if file is None:
            raise InputError(f"no {FILE} here or in a folder above. Make one with: calibrate init")
        return cls.parse(read_text(file), file)

    @classmethod
    def parse(cls, text: str, path: Path) -> "Project":
        try:
            document = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        for key in set(document) - {"judges", "dataset"}:
            raise unknown("table", key, ["judges", "dataset"], str(path))
        tables = document.get("judges", {})
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise InputError(f"{path}: each judge is a table of its own, [judges.NAME].")
        judges = {}
        for name, table in tables.items():
            try:
                judges[name] = JudgeConfig(**table)
            except ValidationError as error:
                raise invalid(error, f"{path}, [judges.{name}]") from None
        try:
            return cls(path, judges, DatasetConfig.model_validate(document.get("dataset", {})))
        except ValidationError as error:
            if (first := error.errors()[0])["type"] == "extra_forbidden":
                known = DatasetConfig.model_fields
                raise unknown("key", str(first["loc"][0]), known, f"{path}, [dataset]") from None
            raise invalid(error, f"{path}, [dataset]") from None

    @property
    def root(self) -> Path:
        return self.path.parent

    @property
    def lock(self) -> Path:
        return self.root / LOCK

    def select(self, names: Sequence[str]) -> list[str]:
        """The judges named, or all of them."""
        for name in names:
            if name not in self.judges:
                raise unknown("judge", name, self.judges, str(self.path))
        if not self.judges:
            raise InputError(f"{self.path} defines no judge. Add a [judges.NAME] table.")
        return list(dict.fromkeys(names or self.judges))

    def inputs(self) -> set[Path]:
        """The files of cases and labels."""
        named = (name for judge in self.judges.values() for name in (judge.cases, judge.labels))
        return {self.file(name).resolve() for name in named if name}

    def file(self, relative: str) -> Path:
        return self.root / Path(relative.replace("\\", "/")).expanduser()


def find_config(start: Path | None = None) -> Path | None:
    here = start or Path.cwd()
    for depth, folder in enumerate([here, *here.parents]):
        if (folder / FILE).is_file():
            return folder / FILE if start else Path(*[".."] * depth, FILE)
    return None


def default_root(start: Path | None = None) -> Path:
    """Where the store goes: beside the nearest calibrate.toml, or else at `start`, or here."""
    found = find_config(start)
    return (start or Path.cwd()) if found is None else found.resolve().parent


def root_or_default(root: FilePath | None) -> Path:
    return default_root() if root is None else Path(root)


def invalid(error: ValidationError, where: str, key: str = "") -> InputError:
    """The first of pydantic's complaints, as one line."""
    first = error.errors()[0]
    key = key or str(next(iter(first["loc"]), "its value"))
    return InputError(f"{where}, {key}: {first['msg']}; got {first['input']!r:.60}.")
