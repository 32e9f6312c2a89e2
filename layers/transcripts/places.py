"""Says where an agent's work is: the symbols that it edited, and those that its reads and words homed in on."""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document, Symbol
from .events import LINE_NUMBER, FileEdit, FileRead, resolve_path

_MOST_FILES, _MOST_MARKS, _MOST_PARTS, _MOST_NAMES, _RECENT_READS = 200, 20, 8, 60, 4
_FEW_FILES, _MOST_DEFINED, _OUTPUT_CHARS = 8, 1000, 20_000
_FAINTEST = 0.15
"""A file with less than this share of the first one's weight was only passed through."""
_FADING = 0.9
"""What is left of a file's weight after each later look or remark."""
_NAME = re.compile(r"[A-Za-z_$][\w$]{2,}")
_AS_CODE = re.compile(
    r"`[^`\n]{1,200}+`|\b(?:\w++(?:\(|\.\w\w++|(?= (?:method|function|class)))|[^\W_]*+_\w++|[A-Za-z][a-z]++[A-Z]\w++)"
)
_DEFINED = re.compile(
    r"\b(?:def|class|func|fn|function|fun|struct|interface|trait|type|const|module|void) (?:\([^)\n]*\) )?(\w{3,})"
)
_FILE_NAME = re.compile(r"(?<![\w./-])[\w/-]*+(?:\.[\w/-]*+){0,8}?\.[A-Za-z]\w{0,5}+(?![\w/]|\.\w)")
_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]*+/)++[\w.-]++|\b__init__\.py")
_HIT = re.compile(r"^([\w./@+-]+\.[A-Za-z]\w{0,5}):(\d+):(.*)", re.MULTILINE)
_HIT_IN_ONE_FILE = re.compile(r"^(\d+)[:-]", re.MULTILINE)
_CITED_LINE = re.compile(r"(?:\b[Ll]ines? |\.[a-z]{1,4}:)(\d{1,6})\b")
_TELLING_CHARS, _CITED_LINES = 12, 4


class Place(NamedTuple):
    """A file that the agent looked at, with what tells where in it."""

    path: str
    weight: float
    parts: tuple[tuple[str, ...], ...]
    """Some lines of each part that it asked for or cited, the latest first. Their numbers may have moved since."""
    names: tuple[str, ...]
    """The code that it spoke of or searched for while it had this file before it, the weightiest first."""


@dataclass
class _Looks:
    weight: float = 0
    parts: deque[tuple[str, ...]] = field(default_factory=lambda: deque(maxlen=_MOST_PARTS))
    defined: set[str] = field(default_factory=set)
    names: dict[str, float] = field(default_factory=dict)


class Attention:
    """Follows which files hold an agent's attention, in bounded memory. What is recent weighs most."""

    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._last_output = ""
        self._files: dict[str, _Looks] = {}
        self._reads: deque[FileRead] = deque(maxlen=_RECENT_READS)

    def read(self, event: FileRead) -> None:
        """Notes a read. One of a chosen part says more than one of a whole file."""
        looks = self._look_at(event.path, 1.5 if event.line else 1)
        self._reads.append(event)
        looks.defined = set(list(looks.defined)[:_MOST_DEFINED] + _DEFINED.findall(event.text)[:_MOST_DEFINED])
        if event.line:
            lines = _telling_lines(LINE_NUMBER.sub("", event.text[:_OUTPUT_CHARS]))
            looks.parts.appendleft(tuple(lines[:: 1 + len(lines) // _MOST_MARKS]))

    def searched(self, path: str, pattern: str) -> None:
        """Notes a search, if it was in one file."""
        if os.path.splitext(path)[1]:
            self._note_names(self._look_at(path, 0.7), _NAME.findall(pattern))
            if _HIT_IN_ONE_FILE.match(self._last_output):
                self._reads.append(FileRead("", 0, path, _HIT_IN_ONE_FILE.sub("\\1\t", self._last_output)))

    def saw(self, output: str, folder: str) -> None:
        """Notes the hits in any tool's output that has the form of grep's, if they are in a few files."""
        self._last_output = output[:_OUTPUT_CHARS]
        hits: dict[str, list[str]] = {}
        for path, number, text in _HIT.findall(self._last_output):
            hits.setdefault(resolve_path(folder, path), []).append(f"{number}\t{text}")
        for path, lines in hits.items() if len(hits) <= _FEW_FILES else ():
            looks, text = self._files.setdefault(path, _Looks()), "\n".join(lines)
            looks.weight += 0.6 / len(hits)
            looks.defined.update(_DEFINED.findall(text) if len(looks.defined) < _MOST_DEFINED else ())
            if len(hits) == 1 and len(lines) <= 2:
                looks.parts.extendleft((line,) for line in _telling_lines(LINE_NUMBER.sub("", text))[::-1])
        self._forget_the_oldest()

    def spoke(self, text: str) -> None:
        """Notes the files, and the code in them, that the agent names."""
        files = {name.lstrip("./") for name in _FILE_NAME.findall(text)}
        names = Counter(_NAME.findall(" ".join(_AS_CODE.findall(_PATH.sub("", text)))))
        latest = self._reads[-1].path if self._reads else ""
        for name in sorted(name for name in files if "/" in name)[:_FEW_FILES]:
            if not any(path.endswith(f"/{name}") for path in self._files):
                self._files[resolve_path(self._cwd, name)] = _Looks(-0.5)  # it may only mean to look there
        self._forget_the_oldest()
        endings = tuple(f"/{name}" for name in files)
        for path, looks in self._files.items() if names or files else ():
            named = f"/{path}".endswith(endings)
            own = looks.defined.intersection(names)
            looks.weight = looks.weight * _FADING + named + 0.5 * min(len(own), 2)
            self._note_names(looks, list(names) if named or path == latest else sorted(own))
        for number in _CITED_LINE.findall(text)[:2][::-1]:
            self._note_line(number, files)

    def places(self) -> tuple[Place, ...]:
        """The files, the weightiest first."""
        found = (
            Place(path, each.weight, tuple(each.parts), tuple(sorted(each.names, key=lambda name: -each.names[name])))
            for path, each in self._files.items()
        )
        return tuple(sorted(found, key=lambda place: -place.weight))

    def _note_line(self, number: str, files: set[str]) -> None:
        """Notes a line that the agent cites by its number: in the file that it names, else in the latest read."""
        named = [read for read in self._reads if os.path.basename(read.path) in map(os.path.basename, files)]
        for read in reversed(named or self._reads):
            if (lines := _lines_from(read, int(number))) and (looks := self._files.get(read.path)):
                looks.parts.appendleft(tuple(lines[:2]))
                looks.weight += 0.5
                return

    def _look_at(self, path: str, weight: float) -> _Looks:
        looks = self._files.pop(path, None) or _Looks()
        for other in self._files.values():
            other.weight *= _FADING
        looks.weight += weight
        self._files[path] = looks
        self._forget_the_oldest()
        return looks

    def _forget_the_oldest(self) -> None:
        while len(self._files) > _MOST_FILES:
            del self._files[next(iter(self._files))]

    @staticmethod
    def _note_names(looks: _Looks, names: Sequence[str]) -> None:
        if names:
            weights = {name: weight * _FADING for name, weight in looks.names.items()}
            weights |= {name: weights.get(name, 0) + 1 for name in names}
            looks.names = dict(Counter(weights).most_common(_MOST_NAMES))


def edited_targets(edits: Iterable[FileEdit], visible: VisibleFiles) -> list[str]:
    """What was edited, as `path#Symbol` or `path`, the latest first. Only files that are there and may be shown."""
    placed = [(path, edit) for edit in edits if (path := project_path(edit.path, visible))]
    visible.prepare(path for path, _ in placed)
    found: dict[str, None] = {}
    for path, edit in reversed(placed):
        if document := visible.view(path).document:
            symbols = [] if edit.whole else _edited_symbols(document, edit)
            found |= dict.fromkeys([f"{path}#{symbol.qualified}" for symbol in symbols] or [path])
    with_symbols = {target.partition("#")[0] for target in found if "#" in target}
    return [target for target in found if target not in with_symbols]


def studied_targets(places: Iterable[Place], visible: VisibleFiles, most_files: int) -> list[str]:
    """Where the agent had homed in, as `path#Symbol` or `path`, the weightiest first."""
    placed = [(path, place) for place in places if (path := project_path(place.path, visible))][: 2 * most_files]
    visible.prepare(path for path, _ in placed)
    shown = [(path, place, document) for path, place in placed if (document := visible.view(path).document)]
    shown = [each for each in shown if each[1].weight >= _FAINTEST * shown[0][1].weight]
    return [
        target
        for path, place, document in shown[:most_files]
        for target in [f"{path}#{symbol.qualified}" for symbol in _studied_symbols(document, place)] or [path]
    ]


def project_path(written: str, visible: VisibleFiles) -> str | None:
    """A transcript's path from the root, if it is a file of the project that is still there."""
    file = os.path.join(visible.root, written)
    return visible.relative(os.path.realpath(file)) if os.path.isfile(file) else None


def _edited_symbols(document: Document, edit: FileEdit) -> list[Symbol]:
    """Those around the changed lines. Later edits or a formatter may have changed them again, or taken them back."""
    old, new = edit.old.split("\n"), edit.new.split("\n")
    added, removed = _lines_only_in(new, old), _lines_only_in(old, new)
    for text, lines, changed in ((edit.new, new, added), (edit.old, old, removed)):
        if changed and document.text.count(text) == 1:
            first = document.text.count("\n", 0, document.text.index(text)) + 1
            telling = [at for at in changed if _NAME.search(lines[at])] or changed
            return list(dict.fromkeys(_symbols_at(document, (first + at for at in telling))))
    own = _telling_lines("\n".join(new[at] for at in added))[:_MOST_MARKS]
    around = _telling_lines("\n".join(line for at, line in enumerate(old) if at not in removed))
    near = next(_symbols_at(document, _numbers_of(document, around)), None)
    changes = [(at, lines[at]) for lines, changed in ((new, added), (old, removed)) for at in changed]
    defined = {name for _, line in changes for name in _DEFINED.findall(line)}
    named = [each for each in document.outline.symbols if each.name in defined]
    if named := [each for each in named if not each.depth or (near and each.scope in (near.scope, near.qualified))]:
        return named
    if near is None:
        left = list(_numbers_of(document, own))
        return list(_symbols_at(document, left))[:1] if 2 * len(left) > len(own) else []
    # What was added or removed no deeper than the head of a definition stood beside it, and not in it.
    depth = _indent(document.text.split("\n")[near.line - 1])
    is_beside = defined and any(_indent(line) <= depth for at, line in changes if at)
    return _enclosing(document, near) if is_beside else [near]


def _lines_only_in(lines: list[str], others: list[str]) -> list[int]:
    """Their positions. An edit may begin after a line's indentation, so that does not count."""
    known = {"", *map(str.strip, others)}
    return [at for at, line in enumerate(lines) if line.strip() not in known]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _enclosing(document: Document, member: Symbol) -> list[Symbol]:
    return [each for each in document.outline.symbols if each.qualified == member.scope][:1]


def _studied_symbols(document: Document, place: Place) -> list[Symbol]:
    """The two that were named most, the more so if they were read or their class was named too.

    One that was not named must have filled most of a part that was read. Else that part stands for its class.
    """
    rank = {name: 1 / (2 + position) for position, name in enumerate(place.names)}
    read: dict[Symbol, float] = {}
    for position, part in enumerate(place.parts):
        counts = Counter(_symbols_at(document, _numbers_of(document, part)))
        meant = [each for each in counts if each.name in rank or 2 * counts[each] > counts.total()]
        for symbol in meant or [whole for each, _ in counts.most_common(1) for whole in _enclosing(document, each)]:
            read.setdefault(symbol, 1 / (1 + position / 2))
    symbols = [each for each in document.outline.symbols if each.kind not in ("key", "field")]
    namesakes = Counter(symbol.name for symbol in symbols)

    def weight(symbol: Symbol) -> float:
        named = rank.get(symbol.name, 0) * (0.6 if symbol.kind == "class" else 1)
        if named and namesakes[symbol.name] > 1 and symbol not in read:
            named = min(named, rank.get(symbol.scope.rpartition(".")[2], 0))
        return named + (0.15 + named) * read.get(symbol, 0)

    best = sorted((each for each in symbols if weight(each) > 0.05), key=weight, reverse=True)[:2]
    if len(best) > 1 and best[1].scope == best[0].qualified and 2 * weight(best[1]) < weight(best[0]):
        return best[:1]  # the member was only mentioned in passing
    return [each for each in best if not any(other.scope == each.qualified for other in best)]


def _lines_from(read: FileRead, number: int) -> list[str]:
    """The first telling lines from this number on, if the read has it. Only some clients number what they show."""
    if LINE_NUMBER.match(read.text):
        found = re.search(rf"(?m)^ *{number}[→\t](?:.*\n?){{1,{_CITED_LINES}}}", read.text)
        return _telling_lines(LINE_NUMBER.sub("", found[0])) if found else []
    at = number - max(read.line, 1)
    return _telling_lines("\n".join(read.text.split("\n")[at : at + _CITED_LINES])) if at >= 0 else []


def _telling_lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if len(line) >= _TELLING_CHARS]


def _numbers_of(document: Document, lines: Iterable[str]) -> Iterator[int]:
    """Where those of the lines are that the file has just once."""
    for line in list(lines)[:_MOST_MARKS]:
        if document.text.count(line) == 1:
            yield document.text.count("\n", 0, document.text.index(line)) + 1


def _symbols_at(document: Document, numbers: Iterable[int]) -> Iterator[Symbol]:
    """The innermost definition around each line, but not one that is local to a function."""
    for number in numbers:
        around = [each for each in document.outline.symbols if each.lead <= number <= each.end and each.kind != "field"]
        if around:
            yield next((each for each in around if each.kind == "function"), around[-1])
