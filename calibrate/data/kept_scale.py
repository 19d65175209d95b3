"""The `scale` column, in which a labels file keeps the scale that its labels were given on."""

from calibrate.core.errors import InputError, listing
from calibrate.core.scale import Scale
from calibrate.data.sheet import Sheet


def scale_cell(scale: Scale) -> str:
    """A scale as a cell holds it. Empty where it has no spelling, as when a class has a comma."""
    if scale.numeric:
        return f"{scale.low} to {scale.high}"  # a spreadsheet would make a date of 1-5
    plain = len(scale.levels) > 1 and not {",", "<"} & set("".join(scale.levels))
    return str(scale) if plain else ""


def spelled_scale(cell: str) -> Scale | None:
    """None for a cell that spells no scale: another tool's column may have the same name."""
    try:
        return Scale.parse(cell)
    except InputError:
        return None


def kept_scale(sheet: Sheet) -> Scale | None:
    """The scale that one criterion's rows say that they are on, if they do."""
    if not any(sheet.scale.values):
        return None
    cells = sheet.scale.take(~sheet.label.equals("")).counts()
    scales = [scale for scale in map(spelled_scale, cells) if scale is not None]
    if not all(same_scale(scales[0], other) for other in scales):
        raise InputError(
            f"{sheet.source} has one criterion's labels on several scales ({listing(scales)}), "
            "which cannot be pooled. Keep them in separate files, or correct the `scale` column."
        )
    return next(iter(scales), None)


def same_scale(one: Scale, other: Scale) -> bool:
    """Whether they offer the same answers, however they spell them or order their classes."""
    if one.kind != other.kind or len(one.levels) != len(other.levels):
        return False
    if one.kind == "nominal":
        return one.spellings.keys() == other.spellings.keys()
    return one.kind != "ordinal" or one.spellings == other.spellings
