"""The one way from a file's bytes to its text and structure, whatever kind of file it is."""

import json
import math
import posixpath
import re
import threading
from collections.abc import Callable
from contextlib import closing

from ...vaults.errors import BadInputError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_FILE_BYTES, MAX_LINE_CHARS, PARSE_SECONDS
from ..text.decoding import decode, normalize, split_lines, storable
from .approximate import outline_approximately
from .dreams import dreams_in_code, dreams_in_prose, merge_ranges
from .languages import COMPONENTS, CONFIG_NAME, is_code_by_name, outlined_as
from .markup import read_front_matter
from .notebook import read_notebook
from .outline import Alias, Document, Import, Outline, Symbol
from .prose import looks_like_rst, outline_markdown, outline_rst

_MARKDOWN = frozenset({"md", "markdown", "mdx", "mdc", "mdown", "mkd", "qmd", "rmd"})
_RST = frozenset({"rst", "rest"})
# Elsewhere a long line is data, among definitions that people wrote.
_OFTEN_MINIFIED = frozenset({None, "javascript", "css", "scss", "json", "yaml", "toml", "sql"})
_WITHOUT_STRUCTURE = frozenset(
    {"txt", "text", "adoc", "asciidoc", "org", "tex", "rdoc", "pod", "csv", "tsv", "log", "po", "pot", "eml", "srt"}
)
_SENTENCE = re.compile(r"^[^#]{0,80}?(?: [^\W\d_]++,?){5}")
_SAMPLED_LINES, _FRONT_MATTER_LINES = 200, 100
_BARE_RETURNS = "only carriage returns end its lines, which makes it one line; convert them to LF"
_DATA_URI = re.compile(
    r"""(data:[\w.+-]*+/?[\w.+-]*+(?:;[\w=.+-]++)*+,)
    ( (?<=base64,)[\w+/=]*+(?:\n[ \t]*+[\w+/=]{60,}+)++(?:\n[ \t]*+[\w+/=]++(?=["')]))?  # wrapped
    | (?<=base64,)[\w+/=%-]{100,}+
    | (?=%3[Cc]|<)(?:[^"\n]{100,20000}?(?:</svg>|%3[Cc](?:/|%2[Ff])svg%3[Ee]))
    | [^\s"'()]{100,}+ )""",
    re.VERBOSE,
)
_DATA_SHOWN = 16
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//.*|/\*[\s\S]*?(?:\*/|\Z)')
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[]}])')
_PDFIUM = threading.Lock()  # the library is not thread-safe, even across documents
# PDFium leaves one of these where it joined a word that was hyphenated at the end of a line.
_JOINS = str.maketrans("", "", "\x02\ufffe")


class UnreadableError(BadInputError):
    """A file with no usable text."""

    def __init__(self, cause: SkipCause, *details: str) -> None:
        super().__init__(cause.format(*details))
        self.cause = cause
        self.details = details


def read_document(
    path: str, data: bytes, *, clean: Callable[[str], str], structure: bool = True, language: str | None = None
) -> Document:
    """The text and structure of a file. Raises UnreadableError if there is no usable text.

    `clean` must keep the number of lines. It runs before any outline is made, so no name or signature holds what it
    removes. Without `structure` tree-sitter is not run; headings, cells, pages, dreams and front matter still hold.
    `language` is the one that the settings give the file, if any.
    """
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    extension = name.rpartition(".")[2] if "." in name else ""
    if extension == "pdf":
        return _read_pdf(data, clean)
    text = decode(data)
    if text is None:
        raise UnreadableError(SkipCause.BINARY)
    if extension == "ipynb":
        return _read_notebook(text, clean, structure)
    text = _shorten_data_uris(text)
    is_note, is_plain_code = extension in _MARKDOWN or extension in _RST, is_code_by_name(name)
    language = language or (None if is_note else outlined_as(path, text))
    if is_plain_code and language in _OFTEN_MINIFIED:
        _refuse_minified(text)
    is_one_line = "\n" not in text and data.count(b"\r") > 1 and b"\0" not in data
    text = clean(text)
    if language or is_plain_code:
        kind, outline = language or "text", _outline_of_code(language, text) if structure else Outline()
        dreams = dreams_in_code(text)
        if not is_plain_code and (is_note or language == "html"):
            dreams = merge_ranges(dreams + dreams_in_prose(text, outline))
    else:
        kind, outline = _outline_of_note(extension, text, structure)
        dreams = dreams_in_prose(text, outline)
    if CONFIG_NAME.search(name):
        _add_path_aliases(text, outline)
    # Reading a note as code, by a guess or a setting, must not undo its tier.
    fields = {} if is_plain_code else read_front_matter(text).fields
    return Document(kind, text, Outline(problem=_BARE_RETURNS) if is_one_line else outline, dreams, fields)


def pdf_front_matter(data: bytes) -> dict[str, str]:
    """The fields at the top of a PDF, from its first pages alone. One without text, such as a scan, has none."""
    try:
        return read_front_matter("\n".join(_pdf_lines(data, _FRONT_MATTER_LINES)[0])).fields
    except UnreadableError:
        return {}


def _outline_of_code(language: str | None, text: str) -> Outline:
    # tree-sitter stays unloaded where no structure is asked for
    from .code import outline_code
    from .components import outline_component

    if language is None:
        return outline_approximately(text)
    if language in COMPONENTS:
        return outline_component(language, text, PARSE_SECONDS)
    return outline_code(language, text, PARSE_SECONDS)


def _outline_of_note(extension: str, text: str, structure: bool) -> tuple[str, Outline]:
    """The kind of a file that has no language, and its outline."""
    if extension in _MARKDOWN:
        return "markdown", outline_markdown(text)
    if extension in _RST or (extension in ("txt", "") and looks_like_rst(text)):
        return "rst", outline_rst(text)
    if not structure or extension in _WITHOUT_STRUCTURE or (not extension and _is_prose(text)):
        return "text", Outline()
    return "text", outline_approximately(text)


def _is_prose(text: str) -> bool:
    """Whether a file without an extension is mostly sentences, as a licence is."""
    lines = [line for line in text.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES] if line.strip()]
    return 3 * sum(1 for line in lines if _SENTENCE.search(line)) >= len(lines)


def _read_notebook(written: str, clean: Callable[[str], str], structure: bool) -> Document:
    try:
        document = read_notebook(written, lambda source: clean(_shorten_data_uris(source)), structure)
    except ValueError as error:
        raise UnreadableError(SkipCause.BAD_DOCUMENT, str(error)) from error
    if len(document.text.encode()) > MAX_FILE_BYTES:
        raise UnreadableError(SkipCause.LARGE_NOTEBOOK, f"{MAX_FILE_BYTES:,}")
    return document


def _read_pdf(data: bytes, clean: Callable[[str], str]) -> Document:
    lines, outline = _pdf_lines(data)
    if not lines:
        raise UnreadableError(SkipCause.BAD_DOCUMENT, "a PDF with no text layer")
    text = clean("\n".join(lines))
    return Document("pdf", text, outline, dreams_in_prose(text, outline), read_front_matter(text).fields)


def _pdf_lines(data: bytes, enough: float = math.inf) -> tuple[list[str], Outline]:
    """The pages that have text, a blank line apart. It stops after the page that gives it `enough` lines."""
    import pypdfium2

    lines, outline, size = list[str](), Outline(), 0
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as document:
            for number, page in enumerate(document, 1):
                with closing(page), closing(page.get_textpage()) as layer:
                    text = layer.get_text_bounded()
                size += len(text.encode())
                if size > MAX_FILE_BYTES:
                    raise UnreadableError(
                        SkipCause.BAD_DOCUMENT, f"a PDF with more than {MAX_FILE_BYTES:,} bytes of text"
                    )
                if text.strip():
                    name, start = f"page {number}", len(lines) + 1
                    lines += split_lines(normalize(text).translate(_JOINS))
                    outline.symbols.append(Symbol(name, "", "page", start, start, start, len(lines), 0, name))
                    lines.append("")
                if len(lines) >= enough:
                    break
    except pypdfium2.PdfiumError as error:
        problem = "a PDF that needs a password" if "password" in str(error) else "a broken PDF"
        raise UnreadableError(SkipCause.BAD_DOCUMENT, problem) from error
    return lines, outline


def _shorten_data_uris(text: str) -> str:
    """An image that is written into a file says nothing to a reader, and can cost thousands of tokens."""

    def shortened(uri: re.Match[str]) -> str:
        opening, line_ends = uri[2].lstrip()[:_DATA_SHOWN].partition("\n")[0], "\n" * uri[2].count("\n")
        return f"{uri[1]}{opening}…[{len(uri[2]):,} characters]{line_ends}"

    return _DATA_URI.sub(shortened, text)


def _refuse_minified(text: str) -> None:
    long_lengths = [length for length in map(len, text.split("\n")) if length > MAX_LINE_CHARS]
    if 2 * sum(long_lengths) > len(text):
        raise UnreadableError(SkipCause.MINIFIED, f"{max(long_lengths):,}")


def _add_path_aliases(text: str, outline: Outline) -> None:
    """Adds a `tsconfig.json`'s `paths` and `baseUrl` as aliases, from its folder, and what it extends as imports.

    A file that is not of the usual form adds what could be read before the fault.
    """
    plain = _STRING_OR_LAST_COMMA.sub(r"\1", _STRING_OR_COMMENT.sub(r"\1", text))
    try:
        config = json.loads(plain)
        extended = config.get("extends", [])
        others = [extended] if isinstance(extended, str) else extended
        outline.imports += [Import(_one_line(other)) for other in others]
        options = config.get("compilerOptions", {})
        base = options.get("baseUrl", ".")
        for pattern, targets in options.get("paths", {}).items():
            outline.aliases += [Alias(_one_line(pattern), _one_line(posixpath.join(base, each))) for each in targets]
        if "baseUrl" in options:
            outline.aliases.append(Alias("*", _one_line(posixpath.join(base, "*"))))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return


def _one_line(written: str) -> str:
    return " ".join(storable(written).split())
