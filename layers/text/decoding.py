"""Turns a file's bytes into text whose lines count as `grep -n` counts them."""

import codecs
import contextlib
import re

# UTF-32 comes first, as its little-endian mark begins with that of UTF-16.
_WIDE_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY_PROBE = 8000  # as far as git looks for a NUL
_KANA = re.compile("[\u3041-\u30ff]{2}")
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}


def decode(data: bytes) -> str | None:
    """The text of a file, or None if it is binary. A wrong guess at a legacy encoding costs letters, never lines."""
    wide = next((encoding for mark, encoding in _WIDE_ENCODINGS if data.startswith(mark)), None)
    if wide is None:
        return None if b"\0" in data[:_BINARY_PROBE] else normalize(_decode_narrow(data))
    text = data.decode(wide, "replace")
    return None if "\0" in text[:_BINARY_PROBE] else normalize(text)


def normalize(text: str) -> str:
    """Without byte order marks, NULs and carriage returns. A lone carriage return ends no line: it becomes a space."""
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", " ").replace("\0", " ")


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this leaves form feeds and Unicode separators inside their line."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _decode_narrow(data: bytes) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode("utf-8")
    with contextlib.suppress(UnicodeDecodeError):
        # Much Latin-1 is also valid Shift-JIS, but it does not come out as kana.
        if _KANA.search(japanese := data.decode("cp932")):
            return japanese
    # Byte by byte, so that one pasted Latin-1 letter does not garble the UTF-8 around it.
    return data.decode("utf-8", "surrogateescape").translate(_STRAY_BYTES)


def storable(text: str) -> str:
    """Without the lone surrogates that stand for bytes which were not UTF-8."""
    return text.encode("utf-8", "replace").decode()
