import pytest

from ridgeline.layers.parsing.prose import looks_like_rst, outline_markdown, outline_rst

RST = """\
=====
Guide
=====

See :doc:`the intro </intro/index>`, :func:`~a.b.name`, ``rotate()`` and :ref:`label`.

.. _install:

Install
=======

Like this::

    Not a title
    ===========
    echo `quoted`

``pip`` and :class:`Env <x.Env>`
--------------------------------

----

Use
===
"""


def sections(outline):
    return [(symbol.qualified, symbol.start, symbol.end, symbol.depth) for symbol in outline.symbols]


def test_a_section_runs_to_the_next_heading_of_its_level_or_higher():
    outline = outline_markdown("# A\ntext\n### B\n\n## C\n### D\ntext\n# E\nend\n")
    assert sections(outline) == [
        ("A", 1, 7, 0),
        ("A > B", 3, 4, 1),
        ("A > C", 5, 7, 1),
        ("A > C > D", 6, 7, 2),
        ("E", 8, 9, 0),
    ]
    assert (outline.symbols[1].kind, outline.symbols[1].signature) == ("heading", "### B")


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ('Step 1\\. Set up \\(Linux\\)<a name="set-up"></a>', "Step 1. Set up (Linux)"),
        ("Install {#install} ##", "Install"),
        ("C#", "C#"),
        ("**Bold** [link](a.md) &amp; `Vec<b>`", "Bold link & Vec<b>"),
        ("__init__ and *args and **kwargs", "__init__ and *args and **kwargs"),
        ("Valid <timestamp> formats", "Valid <timestamp> formats"),
        ("x" * 5000, "x" * 200 + "…"),
    ],
)
def test_heading_names_are_what_a_reader_sees(written, name):
    assert [symbol.name for symbol in outline_markdown(f"## {written}\n").symbols] == [name]


def test_setext_headings():
    text = "Top\n===\n\nSub\n---\n\n- item\n---\n\n---\n\n| a |\n---\n"
    assert sections(outline_markdown(text)) == [("Top", 1, 13, 0), ("Top > Sub", 4, 13, 1)]


@pytest.mark.parametrize(
    "hidden",
    [
        "---\n# no\ntitle: `no`\n---",
        "```sh\n# no `no` [no](no.md)\n```",
        "````\n```\n# no\n```\n````",
        "~~~\n```\n# no\n~~~",
        "1. ```\n   # no\n   ```",
        "    # no\n#no\n####### no",
        "```one line```",
    ],
)
def test_code_and_front_matter_hold_no_headings(hidden):
    outline = outline_markdown(f"{hidden}\n# Yes\n```\n```\n")
    assert [symbol.name for symbol in outline.symbols] == ["Yes"]
    assert outline.mentions == []


def test_an_unclosed_fence_hides_nothing():
    assert sections(outline_markdown("```\ncode\n# Next\n")) == [("Next", 3, 3, 0)]


def test_markdown_mentions():
    text = (
        '[a](../a.md#top) [b](<b c.md>) [d](d.md "Title") [web](https://example.org/x) [here](#top)\n'
        "[[Other note|alias]] `[no](no.md)`\n"
        "`Session.rotate()` ``total`` `pip install x` `setup.py`\n"
        "[ref]: docs/e.md\n"
    )
    assert outline_markdown(text).mentions == [
        (1, "../a.md#top", "link", ""),
        (1, "b c.md", "link", ""),
        (1, "d.md", "link", ""),
        (2, "Other note", "link", ""),
        (3, "rotate", "use", "Session"),
        (3, "total", "use", ""),
        (4, "docs/e.md", "link", ""),
    ]


def test_rst_sections():
    outline = outline_rst(RST)
    assert sections(outline) == [
        ("Guide", 1, 24, 0),
        ("Guide > Install", 9, 22, 1),
        ("Guide > Install > pip and Env", 18, 22, 2),
        ("Guide > Use", 23, 24, 1),
    ]
    assert [(symbol.lead, symbol.line) for symbol in outline.symbols[:2]] == [(1, 2), (7, 9)]


def test_rst_mentions():
    assert outline_rst(RST).mentions == [
        (5, "/intro/index", "link", ""),
        (5, "name", "use", "b"),
        (5, "rotate", "use", ""),
        (18, "pip", "use", ""),
        (18, "Env", "use", "x"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RST, True),
        (".. note::\n\n   Mind.\n", True),
        ("Title\n-----\n", True),
        ("click>=8\nrich\n", False),
        ("---\ntitle: x\n---\nwords\n", False),
    ],
)
def test_looks_like_rst(text, expected):
    assert looks_like_rst(text) is expected
