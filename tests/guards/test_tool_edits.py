"""What a file would hold after each client's edit tool ran."""

import pytest

from ridgeline.guards.edit.tool_edits import edits_of, patch_edits


def replaced(text, **tool_input):
    (edit,) = edits_of("Edit", {"file_path": "a.py", **tool_input})
    return edit.change(text)


def patched(text, body):
    (edit,) = patch_edits(f"*** Begin Patch\n*** Update File: a.py\n{body}*** End Patch")
    return edit.change(text)


@pytest.mark.parametrize("flag", [{"replace_all": True}, {"allow_multiple": True}, {"expected_replacements": 2}])
def test_text_that_occurs_twice_is_replaced_only_if_the_call_says_so(flag):
    assert replaced("a\na\n", old_string="a", new_string="b") is None
    assert replaced("a\na\n", old_string="a", new_string="b", **flag) == "b\nb\n"


def test_empty_old_text_fills_only_an_empty_file():
    assert replaced("\n", old_string="", new_string="a\n") == "a\n"
    assert replaced("b\n", old_string="", new_string="a\n") is None


def test_lines_that_match_but_for_their_indentation_keep_the_files():
    found = replaced("if a:\n    b()\n    c()\n", old_string="b()\nc()", new_string="if d:\n    e()")
    assert found == "if a:\n    if d:\n        e()\n"


def test_straight_quotes_find_curly_ones():
    assert replaced("say(\u201chi\u201d)\n", old_string='say("hi")', new_string="wave()") == "wave()\n"


def test_each_step_works_on_the_result_of_the_last():
    steps = [{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "c"}]
    assert replaced("a\n", edits=steps) == "c\n"
    assert replaced("a\n", edits=steps[::-1]) is None


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("@@\n-x\n+y\n", "one\ny\ntwo\nx\n"),
        ("@@ two\n-x\n+y\n", "one\nx\ntwo\ny\n"),
        ("@@\n-x\n+y\n*** End of File\n", "one\nx\ntwo\ny\n"),
        ("@@\n-x\n+y\n@@\n-x\n+z\n", "one\ny\ntwo\nz\n"),
        ("@@\n+y\n", "one\nx\ntwo\nx\ny\n"),
        ("@@ three\n-x\n+y\n", None),
        ("@@\n-absent\n+y\n", None),
    ],
)
def test_a_hunk_is_applied_where_its_context_puts_it(body, expected):
    assert patched("one\nx\ntwo\nx\n", body) == expected


def test_a_move_writes_the_new_path_and_deletes_the_old():
    moved, deleted = patch_edits("*** Update File: a.py\n*** Move to: b.py\n@@\n-x\n+y\n*** End Patch")
    assert (moved.path, moved.source, moved.change("x\n")) == ("b.py", "a.py", "y\n")
    assert (deleted.path, deleted.change) == ("a.py", None)
