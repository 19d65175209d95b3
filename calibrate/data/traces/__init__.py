"""Chat logs and trace exports as cases.

`messages` turns any vendor's messages into turns, and `logs` reads one conversation a record.
A trace format is a module with `NAME`, `recognises(first_record)` and `traces(records)`, which
gives each trace as a list of `Step`s. `steps` makes the case.
"""

from collections.abc import Iterator

from calibrate.core.errors import InputError
from calibrate.data.records import Record
from calibrate.data.table import Source
from calibrate.data.traces import langfuse, langsmith, mlflow, otlp
from calibrate.data.traces.steps import case_of

_FORMATS = (otlp, mlflow, langfuse, langsmith)


def trace_cases(source: Source) -> Iterator[Record] | None:
    """A record for each trace in which an application ran. None if this is no trace export."""
    tool = next((tool for tool in _FORMATS if tool.recognises(source.first)), None)
    if tool is None:
        return None

    def cases() -> Iterator[Record]:
        found = False
        try:
            for row, trace, steps in tool.traces(source.records):
                if case := case_of(trace, steps):
                    found = found or "turns" in case
                    yield row, case
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{source.name} looks like traces from {tool.NAME}, but a part is missing or has "
                f"another shape ({type(error).__name__}: {error}). Export it again."
            ) from None
        if not found:
            raise InputError(
                f"{source.name} holds traces from {tool.NAME}, but no messages, so its cases would "
                "have no content. Record and export the inputs and outputs too."
            )

    return cases()
