"""Reads a small file as the index would, for tests that compare outlines."""

from ridgeline.layers.parsing.documents import read_document


def outline_of(path, text):
    return read_document(path, text.encode(), clean=str).outline


def listed(path, text):
    """Each symbol as `lines kind qualified-name`, between semicolons."""
    outline = outline_of(path, text)
    assert outline.problem == ""
    return "; ".join(f"{each.start}-{each.end} {each.kind} {each.qualified}" for each in outline.symbols)
