"""Giving a frame of results the index, ids and other columns of the frame that it came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from calibrate.core.column import Ints
from calibrate.core.inputs import ColumnNames
from calibrate.data.cells import cell_text

if TYPE_CHECKING:
    from pandas import DataFrame


def is_frame(source: object) -> bool:
    """Whether it is a pandas frame or series, or a polars frame."""
    return hasattr(source, "iloc") or hasattr(source, "get_columns")


@dataclass(frozen=True, eq=False)
class Origin:
    """A frame or series that was given, and the case and number, from 1, of its rows."""

    source: Any
    ids: Iterable[str]
    rows: Iterable[int] | Ints

    @classmethod
    def of(cls, source: Any, ids: Iterable[str], rows: Iterable[int] | Ints) -> "Origin | None":
        if not is_frame(source):
            return None
        # A copy, so that sorting the frame in place cannot move its rows from under their ids.
        return cls(source.copy() if hasattr(source, "iloc") else source.clone(), ids, rows)

    @classmethod
    def of_cases(cls, source: Any, columns: ColumnNames | None) -> "Origin | None":
        if not is_frame(source):
            return None
        from calibrate.data.cases import read_cases

        found = read_cases(source, columns, bare=True)
        return cls.of(source, [case.id for case in found.cases], found.rows)

    def restore(self, frame: "DataFrame") -> "DataFrame":
        """The results in the source's order. Any for a case that it lacks come last, unindexed."""
        import pandas as pd

        source = self.source
        if not hasattr(source, "iloc"):
            source = pd.DataFrame(source.to_dict(as_series=False))
        source = source if source.ndim == 2 else pd.DataFrame(index=source.index)
        place = pd.Series([row - 1 for row in self.rows], index=list(self.ids))
        first = place.groupby(level=0).min()
        at = frame["case_id"].map(first).sort_values(kind="stable")
        frame, at = frame.loc[at.index].reset_index(drop=True), at.fillna(-1).astype(int).to_numpy()
        given = source.reset_index(drop=True).loc[:, ~source.columns.duplicated()]
        if len(place.unique()) > len(first):  # several rows a case: only what they share is its own
            each = given.iloc[place.to_numpy()].astype(str).groupby(place.index.to_numpy())
            given = given.loc[:, (each.nunique() <= 1).all()]
        given = given.reindex(at).reset_index(drop=True)
        index = source.index.take(at)
        if (at < 0).any():
            index = index.to_flat_index().astype(object).where(at >= 0, None)
        for ids in (pd.Series(index.to_flat_index()), *(cells for _, cells in given.items())):
            if all(cell_text(a) == b for a, b in zip(ids, frame["case_id"], strict=True)):
                frame["case_id"] = ids  # as the type that they came in
                break
        frame = pd.concat([frame, given.drop(columns=frame.columns, errors="ignore")], axis=1)
        # pandas cannot group or merge by a name that is both a column's and the index's.
        return frame.set_axis(index.set_names([None if n in frame else n for n in index.names]))


def with_inputs(
    frame: "DataFrame", origin: Origin | None, metadata: Callable[[str], Mapping[str, Any]]
) -> "DataFrame":
    """A frame of cases, with their metadata as columns. A result's own column keeps its name."""
    import pandas as pd

    if "case_id" not in frame:
        return frame
    if origin is not None:
        frame = origin.restore(frame.assign(_case=frame["case_id"]))
    ids = frame["case_id"] if origin is None else frame.pop("_case")
    more = pd.DataFrame(list(map(metadata, ids)), index=frame.index)
    return frame.assign(**{str(name): more[name].array for name in more if name not in frame})
