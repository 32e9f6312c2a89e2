"""Small pieces of wording for replies: short lists, counts with their noun, and clipped text."""

from collections.abc import Iterable

_MOST_NAMED = 5


def listed(items: Iterable[object], between: str = " | ") -> str:
    """The first few items on one line, and how many more there are."""
    named = list(map(str, items))
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    return between.join(named)


def counted(count: int, noun: str) -> str:
    """A number with its noun: `1 file`, `1,200 files`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def clip_to_bytes(text: str, size: int) -> str:
    """Shortens `text` to `size` bytes, after a sentence or a word where it can. Bytes bound tokens in any script."""
    if len(text.encode()) <= size:
        return text
    start = text.encode()[: size - 4].decode("utf-8", "ignore")
    for boundary in (". ", "。", " "):
        cut = start.rfind(boundary)
        if cut > len(start) // 2:
            start = start[: cut + 1]
            break
    return f"{start.rstrip()} …"
