"""In these samples, a line that ends in `@` is one that must be a dream."""

import pytest

from ridgeline.layers.parsing.dreams import dreams_in_code, dreams_in_prose, merge_ranges
from ridgeline.layers.parsing.prose import outline_markdown, outline_rst


def check(sample, outliner=None):
    text = sample.replace("@", "")
    ranges = dreams_in_prose(text, outliner(text)) if outliner else dreams_in_code(text)
    found = [number for start, end in ranges for number in range(start, end + 1)]
    assert found == [number for number, line in enumerate(sample.split("\n"), 1) if line.endswith("@")]


@pytest.mark.parametrize(
    "marker",
    [
        "[DREAM]",
        "[POINT_DE_REVE]",
        "[dream]",
        "[Point de rêve]",
        "**[DREAM]**",
        "\\[POINT\\_DE\\_REVE\\]",
        "想法[DREAM]",
    ],
)
def test_a_marker_takes_its_paragraph(marker):
    check(f"# Title\nfact\n\nan idea@\n{marker} goes@\non@\n\nfact\n", outline_markdown)


@pytest.mark.parametrize(
    "sample",
    [
        "# A\nfact\n## B [DREAM]@\nidea@\n@\n### C@\nidea@\n## D\nfact\n",
        "Idea [DREAM]@\n---@\n@\nidea@\n@\nFact\n---\n",
        "# A\n[DREAM] idea@\n# B\nfact\n",
        "# A@\n[DREAM]@\n@\nidea@\n@\nidea@\n# B\n",
        "fact\n\n[DREAM]@\n@\nidea@\n\nfact\n",
        "fact\n\n<!-- [DREAM] -->@\n## A@\n@\nidea@\n## B\n",
        "- fact\n- [DREAM] idea@\n  - detail@\n@\n  more@\n- fact\n",
        "Ideas [DREAM]:@\n- one@\n- two@\n\nfact\n",
        "[DREAM] try@\n```@\na@\n@\nb@\n```@\n\nfact\n",
        "```\nnever closed\n\n[DREAM] idea@\n",
        "---@\ntrust: dream@\n---@\n@\nidea@\n",
        '---@\ntitle: "[DREAM] Cache"@\n---@\n@\nidea@\n',
        'Write `[DREAM]`, ``[DREAM]`` or "[DREAM]".\n\n```\n[DREAM]\n```\n\n# About `[DREAM]`\n',
        "See [Dream](dream.md), [[dream]] and ideas[dream].\n",
    ],
)
def test_markdown(sample):
    check(sample, outline_markdown)


def test_rst():
    check("Fact\n====\n\nType::\n\n    [DREAM]\n\nIdea [DREAM]@\n============@\n@\nidea@\n@\nEnd\n===\n", outline_rst)


@pytest.mark.parametrize(
    "sample",
    [
        "# fact\n\n# An idea@\n#@\n# [DREAM] cache it@\ndef f():\n    # fact\n",
        "#[DREAM] idea@\n#@\nx = 1\n",
        "x = 1  # [DREAM] idea@\n# fact\n",
        "int a;\n/* idea@\n * [POINT_DE_REVE]@\n */@\nint b;\n",
        "// [DREAM] idea@\n// more@\n#include <a.h>\n",
        "fn f<'a>(x: &'a str) {} // [DREAM] it's an idea@\n",
        "--[[ idea@\n[DREAM] ]]@\nx = 1\n-- [DREAM]@\n",
        "rm build/*\n# [DREAM] idea@\nls */\n",
        "x = \"a # [DREAM] b\"\ny = '// [DREAM] b'\nz = seen[DREAM]\n",
        'x = """\n# [DREAM] quoted\n"""\n# [DREAM] idea@\n',
        "x = `\n// [DREAM] quoted \\`\n`\n// [DREAM] idea@\n",
        "ok = /^[a`]+$/;\n// [DREAM] idea@\nx = `a`;\n",
        '#define NOTE "a [DREAM] b"\n',
        "# Finds `[DREAM]` in notes.\n",
        "---\ntrust: dream\n---\n",
    ],
)
def test_code(sample):
    check(sample)


def test_ranges_that_touch_or_overlap_are_merged():
    assert merge_ranges([(9, 9), (1, 5), (2, 3), (6, 7)]) == [(1, 7), (9, 9)]
