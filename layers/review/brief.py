"""Adds the brief to a review as it is shown: the changed symbols, their impact and their memories."""

from collections.abc import Callable

from ..answers.pointers import CitedMemory
from ..visible_files import VisibleFiles
from .records import ChangedCode, OpenedReview
from .replies import ShownReview

_WHOLE_FILE = 1, 2**31

Place = tuple[str, int, int]
"""A path, with a first and a last line."""


def add_brief(
    shown: ShownReview,
    change: OpenedReview,
    reviewed: VisibleFiles,
    here: VisibleFiles,
    memories_at: Callable[[list[Place]], list[CitedMemory]],
) -> None:
    """Memories are looked up afresh in the asker's worktree, so that a forgotten one is gone from the brief too."""
    reviewed.prepare(file.path for file in change.changed)
    shown.worktree = str(reviewed.root)
    shown.changed = [file for file in change.changed if reviewed.view(file.path).state != "hidden"]
    if reviewed.names_private(change.impact.as_text()):
        shown.notes.append("the impact is left out, since it names a file that is private now")
    else:
        shown.impact = change.impact
    here.prepare(file.path for file in shown.changed)
    shown.memories = memories_at([place for file in shown.changed for place in _places_of(here, file)])


def _places_of(visible: VisibleFiles, file: ChangedCode) -> list[Place]:
    """The lines of a file's changed symbols. Where those cannot tell what changed, the whole file."""
    document = visible.view(file.path).document
    if document is None or file.removed or not file.symbols:
        return [(file.path, *_WHOLE_FILE)]
    return [(file.path, each.lead, each.end) for each in document.outline.symbols if each.qualified in file.symbols]
