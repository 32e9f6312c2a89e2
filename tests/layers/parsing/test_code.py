"""Outlines of awkward input: broken, deep, slow or not ASCII."""

import pytest

from ridgeline.layers.parsing.code import outline_code
from ridgeline.layers.parsing.languages import LANGUAGES
from support.samples import SAMPLES

every_language = pytest.mark.parametrize("language", LANGUAGES)


def places(outline, shift=0):
    return {(symbol.name, symbol.line + shift) for symbol in outline.symbols if symbol.kind != "value"}


@every_language
def test_a_syntax_error_halfway_spares_the_other_definitions(language):
    _, text = SAMPLES[language]
    whole, length = outline_code(language, text), text.count("\n")
    broken = outline_code(language, f"{text}) ] ;\n{text.removeprefix('<?php')}")
    assert broken.error_line == length + 1
    assert places(broken) == places(whole) | places(whole, length + 1)


@pytest.mark.parametrize(
    ("language", "line", "damaged"),
    [
        ("kotlin", "Orders(open())", "Orders(open()"),
        ("python", "save(cart)", "save(cart"),
        ("rust", "#[derive(Debug)]", "#[derive(Debug]"),
        ("typescript", "@Log()", "@Log("),
    ],
)
def test_reading_resumes_after_a_bracket_that_never_closes(language, line, damaged):
    _, text = SAMPLES[language]
    broken = outline_code(language, text.replace(line, damaged) + text)
    assert broken.error_line is not None
    assert places(broken) >= places(outline_code(language, text), text.count("\n"))


@every_language
@pytest.mark.parametrize("closing", [5000, 0])
def test_five_thousand_nested_brackets(language, closing):
    _, text = SAMPLES[language]
    deep = outline_code(language, f"{text}x = {'(' * 5000}1{')' * closing};\n", seconds=60)
    assert deep.problem == ""
    assert places(deep) == places(outline_code(language, text))


def test_nested_definitions_stop_at_a_depth_that_keeps_scopes_short():
    outline = outline_code("javascript", "function f() {" * 500 + "}" * 500, seconds=60)
    assert [symbol.depth for symbol in outline.symbols] == list(range(101))


@pytest.mark.parametrize("copies", [1, 2000])
def test_a_missed_deadline_is_reported_and_does_not_spoil_the_next_file(copies):
    _, text = SAMPLES["python"]
    before = outline_code("python", text)
    late = outline_code("python", text * copies, seconds=0)
    assert (late.symbols, late.problem) == ([], "parsing took more than 0 s")
    assert outline_code("python", text) == before


@every_language
def test_text_that_is_not_ascii_moves_no_name(language):
    _, text = SAMPLES[language]
    mark = {"bash": "#", "lua": "--", "python": "#", "ruby": "#"}.get(language, "//")
    first, rest = text.split("\n", 1)
    accented = outline_code(language, f"{first} {mark} déjà vu 🙂 日本語 \ufffd\n{rest}")
    assert accented == outline_code(language, text)


@every_language
def test_windows_line_ends_change_nothing(language):
    _, text = SAMPLES[language]
    assert outline_code(language, text.replace("\n", "\r\n")) == outline_code(language, text)


@pytest.mark.parametrize(("above", "line"), [("a = 1\n\x0c\n", 3), ("s = 'x\u2028y'\n", 2), ("# \ud800\n", 2)])
def test_only_a_line_feed_ends_a_line(above, line):
    assert places(outline_code("python", f"{above}def größe(): ...\n")) == {("größe", line)}


def test_a_language_without_a_grammar_says_so():
    assert outline_code("cobol", "STOP RUN.").problem == "there is no grammar for cobol"
