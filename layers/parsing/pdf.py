"""Reads the text layer of a PDF, page by page."""

import threading
from contextlib import closing

from ...vaults.limits import MAX_FILE_BYTES
from ..text.decoding import normalize, split_lines
from .outline import Outline, Symbol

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
