"""Restricting a command to a slice of the cases."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

if TYPE_CHECKING:
    from calibrate.calibration.result import Calibration

Where = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Only the cases with this metadata. Repeatable."),
]


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in given or ():
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals or key in found:
            raise BadParameter(f"write NAME=VALUE, once a name; got {pair!r}", param_hint=flag)
        found[key] = value
    return found


def sliced(results: Sequence["Calibration"], where: list[str] | None) -> list["Calibration"]:
    from calibrate.calibration.result import Calibrations

    return list(Calibrations(results).where(**pairs(where, "--where")))
