"""The view of a queue that would settle a swap."""

from dataclasses import asdict

from calibrate.calibration.analysis import analysis_view
from calibrate.render.text import clip, count
from calibrate.render.view import Section, TextTable, View, view_of
from calibrate.sampling.swap import SwapQueue


@view_of.register
def swap_queue_view(queue: SwapQueue) -> View:
    rows = [[clip(s.verdict, 60), f"{s.share:.1%}", f"{s.labels:,}"] for s in queue.strata]
    table = TextTable(["verdicts", "of the pool", "to label"], rows, 1)
    return analysis_view(
        queue,
        f"{count(len(queue.cases), 'case')} to label, to compare with {clip(queue.baseline, 60)}",
        lines=[
            f"The two judges differ on {queue.differing:,} of {count(queue.judged, 'case')}.",
            "These labels count for this swap only, and not toward either judge's kappa.",
        ],
        sections=[Section("Strata", table=table)] if rows else [],
        rows=lambda: map(asdict, queue.cases),
    )
