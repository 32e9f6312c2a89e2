"""Turns one admitted file into what the index keeps of it. This runs in a worker, so it imports nothing heavy."""

import hashlib
import re
import time
from array import array
from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import NamedTuple

from ...vaults.schema import ChunkRow, FileRecord, Mark, Shape
from ..parsing.outline import Symbol
from ..perimeter.opening import Admitted, Skipped, read_admitted
from ..perimeter.release import WITHHELD_NOTE, Released, release
from ..perimeter.tiers import Tier
from ..text.decoding import split_lines
from ..text.terms import term_text
from .chunks import Chunk, cut
from .roles import role_of

_TICK_NS = 30_000_000
_COARSE_TICK_NS = 2_100_000_000
_SPACE = re.compile(r"\s")
_MARKS = {"function": Mark.FUNCTION, "class": Mark.CLASS, "page": Mark.PAGE}


class Job(NamedTuple):
    root: Path
    admitted: Admitted
    default_tier: Tier

    @property
    def rules(self) -> str:
        return f"{self.admitted.rule_tier}:{self.default_tier}"

    @property
    def stamp(self) -> str:
        return f"{self.admitted.stamp}:{self.rules}"

    def read(self) -> tuple[FileRecord, bytes]:
        """The file's bytes, and a record that identifies them. The record has no digest if they could not be read."""
        changed = self.admitted.changed_ns
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        settled = abs(time.time_ns() - changed) > (_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS)
        record = FileRecord(self.admitted.path, self.stamp if settled else "")
        try:
            data = read_admitted(self.root, self.admitted)
        except OSError as error:
            return record._replace(stamp="", skipped=f"cannot be read ({error.strerror})"), b""
        digest = hashlib.sha256(self.rules.encode())
        digest.update(data)
        return record._replace(digest=digest.digest()[:16], size=len(data)), data


def open_released(job: Job, structure: bool) -> Released | Skipped:
    record, data = job.read()
    if record.skipped:
        return Skipped(record.path, record.skipped)
    return release(job.admitted, data, job.default_tier, structure=structure)


def extract(job: Job, structure: bool) -> FileRecord:
    record, data = job.read()
    if record.skipped:
        return record
    released = release(job.admitted, data, job.default_tier, structure=structure)
    if isinstance(released, Skipped):
        if released.reason == WITHHELD_NOTE:  # even a digest could confirm a guess at its words
            record = record._replace(digest=b"", size=0)
        return record._replace(skipped=released.reason)
    return with_content(record, released)


def with_content(record: FileRecord, released: Released) -> FileRecord:
    document = released.document
    outline = document.outline
    lines = split_lines(document.text)
    chunks = cut(lines, outline.symbols, document.dreams)
    starts = [chunk.start for chunk in chunks]
    defined: list[list[Symbol]] = [[] for _ in chunks]
    mentioned: list[dict[tuple[str, str], None]] = [{} for _ in chunks]
    if chunks:
        for symbol in outline.symbols:
            if symbol.kind in ("class", "function", "value"):
                defined[max(bisect_right(starts, symbol.line) - 1, 0)].append(symbol)
        for line, name, kind, receiver in outline.mentions:
            mentioned[bisect_right(starts, line, 1) - 1][name, kind[0] + receiver] = None
    path_terms = term_text(_without_extension(record.path)).replace("\n", "")
    term_lines = term_text(document.text).split("\n")
    shapes = array("i")
    rows = []
    for index, chunk in enumerate(chunks):
        names = dict.fromkeys(symbol.name for symbol in ([chunk.symbol] if chunk.symbol else []) + defined[index])
        row = ChunkRow(
            *_packed(mentioned[index]),
            term_text(" ".join(names)),
            term_text(chunk.symbol.scope) if chunk.symbol else "",
            path_terms,
            "\n".join(term_lines[chunk.start - 1 : chunk.end]),
            "\n".join(lines[chunk.start - 1 : chunk.end]),
        )
        rows.append(row)
        shapes.extend(_shape(chunk, index, starts, row, released))
    return record._replace(
        problem=outline.problem,
        kind=document.kind,
        tier=int(released.tier),
        role=int(role_of(record.path, document.kind, document.text)),
        shapes=shapes.tobytes(),
        symbols="\n".join(_label(chunk, symbols) for chunk, symbols in zip(chunks, defined, strict=True)),
        defines="\n".join("\t".join(dict.fromkeys(symbol.name for symbol in symbols)) for symbols in defined),
        imports="\n".join("\t".join((module, *names)) for module, names in outline.imports),
        chunks=tuple(rows),
    )


def _shape(chunk: Chunk, index: int, starts: list[int], row: ChunkRow, released: Released) -> Shape:
    def around(symbol: Symbol | None) -> tuple[int, int]:
        if symbol is None:
            return 0, 0
        return max(index - bisect_left(starts, symbol.lead), 0), max(bisect_right(starts, symbol.end) - 1 - index, 0)

    symbol = chunk.symbol
    marks = Mark.DREAM * chunk.dream + Mark.INJECTION * released.is_injected(chunk.start, chunk.end)  # `|` is slow
    whole = chunk.start, chunk.end, 0
    if symbol:
        marks += _MARKS.get(symbol.kind, 0) + Mark.OPENING * (chunk.start <= symbol.line <= chunk.end)
        whole = symbol.lead, symbol.end, symbol.line
    length = row.name.count(" ") + row.scope.count(" ") + row.path.count(" ") + row.body.count(" ")
    return Shape(chunk.start, chunk.end, length, marks, *whole, *around(symbol), *around(chunk.owner or symbol))


def _label(chunk: Chunk, defined: list[Symbol]) -> str:
    symbol = chunk.symbol or (defined[0] if len(defined) == 1 else None)
    return symbol.qualified.replace("\n", " ") if symbol else ""


def _packed(mentions: dict[tuple[str, str], None]) -> tuple[str, str]:
    """The names, and the receivers. Both are stored between spaces, so they must hold none."""
    if not mentions:
        return "", ""
    if _SPACE.search("".join(map("".join, mentions))):
        mentions = {("%20".join(name.split()), "".join(receiver.split())): None for name, receiver in mentions}
    names, receivers = zip(*mentions, strict=True)
    return " ".join(names), " ".join(receivers)


def _without_extension(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + (name.rpartition(".")[0] or name)
