"""Local days. One runs from 05:00 to 05:00, so work after midnight belongs to the evening before."""

from datetime import date, datetime, time, timedelta

DAY_SECONDS = 86_400
_NIGHT_AT = time(5)


def day_of(moment: float) -> date:
    """The day that a moment belongs to."""
    local = datetime.fromtimestamp(moment)
    if local.time() < _NIGHT_AT:
        return local.date() - timedelta(days=1)
    return local.date()


def start_of(day: date) -> float:
    """The moment at which a day starts. It goes by the wall clock, so a day may have 23 or 25 hours."""
    return datetime.combine(day, _NIGHT_AT).timestamp()


def next_night(moment: float) -> float:
    """When the first night after this moment is due."""
    return start_of(day_of(moment) + timedelta(days=1))


def date_text(moment: float) -> str:
    """A moment's local calendar date, as YYYY-MM-DD."""
    return datetime.fromtimestamp(moment).date().isoformat()


def time_text(moment: float) -> str:
    """A moment's local date and time, to the minute."""
    return datetime.fromtimestamp(moment).isoformat(" ", "minutes")
