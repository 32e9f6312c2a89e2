"""A guard's reason is one line, however much it found."""

from collections.abc import Iterable

_MOST_NAMED = 5


def listed(items: Iterable[object], between: str = " | ") -> str:
    named = list(map(str, items))
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    return between.join(named)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clip_to_bytes(text: str, size: int) -> str:
    """At most `size` bytes, which bound tokens in every script. It ends with a sentence or a word where it can."""
    if len(text.encode()) <= size:
        return text
    start = text.encode()[: size - 4].decode("utf-8", "ignore")
    cut = next((at for mark in (". ", "。", " ") if (at := start.rfind(mark)) > len(start) // 2), len(start))
    return f"{start[: cut + 1].rstrip()} …"
