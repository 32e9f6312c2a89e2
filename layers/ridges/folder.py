"""Folds a folder into a map: an overview, then the files that the rest lean on, each with its main definitions.

The overview has the parts with their sizes and purposes, and where programs start. A purpose is in the project's own
words, from a manifest, a README or a package's comment. Failing those, it is what kind of files the part mostly holds.
"""

import json
import posixpath
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from ...vaults.index.schema import Mark, Role
from ..parsing.outline import Outline, Symbol
from ..retrieval.corpus import CLASS, Corpus, File
from ..retrieval.matches import Matches
from ..retrieval.question import read_question
from ..retrieval.ranking import Searcher
from ..text.display import counted, one_line
from ..text.tokens import count_tokens
from .file import FoldReply, definitions_of, fit_blocks, measured, prominence_levels, ridge_line

Edge = tuple[str, str, float]
"""A file, one that it uses, and how much that counts. Either may lie outside the map: use from elsewhere counts too."""
OutlineOf = Callable[[str], tuple[Outline, str] | None]
"""Gives a file's outline and text. It is asked only about the files that the map has room for."""

_DAMPING = 0.85
_ROUNDS = 30
_FEWEST_DEFINITIONS = 3
_TOKENS_PER_DEFINITION = 20
_LONGEST_SIGNATURE = 100
_OMISSION_TOKENS = 7
_FADING = 0.6
"""What a file counts for after each that was taken from its part, so that a map does not stay in one."""

_ROLE_WEIGHTS = {Role.SOURCE: 1.0, Role.PROSE: 0.3, Role.EXAMPLE: 0.2, Role.TEST: 0.1}
_OTHER_WEIGHT = 0.02
_OVERVIEW_SHARE = 0.65
_LEAST_FOR_OVERVIEW = 100

_MANIFEST = re.compile(
    r"(?:package|composer|deno)\.json|(?:pyproject|Cargo)\.toml|setup\.py|go\.mod|pom\.xml|build\.gradle(?:\.kts)?"
    r"|mix\.exs|pubspec\.yaml|Package\.swift|.+\.(?:gemspec|[cf]sproj)"
)
_STARTS_A_PROGRAM = re.compile(
    r"(?:(?:src|app|bin|public|cmd(?:/[^/]+)?)/)?"
    r"(?:(?:main|index|app|server|cli|Program|hooks\.server)\.(?!d\.|s?css|html)\w+|manage\.py|config\.ru|artisan)"
    r"|(?:.*/)?__main__\.py|(?:[^/]+/)?[aw]sgi\.py|bin/[^/]+"
)
_MARKUP = re.compile(r"<!--.*?-->|<h\d.*?</h\d>|<[^>]*>|!\[[^]]*\]\([^)]*\)|\]\([^)]*\)|[][*`]", re.DOTALL)
_SENTENCE = re.compile(r"^ {0,3}(?:> )?([^\W\d_](?:[^\n.]|\.(?=\S)|\n(?= ?\w))*)", re.MULTILINE)
_PACKAGE_COMMENT = re.compile(
    r'^// Package \w+ (.+(?:\n// .+)*)|\A(?:#.*\n)*\s*r?"""\s*([^"]+)|^//! (.+)', re.MULTILINE
)
_OPENS_A_PACKAGE = "__init__.py", "doc.go", "lib.rs", "mod.rs"
_ROLE_WORDS = {
    Role.TEST: "tests",
    Role.PROSE: "documentation",
    Role.EXAMPLE: "examples",
    Role.DATA: "settings and data",
    Role.HISTORY: "release notes",
    Role.DERIVED: "generated, vendored or translated",
}
_CHUNKS_READ = 12
_MOST_ENTRY_POINTS = 8
_DETAILS = ((110, 14), (70, 10), (45, 6), (30, 3), (0, 0))
"""Ever shorter forms: the characters of a purpose, and how many of a large part's contents are named."""
_LARGE_SHARE = 0.03
"""Of all source: a part with more has its contents named."""
_FLAT_SHARE = 0.2
"""Of all source: if more lies in the folder itself, those files are named as a part's are."""
_MAIN_IS_A_FUNCTION, _MAIN_IS_A_METHOD = {"c", "cpp", "go", "rust"}, {"java", "csharp", "kotlin", "scala"}
"""In these languages a `main` starts a program, whatever its file is called."""


def fold_files(
    searcher: Searcher, folder: str, files: list[File], outline_of: OutlineOf, tokens: int, focus: str
) -> FoldReply:
    """Maps some files of one vault. Their `folder` is empty or ends in a slash."""
    corpus = searcher.corpus
    users = [file for _, file in sorted(files[0].source.files.items()) if file.alive] if files else []
    edges = [(user.path, used.path, _role_weight(user)) for user, used in searcher.graph.file_edges(users)]
    focus_scores = {}
    if focus:
        scores = Matches(corpus, read_question(focus)).file_scores
        focus_scores = {file.path: float(scores[file.number]) * _role_weight(file) for file in files}
    weights = {file.path: _role_weight(file) * _substance(corpus, file) for file in files}
    overview = _Overview(corpus, folder, files)
    opening = "" if focus or tokens < _LEAST_FOR_OVERVIEW else overview.text(int(tokens * _OVERVIEW_SHARE))
    ranked = rank_files(dict(sorted(weights.items())), edges, focus_scores, overview.part_of)
    return fold_folder(ranked, outline_of, tokens, opening and f"{opening}\nmain files:\n")


def rank_files(
    weights: dict[str, float], edges: Iterable[Edge], focus: dict[str, float], part_of: Callable[[str], str] = str
) -> list[str]:
    """The paths of `weights` in order: by their scores for a `focus`, then by centrality times weight."""
    centrality = _centrality(weights, edges)
    worth = {path: round(centrality[path] ** 0.5 * weight, 9) for path, weight in weights.items()}
    taken: Counter[str] = Counter()
    for path in sorted(worth, key=lambda path: (-worth[path], path)):
        worth[path] *= _FADING ** min(taken[part := part_of(path)], 3)
        taken[part] += 1
    return sorted(worth, key=lambda path: (-focus.get(path, 0.0), -worth[path], path.count("/"), path))


def fold_folder(ranked: list[str], outline_of: OutlineOf, tokens: int, opening: str = "") -> FoldReply:
    """A map within `tokens`: the `opening`, then as many of the ranked files as fit, each with its main definitions."""
    if not ranked:
        return measured("", [], 0, 0, ["there are no files to map"])
    tokens -= count_tokens(opening)
    per_file = max(_FEWEST_DEFINITIONS, tokens // len(ranked) // _TOKENS_PER_DEFINITION)
    room = tokens - _OMISSION_TOKENS
    blocks: list[str] = []
    contents: list[tuple[list[Symbol], int]] = []
    notes = []
    for path in ranked:
        heading = one_line(path)
        cost = count_tokens(f"{heading}\n")
        if cost > room:
            if blocks:
                break
            continue
        room -= cost
        if (found := outline_of(path)) is None:
            notes.append(f"{heading} could not be read")
        outline, text = found or (Outline(), "")
        shown = []
        for symbol in _main_definitions(outline, per_file):
            if (cost := count_tokens(f"{_map_line(symbol)}\n")) <= room:
                shown.append(symbol)
                room -= cost
        shown.sort(key=lambda symbol: (symbol.start, symbol.depth))
        blocks.append("\n".join([heading, *map(_map_line, shown)]))
        contents.append((shown, count_tokens(text)))
    text, count = fit_blocks(dict(enumerate(blocks)), len(ranked), "file", tokens)
    symbols = [symbol for shown, _ in contents[:count] for symbol in shown]
    return measured(opening + text, symbols, len(ranked) - count, sum(size for _, size in contents[:count]), notes)


def _centrality(paths: Iterable[str], edges: Iterable[Edge]) -> dict[str, float]:
    """Each file's PageRank, up to a common factor. The one in networkx needs scipy, too heavy for this one use."""
    numbers = {path: number for number, path in enumerate(paths)}
    links = [
        (numbers.setdefault(user, len(numbers)), numbers.setdefault(used, len(numbers)), weight)
        for user, used, weight in edges
        if user != used and weight > 0
    ]
    rank = np.ones(len(numbers))
    if links:
        users, used, weights = map(np.array, zip(*links, strict=True))
        shares = weights / np.bincount(users, weights)[users]
        for _ in range(_ROUNDS):
            rank = 1 + _DAMPING * np.bincount(used, rank[users] * shares, len(numbers))
    return dict(zip(numbers, rank.tolist(), strict=True))


def _main_definitions(outline: Outline, count: int) -> list[Symbol]:
    """A file's most prominent definitions. Among equals the longest come first, and constants last."""
    symbols = _without_namespaces(definitions_of(outline))
    levels = dict(zip(symbols, prominence_levels(symbols), strict=True))
    symbols.sort(key=lambda symbol: (levels[symbol], symbol.kind == "value", symbol.start - symbol.end))
    return symbols[:count]


def _without_namespaces(symbols: list[Symbol]) -> list[Symbol]:
    """A module that only wraps others says the same in every file, so what it holds takes its place."""
    chosen: list[Symbol] = []
    dropped: list[int] = []
    for symbol, following in zip(symbols, [*symbols[1:], None], strict=False):
        dropped = [depth for depth in dropped if depth < symbol.depth]
        wraps = following and following.depth > symbol.depth and following.kind == "class"
        if wraps and symbol.signature.startswith(("module ", "namespace ")):
            dropped.append(symbol.depth)
        else:
            chosen.append(symbol._replace(depth=symbol.depth - len(dropped)))
    return chosen


def _map_line(symbol: Symbol) -> str:
    return f"  {ridge_line(symbol, brief=len(symbol.signature) > _LONGEST_SIGNATURE)}"


def _substance(corpus: Corpus, file: File) -> float:
    """How much a file has to show. Much-used files often have little: icons, constants, a barrel of exports."""
    if not file.stored.defines.strip() or "/." in f"/{file.path}":
        return 0.1
    chunks = slice(file.first, file.positions.stop)
    types = np.count_nonzero(corpus.marks[chunks] & CLASS)
    return float(1 + corpus.traits["branches"][chunks].sum() + 2 * types) ** 0.5


def _role_weight(file: File) -> float:
    return _ROLE_WEIGHTS.get(Role(file.stored.role), _OTHER_WEIGHT)


class _Overview:
    """What some files of one folder are, at a glance. `folder` is empty or ends in a slash."""

    def __init__(self, corpus: Corpus, folder: str, files: list[File]) -> None:
        self._corpus, self._folder = corpus, folder
        self._lines = {file: corpus.end.item(file.positions[-1]) for file in files}
        self._in: dict[str, list[File]] = defaultdict(list)
        self._below: dict[str, list[File]] = defaultdict(list)
        for file in sorted(files, key=lambda file: file.path):
            self._in[file.path[: file.path.rfind("/") + 1]].append(file)
            for slash in re.finditer("^|/", file.path):
                self._below[file.path[: slash.end()]].append(file)
        self._purposes: dict[str, str] = {}
        self._declared, self._source_in = cache(self._read_manifest), cache(self._count_source)
        manifests = (file for file in files if _MANIFEST.fullmatch(posixpath.basename(file.path)))
        self._manifests = {
            file.path[: file.path.rfind("/") + 1]: file
            for file in sorted(manifests, key=lambda file: (file.stored.kind in ("json", "toml"), file.path))
            if file.stored.role in (Role.SOURCE, Role.DATA)
        }
        self._source_lines = self._source_in(folder)

    def text(self, tokens: int) -> str:
        """The fullest form that fits in `tokens`. It is empty for a folder without parts, or if none fits."""
        if not self._parts(self._folder):
            return ""
        entry_points = list(dict.fromkeys(self._entry_points()))
        for width, named in _DETAILS:
            lines = list(self._part_lines(width, named))
            if shown := entry_points[: min(named + 2, _MOST_ENTRY_POINTS)]:
                more = f", and {len(entry_points) - len(shown)} more" if entry_points != shown else ""
                lines.append(f"entry points: {', '.join(shown)}{more}")
            if count_tokens(text := "\n".join(map(one_line, lines))) <= tokens:
                return text
        names = [f"{part.removeprefix(self._folder)} {len(self._below[part])}" for part in self._parts(self._folder)]
        for count in range(min(len(names), tokens // 3), 0, -1):
            more = f", and {len(names) - count} more" if count < len(names) else ""
            if count_tokens(text := one_line(f"parts, with their files: {', '.join(names[:count])}{more}")) <= tokens:
                return text
        return ""

    def part_of(self, path: str) -> str:
        """The innermost package that a file is in, or else its folder."""
        packages = (package for package in self._manifests if package != self._folder and path.startswith(package))
        return max(packages, key=len, default=posixpath.dirname(path))

    def _part_lines(self, width: int, named: int) -> Iterator[str]:
        yield self._line(self._folder, 2 * width)
        parts = self._parts(self._folder)
        if named and sum(map(self._source_in, parts)) < self._source_lines * (1 - _FLAT_SHARE):
            yield from self._sizes_line(self._folder, self._file_sizes(self._folder), named)
        settings = [part for part in parts if part.removeprefix(self._folder).startswith(".")]
        for part in parts:
            if part not in settings:
                yield self._line(part, width)
                packages = [each for each in self._manifests if each.startswith(part) and each != part]
                packages.sort(key=lambda each: (-self._source_in(each), each))
                yield from (f"  {self._line(each, width)}" for each in packages[:named])
                if rest := packages[named:]:
                    listed = ", ".join(each.removeprefix(part) for each in rest[: 3 * named])
                    yield f"  and {counted(len(rest), 'package')}" + (f": {listed}" if listed else "")
                if named and not packages and self._source_in(part) > _LARGE_SHARE * self._source_lines:
                    yield from self._contents(part, named)
        if settings:
            yield "hidden: " + ", ".join(f"{part} {counted(len(self._below[part]), 'file')}" for part in settings)

    def _contents(self, part: str, named: int) -> Iterator[str]:
        """The largest folders and source files of a part, past any folders that only wrap another."""
        while (inner := self._parts(part)) and self._source_in(inner[0]) > 0.9 * self._source_in(part):
            part = inner[0]
        sizes = {each: self._source_in(each) for each in inner} | self._file_sizes(part)
        yield from self._sizes_line(part, sizes, named)
        if inner and sizes[inner[0]] > self._source_lines / 2:
            yield from self._contents(inner[0], named)

    def _file_sizes(self, folder: str) -> dict[str, int]:
        return {file.path: self._lines[file] for file in self._in[folder] if file.stored.role == Role.SOURCE}

    def _sizes_line(self, part: str, sizes: dict[str, int], named: int) -> Iterator[str]:
        largest = sorted(filter(sizes.get, sizes), key=lambda path: (-sizes[path], path))
        if len(largest) > 1:
            listed = ", ".join(f"{path.removeprefix(part)} {_short(sizes[path])}" for path in largest[:named])
            more = f", and {len(largest) - named} more" if len(largest) > named else ""
            yield f"  source lines in {part or './'}: {listed}{more}"

    def _parts(self, folder: str) -> list[str]:
        """The folders directly in one, those with the most source first."""
        inner = (file.path.removeprefix(folder).partition("/") for file in self._below[folder])
        parts = {f"{folder}{name}/" for name, slash, _ in inner if slash}
        return sorted(parts, key=lambda part: (-self._source_in(part), -len(self._below[part]), part))

    def _count_source(self, folder: str) -> int:
        return sum(self._lines[file] for file in self._below[folder] if file.stored.role == Role.SOURCE)

    def _line(self, folder: str, width: int) -> str:
        files = self._below[folder]
        lines = sum(self._lines[file] for file in files)
        size = f"{counted(len(files), 'file')}, {_short(lines)} {'line' if lines == 1 else 'lines'}"
        name = self._declared(folder).get("name")
        title = f"{folder or './'}{f' ({name[:60]})' if isinstance(name, str) else ''} {size}"
        if folder not in self._purposes:
            kind = self._kind_of(files)
            is_plain = kind in ("tests", "documentation") and folder != self._folder  # its README says how to build it
            self._purposes[folder] = kind if is_plain else " ".join((self._stated_purpose(folder) or kind).split())
        purpose = self._purposes[folder]
        if len(purpose) > width:
            purpose = f"{purpose[:width].rpartition(' ')[0]}…"
        return f"{title}: {purpose}" if width else title

    def _stated_purpose(self, folder: str) -> str:
        if isinstance(description := self._declared(folder).get("description"), str) and description.strip():
            return description
        for file in self._in[folder]:
            name = posixpath.basename(file.path).lower()
            if name in ("readme", "readme.md", "readme.rst", "readme.txt", "readme.adoc"):
                text = re.sub(r"(?s)```.*?```|\A---\n.*?\n---|<[^>]*\n[^>]*>", "", self._opening(file))
                text = re.sub(r"\n +", "\n", _MARKUP.sub("", text)) if "</" in text else _MARKUP.sub("", text)
                sentences = (each for each in _SENTENCE.findall(text) if len(each.split()) > 3 and "|" not in each)
                if sentence := next(sentences, ""):
                    return sentence
            opens_package = name in (*_OPENS_A_PACKAGE, f"{posixpath.basename(folder[:-1])}.go")
            if opens_package and (comment := _PACKAGE_COMMENT.search(self._opening(file))):
                return re.split(r"\.\s|\n\n", "".join(comment.groups("")).replace("\n//", ""))[0]
        return ""

    def _kind_of(self, files: list[File]) -> str:
        """Such as `python source, tests`."""
        kinds: Counter[str] = Counter()
        for file in files:
            language = file.stored.kind if file.stored.kind != "text" else posixpath.splitext(file.path)[1][1:]
            kinds[_ROLE_WORDS.get(Role(file.stored.role)) or f"{language} source".strip()] += 1
        main = [kind for kind, count in kinds.most_common(3) if count >= max(kinds.values()) / 4]
        return ", ".join(sorted(main, key=lambda kind: not kind.endswith("source")))

    def _read_manifest(self, folder: str) -> dict[str, Any]:
        """What a folder's manifest says of its package, where that is JSON or TOML."""
        if (file := self._manifests.get(folder)) and file.stored.kind in ("json", "toml"):
            with suppress(ValueError, RecursionError):
                text = self._opening(file, len(file.positions))
                match json.loads(text) if file.stored.kind == "json" else tomllib.loads(text):
                    case {"project": dict(found)} | {"package": dict(found)} | {"tool": {"poetry": dict(found)}}:
                        return found
                    case dict(found):
                        return found
        return {}

    def _opening(self, file: File, chunks: int = _CHUNKS_READ) -> str:
        """A file's first lines, without dreams and what may address a model."""
        hidden = Mark.DREAM | Mark.INJECTION
        positions = [each for each in file.positions[:chunks] if not self._corpus.marks.item(each) & hidden]
        return "\n\n".join(self._corpus.texts(positions).values())

    def _entry_points(self) -> Iterator[str]:
        """The commands that manifests declare, then source files that start a program by their name or a `main`."""
        tops = {self._folder, *self._manifests}
        for package in sorted(tops):
            declared = self._declared(package)
            is_toml = package in self._manifests and self._manifests[package].stored.kind == "toml"
            match declared.get("scripts" if is_toml else "bin"):
                case dict(commands):
                    yield from (f"{name} ({target})"[:80] for name, target in commands.items())
                case str(target):
                    yield posixpath.normpath(package + target)[:80]
        with_main = {
            file
            for name in ("main", "Main")
            for file, positions in self._corpus.definitions(name).items()
            if file.stored.kind in _MAIN_IS_A_METHOD or name in map(self._corpus.symbol, positions)
            if file.stored.kind != "text" and not file.path.endswith(".h")
        }
        found = []
        for file in self._lines:
            package = max((top for top in tops if file.path.startswith(top)), key=len, default="")
            is_named = _STARTS_A_PROGRAM.fullmatch(file.path.removeprefix(package))
            starts = file in with_main or (is_named and file.stored.kind not in _MAIN_IS_A_FUNCTION)
            if file.stored.role == Role.SOURCE and starts and "/." not in f"/{file.path}":
                is_library = not {"exports", "types"}.isdisjoint(self._declared(package))
                found.append((not is_named, is_library, -self._source_in(package), file.path.count("/"), file.path))
        yield from (path for *_, path in sorted(found))


def _short(count: int) -> str:
    return f"{count / 1000:.0f}k" if count >= 9950 else f"{count / 1000:.1f}k" if count >= 1000 else str(count)
