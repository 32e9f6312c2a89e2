"""What a night needs from the daemon: the sentinel's permission, and the means to check every worktree."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from ..layers.git.worktree import list_worktrees
from ..layers.night.log import log_obstacle, start_log
from ..layers.night.steps import CheckedWorktree
from ..vaults.errors import RidgelineError
from .actions import RequestContext
from .checkers import citation_checker_for, receipt_checker_for
from .health import night_blocker
from .project import Project


def check_sentinel(context: RequestContext, *, dry_run: bool = False) -> str:
    """Asks guard G3 whether the night may run, and returns its objection, if any. `status` then shows it too."""
    project = context.project
    obstacle = night_blocker(project, context.pool)
    if obstacle and not dry_run:
        start_log(context.pool.home, project.journal, project.root)
        log_obstacle(project.journal, project.root, obstacle)
    return obstacle


@contextmanager
def open_worktrees(context: RequestContext, notes: list[str]) -> Iterator[list[CheckedWorktree]]:
    """Opens all the repository's worktrees, so that the night comes out the same from whichever it is run.

    Another worktree that cannot be opened is passed over, with a line added to `notes`.
    """
    with ExitStack() as stack:
        trees = []
        for root, thread in list_worktrees(context.project.root):
            there = context
            if root != context.project.root:
                there = replace(context, project=stack.enter_context(closing(Project(root, context.pool))))
            try:
                trees.append(CheckedWorktree(root, thread, citation_checker_for(there), receipt_checker_for(there)))
            except RidgelineError as error:
                if there is context:
                    raise
                notes.append(f"the worktree {root} was passed over: {error}")
        yield trees
