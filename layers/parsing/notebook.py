"""Reads the cell sources of a Jupyter notebook, each on the line of the `.ipynb` file where it stands."""

import json
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...vaults.limits import PARSE_SECONDS
from ..text.decoding import normalize, split_lines, storable
from .dreams import dreams_in_code, dreams_in_prose, merge_ranges
from .languages import LANGUAGES
from .markup import read_front_matter
from .outline import Document, Outline, Symbol
from .prose import outline_markdown

_SPACE = re.compile(r"\s*")
_MAGIC = re.compile(r"^([ \t]*+)[%!].*", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_KERNEL_NAMES = {"c++": "cpp", "c#": "csharp", "python3": "python", "ipython": "python"}


class _Cell(NamedTuple):
    """One cell of a notebook, numbered from 1."""

    number: int
    kind: str
    source: str
    file_lines: list[int]
    """For each line of the source, its line in the file."""


def read_notebook(text: str, clean: Callable[[str], str], structure: bool) -> Document:
    """The sources, with every other line blank. Raises ValueError, with a reason, if `text` is no notebook.

    Source lines that share a line of the file are joined by spaces, after they were outlined apart.
    """
    cells, language = _read_cells(text)
    text_by_line: dict[int, list[str]] = {}
    outline = Outline()
    deadline = time.monotonic() + PARSE_SECONDS
    for number, kind, written, file_lines in cells:
        source = clean(written)
        for file_line, line in zip(file_lines, split_lines(source), strict=False):
            text_by_line.setdefault(file_line, []).append(line)
        name, first = f"cell {number}", file_lines[0]
        outline.symbols.append(Symbol(name, "", "cell", first, first, first, file_lines[-1], 0, f"{name} ({kind})"))
        if kind == "markdown":
            _add_cell_outline(outline, outline_markdown(source), file_lines)
        elif kind == "code" and structure and language in LANGUAGES:
            _add_cell_outline(outline, _outline_code_cell(language, source, deadline - time.monotonic()), file_lines)
    outline.imports = list(dict.fromkeys(outline.imports))
    lines = [""] * len(split_lines(text))
    for file_line, parts in text_by_line.items():
        lines[file_line - 1] = " ".join(parts)
    dreams, fields = _marks(cells)
    return Document("notebook", "\n".join(lines) + "\n", outline, dreams, {key: clean(fields[key]) for key in fields})


def notebook_front_matter(text: str) -> dict[str, str]:
    """The fields that `read_notebook` finds, for much less work. Raises ValueError as that does."""
    return read_front_matter(_as_note(_read_cells(text)[0])).fields


def _as_note(cells: list[_Cell]) -> str:
    """The cells as Markdown, a blank line apart, with a plain word for each line of code."""
    sources = (["code"] * len(cell.file_lines) if cell.kind == "code" else split_lines(cell.source) for cell in cells)
    return "\n".join(line for lines in sources for line in (*lines, "")) + "\n"


def _marks(cells: list[_Cell]) -> tuple[list[tuple[int, int]], dict[str, str]]:
    """The dreams, and the front matter in the first cell. A marked heading takes the cells under it too."""
    ranges: list[tuple[int, int]] = []
    file_lines: list[int] = []
    for cell in cells:
        if cell.kind == "code":
            comments = dreams_in_code(cell.source)
            ranges += [(cell.file_lines[start - 1], cell.file_lines[end - 1]) for start, end in comments]
        file_lines += [*cell.file_lines, cell.file_lines[-1]]
    note = _as_note(cells)
    dreams = dreams_in_prose(note, outline_markdown(note))
    ranges += [(file_lines[start - 1], file_lines[end - 1]) for start, end in dreams]
    return merge_ranges(ranges), read_front_matter(note).fields


def _outline_code_cell(language: str, source: str, seconds: float) -> Outline:
    if seconds <= 0:
        return Outline(problem=f"parsing took more than {PARSE_SECONDS:g} s")
    from .code import outline_code  # tree-sitter stays unloaded where no structure is asked for

    return outline_code(language, _MAGIC.sub(r"\1pass", source) if language == "python" else source, seconds)


def _add_cell_outline(outline: Outline, inner: Outline, file_lines: list[int]) -> None:
    """Moves what was found inside one cell to the lines of the file."""

    def file_line(line: int) -> int:
        return file_lines[min(line, len(file_lines)) - 1]

    for symbol in inner.symbols:
        lead, start, line, end = map(file_line, (symbol.lead, symbol.start, symbol.line, symbol.end))
        outline.symbols.append(symbol._replace(lead=lead, start=start, line=line, end=end, depth=symbol.depth + 1))
    outline.mentions += [mention._replace(line=file_line(mention.line)) for mention in inner.mentions]
    outline.imports += inner.imports
    outline.aliases += inner.aliases
    outline.problem = outline.problem or inner.problem


class _JsonReader:
    """Steps through JSON and knows its line, which `json.loads` does not tell."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = self._counted_to = 0
        self._line = 1

    def peek(self) -> str:
        """Skips white space, and returns the next character without taking it."""
        space = _SPACE.match(self._text, self._position)
        self._position = space.end() if space else self._position
        return self._text[self._position : self._position + 1]

    def line(self) -> int:
        """The line on which the next value starts."""
        self.peek()
        self._line += self._text.count("\n", self._counted_to, self._position)
        self._counted_to = self._position
        return self._line

    def value(self) -> Any:
        """Takes the next value whole."""
        self.peek()
        value, self._position = _DECODER.raw_decode(self._text, self._position)
        return value

    def entries(self, brackets: str) -> Iterator[Any]:
        """Stops before each value of an array or an object, and gives its key. The caller must read the value."""
        self._expect(brackets[0])
        while self.peek() != brackets[1]:
            key = None
            if brackets == "{}":
                key = self.value()
                self._expect(":")
            yield key
            if self.peek() != brackets[1]:
                self._expect(",")
        self._expect(brackets[1])

    def _expect(self, expected: str) -> None:
        if self.peek() != expected:
            raise json.JSONDecodeError(f"Expecting {expected}", self._text, self._position)
        self._position += 1


def _read_cells(text: str) -> tuple[list[_Cell], str]:
    """The cells that hold something, and the language of the code."""
    reader = _JsonReader(text)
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


def _read_cell(reader: _JsonReader, number: int) -> _Cell:
    kind = "code"
    pieces: list[tuple[int, Any]] = []
    for key in reader.entries("{}"):
        if key == "source":
            pieces = _read_source(reader)
        elif key == "cell_type":
            written = reader.value()
            kind = written if written in ("code", "markdown") else "raw"
        else:
            reader.value()
    parts: list[str] = []
    file_lines: list[int] = []
    for line, piece in pieces:
        if not isinstance(piece, str | None):
            raise ValueError(f"a broken notebook: the source on line {line} is not text")
        # JSON can spell half a surrogate pair, which nothing downstream can store.
        if part := storable(normalize(piece or "")):
            new_lines = len(split_lines(part))
            if parts and not parts[-1].endswith("\n"):  # this piece continues the line before
                new_lines -= 1
            file_lines += [line] * new_lines
            parts.append(part)
    return _Cell(number, kind, "".join(parts), file_lines)


def _read_source(reader: _JsonReader) -> list[tuple[int, Any]]:
    """Each piece of a cell's source with its line in the file. A source is one string, or a list of them."""
    if reader.peek() == "[":
        return [(reader.line(), reader.value()) for _ in reader.entries("[]")]
    return [(reader.line(), reader.value())]


def _language(metadata: Any) -> str:
    match metadata:
        case {"language_info": {"name": str(name)}} | {"kernelspec": {"language": str(name)}}:
            return _KERNEL_NAMES.get(name.lower(), name.lower())
        case _:
            return "python"
