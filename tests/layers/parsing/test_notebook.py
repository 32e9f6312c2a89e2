import json

import pytest

from ridgeline.layers.parsing.notebook import read_notebook
from ridgeline.layers.text.decoding import split_lines

CODE = "%matplotlib inline\nimport os\n\ndef total(rows):\n    return add(rows)"


def notebook(*cells, indent=1, whole=False, language="python"):
    output = {"data": {"image/png": "iVBOR" * 1000}, "source": ["an output"]}
    listed = [
        {"cell_type": kind, "outputs": [output], "source": source if whole else source.splitlines(keepends=True)}
        for kind, source in cells
    ]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": language}}}, indent=indent)


def notebook_text(written, structure=True):
    document = read_notebook(written, str, structure)
    return document.text, document.outline


def line_of(text, words):
    return next(number for number, line in enumerate(split_lines(text), 1) if words in line)


@pytest.mark.parametrize("layout", [{}, {"whole": True}, {"indent": None}])
def test_sources_stand_on_their_lines_of_the_file(layout):
    written = notebook(("markdown", "# Sums\nWords."), ("code", ""), ("code", CODE), **layout)
    text, outline = notebook_text(written)
    assert len(split_lines(text)) == len(split_lines(written))
    assert "iVBOR" not in text and "an output" not in text
    assert line_of(text, "def total") == line_of(written, "def total")
    assert [(symbol.name, symbol.kind, symbol.line, symbol.end, symbol.depth) for symbol in outline.symbols] == [
        ("cell 1", "cell", line_of(written, "# Sums"), line_of(written, "Words."), 0),
        ("Sums", "heading", line_of(written, "# Sums"), line_of(written, "Words."), 1),
        ("cell 3", "cell", line_of(written, "%matplotlib"), line_of(written, "return add"), 0),
        ("total", "function", line_of(written, "def total"), line_of(written, "return add"), 1),
    ]
    assert (line_of(written, "return add"), "add", "call", "") in outline.mentions
    assert [module for module, _ in outline.imports] == ["os"]


@pytest.mark.parametrize(("language", "structure"), [("julia", True), ("python", False)])
def test_cells_remain_when_code_is_not_parsed(language, structure):
    _, outline = notebook_text(notebook(("code", CODE), language=language), structure=structure)
    assert [symbol.name for symbol in outline.symbols] == ["cell 1"]


def test_odd_characters_in_a_source():
    text, _ = notebook_text(notebook(("raw", "a\r\nb\ud83d\u2028c")))
    assert [line for line in split_lines(text) if line] == ["a", "b?\u2028c"]


def test_a_marked_heading_takes_the_cells_under_it():
    written = notebook(
        ("raw", "---\ntier: private\n---"),
        ("code", "# [DREAM] maybe\nx = '[DREAM]'"),
        ("markdown", "# Idea [DREAM]"),
        ("code", "# a comment\nguess()"),
        ("markdown", "# Facts"),
    )
    comment, section = line_of(written, "maybe"), (line_of(written, "# Idea"), line_of(written, "guess"))
    document = read_notebook(written, str, True)
    assert (document.dreams, document.front_matter) == ([(comment, comment), section], {"tier": "private"})


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("", "unexpected JSON on line 1"),
        ('{"cells": [\n<<<<<<< HEAD\n', "unexpected JSON on line 2"),
        ('{"cells": [{"source": ["a"', "unexpected JSON"),
        ('{"cells": [{"source": [1]}]}', "is not text"),
        ('{"worksheets": []}', "no list of cells"),
        pytest.param('{"a": ' + "[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_notebook_says_why(written, reason):
    with pytest.raises(ValueError, match=reason):
        notebook_text(written)
