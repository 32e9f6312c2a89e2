"""All of a project's vaults as one set of arrays in memory, so that they share their statistics and rank fairly.

A chunk is known by its position here. An edit marks a file's chunks dead and appends the new ones; when too many are
dead, everything is loaded again.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ...vaults.index import schema, segments
from ...vaults.index.reader import IndexReader
from ...vaults.index.schema import FIELD_MARK, Mark, Role, Shape, StoredFile, name_key
from ...vaults.tiers import strictest_shown
from ..parsing.outline import Alias
from ..perimeter.globs import compile_globs
from ..reply import located
from .postings import Lexicon, Part, Positions

Scores = NDArray[np.float64]

# Marks and roles as plain numbers, which are quicker to test than the enums.
CLASS, FUNCTION, OPENING = int(Mark.CLASS), int(Mark.FUNCTION), int(Mark.OPENING)
DREAM, INJECTION = int(Mark.DREAM), int(Mark.INJECTION)
DEFINITION, UNTRUSTED = CLASS | FUNCTION, DREAM | INJECTION
SOURCE, TEST, PROSE = int(Role.SOURCE), int(Role.TEST), int(Role.PROSE)

_FIELDS = len(Shape._fields)
_TRAITS = np.dtype(list(schema.TRAITS.items()))
_PATH_WORDS = schema.FILE_WORDS + schema.FOLDER_WORDS
_FAMILIES = {
    **dict.fromkeys(("typescript", "tsx", "vue", "svelte", "astro", "html"), "javascript"),
    **dict.fromkeys(("cpp", "objc"), "c"),
    **dict.fromkeys(("kotlin", "groovy"), "java"),
    "notebook": "python",
    "scss": "css",
}
_MOST_DEAD = 3000
_MOST_REMEMBERED = 20_000
_RECENT_FILES = 200
_PAGE_CACHE_KB = 8000
"""Room for the postings of common terms, which most questions share. One question can fill SQLite's default."""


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
    last_file: int = 0
    files: dict[str, "File"] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)
    spans: NDArray[np.intp] = field(default_factory=lambda: np.zeros((0, 3), np.intp))
    """For each file that has chunks, in order: the id of its first one, their number, and the first one's position."""

    def positions_of(self, ids: Positions) -> Positions:
        """Turns the index's chunk ids into positions in the corpus, with -1 for one that was never loaded."""
        if not len(self.spans):
            return np.full(len(ids), -1)
        first_ids, counts, firsts = self.spans.take(self.spans[:, 0].searchsorted(ids, "right") - 1, axis=0).T
        return np.where((first_ids <= ids) & (ids < first_ids + counts), ids - first_ids + firsts, -1)

    def load_segments(self) -> None:
        """Takes in the index's new segments, and drops those that were merged. Their files must be loaded."""
        db, known = self.reader.db, {part.segment.id: part for part in self.parts}
        self.parts = [
            known.get(segment.id) or Part(db, segment, self.positions_of(segment.chunk_ids).astype(np.int32))
            for segment in segments.load(db, [part.segment for part in self.parts])
        ]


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
        self.has_headings = stored.kind in schema.WITH_HEADINGS
        """Its symbols are a document's headings, and so no names of code."""
        self.alive = stored.chunks > 0 and not self.path.startswith(source.shadowed)

    @property
    def location(self) -> str:
        """Its path as `read` takes it."""
        return located(self.source.name, self.path)

    @property
    def folder(self) -> str:
        """The folder that it lies in, which is empty at the top of a vault."""
        return self.path.rpartition("/")[0]

    @property
    def is_test_code(self) -> bool:
        """Whether it is a test, or a helper of tests."""
        return self.stored.role == TEST

    def is_below(self, folder: str) -> bool:
        """Whether it is in a folder, at any depth."""
        return not folder or self.path.startswith(f"{folder}/")

    @cached_property
    def module(self) -> list[str]:
        """The path as an import would name it: `a/b/__init__.py` and `a/b.py` are both `a`, `b`."""
        return list(map(sys.intern, _module_of(self.path)))

    @property
    def symbols(self) -> list[str]:
        """The qualified symbol of each of its chunks."""
        return _recent_symbols(self.stored.symbols)

    @cached_property
    def defines(self) -> dict[str, list[int]]:
        """The names that it defines, each with the positions of the chunks that do.

        A field counts only if the file has no function, type or constant of that name.
        """
        marked = self._marked_names
        fields = {name[1:]: positions for name, positions in marked.items() if name[0] == FIELD_MARK}
        return fields | {name: positions for name, positions in marked.items() if name[0] != FIELD_MARK}

    def forget_derived(self) -> None:
        """Frees what was worked out from the stored row."""
        for name in ("defines", "imports", "aliases", "_marked_names"):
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


class Corpus:
    """The chunks and files of a project's vaults, as arrays that ranking can work on at once."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self.layout = 0
        """Grows when a file comes, goes or changes its role, but not when it is merely edited."""
        self.version = 0
        """Grows with every change."""
        self._ranked_layout = 0
        self._ranks: dict[tuple[str, str], int] = {}
        self._definitions: dict[str, dict[File, list[int]]] = {}
        self._clear()

    def refresh(self) -> None:
        """Catches up with the indexes. Call it, and use the corpus, while every reader is frozen."""
        metas = [source.reader.meta() for source in self.sources]
        states = [(meta["epoch"], meta["generation"]) for meta in metas]
        if states == [source.state for source in self.sources]:
            return
        rebuilt = any(source.state[0] != state[0] for source, state in zip(self.sources, states, strict=True))
        if rebuilt or self._dead > max(_MOST_DEAD, len(self.alive) // 10):
            self._clear()
        for source, state, meta in zip(self.sources, states, metas, strict=True):
            if source.state != state:
                self._catch_up(source)
                source.load_segments()
                source.reader.db.pragma("cache_size", -_PAGE_CACHE_KB)  # only now: loading reads each page once
                source.state, source.complete = state, bool(meta["complete"])
        self.version += 1
        self._definitions = {}
        self.start, self.end, _, self.marks = self.shapes.T[:4]
        self.whole_before, self.whole_after = self.shapes.T[7:9]
        self._rank_files()
        self.count = int(np.count_nonzero(self.alive))
        self.file_count = max(np.count_nonzero(self.file_alive), 1)
        total = max(float(self.file_length[self.file_alive].sum()), 1.0)
        self.mean_length = total / max(self.count, 1)
        self.mean_file_length = total / self.file_count
        parts = [part for source in self.sources for part in source.parts]
        # The segments' counts include the files of a shadowed folder, so their total must too.
        self.lexicon = Lexicon(parts, self.alive, len(self.alive) - self._dead)

    def forget_derived(self) -> None:
        """Frees what questions have worked out about files. The graph follows, since the version changes."""
        for file in self.files:
            file.forget_derived()
        _recent_symbols.cache_clear()
        self._definitions = {}
        self.version += 1

    def file(self, position: int) -> File:
        """The file that a chunk is in."""
        return self.files[self.file_of.item(position)]

    def shape(self, position: int) -> Shape:
        """A chunk's lines, marks and place within its symbol."""
        return Shape(*self.shapes[position].tolist())

    def symbol(self, position: int) -> str:
        """A chunk's qualified symbol, such as `Session.rotate`."""
        file = self.files[self.file_of.item(position)]
        return file.symbols[position - file.first]

    def is_dream(self, position: int) -> bool:
        """Whether a chunk is marked as a dream, or lies in a vault of dreams."""
        return bool(self.marks.item(position) & DREAM) or self.file(position).source.dream

    def symbol_ids(self, positions: Positions) -> Positions:
        """A number for each chunk's file and qualified symbol: the position of the first chunk that has both."""
        return positions - self.shapes[positions, -1]

    def name(self, position: int) -> str:
        """The last part of a chunk's symbol."""
        is_heading = self.file(position).has_headings
        return self.symbol(position).rpartition(" > " if is_heading else ".")[2]

    def place(self, position: int) -> tuple[str, str, int]:
        """A chunk's key for breaking ties. Positions will not do: they depend on the order of past edits."""
        file = self.files[self.file_of.item(position)]
        return file.path, file.source.name, position - file.first

    def definitions(self, name: str) -> dict[File, list[int]]:
        """The chunks that define `name`, by file in the order of their paths. A field's name needs `FIELD_MARK`."""
        if name not in self._definitions:
            if len(self._definitions) > _MOST_REMEMBERED:
                self._definitions.clear()
            found: dict[File, list[int]] = {}
            for position in self.lexicon.holding(name_key(schema.DEFINED, name)):
                found.setdefault(self.files[self.file_of.item(position)], []).append(position)
            self._definitions[name] = dict(sorted(found.items(), key=_by_path)) if len(found) > 1 else found
        return self._definitions[name]

    def defining(self, name: str) -> list[File]:
        """The files that define `name`. Those that have it as a field count only if there are no others."""
        return list(self.definitions(name) or self.definitions(FIELD_MARK + name))

    def count_definitions(self, name: str) -> int:
        """How many chunks define `name`, without reading which."""
        return self.lexicon.count(name_key(schema.DEFINED, name))

    def spellings(self, name: str) -> Iterable[str]:
        """The defined names that equal `name` but for letter case."""
        lowered = name.lower()
        found = set(filter(self.count_definitions, {lowered, name.upper()}))
        mixed_case = name_key(schema.DEFINED_IN_MIXED_CASE, lowered)
        if count := self.lexicon.count(mixed_case):
            is_as_written = name not in found and count == self.count_definitions(name)
            found |= {name} if is_as_written else self._spellings_in(set(self.lexicon.holding(mixed_case)), lowered)
        return sorted(found) or ([name] if self.count_definitions(FIELD_MARK + name) else [])

    def _spellings_in(self, chunks: set[int], lowered: str) -> set[str]:
        """How some chunks spell a name that each defines. One file is read for each spelling."""
        found: set[str] = set()
        while chunks:
            file = self.file(min(chunks, key=self.place))
            names = file.stored.defines.replace("\n", "\t").split("\t")
            for name in {each for each in names if each.lower() == lowered} - found:
                found.add(name)
                chunks.difference_update(self.lexicon.holding(name_key(schema.DEFINED, name)))
            chunks.difference_update(file.positions)
        return found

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
            found.update(zip(by_id.values(), source.reader.chunks(list(by_id), *fields), strict=True))
        return found

    def texts(self, positions: Iterable[int]) -> dict[int, str]:
        """The text of each of some live chunks. Those of one vault stay in their order."""
        return {position: text for position, (text,) in self.fetch(positions, "text").items()}

    def text_of(self, file: File) -> str:
        """A small file's text, less some blank lines."""
        return "\n".join(self.texts(file.positions).values())

    def order(self, positions: Positions, scores: Scores) -> Positions:
        """The indexes that put some chunks in order, best first. Ties go by `place`."""
        return np.lexsort((positions, self._file_ranks.take(self.file_of.take(positions)), -scores))

    def best(self, positions: Positions, scores: Scores, count: int) -> Positions:
        """The `count` positions with the highest scores."""
        if len(positions) <= count:
            return positions
        groups = min(len(scores), 8 * count)  # their peaks give nearly the same bar as all scores, and never a higher
        peaks = scores[: len(scores) - len(scores) % groups].reshape(-1, groups).max(axis=0)
        leading = (scores >= np.partition(peaks, -count)[-count]).nonzero()[0]
        return positions[leading[self.order(positions[leading], scores[leading])[:count]]]

    def _rank_files(self) -> None:
        """Numbers the files in the order of their paths. One that was merely edited keeps its number."""
        kept = len(self._file_ranks) if self._ranked_layout == self.layout else 0
        names = [(file.path, file.source.name) for file in self.files[kept:]]
        if not kept:
            self._ranked_layout, self._ranks = self.layout, {name: rank for rank, name in enumerate(sorted(names))}
        self._file_ranks = np.concatenate((self._file_ranks[:kept], np.fromiter(map(self._ranks.get, names), np.intp)))

    def _clear(self) -> None:
        self.layout += 1
        self._dead = 0
        """How many chunks have left their index since loading."""
        self.files: list[File] = []
        # One entry for each chunk:
        self.shapes = np.zeros((0, _FIELDS), np.int32)
        self.traits = np.zeros(0, _TRAITS)
        self.file_of = np.zeros(0, np.intp)
        self.alive = np.zeros(0, bool)
        self.is_ground = np.zeros(0, bool)
        """Whether it is alive, and no dream."""
        self.length = np.zeros(0, np.float32)
        self.running_length = np.zeros(1, np.intp)
        self.first_line = np.zeros(0, np.intp)
        """Where the chunk begins in `line_kinds`, which has an entry for each line."""
        self.line_kinds = np.zeros(0, np.uint8)
        # One entry for each file:
        self.file_alive = np.zeros(0, bool)
        self.file_length = np.zeros(0)
        self.file_words = np.zeros((0, _PATH_WORDS), np.uint32)
        self.file_first = self.file_chunks = np.zeros(0, np.intp)
        self.file_role = self.file_tier = self.file_source = self.file_imports = np.zeros(0, np.intp)
        self._file_ranks = np.zeros(0, np.intp)
        self._modules: dict[tuple[str, ...], list[File]] = {}
        for source in self.sources:
            source.state, source.last_file, source.files, source.parts = ("", 0), 0, {}, []
            source.spans = source.spans[:0]

    def _catch_up(self, source: Source) -> None:
        had_files = bool(source.files)
        shapes, traits, line_kinds = bytearray(), bytearray(), bytearray()
        added, first_lines, position = [], [], len(self.alive)
        for stored in source.reader.files_after(source.last_file):
            old = source.files.get(stored.path)
            if not old or old.stored.role != stored.role or bool(old.stored.chunks) != bool(stored.chunks):
                self.layout += 1
            if old:
                self._remove(old)
            first_lines.append(len(self.line_kinds) + len(line_kinds))
            shapes += stored.shapes
            traits += stored.traits
            line_kinds += stored.line_kinds
            stored = stored._replace(shapes=b"", traits=b"", line_kinds=b"")  # so that they are not held twice
            source.files[stored.path] = File(source, stored, len(self.files) + len(added), position)
            added.append(source.files[stored.path])
            position += stored.chunks
        if had_files and len(source.files) != source.reader.file_count():
            self.layout += 1
            remaining_ids = source.reader.file_ids()
            for file in [file for file in source.files.values() if file.stored.id not in remaining_ids]:
                self._remove(file)
        if added:
            self._append(added, first_lines, np.frombuffer(shapes, np.int32).reshape(-1, _FIELDS))
            self.traits = _extended(self.traits, np.frombuffer(traits, _TRAITS))
            self.line_kinds = _extended(self.line_kinds, np.frombuffer(line_kinds, np.uint8))

    def _remove(self, file: File) -> None:
        del file.source.files[file.path]
        for ending in _module_endings(file) if file.alive else ():
            self._modules[ending].remove(file)
        file.alive = self.file_alive[file.number] = False
        self.alive[file.first : file.positions.stop] = self.is_ground[file.first : file.positions.stop] = False
        self._dead += len(file.positions)

    def _append(self, files: list[File], first_lines: list[int], shapes: NDArray[np.int32]) -> None:
        """Extends the arrays by some files of one source. `first_lines` has their places in `line_kinds`."""
        source, rows = files[0].source, [file.stored for file in files]
        counts = [stored.chunks for stored in rows]
        owners = np.arange(len(files)).repeat(counts)
        alive = np.array([file.alive for file in files])
        spans = [(file.stored.first_chunk, file.stored.chunks, file.first) for file in files if file.positions]
        source.spans = _extended(source.spans, np.array(spans, np.intp).reshape(-1, 3))
        source.last_file = rows[-1].id
        self.shapes = _extended(self.shapes, shapes)
        self.file_of = _extended(self.file_of, owners + len(self.files))
        self.alive = _extended(self.alive, alive[owners])
        self.is_ground = _extended(self.is_ground, alive[owners] & (shapes[:, 3] & DREAM == 0))
        self.length = _extended(self.length, shapes[:, 2].astype(np.float32))
        self.running_length = _extended(self.running_length, self.running_length[-1] + shapes[:, 2].cumsum())
        self.first_line = _extended(self.first_line, np.array(first_lines, np.int32)[owners] + shapes[:, 0] - 1)
        self.file_alive = _extended(self.file_alive, alive)
        self.file_length = _extended(self.file_length, np.bincount(owners, shapes[:, 2], len(files)).astype(float))
        path_words = np.frombuffer(b"".join([stored.path_words for stored in rows]), np.uint32)
        self.file_words = _extended(self.file_words, path_words.reshape(-1, _PATH_WORDS))
        self.file_first = _extended(self.file_first, [file.first for file in files])
        self.file_chunks = _extended(self.file_chunks, counts)
        self.file_role = _extended(self.file_role, [stored.role for stored in rows])
        self.file_tier = _extended(self.file_tier, [stored.tier for stored in rows])
        self.file_source = _extended(self.file_source, [self.sources.index(source)] * len(rows))
        self.file_imports = _extended(self.file_imports, [stored.imports.count("\n") for stored in rows])
        self.files += files
        for file in files:
            for ending in _module_endings(file) if file.alive else ():
                self._modules.setdefault(ending, []).append(file)


@dataclass(frozen=True, slots=True)
class Scope:
    """The vaults, paths, tiers and dreams that a request may search."""

    vaults: Sequence[str] = ()
    """Empty means all, and so for `paths`."""
    paths: Sequence[str] = ()
    """Globs. One that starts with `!` leaves files out."""
    dreams: bool = False
    private: bool = False
    without: Collection[tuple[str, str]] = ()
    """Files to leave out, each as its vault and path."""

    def path_filter(self) -> Callable[[str], bool] | None:
        """The test of whether `paths` admit a path. None if they admit all."""
        if not self.paths:
            return None
        kept = compile_globs([glob for glob in self.paths if not glob.startswith("!")] or ["**"])
        left_out = compile_globs(glob[1:] for glob in self.paths if glob.startswith("!"))
        return lambda path: kept(path) and not left_out(path)

    def files(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each file of the corpus, whether it is in scope."""
        shown = corpus.file_alive & (corpus.file_tier <= int(strictest_shown(self.private)))
        for number, source in enumerate(corpus.sources):
            if (self.vaults and source.name not in self.vaults) or (source.dream and not self.dreams):
                shown &= corpus.file_source != number
            for vault, path in self.without:
                if vault == source.name and path in source.files:
                    shown[source.files[path].number] = False
        if in_paths := self.path_filter():
            shown &= np.array([in_paths(file.path) for file in corpus.files], bool)
        return shown

    def listed(self, corpus: Corpus) -> list[File]:
        """The files in scope."""
        return list(compress(corpus.files, self.files(corpus).tolist()))

    def chunks(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each chunk of the corpus, whether it is in scope."""
        files = self.files(corpus)
        shown = corpus.alive if self.dreams else corpus.is_ground
        return shown if (files == corpus.file_alive).all() else shown & files.take(corpus.file_of)


@lru_cache(_RECENT_FILES)
def _recent_symbols(stored: str) -> list[str]:
    """Splitting is quick, and the symbols of every file that was ever ranked would outweigh the stored rows."""
    return stored.split("\n")


def _module_of(path: str) -> list[str]:
    parts = path.lower().split("/")
    parts[-1] = parts[-1].rpartition(".")[0] or parts[-1]
    return parts[:-1] if len(parts) > 1 and parts[-1] in schema.FOLDER_MODULES else parts


def _extended(array: np.ndarray, more: np.ndarray | list[int]) -> np.ndarray:
    """`array` and then `more`. It leaves room behind them, so that the next edit need not copy a large array."""
    if not len(array):
        return np.asarray(more)
    room, length = array.base, len(array) + len(more)
    if not isinstance(room, np.ndarray) or room.ndim != array.ndim or len(room) < length:
        room = np.empty((length + length // 4, *array.shape[1:]), array.dtype)
        room[: len(array)] = array
    room[len(array) : length] = more
    return room[:length]


def _by_path(entry: tuple[File, object]) -> tuple[str, str]:
    return entry[0].path, entry[0].source.name


def _module_endings(file: File) -> list[tuple[str, ...]]:
    module = tuple(_module_of(file.path))
    endings: list[tuple[str, ...]] = [module[-1:], module[-2:]] if len(module) > 1 else [module]
    if file.family == "go":
        endings.append((file.folder.lower().rpartition("/")[2], ""))
    return endings
