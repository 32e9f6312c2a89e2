"""Which symbols each conversation has changed and not merged, and where two of them meet.

Nothing is locked, and no edit is refused. Another worktree's changes count however they were made; within one, only
edits that hooks saw. Lines outside every symbol bring no warning.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...vaults.git import Git
from ..git.worktree import branch_base, current_branch, git_position, is_ancestor
from ..history.commits import changed_symbols, versions_at
from ..impact.changes import supposed_change
from ..indexing.visible_files import VisibleFiles
from ..perimeter.release import Released
from ..text.display import listed, one_line
from .records import Collision, Seat

_SOMEONE = "someone"
"""Stands for the maker of a change that no hook saw."""
Spans = list[tuple[int, int]]


def edited_symbols(visible: VisibleFiles, path: str, spans: Spans, *, is_done: bool) -> set[str]:
    """The symbols that an edit of these lines touches. Once it is done, git tells which of them really changed."""
    document = visible.view(path).document
    changes = [supposed_change(path, document, [], first, last) for first, last in spans] if document else []
    touched = {f"{path}#{name}" for change in changes for name in change.symbols}
    if not is_done:
        return touched
    present = {f"{path}#{symbol.qualified}" for symbol in document.outline.symbols} if document else set()
    return {
        name for name in _changed_in(visible, "HEAD", [path]) if not spans or name in touched or name not in present
    }


def shares_of(seat: Seat, seats: list[Seat], changed: Iterable[str]) -> tuple[list[str], list[str]]:
    """A worktree's changes that a conversation was seen to make, and those that no live one was."""
    by_anyone = {name for each in (seat, *seats) if each.root == seat.root for name in each.edited}
    changed = list(changed)
    return [name for name in changed if name in seat.edited], [name for name in changed if name not in by_anyone]


def new_collisions(
    seat: Seat, symbols: set[str], seats: list[Seat], visible_at: Callable[[Path], VisibleFiles]
) -> Iterator[Collision]:
    """Where these symbols meet other conversations' unmerged changes. Each comes once."""
    paths = sorted({name.partition("#")[0] for name in symbols})
    for root in dict.fromkeys(each.root for each in seats):
        others = [each for each in seats if each.root == root and each.id != seat.id and not _preceded(each, seat)]
        if not others:
            continue
        changed = _changed_in(visible_at(root), _base_of(root, seat.root), paths)
        if root != seat.root and changed & symbols:  # a squash or a cherry-pick may have brought the same change here
            changed &= _changed_in(visible_at(root), git_position(seat.root).commit or "HEAD", paths)
        for other in others:
            if collision := _collision_with(seat, symbols, other, other.edited & changed):
                yield collision
        _, unowned = shares_of(others[0], others, changed)
        if root != seat.root and (collision := _collision_with(seat, symbols, others[0], unowned)):
            yield collision.model_copy(update={"other": _SOMEONE})


def warning_of(collision: Collision) -> str:
    """What the agent that made the edit is told."""
    return one_line(
        f"Ridgeline's room: {collision.other}, on the branch {collision.other_branch}, has also changed "
        f"{listed(collision.symbols, ', ')}, and that is not merged. `ridgeline room` shows who is at work, and "
        "`ridgeline room say TEXT` reaches them."
    )


def _collision_with(seat: Seat, symbols: set[str], other: Seat, theirs: Iterable[str]) -> Collision | None:
    """The symbols that both have changed, less those that `seat` has been told of. It notes them as told."""
    branch, other_branch = (current_branch(each.root) or "(detached HEAD)" for each in (seat, other))
    met = sorted(name for name in symbols.intersection(theirs) if f"{other_branch} {name}" not in seat.warned)
    seat.warned.update(f"{other_branch} {name}" for name in met)
    return Collision(symbols=tuple(met), branch=branch, other=other.actor, other_branch=other_branch) if met else None


def _preceded(other: Seat, seat: Seat) -> bool:
    """Whether `other` is the same agent's earlier conversation, as after a `/clear` that no hook told of."""
    return (other.root, other.actor) == (seat.root, seat.actor) and other.waiting and other.seen < seat.since


def _base_of(root: Path, asker: Path) -> str:
    """The commit since which a worktree's changes are unmerged. What the asker's branch has taken in is merged."""
    base = branch_base(root)
    if root == asker or base == "HEAD":
        return base
    shared = Git(asker, or_nothing=True).text("merge-base", "HEAD", git_position(root).commit)
    return shared if is_ancestor(root, base, shared) else base


def _changed_in(visible: VisibleFiles, commit: str, paths: list[str]) -> set[str]:
    """The symbols of these files that are changed, new or gone since the commit."""
    visible.prepare(paths)
    paths = [path for path in paths if visible.view(path).state in ("text", "missing")]
    before, changed = versions_at(visible, commit, paths), set()
    for path in paths:
        opened, new = before.get(path), visible.view(path).document
        old = opened.document if isinstance(opened, Released) and visible.shows(opened.tier) else None
        if new:
            changed |= {f"{path}#{name.lstrip('+-')}" for name in changed_symbols(old, new)}
        elif old:
            changed |= {f"{path}#{symbol.qualified}" for symbol in old.outline.symbols}
    return changed
