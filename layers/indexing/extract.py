"""What runs in a parser process: it makes a file's record for the index, or opens a file to be shown.

It imports nothing heavy, since each process loads it.
"""

import gc
import hashlib
import os
import pickle
import signal
import sys
import threading
import time
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator
from itertools import accumulate, repeat
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

from ...vaults.index import schema
from ...vaults.index.schema import FIELD_MARK, ChunkColumns, FileRecord, LineKind, Mark, Role, name_key
from ...vaults.index.skip_causes import SkipCause
from ...vaults.tiers import Tier
from ..parsing.outline import Outline, Symbol
from ..perimeter.admitted import Admitted, Skipped, read_admitted
from ..perimeter.release import Released, release
from ..text.decoding import split_lines
from ..text.terms import name_codes, term_text
from .chunks import Chunk, code_line_kinds, cut_into_chunks, prose_line_kinds
from .roles import role_of
from .uses import pack_uses

LARGE_FILE_BYTES = 50_000
"""The index keeps such a file parsed, for `read` and `fold`. A smaller one is parsed in hundredths of a second."""
_TICK_NS = 30_000_000
_COARSE_TICK_NS = 2_100_000_000
_MARKS = {"function": int(Mark.FUNCTION), "block": int(Mark.FUNCTION), "class": int(Mark.CLASS), "page": int(Mark.PAGE)}
_DEEPEST_KEY = 2
_MOST_CODE_TERMS = 255
_IS_CODE = bytes(kind in (LineKind.PLAIN, LineKind.BRANCH, LineKind.EXIT) for kind in range(256))
_CODE_AS_DIGITS = bytes(ord("01"[is_code]) for is_code in _IS_CODE)
_HEADER_AS_DIGITS = bytes(ord("01"[kind == LineKind.HEADER]) for kind in range(256))
_BRANCH, _COMMENT, _EMPTY = int(LineKind.BRANCH), int(LineKind.COMMENT), int(LineKind.EMPTY)
_DREAM, _OPENING = int(Mark.DREAM), int(Mark.OPENING)


class Blob(NamedTuple):
    """A file's bytes, from the disk or from git, with the rules that apply to its path."""

    admitted: Admitted
    data: bytes
    default_tier: Tier

    @property
    def digest(self) -> bytes:
        """What identifies these bytes under these rules."""
        digest = hashlib.sha256(f"{self.admitted.rules}:{self.default_tier}".encode())
        digest.update(self.data)
        return digest.digest()[:16]


class Job(NamedTuple):
    """One file to be read, with the rules that apply to it."""

    root: Path
    admitted: Admitted
    default_tier: Tier

    @property
    def stamp(self) -> str:
        """What tells, without reading the file, whether it or its rules have changed."""
        return f"{self.admitted.stamp}:{self.admitted.rules}:{self.default_tier}"

    def read(self) -> tuple[FileRecord, bytes]:
        """The file's bytes, and a record that identifies them. The record has no digest if they could not be read."""
        changed = self.admitted.changed_ns
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        tick = _TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS
        settled = abs(time.time_ns() - changed) > tick
        record = FileRecord(self.admitted.path, self.stamp if settled else "")
        try:
            data = read_admitted(self.root, self.admitted)
        except OSError as error:
            return record._replace(stamp="", skipped=Skipped.from_error(record.path, error).stored()), b""
        return record._replace(digest=Blob(self.admitted, data, self.default_tier).digest, size=len(data)), data


def serve() -> None:
    """Reads pickled requests from stdin and writes the results to stdout, until stdin closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's business, and must not look like a crash
    gc.set_threshold(100_000)  # parsing makes many objects and no cycles
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not garble a reply
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        task, items, structure = request or (None, [], False)
        replies.write(pickle.dumps(run_in_step(task, items, structure) if task else []))
        replies.flush()


def run_in_step(task: Callable[[Any, bool], Any], items: list[Any], structure: bool) -> list[Any]:
    """The task's result for each item. A generator is taken to its next `yield` for all items before any goes on.

    One stage's code and tables then stay in the processor's caches, which saves a fifth of the time on small files.
    """
    results = [task(item, structure) for item in items]
    while running := [(at, each) for at, each in enumerate(results) if isinstance(each, Generator)]:
        for at, stages in running:
            try:
                next(stages)
            except StopIteration as end:
                results[at] = end.value
    return results


def _exit_with_parent(parent: int) -> None:
    """Ends this process when its parent has gone. A worker that is stuck in a parser never sees its input close."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def open_blob(blob: Blob, structure: bool) -> Released | Skipped:
    """Worker task: parses a blob. Its mentions are dropped: they are most of an outline and serve only the index."""
    opened = release(*blob, structure=structure)
    if isinstance(opened, Released):
        opened.document.outline.mentions.clear()
        opened.document.outline.code = ""
    return opened


def open_pdf_front_matter(data: bytes, _structure: bool) -> dict[str, str]:
    """Worker task: reads no more of a PDF than its front matter."""
    from ..parsing.documents import pdf_front_matter

    return pdf_front_matter(data)


def load_parser(path: str, structure: bool) -> None:
    """Worker task: loads what reading such a file takes, which is a grammar, its query and our patterns."""
    release(Admitted(path, None, 0, "", 0), b"", Tier.SEMI_PRIVATE, structure=structure)


def extract(job: Job, structure: bool) -> Generator[None, None, FileRecord]:
    """Worker task: reads a file and returns its record for the index. It yields between stages: see `run_in_step`."""
    record, data = job.read()
    if record.skipped:
        return record
    yield
    released = release(job.admitted, data, job.default_tier, structure=structure)
    if isinstance(released, Skipped):
        if released.cause is SkipCause.TIER_FRONT_MATTER:  # even a digest could confirm a guess at its words
            record = record._replace(digest=b"", size=0)
        return record._replace(skipped=released.stored())
    yield
    if len(data) >= LARGE_FILE_BYTES:
        record = record._replace(parsed=released.stored())
    return (yield from _with_content(record, released))


def _with_content(record: FileRecord, released: Released) -> Generator[None, None, FileRecord]:
    """Adds a file's chunks, terms and names to its record.

    It works a column at a time: a call for each chunk and field would cost as much as parsing.
    """
    document = released.document
    outline = document.outline
    role = role_of(record.path, document.kind, document.text)
    yield
    uses = pack_uses(record.path, document, role)
    yield
    lines = split_lines(document.text)
    chunks = cut_into_chunks(lines, outline.symbols, document.dreams)
    starts = [chunk.start for chunk in chunks]
    defined: list[list[Symbol]] = [[] for _ in chunks]
    fields: list[dict[str, None]] = [{} for _ in chunks]
    mentioned: list[dict[tuple[str, str], None]] = [{} for _ in chunks]
    if chunks:
        for symbol in outline.symbols:
            if symbol.kind in ("class", "function", "value"):
                defined[bisect_right(starts, symbol.line, 1) - 1].append(symbol)
            elif _is_findable_field(symbol, role):
                fields[bisect_right(starts, symbol.line, 1) - 1][FIELD_MARK + symbol.name] = None
        for line, name, kind, receiver in outline.mentions:
            mentioned[bisect_right(starts, line, 1) - 1][name, kind[0] + receiver] = None
    symbols = [chunk.symbol for chunk in chunks]
    defines = [{symbol.name: None for symbol in each} if each else {} for each in defined]
    names = ({symbol.name: None} | each if symbol else each for symbol, each in zip(symbols, defines, strict=True))
    packed = [_pack_mentions(each) if each else ("", "") for each in mentioned]
    yield
    all_terms = term_text(document.text)
    term_lines = all_terms.split("\n")[: len(lines)]
    line_lengths = list(map(str.count, term_lines, repeat(" ")))
    yield
    is_program = role in (Role.SOURCE, Role.TEST, Role.EXAMPLE)
    line_kinds = code_line_kinds(lines, all_terms, outline.symbols) if is_program else prose_line_kinds(line_lengths)
    yield
    labels = list(map(_chunk_label, symbols, defined))
    all_defines = [names | more for names, more in zip(defines, fields, strict=True)]
    columns = ChunkColumns(
        mentions=[names for names, _ in packed],
        receivers=[receivers for _, receivers in packed],
        names=[_name_keys(mentions, each) for (mentions, _), each in zip(packed, all_defines, strict=True)],
        name=_terms_of_each(list(map(" ".join, names))),
        scope=_terms_of_each([symbol.scope if symbol else "" for symbol in symbols]),
        path=_terms_of_each([_without_extension(record.path)]) * len(chunks),
        body=["\n".join(term_lines[chunk.start - 1 : chunk.end]) for chunk in chunks],
        text=["\n".join(lines[chunk.start - 1 : chunk.end]) for chunk in chunks],
    )
    yield
    traits = _pack_traits(chunks, labels, line_kinds, line_lengths, document.kind)
    yield
    is_superseding = role is Role.PROSE and ("supersed " in all_terms or "superced " in all_terms)
    return record._replace(
        problem=outline.problem,
        kind=document.kind,
        tier=int(released.tier),
        role=int(role),
        shapes=_pack_shapes(chunks, labels, columns, released, Mark.SUPERSEDING if is_superseding else 0),
        traits=traits,
        line_kinds=line_kinds,
        path_words=_pack_path_words(record.path),
        symbols="\n".join(labels),
        packed_defines=zlib.compress("\n".join(map("\t".join, all_defines)).encode(), 1) if any(all_defines) else b"",
        imports=_pack_imports(outline),
        uses=uses,
        chunks=len(chunks),
        columns=columns,
    )


def _is_findable_field(symbol: Symbol, role: Role) -> bool:
    """Whether the index lists this field or key. Those of a lock file, or deep in data, would only fill memory."""
    if role is Role.DERIVED:
        return False
    return symbol.kind == "field" or (symbol.kind == "key" and symbol.depth <= _DEEPEST_KEY)


def _pack_imports(outline: Outline) -> str:
    rows = [(module, *names) for module, names in outline.imports] + [("", *alias) for alias in outline.aliases]
    return "\n".join(map("\t".join, rows))


def _terms_of_each(texts: list[str]) -> list[str]:
    return term_text("\n".join([text.replace("\n", " ") for text in texts])).split("\n")[: len(texts)]


def _pack_shapes(
    chunks: list[Chunk], labels: list[str], columns: ChunkColumns, released: Released, first_marks: int
) -> bytes:
    """The fields of `Shape`, chunk after chunk."""
    starts = [chunk.start for chunk in chunks]

    def chunks_around(symbol: Symbol, index: int) -> tuple[int, int]:
        """How many of the symbol's chunks come before this one, and how many after."""
        first, after = bisect_left(starts, symbol.lead, 0, index), bisect_right(starts, symbol.end, index + 1)
        return index - first, after - 1 - index

    searched = map("".join, zip(columns.name, columns.scope, columns.path, columns.body, strict=True))
    numbers: list[int] = []
    first_with_label: dict[str, int] = {}
    for index, ((start, end, symbol, owner, dream), terms) in enumerate(zip(chunks, searched, strict=True)):
        marks = (_DREAM if dream else 0) + (0 if index else first_marks)
        symbol_before = index - first_with_label.setdefault(labels[index], index)
        if released.injections and released.is_injected(start, end):
            marks += Mark.INJECTION
        if symbol is None:
            numbers += start, end, terms.count(" "), marks, start, end, 0, 0, 0, 0, 0, symbol_before
            continue
        marks += _MARKS.get(symbol.kind, 0)
        if start <= symbol.line <= end:
            marks += _OPENING
        whole = chunks_around(symbol, index)
        numbers += start, end, terms.count(" "), marks, symbol.lead, symbol.end, symbol.line
        numbers += *whole, *(chunks_around(owner, index) if owner else whole), symbol_before
    return array("i", numbers).tobytes()


def _pack_traits(chunks: list[Chunk], labels: list[str], kinds: bytes, line_lengths: list[int], kind: str) -> bytes:
    """The `TRAITS` of each chunk."""
    code_digits, header_digits = kinds.translate(_CODE_AS_DIGITS), kinds.translate(_HEADER_AS_DIGITS)
    code_terms_before = [0, *accumulate(map(mul, line_lengths, kinds.translate(_IS_CODE)))]
    separator = " > " if kind in schema.WITH_HEADINGS else "."
    packed = []
    for (start, end, symbol, _, _), label in zip(chunks, labels, strict=True):
        lines = slice(start - 1, end)
        own_kinds = kinds[lines]
        owners, _, name = label.rpartition(separator)
        traits = schema.PACKED_TRAITS.pack(
            int(code_digits[lines][::-1], 2),
            int(header_digits[lines][::-1], 2),
            schema.name_id(name) if symbol and (symbol.kind != "class" or start <= symbol.line <= end) else 0,
            *name_codes(name, schema.NAME_WORDS),
            *name_codes(owners.rpartition(separator)[2], schema.CLASS_WORDS),
            min(code_terms_before[end] - code_terms_before[start - 1], _MOST_CODE_TERMS),
            own_kinds.count(_BRANCH),
            own_kinds.count(_COMMENT),
            len(own_kinds) - own_kinds.count(_EMPTY),
        )
        packed.append(traits)
    return b"".join(packed)


def _pack_path_words(path: str) -> bytes:
    """The words of a file's name and of its folder's. `a/b/index.js` is called `b`, and lies in `a`."""
    *folders, name = path.split("/")
    name = name.partition(".")[0]
    if folders and name.lower() in schema.FOLDER_MODULES:
        name = folders.pop()
    codes = name_codes(name, schema.FILE_WORDS) + name_codes("".join(folders[-1:]), schema.FOLDER_WORDS)
    return array("I", codes).tobytes()


def _name_keys(mentions: str, defines: dict[str, None]) -> str:
    keys = [schema.MENTIONED + name for name in mentions.split()]
    for name in defines:
        keys.append(name_key(schema.DEFINED, name))
        if name.lower() != name != name.upper():
            keys.append(name_key(schema.DEFINED_IN_MIXED_CASE, name.lower()))
    return " ".join(keys)


def _chunk_label(symbol: Symbol | None, defined: list[Symbol]) -> str:
    symbol = symbol or (defined[0] if len(defined) == 1 else None)
    return symbol.qualified.replace("\n", " ") if symbol else ""


def _pack_mentions(mentions: dict[tuple[str, str], None]) -> tuple[str, str]:
    """The names, and the receivers. Both are stored between spaces, so they must hold none."""
    names, receivers = zip(*mentions, strict=True)
    if len(f"_{''.join(names + receivers)}_".split(maxsplit=1)) > 1:
        return _pack_mentions(
            {("%20".join(name.split()), "".join(receiver.split())): None for name, receiver in mentions}
        )
    return " ".join(names), " ".join(receivers)


def _without_extension(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + (name.rpartition(".")[0] or name)
