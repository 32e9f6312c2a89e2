"""A guard's reason is one line, however much it found."""

from collections.abc import Iterable

_MOST_NAMED = 5


def listed(items: Iterable[object], between: str = " | ") -> str:
    named = list(map(str, items))
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    return between.join(named)
