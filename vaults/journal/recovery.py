"""Makes a sound journal out of what is left of a damaged one, by reading its file page by page.

One bad byte in the file's header, its schema or an inner page hides every row from SQLite. Here nothing is trusted and
nothing needs to be: a row counts only if its hash is right. The layout is at https://sqlite.org/fileformat2.html.
"""

import hashlib
import json
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ..database import connect
from . import chain
from .chain import PAGE_BYTES, Row

_DRAFT = ".draft"
_INDEX_PAGES = (2, 10)
_LEAF_HEADER_BYTES, _LINK_BYTES = 8, 4
_MOST_IN_CELL, _LEAST_IN_CELL = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FIRST_BLOB_TYPE = 12


class Recovery(NamedTuple):
    """How many entries a recovery kept, which were lost, and where the damaged file was put."""

    kept: int
    lost: list[int]
    damaged_copy: Path | None


def drop_draft(file: Path) -> None:
    """Deletes what a killed recovery left, which is a copy of every payload. The caller has the lock."""
    file.with_suffix(_DRAFT).unlink(missing_ok=True)


def rebuild(file: Path, head_file: Path, micros: int) -> Recovery:
    """Replaces the journal with a new chain of the entries that can be saved.

    Every sound entry keeps its number, and a blank one stands in for each that is lost. The caller has the lock.
    """
    head = chain.read_head(head_file) or chain.Head()
    rows = _sound_rows(file.read_bytes()) if file.exists() else {}
    last_named = next((seq for seq, row in rows.items() if row.hash.hex() == head.hash), head.seq)
    numbers = range(1, max([last_named, *rows]) + 1)
    tombstones = [row for row in rows.values() if row.kind == chain.TOMBSTONE and row.body_is_sound()]
    erased = {seq for row in tombstones for seq in chain.erased_by(row)}
    draft = file.with_suffix(_DRAFT)
    lost: list[int] = []
    drop_draft(file)
    with closing(connect(draft, "rwc")) as db:
        db.execute(chain.WRITING).fetchall()
        db.execute("BEGIN")
        db.execute(chain.TABLES)
        for seq in numbers:
            row = rows.get(seq)
            if row and (seq in erased or not row.body_is_sound()):
                if seq not in erased:
                    lost.append(seq)
                row = row._replace(erased=1, body=b"")
            elif row:
                row = row._replace(erased=0)
            else:
                lost.append(seq)
                row = Row(seq, chain.LOST, chain.LOST, "", micros, bytes(32), b"", b"", 1, b"")
            chain.insert(db, row._replace(previous=bytes.fromhex(chain.tip(db).hash)))
        body = os.urandom(chain.SALT_BYTES) + json.dumps({"erased": lost, "reason": "lost to damage"}).encode()
        chain.link(db, chain.TOMBSTONE, "", "ridgeline", micros, body)
        db.execute("COMMIT")
        new_head = chain.tip(db)
    copy = None
    if file.exists():
        copy = file.with_name(f"damaged-{os.urandom(4).hex()}.db")
        shutil.copy2(file, copy)
    Path(f"{file}-journal").unlink(missing_ok=True)
    os.replace(draft, file)
    chain.write_head(head_file, new_head)
    return Recovery(len(numbers) - len(lost), lost, copy)


def _sound_rows(data: bytes) -> dict[int, Row]:
    """By number, each entry whose header is sound. Its body is None unless that was found whole."""
    rows: dict[int, Row] = {}
    bodies: dict[bytes, bytes] = {}
    for seq, values in _records(data):
        match values:
            case [None, bytes(body)]:
                bodies[hashlib.sha256(body).digest()] = body
            case [None, _, _, _, _, _, _, _, _] if (row := Row._make([seq, *values[1:], None])).header_is_sound():
                rows[seq] = row
    return {seq: row._replace(body=bodies.get(row.digest)) for seq, row in rows.items()}


def _records(data: bytes) -> Iterator[tuple[int, list[Any]]]:
    """Whatever reads as a table's cell. A page's own type and count of cells may be what is damaged."""
    for start in range(PAGE_BYTES, len(data), PAGE_BYTES):
        page = data[start : start + PAGE_BYTES].ljust(PAGE_BYTES, b"\0")
        offsets = () if page[0] in _INDEX_PAGES else struct.iter_unpack(">H", page[_LEAF_HEADER_BYTES:])
        for offset in takewhile(bool, (offset for (offset,) in offsets)):
            if offset < PAGE_BYTES:
                with suppress(IndexError, ValueError):
                    size, at = _varint(page, offset)
                    seq, at = _varint(page, at)
                    yield seq, _values(_content(data, page[at:], size))


def _content(data: bytes, cell: bytes, size: int) -> bytes:
    """A record's bytes. A long record goes on in a chain of other pages."""
    if size <= _MOST_IN_CELL:
        return cell[:size]
    if size > len(data):
        raise ValueError("longer than the file")
    room = PAGE_BYTES - _LINK_BYTES
    in_cell = _LEAST_IN_CELL + (size - _LEAST_IN_CELL) % room
    in_cell = in_cell if in_cell <= _MOST_IN_CELL else _LEAST_IN_CELL
    parts, link = [cell[:in_cell]], cell[in_cell : in_cell + _LINK_BYTES]
    for _ in range(in_cell, size, room):
        start = (int.from_bytes(link) - 1) * PAGE_BYTES
        if not 0 < start < len(data):
            raise ValueError("no such page")
        link = data[start : start + _LINK_BYTES]
        parts.append(data[start + _LINK_BYTES : start + PAGE_BYTES])
    return b"".join(parts)[:size]


def _values(record: bytes) -> list[Any]:
    """The columns of a record."""
    header_end, at = _varint(record, 0)
    values: list[Any] = []
    start = header_end
    while at < header_end and len(values) < len(Row._fields):
        kind, at = _varint(record, at)
        size = (kind - _FIRST_BLOB_TYPE) // 2 if kind >= _FIRST_BLOB_TYPE else _INTEGER_BYTES.get(kind, 0)
        raw, start = record[start : start + size], start + size
        if kind >= _FIRST_BLOB_TYPE:
            values.append(raw.decode() if kind % 2 else raw)
        else:
            values.append(_CONSTANTS.get(kind, int.from_bytes(raw, signed=True)))
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where the next thing starts. None of ours needs SQLite's ninth byte."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    raise ValueError("no number")
