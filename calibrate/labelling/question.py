"""What an annotator is asked of each case: one criterion, on the scale that its labels keep."""

from dataclasses import dataclass

from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.data.kept_scale import same_scale
from calibrate.data.labels import infer_scale, read_labels
from calibrate.data.sheet import Sheet

PAIR_CHOICES = ("first", "second", "tie")


@dataclass(frozen=True)
class Asked:
    """A criterion as calibrate.toml and the flags describe it."""

    criterion: str | None = None
    scale: str | Scale | None = None
    pass_label: str | None = None
    wording: str = ""
    firm: bool = False
    """Whether the scale was asked for by name, and is not merely the judge's."""
    new: bool = False
    """Whether the criterion was asked for by name, and is not the judge's."""


@dataclass(frozen=True)
class Question:
    criterion: str
    wording: str
    scale: Scale
    labels: list[str]
    """Each level, spelled as the file already spells it."""

    @classmethod
    def of(
        cls, asked: Asked, criterion: str, sheet: Sheet | None, kept: Scale | None, paired: bool
    ) -> "Question":
        """`sheet` has the criterion's rows so far, which say that they are on the scale `kept`."""
        scale = _scale(asked, sheet, kept, paired)
        spelled = {} if sheet is None else sheet.label.counts()
        usual = {scale.value(label): label for label in sorted(spelled, key=spelled.__getitem__)}
        levels = [usual.get(scale.low + at) for at in range(len(scale.levels))]
        as_file = all(levels) and not scale.numeric
        return cls(
            criterion, asked.wording, scale, list(map(str, levels if as_file else scale.levels))
        )

    @property
    def pairwise(self) -> bool:
        return self.scale.kind == "pairwise"

    @property
    def choices(self) -> list[str]:
        """The answers on offer, with the good one of two first."""
        if self.pairwise:
            return list(PAIR_CHOICES)
        return self.labels[:: -1 if self.scale.kind == "binary" else 1]

    def label(self, choice: str, flipped: bool) -> str:
        """One of `choices` as the file spells it. A `flipped` pair shows its alternative first."""
        return (
            self.labels[_turned(PAIR_CHOICES.index(choice), flipped)] if self.pairwise else choice
        )

    def choice(self, label: str, flipped: bool) -> str | None:
        """A label of the file as the choice that would give it. None if it is not on the scale."""
        if (value := self.scale.value(label)) is None:
            return None
        if self.pairwise:
            return PAIR_CHOICES[_turned(int(value), flipped)]
        return self.scale.label(value) if self.scale.numeric else self.labels[int(value)]


def _turned(at: int, flipped: bool) -> int:
    return 1 - at if flipped and at < 2 else at


def _scale(asked: Asked, sheet: Sheet | None, kept: Scale | None, paired: bool) -> Scale:
    declared = None if asked.scale is None else Scale.parse(asked.scale, asked.pass_label)
    if sheet is None or sheet.label.equals("").all():
        return declared or kept or Scale.parse("pairwise" if paired else "binary", asked.pass_label)
    if declared is None and (kept is None or kept.kind == "binary"):
        return infer_scale(sheet, asked.pass_label)  # which finds the words for pass and fail
    declared = declared or Scale.parse(kept or "", asked.pass_label)
    try:
        if kept is not None and not same_scale(kept, declared):
            raise InputError(
                f"the labels in {sheet.source} are on the scale {kept}, not {declared}. Name a new "
                "file with --labels, or change its `scale` column if they fit the new scale."
            )
        read_labels(sheet, declared)
    except InputError:
        # People may pass or fail what the judge rates from 1 to 5, or use words of their own.
        if (kept and kept.kind != "binary") or (asked.firm and declared.kind != "binary"):
            raise
        if (theirs := infer_scale(sheet, asked.pass_label)).kind != "binary":
            raise
        return theirs
    return declared
