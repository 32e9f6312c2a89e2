from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgeline.layers.parsing import documents
from ridgeline.layers.parsing.documents import UnreadableError, read_document
from support.pdfs import make_pdf


def pdf_text(data):
    document = read_document("paper.pdf", data, clean=str)
    return document.text, document.outline


def test_pages_keep_their_numbers_around_an_empty_one():
    text, outline = pdf_text(make_pdf(["First (line)\ncafé", "", "Third"]))
    assert text == "First (line)\ncafé\n\nThird\n"
    assert [(page.name, page.kind, page.start, page.end) for page in outline.symbols] == [
        ("page 1", "page", 1, 2),
        ("page 3", "page", 4, 4),
    ]


def test_a_word_hyphenated_at_a_line_end_is_whole():
    assert "consolidation" in pdf_text(make_pdf(["nightly consoli-\ndation runs"]))[0]


@pytest.mark.parametrize(
    ("data", "reason"), [(make_pdf([""]), "no text layer"), (b"%PDF-1.4 cut", "broken"), (b"", "broken")]
)
def test_a_pdf_without_text_says_why(data, reason):
    with pytest.raises(UnreadableError, match=reason):
        pdf_text(data)


def test_too_much_text_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 10)
    with pytest.raises(UnreadableError, match="more than 10 bytes"):
        pdf_text(make_pdf(["eight ch", "eight ch"]))


def test_threads_may_read_at_once():
    words = [f"word{number}\n" for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda word: pdf_text(make_pdf([word]))[0], words)) == words
