"""Local days. One runs from 05:00 to 05:00, so work after midnight belongs to the evening before."""

import re
from datetime import date, datetime, time, timedelta

from ...vaults.errors import BadInputError

DAY_SECONDS = 86_400
_NIGHT_AT = time(5)
_DAYS_AGO = {"today": 0, "yesterday": 1}
_AGE = re.compile(r"([0-9]{1,6}) ?(min|minutes?|h|hours?|d|days?|w|weeks?)(?: ago)?")
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": DAY_SECONDS, "w": 7 * DAY_SECONDS}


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


def read_since(written: str, now: float) -> float:
    """The moment that `--since` means: a local ISO date or time, `today`, `yesterday`, or an age such as `3d`."""
    text = written.strip().lower()
    if text in _DAYS_AGO:
        return datetime.combine(date.fromtimestamp(now) - timedelta(days=_DAYS_AGO[text]), time()).timestamp()
    if age := _AGE.fullmatch(text):
        return now - int(age[1]) * _UNIT_SECONDS[age[2][0]]
    try:
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError):
        forms = "an ISO date such as 2026-01-05, today, yesterday, or an age such as 12h, 3d or 2w"
        raise BadInputError(f"--since takes {forms}, and not {written[:40]}") from None
