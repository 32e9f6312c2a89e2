"""Makes the reply to `fold` out of a file's ridge or a folder's map."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from pydantic import BaseModel

from ...vaults.index.schema import Mark, Role
from ..answers.pointers import CitedMemory, memory_lines
from ..indexing.large_files import LARGE_FILE_BYTES
from ..parsing.outline import Outline, Symbol
from ..perimeter.release import WITHHELD_NAME, Released
from ..reply import Reply, note_lines
from ..retrieval.corpus import Corpus, File
from ..retrieval.matches import Matches
from ..retrieval.question import read_question
from ..retrieval.ranking import Searcher
from ..text.display import one_line
from ..text.tokens import count_tokens
from .file import Ridge, fold_outline, measured_ridge
from .folder import Overview, fold_folder

_ROLE_WEIGHTS = {Role.SOURCE: 1.0, Role.PROSE: 0.3, Role.EXAMPLE: 0.2, Role.TEST: 0.1}
_OTHER_WEIGHT = 0.02
_OVERVIEW_SHARE = 0.65
_LEAST_FOR_OVERVIEW = 100
_REMEMBERED_CHARS = 10_000_000
_ONE_SCOPE_PER_FOLDER = frozenset({"go", "java", "kotlin", "scala", "csharp", "swift", "php"})


class FoldedSymbol(BaseModel):
    """A definition that a ridge shows."""

    name: str
    qualified: str
    kind: str
    start: int
    end: int


class FoldReply(Reply):
    """The reply to `fold`: a file's ridge or a folder's map. `Ridge` explains the fields."""

    vault: str
    path: str
    text: str
    ratio: float
    tokens: int
    source_tokens: int
    symbols: list[FoldedSymbol]
    omitted: int
    memories: list[CitedMemory] | None = None
    notes: list[str]

    def as_text(self) -> str:
        """The folded text, then the notes."""
        return "\n".join(filter(None, [self.text, *memory_lines(self.memories), *note_lines(self.notes)]))


def showable_outline(released: Released) -> tuple[Outline, str]:
    """A file's outline with its dreams labelled, and its text without the lines that an excerpt must not show."""
    document = released.document
    outline, text = document.outline, document.text
    if document.dreams:
        outline = replace(outline, symbols=[_label_dream(symbol, document.dreams) for symbol in outline.symbols])
    if not outline.symbols and (released.injections or document.dreams):
        lines = text.split("\n")
        hidden = list(document.dreams)
        if released.injections:
            hidden.append((1, len(lines)))
        for first, last in hidden:
            lines[first - 1 : last] = [WITHHELD_NAME] + [""] * (last - first)
        text = "\n".join(lines)
    return outline, text


def fold_file(vault: str, path: str, released: Released, tokens: int | None, focus: str) -> FoldReply:
    """Folds one file, and warns if some of its lines may address a model."""
    reply = _reply(vault, path, _fold_once(released, tokens, focus).ridge)
    if released.injections:
        reply.notes.append("[injection]: some lines may address a model; read shows them as quoted data")
    return reply


class _Folded(NamedTuple):
    source: Released
    """While it is kept here, no other object can have its `id`."""
    ridge: Ridge


@cached(
    LRUCache(_REMEMBERED_CHARS, getsizeof=lambda folded: max(len(folded.source.document.text), LARGE_FILE_BYTES)),
    key=lambda released, tokens, focus: (id(released), tokens, focus),
    lock=threading.Lock(),
)
def _fold_once(released: Released, tokens: int | None, focus: str) -> _Folded:
    """Folds a file, or recalls the result: a large file is opened as the same object until it changes."""
    return _Folded(released, fold_outline(*showable_outline(released), tokens=tokens, focus=focus))


def fold_files(
    searcher: Searcher,
    folder: tuple[str, str],
    files: list[File],
    outline_of: Callable[[str], tuple[Outline, str] | None],
    tokens: int,
    focus: str,
) -> FoldReply:
    """Maps some files of one vault. `folder` is that vault's name and their folder."""
    users = [file for file in files[0].source.files.values() if file.alive] if files else []
    neighbours = _used_without_import(searcher.corpus, users)
    edges = [
        (user.path, used.path, _role_weight(user))
        for user in sorted(users, key=lambda file: file.path)
        for used in dict.fromkeys([*searcher.graph.imports(user), *neighbours.get(user, ())])
    ]
    focus_scores = {}
    if focus:
        scores = Matches(searcher.corpus, read_question(focus)).file_scores
        focus_scores = {file.path: float(scores[file.number]) * _role_weight(file) for file in files}
    overview = Overview(searcher.corpus, "" if folder[1] == "." else f"{folder[1]}/", files)
    opening = "" if focus or tokens < _LEAST_FOR_OVERVIEW else overview.text(int(tokens * _OVERVIEW_SHARE))
    opening += "\nmain files:\n" if opening else ""
    ridge = fold_folder(
        sorted(file.path for file in files),
        edges,
        outline_of,
        tokens=tokens - count_tokens(opening),
        focus_scores=focus_scores,
        weights={file.path: _role_weight(file) * _substance(searcher.corpus, file) for file in files},
        part_of=overview.part_of,
    )
    return _reply(
        *folder, measured_ridge(opening + ridge.text, ridge.symbols, ridge.omitted, ridge.source_tokens, ridge.notes)
    )


def _substance(corpus: Corpus, file: File) -> float:
    """How much a file has to show. Much-used files often have little: icons, constants, a barrel of exports."""
    if not file.stored.defines.strip() or "/." in f"/{file.path}":
        return 0.1
    chunks = slice(file.first, file.positions.stop)
    types = np.count_nonzero(corpus.marks[chunks] & int(Mark.CLASS))
    return float(1 + corpus.traits["branches"][chunks].sum() + 2 * types) ** 0.5


def _used_without_import(corpus: Corpus, files: list[File]) -> dict[File, list[File]]:
    """The files that each file uses without importing them.

    In some languages the files of a folder see each other. A name that only one of them defines leads there.
    """
    packages = defaultdict(list)
    for file in sorted(files, key=lambda file: file.path):
        if file.stored.kind in _ONE_SCOPE_PER_FOLDER:
            packages[file.path.rpartition("/")[0], file.stored.kind].append(file)
    used = {}
    for package in packages.values():
        definers = defaultdict(list)
        for file in package:
            for name, positions in file.defines.items():
                if file.stored.role != Role.TEST and any(corpus.symbol(at) == name for at in positions):
                    definers[name].append(file)
        for file in package:
            rows = corpus.fetch(file.positions, "mentions").values()
            names = sorted({name for (mentions,) in rows for name in mentions.split()})
            used[file] = [definers[name][0] for name in names if len(definers.get(name, ())) == 1]
    return used


def _label_dream(symbol: Symbol, dreams: Iterable[tuple[int, int]]) -> Symbol:
    if any(first <= symbol.line <= last for first, last in dreams):
        return symbol._replace(signature=f"{symbol.signature or symbol.name} [dream]")
    return symbol


def _role_weight(file: File) -> float:
    return _ROLE_WEIGHTS.get(Role(file.stored.role), _OTHER_WEIGHT)


def _reply(vault: str, path: str, ridge: Ridge) -> FoldReply:
    symbols = [FoldedSymbol.model_validate(symbol, from_attributes=True) for symbol in ridge.symbols]
    return FoldReply(
        vault=vault,
        path=path,
        text=ridge.text,
        ratio=round(ridge.ratio, 4),
        tokens=ridge.tokens,
        source_tokens=ridge.source_tokens,
        symbols=symbols,
        omitted=ridge.omitted,
        notes=[one_line(note) for note in ridge.notes],
    )
