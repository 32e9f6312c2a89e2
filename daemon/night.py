"""The `night` action: asks the guards, catches up on lessons, and runs the night over all worktrees, or undoes it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from ..layers.git.worktree import list_worktrees
from ..layers.night.log import log_obstacle, start_log
from ..layers.night.run import NightReply, run_night, undo_night
from ..layers.night.steps import CheckedWorktree, Worktrees
from ..layers.request import Request
from ..vaults.errors import RefusedError, RidgelineError
from .actions import RequestContext
from .checkers import citation_checker_for
from .health import anchor, night_blocker
from .learning import preview_lessons, revise_lessons
from .project import Project
from .receipts import receipt_checker_for


def check_sentinel(context: RequestContext, *, dry_run: bool = False) -> str:
    """Asks guard G3 whether the night may run, and returns its objection, if any. `status` then shows it too."""
    project = context.project
    obstacle = night_blocker(project, context.pool)
    if obstacle and not dry_run:
        start_log(context.pool.home, project.journal, project.root)
        log_obstacle(project.journal, project.root, obstacle)
    return obstacle


@contextmanager
def _open_worktrees(context: RequestContext, notes: list[str]) -> Iterator[Worktrees]:
    """Opens all the repository's worktrees, so that the night comes out the same from whichever it is run.

    Another worktree that cannot be opened is passed over, with a line added to `notes`.
    """
    with ExitStack() as stack:
        trees: dict[str, CheckedWorktree] = {}
        for place in list_worktrees(context.project.root):
            there = context
            if place.root != context.project.root:
                there = replace(context, project=stack.enter_context(closing(Project(place.root, context.pool))))
            try:
                tree = CheckedWorktree(place, citation_checker_for(there), receipt_checker_for(there))
                trees.setdefault(place.thread, tree)
            except RidgelineError as error:
                if there is context:
                    raise
                notes.append(f"the worktree {place.root} was passed over: {error}")
        yield trees


class NightRequest(Request):
    """Whether to undo the last night in place of running one, and whether only to say what would change."""

    dry_run: bool = False
    undo: bool = False


def night(context: RequestContext, request: NightRequest) -> NightReply:
    """Runs a night if the sentinel allows it, and writes the anchor after it."""
    project, dry_run = context.project, request.dry_run
    store = project.memories.store
    if request.undo:
        return undo_night(store, request.actor, dry_run=dry_run)
    obstacle = check_sentinel(context, dry_run=dry_run)
    if obstacle and not dry_run:
        raise RefusedError(f"the night does not run: {obstacle}")
    notes = [f"the night itself would not run: {obstacle}"] if obstacle else []
    revisions = (preview_lessons if dry_run else revise_lessons)(context, notes)
    with _open_worktrees(context, notes) as trees:
        reply = run_night(store, trees, revisions, dry_run=dry_run)
    reply.notes = notes
    if not dry_run:
        try:
            reply.anchor = anchor(project, context.pool)
        except RefusedError as error:
            reply.notes.append(str(error))
    return reply
