"""Local days. One runs from 05:00 to 05:00, so work after midnight belongs to the evening before."""

from datetime import date, datetime, time, timedelta

DAY_SECONDS = 86_400
_NIGHT_AT = time(5)


def day_of(moment: float) -> date:
    local = datetime.fromtimestamp(moment)
    return local.date() - timedelta(days=local.time() < _NIGHT_AT)


def start_of(day: date) -> float:
    """Worked out on the wall clock, so a day has 23 or 25 hours when the clocks change."""
    return datetime.combine(day, _NIGHT_AT).timestamp()


def next_night(moment: float) -> float:
    return start_of(day_of(moment) + timedelta(days=1))


def date_text(moment: float) -> str:
    return datetime.fromtimestamp(moment).date().isoformat()


def time_text(moment: float) -> str:
    return datetime.fromtimestamp(moment).isoformat(" ", "minutes")
