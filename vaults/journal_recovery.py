"""Makes a sound journal out of what is left of a damaged one."""

import json
import os
import shutil
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from . import journal_chain as chain
from .journal_chain import Row

_SMALLEST_ROW_BYTES = 100


class Recovery(NamedTuple):
    kept: int
    lost: list[int]
    damaged_copy: Path | None


def rebuild(file: Path, head_file: Path, micros: int) -> Recovery:
    """Every sound entry keeps its number, and a blank one stands in for each that is lost. The caller has the lock."""
    head = chain.read_head(head_file) or chain.Head()
    rows = _salvage(file)
    numbers = range(1, max([head.seq, *rows]) + 1)
    tombstones = [row for row in rows.values() if row.kind == chain.TOMBSTONE and row.body_is_sound()]
    buried = {seq for row in tombstones for seq in chain.buried_by(row)}
    draft, lost = file.with_suffix(".draft"), []
    draft.unlink(missing_ok=True)
    with closing(apsw.Connection(str(draft))) as db:
        db.pragma("secure_delete", True)
        db.execute("BEGIN")
        db.execute(chain.TABLES)
        db.pragma("user_version", chain.FORMAT)
        for seq in numbers:
            row = rows.get(seq)
            if row and (seq in buried or not row.body_is_sound()):
                lost += [seq] * (seq not in buried)
                row = row._replace(erased=1, body=b"")
            elif row:
                row = row._replace(erased=0)
            else:
                lost.append(seq)
                row = Row(seq, chain.LOST, "", "", micros, bytes(32), b"", b"", 1, b"")
            chain.insert(db, row._replace(previous=bytes.fromhex(chain.tip(db).hash)))
        body = os.urandom(chain.SALT_BYTES) + json.dumps({"erased": lost, "reason": "lost to damage"}).encode()
        chain.link(db, chain.TOMBSTONE, "", "ridgeline", micros, body)
        db.execute("COMMIT")
        new_head = chain.tip(db)
    copy = Path(shutil.copy2(file, file.with_name(f"damaged-{os.urandom(4).hex()}.db"))) if file.exists() else None
    Path(f"{file}-journal").unlink(missing_ok=True)
    os.replace(draft, file)
    chain.write_head(head_file, new_head)
    return Recovery(len(numbers) - len(lost), lost, copy)


def _salvage(file: Path) -> dict[int, Row]:
    """Row by row, so that a bad page costs only the entries on it."""
    rows: dict[int, Row] = {}
    if not file.exists():
        return rows
    with suppress(*chain.UNREADABLE), closing(apsw.Connection(str(file), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        db.pragma("writable_schema", True)  # lets SQLite open a file that was cut short
        db.pragma("query_only", True)
        with db:
            for seq in range(1, file.stat().st_size // _SMALLEST_ROW_BYTES + 1):
                with suppress(*chain.UNREADABLE):
                    for row in map(Row._make, db.execute(f"{chain.ROWS} WHERE seq = ?", (seq,))):
                        if row.header_is_sound():
                            rows[seq] = row
    return rows
