"""The tables of an index, and the records that go into them.

An index is disposable: a change to its layout, or to what parsing or the normaliser produce, takes a new `FORMAT`,
and the old file is evicted rather than migrated.
"""

import marshal
import struct
import zlib
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import NamedTuple

FORMAT = 8

TABLES = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, digest BLOB NOT NULL,
    size INTEGER NOT NULL, skipped TEXT NOT NULL, problem TEXT NOT NULL, kind TEXT NOT NULL, tier INTEGER NOT NULL,
    role INTEGER NOT NULL, first_chunk INTEGER NOT NULL, chunks INTEGER NOT NULL,
    shapes BLOB NOT NULL, traits BLOB NOT NULL, line_kinds BLOB NOT NULL, path_words BLOB NOT NULL,
    symbols TEXT NOT NULL, packed_defines BLOB NOT NULL, imports TEXT NOT NULL, checksum INTEGER NOT NULL
);
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL,
    mentions TEXT NOT NULL, receivers TEXT NOT NULL, text TEXT NOT NULL, names TEXT NOT NULL
);
CREATE TABLE large_files (path TEXT PRIMARY KEY, checksum INTEGER NOT NULL, parsed BLOB NOT NULL);
CREATE TABLE file_uses (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, uses TEXT NOT NULL);
CREATE VIRTUAL TABLE search USING fts5(name, scope, path, body, columnsize=0, detail=none, tokenize=ascii);
CREATE TABLE segments (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL);
CREATE TABLE directories (
    id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL,
    chunk_ids BLOB NOT NULL, keys BLOB NOT NULL, offsets BLOB NOT NULL, counts BLOB NOT NULL
);
CREATE TABLE postings (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
INSERT INTO search (search, rank) VALUES ('hashsize', 8000000), ('automerge', 8);
INSERT INTO meta VALUES
    ('epoch', lower(hex(randomblob(8)))), ('generation', 0), ('next_chunk', 1), ('complete', 0), ('forced', 0);
"""
"""FTS5 keeps no positions, so it takes single terms and no phrases. Its `bm25()` counts them in the stored text.

It makes one segment for each transaction, and merges eight: its defaults write each term about twice as often.
"""

CHUNK_COLUMNS = ("mentions", "receivers", "text", "names")
SEARCHED_COLUMNS = ("name", "scope", "path", "body")
COLUMN_WEIGHTS = (3, 1, 1, 1)
"""What one use of a term in each searched column counts for."""

MENTIONED, DEFINED, DEFINED_IN_MIXED_CASE = "@", "=", "~"
"""What stands before a name in the segments, to tell it from a term. The last goes with the name in lower case."""

WITH_HEADINGS = ("markdown", "rst")
"""The kinds of file whose symbols are headings, and so no names of code."""
FOLDER_MODULES = frozenset({"__init__", "index", "mod", "lib", "init"})
"""A file of such a name stands for its folder."""

FIELD_MARK = "\x01"
"""Stands before the name of a field or a key among a chunk's definitions."""


def name_key(prefix: str, name: str) -> str:
    """A name as the segments know it."""
    return prefix + "%20".join(name.split())


def name_id(name: str) -> int:
    """A number for a name, by which a mention is matched with the few chunks that are candidates."""
    return zlib.crc32(name.encode())


def checksum(*values: int | str | bytes | bytearray) -> int:
    """The checksum of a row's values. SQLite notices damage to its own structures, but not to a value."""
    return zlib.crc32(marshal.dumps(values, 2))  # later versions spell equal values in more than one way


class Role(IntEnum):
    """What a file is for, which says how likely it is to be the answer."""

    SOURCE = 0
    TEST = 1
    PROSE = 2
    EXAMPLE = 3
    DATA = 4
    HISTORY = 5
    DERIVED = 6
    """Vendored, generated or translated."""


class Mark(IntFlag):
    """The yes-or-no facts about a chunk."""

    DREAM = 1
    INJECTION = 2
    FUNCTION = 4
    CLASS = 8
    OPENING = 16
    """The chunk holds the line that names its symbol."""
    PAGE = 32
    SUPERSEDING = 64
    """The chunk opens a note that speaks of superseding, as a decision record may."""


class LineKind(IntEnum):
    """What a line is for, which says how likely it is to be the one that is wanted."""

    EMPTY = 0
    """It has no terms: it is blank, or only closes a block."""
    PLAIN = 1
    COMMENT = 2
    """A docstring's lines too."""
    IMPORT = 3
    HEADER = 4
    """A definition's decorators, name and parameters."""
    BRANCH = 5
    EXIT = 6
    """It returns or raises."""


class Shape(NamedTuple):
    """A chunk's numbers. A file's shapes are one blob of 32-bit integers, so a large index loads in milliseconds."""

    start: int
    end: int
    length: int
    """How many terms the four columns hold."""
    marks: int
    whole_start: int
    """The lines of the chunk's symbol, or its own where it has none."""
    whole_end: int
    name_line: int
    whole_before: int
    """How many chunks of the symbol come before this one, and after it."""
    whole_after: int
    owner_before: int
    """The same for the symbol around that one."""
    owner_after: int
    symbol_before: int
    """How far back the file's first chunk with the same qualified name is."""


NAME_WORDS, CLASS_WORDS, FILE_WORDS, FOLDER_WORDS = 5, 3, 4, 2
"""How many words of each kind of name are kept, as numbers. See `name_codes` in `layers/text/terms.py`."""

TRAITS = {
    "code_lines": "I",  # these two are sets of bits, of which the lowest is the chunk's first line
    "header_lines": "I",
    "name_id": "I",  # the `name_id` by which a mention reaches it, or 0
    "name_words": f"{NAME_WORDS}I",
    "class_words": f"{CLASS_WORDS}I",
    "code_terms": "B",  # how many terms the lines of code have, up to 255
    "branches": "B",  # the rest count lines
    "comments": "B",
    "filled": "B",
}
"""What the signals need of a chunk, whatever the query, each with its form for `struct` and numpy."""
PACKED_TRAITS = struct.Struct("=" + "".join(TRAITS.values()))


class ChunkColumns(NamedTuple):
    """The stored fields of a file's chunks, each with an entry for every chunk."""

    mentions: Sequence[str] = ()
    """The names that the chunk uses, between spaces."""
    receivers: Sequence[str] = ()
    """For each mention: the first letter of its kind, then what stood before its dot."""
    text: Sequence[str] = ()
    """The lines themselves, redacted."""
    names: Sequence[str] = ()
    """The `name_key` of each name that the chunk mentions or defines, between spaces."""
    name: Sequence[str] = ()
    scope: Sequence[str] = ()
    path: Sequence[str] = ()
    body: Sequence[str] = ()
    """With the three above, the terms that FTS5 indexes. The body's stand on their lines."""


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> str:
    return zlib.decompress(packed).decode() if packed else ""


class StoredFile(NamedTuple):
    """What searching needs of a file. All but the first two are under its row's checksum."""

    id: int
    stamp: str
    path: str
    kind: str
    tier: int
    role: int
    first_chunk: int
    chunks: int
    shapes: bytes
    traits: bytes
    line_kinds: bytes
    path_words: bytes
    symbols: str
    packed_defines: bytes
    imports: str

    @property
    def defines(self) -> str:
        """A line for each chunk: the names that it defines, between tabs. See `FIELD_MARK`."""
        return _unpacked(self.packed_defines)


class FileRecord(NamedTuple):
    """All that the index keeps of one file."""

    path: str
    stamp: str
    """Changes whenever the file or its rules do. Empty if the file was too new for that to be certain."""
    digest: bytes = b""
    size: int = 0
    skipped: str = ""
    """Why the file has no chunks. It is listed all the same, so that it is not read again."""
    problem: str = ""
    """Why the file is indexed as plain lines."""
    kind: str = ""
    tier: int = 0
    role: int = 0
    shapes: bytes = b""
    traits: bytes = b""
    line_kinds: bytes = b""
    """A `LineKind` for each line."""
    path_words: bytes = bytes(4 * (FILE_WORDS + FOLDER_WORDS))
    """The words of its name, and then of its folder's."""
    symbols: str = ""
    """A line for each chunk: its qualified name."""
    packed_defines: bytes = b""
    """`StoredFile.defines`, compressed: it is seldom read, and would else fill the memory."""
    imports: str = ""
    """A line for each import: the module, then the names taken from it, between tabs.

    Then a line for each alias, which starts with a tab: the alias, its module, and the name that it stands for.
    """
    chunks: int = 0
    columns: ChunkColumns = ChunkColumns()
    uses: str = ""
    """What `impact` needs of a file of code. It is not loaded for searching."""
    parsed: bytes = b""
    """For a large file, its whole text and outline, as `Released.stored` packs them."""
