"""Takes people's labels out of the cases that a judge is given."""

from collections.abc import Collection, Sequence

from calibrate.core.case import Case, reads_metadata
from calibrate.core.spill import SpillList
from calibrate.data import names
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import criteria_of, whole_of

_OF_A_LABEL = frozenset(map(names.key, names.ROLES["annotator"].split()))


def blinded(
    metric: Metric, cases: Sequence[Case], headers: Collection[str], inside: bool
) -> tuple[Sequence[Case], dict[str, str]]:
    """The cases without the labels' columns; and by id, the hash that each had with them.

    A judge could copy a label, and a new label must not look like a new case. `inside` says that
    the labels were read from the cases themselves.
    """
    if not reads_metadata(metric.reads):
        return cases, {}
    columns = {names.key(part) for header in headers for part in (header, header.partition(".")[0])}
    if inside:
        columns |= {*map(names.key, criteria_of(whole_of(metric))), *_OF_A_LABEL}
    elif columns:
        columns = {"label", "humanlabel"} | {one for one in columns if one.startswith("human")}
    keys = {key for case in cases for key in case.metadata}
    if not (labels := {key for key in keys if names.key(key) in columns}):
        return cases, {}

    def without(case: Case) -> Case:
        kept = {key: value for key, value in case.metadata.items() if key not in labels}
        return case.model_copy(update={"metadata": kept})

    each = map(without, cases)
    blind = SpillList(each).settled() if isinstance(cases, SpillList) else list(each)
    return blind, {case.id: case.hash(metric.reads) for case in cases}
