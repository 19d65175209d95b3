"""The HTML report, with what a project knows beyond the result itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.calibration.result import Calibration
from calibrate.report.html import save
from calibrate.report.views import view_of
from calibrate.report.views.calibration import Setting

if TYPE_CHECKING:
    from calibrate.api.judges import Judge


def write_report(result: Any, path: Path, judges: Sequence["Judge"] = ()) -> None:
    """Save the page for a result, or a list of them. `judges` add their floors and their past."""
    named = {judge.metric.name: judge for judge in judges}

    def setting(one: Calibration) -> Setting:
        if (judge := named.get(one.name)) is None:
            return Setting()
        return Setting(judge.config.min_kappa)

    save(view_of(result, setting), path)
