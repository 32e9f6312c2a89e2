"""Turns a file's bytes into text whose lines count as `grep -n` counts them.

No library does this alone: chardetng knows neither byte order marks nor binary files, and gives up UTF-8 for one stray
byte, while chardet and charset-normalizer garble short Western texts. So it is asked only about legacy encodings.
"""

import codecs
import json

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "big5hkscs"}
"""What the web means by these names is more than Python does."""
_CONTROLS = bytes([*range(7), *range(14, 26)])
_BYTES_JUDGED, _STRAY_CONTROLS = 8000, 1


def decode(data: bytes) -> str | None:
    """The text of a file in whatever encoding it has, or None if it is binary."""
    if data.startswith(_BYTE_ORDER_MARKS):
        return normalize(data.decode(json.detect_encoding(data), "replace"))
    head = data[:_BYTES_JUDGED]
    if b"\0" in head and len(head) - len(head.translate(None, _CONTROLS)) > _STRAY_CONTROLS + len(head) // 100:
        return None
    text = data.decode("utf-8", "replace")
    errors = text.count("\ufffd")
    if errors and 2 * errors > len(text) - len(text.encode("ascii", "ignore")):  # else UTF-8, but for stray bytes
        text = data.decode(_encoding_of(data), "replace")
    return normalize(text)


def _encoding_of(data: bytes) -> str:
    try:
        from chardetng_py import detect
    except ImportError:  # pyproject.toml says where it has no wheel
        import chardet  # pyright: ignore[reportMissingImports]

        return chardet.detect(data)["encoding"] or "cp1252"
    name = detect(data, allow_utf8=True)
    return _CODECS.get(name, name)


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
