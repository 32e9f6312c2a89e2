import pytest

from ridgeline.layers.parsing.markup import fenced_blocks, without_fenced_code


@pytest.mark.parametrize(
    ("text", "strict", "lenient"),
    [
        ("a\n```py\nb\n```\nc", [(1, 4, True)], [(1, 4, True)]),
        ("````\n```\n~~~~\n````", [(0, 4, True)], [(0, 4, True)]),
        ("- ```\n  b\n  ```", [(0, 3, True)], [(0, 3, True)]),
        ("```\nb\n```py", [(0, 3, False)], [(0, 3, False)]),
        ("```inline``` code", [], []),
        ("> ```\n> b\n> ```", [], [(0, 3, True)]),
        ("```\nb\n    ```", [(0, 3, False)], [(0, 3, True)]),
        ("~~~ a title ~~~", [(0, 1, False)], []),
    ],
)
def test_where_blocks_open_and_close(text, strict, lenient):
    assert list(fenced_blocks(text.split("\n"))) == strict
    assert list(fenced_blocks(text.split("\n"), lenient=True)) == lenient


def test_only_closed_blocks_are_blanked():
    assert without_fenced_code(["```", "a", "```", "b", "```", "c"]) == ["", "", "", "b", "```", "c"]
