"""Looks up in a project's index the names that a Markdown plan treats as existing."""

from ..guards.plans.names import assumed_names, unknown_name_warnings
from ..vaults.errors import RidgelineError
from .context import RequestContext


def plan_warnings(context: RequestContext, plan: str) -> list[str]:
    """Warns of the files and symbols that the project lacks. A plan that names none needs no index."""
    names = assumed_names(plan)
    if not names:
        return []
    try:
        if context.refresh().partial:
            return ["the plan's names were not looked up: the index is still being built"]
        with context.project.searching() as searcher:
            return unknown_name_warnings(names, context.project.root, searcher)
    except RidgelineError as error:
        return [f"the plan's names were not looked up: {error}"]
