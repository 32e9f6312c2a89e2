"""All of a project's vaults as one set of arrays in memory, so that they share their statistics and rank fairly.

A chunk is known by its position here. An edit marks a file's chunks dead and appends the new ones; when too many are
dead, everything is loaded again.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...vaults.errors import DamagedIndexError
from ...vaults.index.reader import IndexReader, StoredFile
from ...vaults.index.schema import FIELD_MARK, Shape
from ..parsing.outline import Alias
from ..text.terms import stem, word_parts, words
from .defined_names import DefinedNames

Positions = NDArray[np.intp]
Scores = NDArray[np.float64]

_FIELDS = len(Shape._fields)
_FOLDER_MODULES = frozenset({"__init__", "index", "mod", "lib", "init"})
_FAMILIES = {
    **dict.fromkeys(("typescript", "tsx", "vue", "svelte", "astro", "html"), "javascript"),
    **dict.fromkeys(("cpp", "objc"), "c"),
    **dict.fromkeys(("kotlin", "groovy"), "java"),
    "notebook": "python",
    "scss": "css",
}
_MOST_APPENDED = 3000
_LONGEST_LAG_SECONDS = 60.0


@dataclass(eq=False)
class Source:
    """One vault's part of the corpus."""

    name: str
    reader: IndexReader
    dream: bool = False
    shadowed: tuple[str, ...] = ()
    """Folders in it, each with a slash, that are attached as vaults of their own."""
    state: tuple[str, int] = ("", 0)
    """The index's epoch and generation when it was last read."""
    complete: bool = False
    removals: int = 0
    """How many files the index had removed or replaced by then."""
    last_file: int = 0
    files: dict[str, "File"] = field(default_factory=dict)
    ids: Positions = field(default_factory=lambda: np.zeros(0, np.intp))
    """The ids of its chunks in the index, in order. `positions` has their places in the corpus."""
    positions: Positions = field(default_factory=lambda: np.zeros(0, np.intp))

    def positions_of(self, ids: Positions) -> Positions:
        """Turns the index's chunk ids into positions in the corpus."""
        at = self.ids.searchsorted(ids)
        if len(ids) and (not len(self.ids) or self.ids.take(at, mode="clip").tobytes() != ids.tobytes()):
            raise DamagedIndexError("its search table names chunks that do not exist")
        return self.positions[at]


class File:
    """One indexed file, and where its chunks are in the corpus.

    What is derived from the stored row is worked out when first asked for: most files are never looked at.
    """

    def __init__(self, source: Source, stored: StoredFile, number: int, first: int) -> None:
        self.source, self.stored, self.number, self.first = source, stored, number, first
        self.positions = range(first, first + stored.chunks)
        """Its chunks' places in the corpus."""
        self.path = stored.path
        self.family = _FAMILIES.get(stored.kind, stored.kind)
        """Languages that can call each other are one family."""
        self.alive = stored.chunks > 0 and not self.path.startswith(source.shadowed)
        self.module = _module_of(self.path)
        """The path as an import would name it: `a/b/__init__.py` and `a/b.py` are both `a`, `b`."""

    @property
    def has_headings(self) -> bool:
        """Whether its symbols are a document's headings, and so no names of code."""
        return self.stored.kind in ("markdown", "rst")

    @cached_property
    def symbols(self) -> list[str]:
        """The qualified symbol of each of its chunks."""
        return self.stored.symbols.split("\n")

    @cached_property
    def defines(self) -> dict[str, list[int]]:
        """The names that it defines, each with the positions of the chunks that do.

        A field counts only if the file has no function, type or constant of that name.
        """
        marked = self._marked_names
        fields = {name[1:]: positions for name, positions in marked.items() if name[0] == FIELD_MARK}
        return fields | {name: positions for name, positions in marked.items() if name[0] != FIELD_MARK}

    def stored_names(self) -> set[str]:
        """Every name that it defines, each field's after `FIELD_MARK`. Unlike `defines`, they are not kept."""
        names = set(self.stored.defines.replace("\n", "\t").split("\t"))
        names.discard("")
        return names

    def forget_derived(self) -> None:
        """Frees what was worked out from the stored row."""
        for name in ("symbols", "defines", "imports", "aliases", "_marked_names"):
            vars(self).pop(name, None)

    def callables(self, name: str) -> list[int]:
        """The chunks that define `name` as anything but a field."""
        return self._marked_names.get(name, [])

    @cached_property
    def imports(self) -> list[tuple[str, ...]]:
        """Each import: its module, and then the names taken from it."""
        lines = [line for line in self.stored.imports.split("\n") if line and line[0] != "\t"]
        return [tuple(map(sys.intern, line.split("\t"))) for line in lines]  # many files import the same

    @cached_property
    def aliases(self) -> list[Alias]:
        """The names that it gives to what it imports or exports."""
        return [Alias(*line[1:].split("\t")) for line in self.stored.imports.split("\n") if line.startswith("\t")]

    @cached_property
    def _marked_names(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for position, names in enumerate(self.stored.defines.split("\n"), self.first):
            for name in names.split("\t") if names else ():
                found[name].append(position)
        return dict(found)


def _module_of(path: str) -> list[str]:
    parts = list(map(sys.intern, path.lower().split("/")))
    parts[-1] = parts[-1].rpartition(".")[0] or parts[-1]
    return parts[:-1] if len(parts) > 1 and parts[-1] in _FOLDER_MODULES else parts


@lru_cache(maxsize=50_000)
def name_parts(text: str) -> list[tuple[str, str]]:
    """The parts of the words in a name, each in lower case and as a term."""
    return [(part.lower(), stem(part)) for word in words(text) for part in word_parts(word)]


class _NewFiles:
    """Some stored files, with their blobs of numbers moved into three buffers, so that they are not held twice."""

    def __init__(self, rows: Iterable[StoredFile]) -> None:
        self.files: list[StoredFile] = []
        self.line_counts: list[int] = []
        self.shapes, self.line_kinds, self.line_lengths = bytearray(), bytearray(), bytearray()
        for stored in rows:
            if len(stored.shapes) != 4 * _FIELDS * stored.chunks:
                raise DamagedIndexError(f"its record of {stored.path} is malformed")
            self.shapes += stored.shapes
            self.line_kinds += stored.line_kinds
            self.line_lengths += stored.line_lengths
            self.line_counts.append(len(stored.line_kinds))
            self.files.append(stored._replace(shapes=b"", line_kinds=b"", line_lengths=b""))


class Corpus:
    """The chunks and files of a project's vaults, as arrays that ranking can work on at once."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self.layout = 0
        """Grows when a file comes, goes or changes its role, but not when it is merely edited."""
        self.version = 0
        """Grows with every change."""
        self.loads = 0
        """Grows when positions change their meaning."""
        self._lagging_since: float | None = None
        self._clear()

    def refresh(self, *, may_lag: bool = False) -> None:
        """Catches up with the indexes. Call it, and use the corpus, while every reader is frozen.

        Taking in many new files empties every cache. With `may_lag`, that is put off for a while.
        """
        metas = [source.reader.meta() for source in self.sources]
        states = [(meta["epoch"], meta["generation"]) for meta in metas]
        if states == [source.state for source in self.sources]:
            return
        if may_lag and all(map(self._can_wait, self.sources, metas)):
            self._lagging_since = self._lagging_since or time.monotonic()
            if time.monotonic() - self._lagging_since < _LONGEST_LAG_SECONDS:
                return
        self._lagging_since = None
        rebuilt = any(source.state[0] != state[0] for source, state in zip(self.sources, states, strict=True))
        if rebuilt or len(self.alive) - self.loaded > max(_MOST_APPENDED, self.loaded // 10):
            self._clear()
        for source, state, meta in zip(self.sources, states, metas, strict=True):
            if source.state != state:
                self._catch_up(source)
                source.state, source.complete = state, bool(meta["complete"])
                source.removals, source.reader.horizon = meta.get("removals", 0), meta["next_chunk"]
        self.loaded = self.loaded or len(self.alive)
        self.version += 1
        self.start, self.end, self.length, self.marks = self.shapes[:4]
        self.whole_before, self.whole_after, self.owner_before = self.shapes[7:10]
        self.count = int(self.alive.sum())
        self.file_count = max(int(self.file_alive.sum()), 1)
        total = max(float(self.file_length[self.file_alive].sum()), 1.0)
        self.mean_length, self.mean_file_length = total / max(self.count, 1), total / self.file_count

    def forget_derived(self) -> None:
        """Frees what questions have worked out about files. The graph follows, since the version changes."""
        for file in self.files:
            file.forget_derived()
        self.version += 1

    def file(self, position: int) -> File:
        """The file that a chunk is in."""
        return self.files[self.file_of.item(position)]

    def shape(self, position: int) -> Shape:
        """A chunk's lines, marks and place within its symbol."""
        return Shape(*self.shapes[:, position].tolist())

    def symbol(self, position: int) -> str:
        """A chunk's qualified symbol, such as `Session.rotate`."""
        file = self.files[self.file_of.item(position)]
        return file.symbols[position - file.first]

    def name(self, position: int) -> str:
        """The last part of a chunk's symbol."""
        is_heading = self.file(position).has_headings
        return self.symbol(position).rpartition(" > " if is_heading else ".")[2]

    def place(self, position: int) -> tuple[str, str, int]:
        """A chunk's key for breaking ties. Positions will not do: they depend on the order of past edits."""
        file = self.files[self.file_of.item(position)]
        return file.path, file.source.name, position - file.first

    def defining(self, name: str) -> list[File]:
        """The files that define `name`. Those that have it as a field count only if there are no others."""
        return self._names.definers(name) or self._names.definers(FIELD_MARK + name)

    def defining_callable(self, name: str) -> list[File]:
        """The files that define `name` as anything but a field."""
        return self._names.definers(name)

    def spellings(self, name: str) -> Iterable[str]:
        """The defined names that equal `name` but for letter case."""
        return self._names.spellings(name) or ([name] if self.defining(name) else [])

    def modules(self, *ending: str) -> list[File]:
        """The files whose module ends in these one or two parts. `("db", "")` gives the Go files of folders `db`."""
        return self._modules.get(ending, [])

    def fetch(self, positions: Iterable[int], *fields: str) -> dict[int, tuple[str, ...]]:
        """Reads stored fields of some live chunks from the index."""
        wanted: dict[Source, dict[int, int]] = defaultdict(dict)
        for position in positions:
            file = self.files[self.file_of.item(position)]
            wanted[file.source][file.stored.first_chunk + position - file.first] = position
        found = {}
        for source, by_id in wanted.items():
            rows = source.reader.chunks(by_id, *fields)
            if len(rows) != len(by_id):
                raise DamagedIndexError("it has lost chunks")
            found.update(zip(by_id.values(), rows.values(), strict=True))
        return found

    def best(self, positions: Positions, scores: Scores, count: int) -> Positions:
        """The `count` positions with the highest scores, in no order."""
        if len(positions) <= count:
            return positions
        last = np.partition(scores, -count)[-count]
        leading = (scores >= last).nonzero()[0]
        positions = positions[leading]
        if len(positions) == count:
            return positions
        is_above = scores[leading] > last
        tied = sorted(positions[~is_above].tolist(), key=self.place)
        return np.array((positions[is_above].tolist() + tied)[:count], np.intp)

    def _can_wait(self, source: Source, meta: dict[str, Any]) -> bool:
        """Whether all that was loaded of an index still holds, and is enough to answer from."""
        if (meta["epoch"], meta.get("removals", 0)) != (source.state[0], source.removals):
            return False
        has_doubled = meta["next_chunk"] - source.reader.horizon > len(source.ids)
        return source.complete or not has_doubled

    def _clear(self) -> None:
        self.loads += 1
        self.layout += 1
        self.loaded = 0
        """How many chunks there were before any was appended."""
        self.files: list[File] = []
        # One entry for each chunk:
        self.shapes = np.zeros((_FIELDS, 0), np.int32)
        self.running_length = np.zeros(1, np.intp)
        self.file_of = np.zeros(0, np.intp)
        self.alive = np.zeros(0, bool)
        self.first_line = np.zeros(0, np.intp)
        """Where the chunk begins in the arrays of lines."""
        # One entry for each line:
        self.line_kinds = np.zeros(0, np.uint8)
        self.terms_before_line = np.zeros(1, np.uint32)
        # One entry for each file:
        self.file_alive = np.zeros(0, bool)
        self.file_length = np.zeros(0)
        self.file_first = np.zeros(0, np.intp)
        self.file_chunks = np.zeros(0, np.intp)
        self.file_role = np.zeros(0, np.intp)
        self.file_tier = np.zeros(0, np.intp)
        self.file_source = np.zeros(0, np.intp)
        self._names = DefinedNames(self.files)
        self._modules: dict[tuple[str, ...], list[File]] = {}
        for source in self.sources:
            source.state, source.last_file, source.files = ("", 0), 0, {}
            source.ids = source.positions = np.zeros(0, np.intp)

    def _catch_up(self, source: Source) -> None:
        new = _NewFiles(source.reader.files_after(source.last_file))
        added = new.files
        for stored in added:
            old = source.files.get(stored.path)
            if not old or old.stored.role != stored.role or bool(old.stored.chunks) != bool(stored.chunks):
                self.layout += 1
            if old:
                self._remove(old)
        if source.files and len(source.files) + len(added) != source.reader.file_count():
            self.layout += 1
            remaining_ids = source.reader.file_ids()
            for file in [file for file in source.files.values() if file.stored.id not in remaining_ids]:
                self._remove(file)
        if added:
            self._append(source, new)

    def _remove(self, file: File) -> None:
        del file.source.files[file.path]
        if self.file_alive[file.number]:
            self._names.remove(file)
            for ending in _module_endings(file):
                self._modules[ending].remove(file)
        file.alive = self.file_alive[file.number] = False
        self.alive[file.first : file.positions.stop] = False

    def _append(self, source: Source, new: _NewFiles) -> None:
        added, before, files = new.files, len(self.alive), []
        position = before
        for stored in added:
            file = source.files[stored.path] = File(source, stored, len(self.files) + len(files), position)
            files.append(file)
            position += stored.chunks
        counts = [stored.chunks for stored in added]
        shapes = np.frombuffer(new.shapes, np.int32).reshape(-1, _FIELDS).T
        owners = np.repeat(np.arange(len(files)), counts)
        alive = np.array([file.alive for file in files])
        positions = np.arange(before, position)
        offsets = np.array([file.stored.first_chunk - file.first for file in files])
        source.ids = np.concatenate((source.ids, positions + offsets[owners]))
        source.positions = np.concatenate((source.positions, positions))
        source.last_file = added[-1].id
        self.shapes = np.concatenate((self.shapes, shapes), axis=1)
        self.running_length = np.concatenate((self.running_length, self.running_length[-1] + shapes[2].cumsum()))
        self.file_of = np.concatenate((self.file_of, owners + len(self.files)))
        self.alive = np.concatenate((self.alive, alive[owners]))
        self.file_alive = np.concatenate((self.file_alive, alive))
        self.file_length = np.concatenate((self.file_length, np.bincount(owners, shapes[2], len(files))))
        self.file_first = np.concatenate((self.file_first, [file.first for file in files]))
        self.file_chunks = np.concatenate((self.file_chunks, counts))
        self.file_role = np.concatenate((self.file_role, [stored.role for stored in added]))
        self.file_tier = np.concatenate((self.file_tier, [stored.tier for stored in added]))
        self.file_source = np.concatenate((self.file_source, [self.sources.index(source)] * len(added)))
        self.files += files
        self._append_lines(new, owners, shapes[0])
        self._register_names([file for file in files if file.alive])

    def _append_lines(self, new: _NewFiles, owners: Positions, starts: np.ndarray) -> None:
        """Extends the arrays of lines. `owners` has each new chunk's file among `new`, and `starts` its line."""
        lines_before = len(self.line_kinds)
        file_starts = np.cumsum([lines_before, *new.line_counts])
        self.first_line = np.concatenate((self.first_line, file_starts[owners] + starts - 1))
        self.line_kinds = np.concatenate((self.line_kinds, np.frombuffer(new.line_kinds, np.uint8)))
        self.terms_before_line = np.concatenate((self.terms_before_line, np.frombuffer(new.line_lengths, np.uint16)))
        running = self.terms_before_line[lines_before:]
        running.cumsum(dtype=np.uint32, out=running)

    def _register_names(self, files: list[File]) -> None:
        """Lets files be found by their modules and by the names that they define."""
        self._names.add(files)
        for file in files:
            for ending in _module_endings(file):
                self._modules.setdefault(ending, []).append(file)


def _module_endings(file: File) -> set[tuple[str, ...]]:
    endings = {tuple(file.module[-1:]), tuple(file.module[-2:])}
    if file.family == "go":
        endings.add((file.path.lower().rpartition("/")[0].rpartition("/")[2], ""))
    return endings
