"""The one way from a file's bytes to its text and structure, whatever kind of file it is."""

import re
import threading
from collections.abc import Callable
from contextlib import closing

from ...vaults.errors import BadInputError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_FILE_BYTES, MAX_LINE_CHARS, PARSE_SECONDS
from ..text.decoding import decode, normalize, split_lines
from .approximate import outline_approximately
from .languages import COMPONENTS, CONFIG_NAME, add_path_aliases, language_of, outlined_as
from .markup import read_front_matter
from .notebook import notebook_marks, notebook_text
from .outline import Document, Outline, Symbol
from .prose import dream_ranges, looks_like_rst, merge_ranges, outline_markdown, outline_rst

# Reads the text layer of a PDF, page by page.

_PDFIUM = threading.Lock()  # the library is not thread-safe, even across documents
# PDFium leaves one of these where it joined a word that was hyphenated at the end of a line.
_JOINS = str.maketrans("", "", "\x02\ufffe")


def pdf_text(data: bytes) -> tuple[str, Outline]:
    """The pages that have text, a blank line apart. Raises ValueError, with a reason, if there are none."""
    lines: list[str] = []
    symbols = []
    for number, page in enumerate(_pages(data), 1):
        if page.strip():
            name, start = f"page {number}", len(lines) + 1
            lines += split_lines(normalize(page).translate(_JOINS))
            symbols.append(Symbol(name, "", "page", start, start, start, len(lines), 0, name))
            lines.append("")
    if not symbols:
        raise ValueError("a PDF with no text layer")
    return "\n".join(lines), Outline(symbols)


def _pages(data: bytes) -> list[str]:
    import pypdfium2

    pages: list[str] = []
    size = 0
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as document:
            for page in document:
                with closing(page), closing(page.get_textpage()) as layer:
                    pages.append(layer.get_text_bounded())
                size += len(pages[-1].encode())
                if size > MAX_FILE_BYTES:
                    raise ValueError(f"a PDF with more than {MAX_FILE_BYTES:,} bytes of text")
    except pypdfium2.PdfiumError as error:
        raise ValueError("a PDF that needs a password" if "password" in str(error) else "a broken PDF") from error
    return pages


# The one way from a file's bytes to its text and structure, whatever kind of file it is.

_MARKDOWN = frozenset({"md", "markdown", "mdx", "mdc", "mdown", "mkd", "qmd", "rmd"})
_RST = frozenset({"rst", "rest"})
# Code beside that of `language_of`. It has comments, not paragraphs, and `---` in it opens no front matter.
_OTHER_CODE = re.compile(
    r"\.(?:ya?ml|json[c5l]?|toml|ini|cfg|conf|xml|svg|s?css|less|map|sql|tf|proto|diff|patch|vue|svelte|dart|exs?|erl"
    r"|hs|ml|clj|el|pl|r|jl|m|zig|nix|ps1|zsh|fish|mk|cmake|gradle)(?:\.(?:j2|in|tpl|tmpl|example|dist))?$"
    r"|^(?:makefile|dockerfile)$"
)
# Elsewhere a long line is data, among definitions that people wrote.
_OFTEN_MINIFIED = frozenset({None, "javascript", "css", "scss", "json", "yaml", "toml", "sql"})
_WITHOUT_STRUCTURE = frozenset(
    {"txt", "text", "adoc", "asciidoc", "org", "tex", "rdoc", "pod", "csv", "tsv", "log", "po", "pot", "eml", "srt"}
)
_SENTENCE = re.compile(r"^[^#]{0,80}?(?: [^\W\d_]++,?){5}")
_SAMPLED_LINES = 200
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
    is_note = extension in _MARKDOWN or extension in _RST
    language = language or (None if is_note else outlined_as(path, text))
    is_code_by_name = bool(language_of(name) or _OTHER_CODE.search(name))
    if is_code_by_name and language in _OFTEN_MINIFIED:
        _refuse_minified(text)
    if language or is_code_by_name:
        document = _read_code(language, clean(text), structure)
    else:
        document = _read_note(extension, clean(text), structure)
    if language and not is_code_by_name:
        document = _with_marks_of_note(document, is_prose=is_note or language == "html")
    if CONFIG_NAME.search(name):
        add_path_aliases(document.text, document.outline)
    if "\n" not in text and data.count(b"\r") > 1 and b"\0" not in data:
        return document._replace(outline=Outline(problem=_BARE_RETURNS))
    return document


def _read_code(language: str | None, text: str, structure: bool) -> Document:
    outline = _outline_of_code(language, text) if structure else Outline()
    return Document(language or "text", text, outline, dream_ranges(text, outline, prose=False), {})


def _outline_of_code(language: str | None, text: str) -> Outline:
    # tree-sitter stays unloaded where no structure is asked for
    from .code import outline_code
    from .components import outline_component

    if language is None:
        return outline_approximately(text)
    if language in COMPONENTS:
        return outline_component(language, text, PARSE_SECONDS)
    return outline_code(language, text, PARSE_SECONDS)


def _with_marks_of_note(document: Document, is_prose: bool) -> Document:
    """Adds the front matter and its dreams. Reading a note as code, by a guess or a setting, must not undo its tier."""
    text, dreams = document.text, document.dreams
    if is_prose:
        dreams = merge_ranges(dreams + dream_ranges(text, Outline(), prose=True))
    return document._replace(dreams=dreams, front_matter=read_front_matter(text).fields)


def _read_note(extension: str, text: str, structure: bool) -> Document:
    if extension in _MARKDOWN:
        kind, outline = "markdown", outline_markdown(text)
    elif extension in _RST or (extension in ("txt", "") and looks_like_rst(text)):
        kind, outline = "rst", outline_rst(text)
    elif not structure or extension in _WITHOUT_STRUCTURE or (not extension and _is_prose(text)):
        kind, outline = "text", Outline()
    else:
        kind, outline = "text", outline_approximately(text)
    return Document(kind, text, outline, dream_ranges(text, outline, prose=True), read_front_matter(text).fields)


def _is_prose(text: str) -> bool:
    """Whether a file without an extension is mostly sentences, as a licence is."""
    lines = [line for line in text.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES] if line.strip()]
    return 3 * sum(1 for line in lines if _SENTENCE.search(line)) >= len(lines)


def _read_notebook(written: str, clean: Callable[[str], str], structure: bool) -> Document:
    try:
        dreams, fields = notebook_marks(written)
    except ValueError as error:
        raise UnreadableError(SkipCause.BAD_DOCUMENT, str(error)) from error
    text, outline = notebook_text(written, clean=lambda source: clean(_shorten_data_uris(source)), structure=structure)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise UnreadableError(SkipCause.LARGE_NOTEBOOK, f"{MAX_FILE_BYTES:,}")
    return Document("notebook", text, outline, dreams, {key: clean(value) for key, value in fields.items()})


def _read_pdf(data: bytes, clean: Callable[[str], str]) -> Document:
    try:
        text, outline = pdf_text(data)
    except ValueError as error:
        raise UnreadableError(SkipCause.BAD_DOCUMENT, str(error)) from error
    text = clean(text)
    return Document("pdf", text, outline, dream_ranges(text, outline, prose=True), read_front_matter(text).fields)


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
