"""Connects a request's project to the handoff layer."""

from functools import partial

from ..layers.handoff.workflow import HandoffProject
from .checkers import recalled_for, receipt_checker_for
from .context import RequestContext


def handoff_project_for(context: RequestContext) -> HandoffProject:
    """Gives the handoff layer what it needs of a request's project."""
    return HandoffProject(
        root=context.project.root,
        state_home=context.pool.home,
        make_checker=partial(receipt_checker_for, context),
        recall_memories=partial(recalled_for, context),
    )
