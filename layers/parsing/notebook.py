"""Reads the cell sources of a Jupyter notebook, each on the line of the `.ipynb` file where it stands."""

import json
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...vaults.limits import PARSE_SECONDS
from ..text.decoding import normalize, split_lines
from .dreams import dream_ranges, merge_ranges
from .front_matter import read_front_matter
from .languages import LANGUAGES
from .outline import Outline, Symbol
from .prose import outline_markdown

_SPACE = re.compile(r"\s*")
_MAGIC = re.compile(r"^([ \t]*+)[%!].*", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_KERNEL_NAMES = {"c++": "cpp", "c#": "csharp", "python3": "python", "ipython": "python"}


class _Cell(NamedTuple):
    number: int
    kind: str
    source: str
    places: list[int]
    """For each line of the source, its line in the file."""


def notebook_text(text: str, *, clean: Callable[[str], str] = str, structure: bool = True) -> tuple[str, Outline]:
    """The sources, with every other line blank. Raises ValueError, with a reason, if `text` is no notebook.

    Source lines that share a line of the file are joined by spaces, after they were outlined apart.
    """
    cells, language = _read(text)
    placed: dict[int, list[str]] = {}
    outline = Outline()
    deadline = time.monotonic() + PARSE_SECONDS
    for number, kind, written, places in cells:
        source = clean(written)
        for place, line in zip(places, split_lines(source), strict=False):
            placed.setdefault(place, []).append(line)
        name, first = f"cell {number}", places[0]
        outline.symbols.append(Symbol(name, "", "cell", first, first, first, places[-1], 0, f"{name} ({kind})"))
        if kind == "markdown":
            _adopt(outline, outline_markdown(source), places)
        elif kind == "code" and structure and language in LANGUAGES:
            _adopt(outline, _outline_code_cell(language, source, deadline - time.monotonic()), places)
    outline.imports = list(dict.fromkeys(outline.imports))
    lines = [""] * (text.count("\n") + (not text.endswith("\n")))
    for place, parts in placed.items():
        lines[place - 1] = " ".join(parts)
    return "\n".join(lines) + "\n", outline


def notebook_marks(text: str) -> tuple[list[tuple[int, int]], dict[str, str]]:
    """The dreams, and the front matter in the first cell. A marked heading takes the cells under it too."""
    cells, _ = _read(text)
    ranges: list[tuple[int, int]] = []
    lines: list[str] = []
    places: list[int] = []
    for cell in cells:
        if cell.kind == "code":
            comments = dream_ranges(cell.source, Outline(), prose=False)
            ranges += [(cell.places[start - 1], cell.places[end - 1]) for start, end in comments]
        lines += ["code"] * len(cell.places) if cell.kind == "code" else split_lines(cell.source)
        lines.append("")
        places += [*cell.places, cell.places[-1]]
    note = "\n".join(lines) + "\n"
    dreams = dream_ranges(note, outline_markdown(note), prose=True)
    ranges += [(places[start - 1], places[end - 1]) for start, end in dreams]
    return merge_ranges(ranges), read_front_matter(note).fields


def _outline_code_cell(language: str, source: str, seconds: float) -> Outline:
    if seconds <= 0:
        return Outline(problem=f"parsing took more than {PARSE_SECONDS:g} s")
    from .code import outline_code  # tree-sitter stays unloaded where no structure is asked for

    return outline_code(language, _MAGIC.sub(r"\1pass", source) if language == "python" else source, seconds)


def _adopt(outline: Outline, inner: Outline, places: list[int]) -> None:
    """Moves what was found inside one cell to the lines of the file."""

    def place(line: int) -> int:
        return places[min(line, len(places)) - 1]

    for name, scope, kind, *lines, depth, signature in inner.symbols:
        lead, start, line, end = map(place, lines)
        outline.symbols.append(Symbol(name, scope, kind, lead, start, line, end, depth + 1, signature))
    outline.mentions += [mention._replace(line=place(mention.line)) for mention in inner.mentions]
    outline.imports += inner.imports
    outline.problem = outline.problem or inner.problem


class _Reader:
    """Steps through JSON and knows its line, which `json.loads` does not tell."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = self._counted = 0
        self._line = 1

    def peek(self) -> str:
        space = _SPACE.match(self._text, self._at)
        self._at = space.end() if space else self._at
        return self._text[self._at : self._at + 1]

    def line(self) -> int:
        self.peek()
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def value(self) -> Any:
        self.peek()
        value, self._at = _DECODER.raw_decode(self._text, self._at)
        return value

    def entries(self, brackets: str) -> Iterator[Any]:
        """Stops before each value of an array or an object, and gives its key. The caller must read the value."""
        self._take(brackets[0])
        while self.peek() != brackets[1]:
            key = None
            if brackets == "{}":
                key = self.value()
                self._take(":")
            yield key
            if self.peek() != brackets[1]:
                self._take(",")
        self._take(brackets[1])

    def _take(self, expected: str) -> None:
        if self.peek() != expected:
            raise json.JSONDecodeError(f"Expecting {expected}", self._text, self._at)
        self._at += 1


def _read(text: str) -> tuple[list[_Cell], str]:
    """The cells that hold something, and the language of the code."""
    reader = _Reader(text)
    cells: list[_Cell] | None = None
    language = "python"
    try:
        for key in reader.entries("{}"):
            if key == "cells":
                cells = [_read_cell(reader, number) for number, _ in enumerate(reader.entries("[]"), 1)]
            elif key == "metadata":
                language = _language(reader.value())
            else:
                reader.value()
    except json.JSONDecodeError as error:
        raise ValueError(f"a broken notebook: unexpected JSON on line {error.lineno}") from error
    except RecursionError as error:
        raise ValueError("a broken notebook: its JSON is nested too deeply") from error
    if cells is None:
        raise ValueError("a notebook with no list of cells (format 4 is needed)")
    return [cell for cell in cells if cell.source.strip()], language


def _read_cell(reader: _Reader, number: int) -> _Cell:
    kind = "code"
    pieces: list[tuple[int, Any]] = []
    for key in reader.entries("{}"):
        if key == "source":
            pieces = [(reader.line(), reader.value()) for _ in (reader.entries("[]") if reader.peek() == "[" else [0])]
        elif key == "cell_type":
            kind = written if (written := reader.value()) in ("code", "markdown") else "raw"
        else:
            reader.value()
    parts: list[str] = []
    places: list[int] = []
    for line, piece in pieces:
        if not isinstance(piece, str | None):
            raise ValueError(f"a broken notebook: the source on line {line} is not text")
        # JSON can spell half a surrogate pair, which nothing downstream can store.
        if part := normalize(piece or "").encode("utf-8", "replace").decode():
            continues = bool(parts) and not parts[-1].endswith("\n")
            places += [line] * (len(split_lines(part)) - continues)
            parts.append(part)
    return _Cell(number, kind, "".join(parts), places)


def _language(metadata: Any) -> str:
    match metadata:
        case {"language_info": {"name": str(name)}} | {"kernelspec": {"language": str(name)}}:
            return _KERNEL_NAMES.get(name.lower(), name.lower())
        case _:
            return "python"
