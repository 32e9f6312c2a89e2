"""Makes a sound journal out of what is left of a damaged one."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import apsw

from . import chain
from .chain import Row
from .salvage import sound_rows

_DRAFT = ".draft"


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
    rows = sound_rows(file.read_bytes()) if file.exists() else {}
    last_named = next((seq for seq, row in rows.items() if row.hash.hex() == head.hash), head.seq)
    numbers = range(1, max([last_named, *rows]) + 1)
    tombstones = [row for row in rows.values() if row.kind == chain.TOMBSTONE and row.body_is_sound()]
    erased = {seq for row in tombstones for seq in chain.erased_by(row)}
    draft = file.with_suffix(_DRAFT)
    lost: list[int] = []
    drop_draft(file)
    with closing(apsw.Connection(str(draft))) as db:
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
