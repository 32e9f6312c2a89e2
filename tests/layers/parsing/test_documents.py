import json
import random
import subprocess
import sys

import pytest

from ridgeline.layers.parsing.documents import UnreadableError, read_document
from ridgeline.layers.text.decoding import split_lines
from support.pdfs import make_pdf

NOTE = "---\ntier: private\n---\n# Plan\n\nfact\n\n[DREAM] idea\n"


def read(path, content, clean=str, **options):
    return read_document(path, content if isinstance(content, bytes) else content.encode(), clean=clean, **options)


def one_cell(source, kind="code"):
    return json.dumps({"cells": [{"cell_type": kind, "source": source.split("\0")}]}, indent=1)


@pytest.mark.parametrize(
    ("path", "content", "kind", "names"),
    [
        ("src/a.py", "def f(): ...\n", "python", ["f"]),
        ("v1.2/tool", "#!/usr/bin/env python3.12\ndef f(): ...\n", "python", ["f"]),
        ("tool", "#!/bin/sh -e\n", "bash", []),
        ("tool", "#!/opt/python/bin/perl\n", "perl", []),
        ("README.MD", "# A\n", "markdown", ["A"]),
        ("a.rst", "A\n==\n", "rst", ["A"]),
        ("docs/a.txt", "Title\n=====\n", "rst", ["Title"]),
        ("requirements.txt", "# pinned\nclick\n", "text", []),
        ("empty.md", "", "markdown", []),
        ("a.ipynb", one_cell("def f(): ..."), "notebook", ["cell 1", "f"]),
        pytest.param("a.pdf", make_pdf(["words"]), "pdf", ["page 1"], id="pdf"),
    ],
)
def test_each_kind_finds_its_parser(path, content, kind, names):
    document = read(path, content)
    assert (document.kind, [symbol.name for symbol in document.outline.symbols]) == (kind, names)


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("a.py", b"\0\1", "binary"),
        ("a.pdf", make_pdf([""]), "a PDF with no text layer"),
        ("a.ipynb", "{", "a broken notebook: unexpected JSON on line 1"),
        ("a.ipynb", one_cell("x" * 2_000_001), "a notebook with more than 2,000,000 bytes of text"),
        ("vendor.js", "// licence\n" + "a();" * 750_000, "minified: 3,000,000 characters on one line"),
        ("data.json", "[" + "1," * 10_000 + "1]", "minified: 20,003 characters on one line"),
    ],
    ids=["binary", "scan", "broken", "huge", "script", "data"],
)
def test_a_file_without_usable_text_says_why(path, content, reason):
    with pytest.raises(UnreadableError) as refusal:
        read(path, content)
    assert str(refusal.value) == reason


def test_long_lines_stay_whole_in_prose_and_in_ordinary_code():
    long = f"x = '{'a' * 20_000}'\n"
    assert read("a.md", long).text == long
    assert read("a.py", long + "y = 1\n" * 5000).text.startswith(long)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", "def f(key='hunter2'): ...\n"),
        ("a.md", "---\ntitle: hunter2\n---\n# Use hunter2\n`hunter2`\n"),
        ("a.ipynb", one_cell("def f(key='hunter2'): ...")),
        ("a.ipynb", one_cell("---\ntitle: hunter2\n---\n# hunter2", "markdown")),
        pytest.param("a.pdf", make_pdf(["hunter2"]), id="pdf"),
    ],
)
def test_what_clean_removes_is_nowhere(path, content):
    document = read(path, content, clean=lambda text: text.replace("hunter2", "gone"))
    assert "gone" in document.text
    assert "hunter2" not in repr(document)


@pytest.mark.parametrize("path", ["a.md", "a.rst", "a.txt", "a.org", "NOTES"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_note_saved_on_windows_keeps_its_guards(path, encoding):
    document = read(path, NOTE.replace("\n", "\r\n").encode(encoding), structure=False)
    assert (document.text, document.front_matter, document.dreams) == (NOTE, {"tier": "private"}, [(8, 8)])


def test_a_yaml_file_has_comments_and_no_front_matter():
    document = read("pod.yaml", "---\ntier: private\n# [DREAM] idea\nname: web\n")
    assert (document.front_matter, document.dreams) == ({}, [(3, 3)])


def test_without_structure_nothing_heavy_is_loaded():
    script = (
        "import sys; from ridgeline.layers.parsing.documents import read_document\n"
        "found = read_document('a.py', b'# [DREAM]\\ndef f(): ...', clean=str, structure=False)\n"
        "print(found.dreams, found.outline.symbols, {'tree_sitter', 'pypdfium2', 'pydantic', 'numpy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[(1, 1)] [] set()\n"


@pytest.mark.parametrize("path", ["a.md", "a.rst", "a.txt", "a.sql", "a.ipynb"])
def test_ranges_stay_inside_any_text(path):
    pieces = ["\n"] * 8 + ["# ", "---", "===", "```", "`", "[DREAM]", "- ", "  ", "::", "a: b", "/*", "*/", "\r", "\0"]
    chance = random.Random(path)
    for _ in range(400):
        text = "".join(chance.choices(pieces, k=chance.randrange(40)))
        is_notebook = path.endswith("ipynb")
        content = one_cell(text, chance.choice(["code", "markdown"])) if is_notebook else text.replace("\0", "")
        document = read(path, content, structure=False)
        ranges = [*document.dreams, *((symbol.lead, symbol.end) for symbol in document.outline.symbols)]
        assert all(1 <= start <= end <= len(split_lines(document.text)) for start, end in ranges), text
