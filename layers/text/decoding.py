"""Turns a file's bytes into text whose lines count as `grep -n` counts them."""

# What chardet may choose from. With more Latin code pages it mistakes Western text for them, and it would take
# ordinary ASCII such as `a+AGE-b` for UTF-7. UTF-16 and UTF-32 need their byte order mark, or a note with a few
# NULs could be read as one of them, and its front matter would no longer protect it.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("windows-1252", "windows-1251", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
# Bell, backspace, end of file and escape are usual in terminal output, but chardet counts them as signs of a binary.
_TERMINAL_CONTROLS_AS_SPACES = bytes.maketrans(b"\a\b\x1a\x1b", b"    ")


def decode(data: bytes) -> str | None:
    """The text of a file in whatever encoding it has, or None if it is binary."""
    import chardet  # slow to load, so only a process that decodes a file pays for it

    guess = chardet.detect(
        data.translate(_TERMINAL_CONTROLS_AS_SPACES),
        max_bytes=max(len(data), 1),  # the first byte that is not ASCII may come last
        include_encodings=_ENCODINGS,
        prefer_superset=True,
    )
    if guess["encoding"] is None:
        return None
    return normalize(data.decode(guess["encoding"], "replace"))


def normalize(text: str) -> str:
    """`text` without byte order marks, NULs and carriage returns.

    A lone carriage return ends no line: it becomes a space.
    """
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", " ").replace("\0", " ")


def split_lines(text: str) -> list[str]:
    """The lines of `text`. Unlike `str.splitlines`, form feeds and Unicode separators end no line."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def storable(text: str) -> str:
    """`text` made valid UTF-8: each lone surrogate, which stands for an undecoded byte, becomes `?`."""
    return text.encode("utf-8", "replace").decode()
