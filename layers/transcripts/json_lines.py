"""Reads JSON records from a file that another program is still writing, and values from records of unknown shape."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, cast

MAX_RECORD_BYTES = 32_000_000
"""Longer records are pictures or dumps. They are passed over, so that memory does not grow with the file."""
_MAX_COUNT = 10**12
_MAX_SECONDS = 10**11
_BLOCK = 1 << 20
_RECENT_BYTES = 4_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")

Record = dict[str, Any]


class Records:
    """The objects in a JSON Lines file, compressed or not, or the one in a `.json` file. Raises OSError."""

    def __init__(self, path: Path, renamed: tuple[str, str] | None = None) -> None:
        """With `renamed`, the first folder's path is read as the second's."""
        self.path = path
        self.skipped = 0
        """How many records so far were half written, damaged or too long."""
        self._renamed = renamed

    def __iter__(self) -> Iterator[Record]:
        if not os.path.isfile(self.path):  # opening a pipe would wait for ever
            raise FileNotFoundError(2, "it is not a file", str(self.path))
        with self.path.open("rb", buffering=_BLOCK) as file:
            if self.path.suffix == ".zst":
                yield from self._unpacked(file)
            elif self.path.suffix == ".json" and (whole := self._parse(file.read(MAX_RECORD_BYTES))) is not None:
                yield whole
            else:
                file.seek(0)
                yield from self._lines(file)

    def _unpacked(self, file: BinaryIO) -> Iterator[Record]:
        import zstandard  # few transcripts need it

        try:
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            yield from self._lines(io.BufferedReader(cast(io.RawIOBase, reader)))
        except zstandard.ZstdError:
            self.skipped += 1

    def _lines(self, file: BinaryIO) -> Iterator[Record]:
        while line := file.readline(MAX_RECORD_BYTES):
            if len(line) == MAX_RECORD_BYTES and not line.endswith(b"\n"):
                _finish_line(file)
                self.skipped += 1
            elif (record := self._parse(line)) is not None:
                yield record
            elif not line.isspace():
                self.skipped += 1

    def _parse(self, data: bytes) -> Record | None:
        if self._renamed:
            old, new = self._renamed
            spellings = {json.dumps(old, ensure_ascii=escaped)[1:-1].encode() for escaped in (True, False)}
            pattern = rb"(?:%b)(?![\w.-])" % b"|".join(map(re.escape, sorted(spellings)))
            data = re.sub(pattern, lambda _: json.dumps(new)[1:-1].encode(), data)
        return _parse_record(data)


def latest_records_with(path: Path, words: str) -> Iterator[Record]:
    """The records near the end that hold these words, newest first. A hook has no time to read a whole transcript."""
    wanted, lines = words.encode(), read_tail(path, _RECENT_BYTES).split(b"\n")
    return filter(None, (_parse_record(line) for line in reversed(lines) if wanted in line))


def read_tail(path: Path, size: int) -> bytes:
    """The last bytes of a file; none if it cannot be read."""
    with suppress(OSError):
        if path.is_file():  # opening a pipe would wait for ever
            with path.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - size))
                return file.read(size)
    return b""


def as_object(value: Any) -> Record:
    """The value as a JSON object, also one that was stored as a string. Anything else is an empty one."""
    if isinstance(value, str) and value.startswith("{"):
        return _parse_record(value.encode("utf-8", "replace")) or {}
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Record]:
    """The objects in a list; none if the value is no list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    """The value as text that can be encoded, else empty. Clients cut text in the middle of a surrogate pair."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def as_count(value: Any) -> int:
    """The value if it is a plausible count, else 0."""
    return value if type(value) is int and 0 <= value < _MAX_COUNT else 0


def as_time(value: Any) -> float:
    """An ISO time in seconds since 1970, else 0."""
    try:
        moment = datetime.fromisoformat(as_text(value))
    except ValueError:
        return 0
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds if 0 < seconds < _MAX_SECONDS else 0


def text_parts(content: Any) -> list[str]:
    """The text in a message's content, which is a string, a part, or a list of either."""
    parts = content if isinstance(content, list) else [content]
    found = (as_text(part.get("text") if isinstance(part, dict) else part) for part in parts)
    return [text for text in found if text]


def all_text(value: Any) -> str:
    """Every string anywhere in a value, one a line."""
    found, pending = [], [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            found.append(as_text(item))
        elif isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
    return "\n".join(found)


def _finish_line(file: BinaryIO) -> None:
    while (rest := file.readline(_BLOCK)) and not rest.endswith(b"\n"):
        pass


def _parse_record(data: bytes) -> Record | None:
    """The JSON object in these bytes; None if they hold anything else."""
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
