"""Times as exports write them, and the day, week or month that one falls in. All are in UTC."""

from datetime import UTC, datetime

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}

_LAST_SECOND = 1e11


def seconds_of(time: object) -> float | None:
    """Seconds since 1970, from ISO 8601 or from a count of seconds, or of their thousandths."""
    text = str(time).strip()
    try:
        if len(text) > len("20270104") and text.replace(".", "", 1).isdigit():
            count = float(text)
            while _LAST_SECOND < count < 1e21:
                count /= 1000
            return count if count <= _LAST_SECOND else None
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def period_of(seconds: float, period: str) -> str:
    """A name such as `2027-W01`, which sorts in order of time. Weeks begin on Monday."""
    return datetime.fromtimestamp(seconds, UTC).strftime(PERIODS[period])
