"""Which lines each client's edits change, before they are made and after."""

import pytest

from ridgeline.guards.edit.tool_edits import edited_lines, edits_of, undoing_edits

TEXT = "def a():\n    x = 1\n\n\ndef b():\n    y = 1\n    return y\n"


def replacing(old, new, **more):
    return {"file_path": "f.py", "old_string": old, "new_string": new, **more}


def patch(body):
    return {"command": f"*** Begin Patch\n*** Update File: f.py\n{body}*** End Patch\n"}


@pytest.mark.parametrize(
    ("tool", "given", "before", "after"),
    [
        ("Edit", replacing("y = 1", "y = 2"), [(6, 6)], [(6, 6)]),
        ("Edit", replacing("x = 1\n\n\ndef b():\n    y = 1", "x = 1\n\n\ndef b():\n    y = 2"), [(6, 6)], [(6, 6)]),
        ("Edit", replacing("= 1", "= 2", replace_all=True), [(2, 2), (6, 6)], [(2, 2), (6, 6)]),
        ("replace", replacing("x = 1", "x = 1\n    flush()"), [(2, 2)], [(3, 3)]),
        ("MultiEdit", {"file_path": "f.py", "edits": [replacing("x = 1", "x = 3")]}, [(2, 2)], [(2, 2)]),
        ("Write", {"file_path": "f.py", "content": TEXT.replace("y = 1", "y = 2")}, [(6, 6)], [(1, 7)]),
        ("apply_patch", patch("@@ def b():\n-    y = 1\n     return y\n"), [(6, 6)], [(5, 5)]),
    ],
)
def test_only_changed_lines_count(tool, given, before, after):
    (edit,), (undoing,) = edits_of(tool, given), undoing_edits(tool, given)
    assert edited_lines(edit, TEXT) == before
    assert edited_lines(undoing, edit.change(TEXT)) == after


def test_an_edit_that_does_not_fit_changes_nothing_and_a_deletion_everything():
    assert edited_lines(edits_of("Edit", replacing("absent", "x"))[0], TEXT) == []
    assert edited_lines(edits_of("apply_patch", {"command": "*** Delete File: f.py\n"})[0], TEXT) == [(1, 8)]
