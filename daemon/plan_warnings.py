"""Looks up in a project's index the names that a Markdown plan treats as existing."""

from contextlib import suppress

from ..guards.plans.names import assumed_names, unknown_name_warnings
from ..vaults.errors import RidgelineError
from .actions import RequestContext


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


def new_plan_warnings(context: RequestContext, plan: str, looked_up: set[str]) -> list[str]:
    """As `plan_warnings`, for a hook: each name once, and nothing if the index is not ready."""
    names = [name for name in assumed_names(plan) if name.text not in looked_up]
    with suppress(RidgelineError):
        if names and not context.refresh().partial:
            looked_up.update(name.text for name in names)
            with context.project.searching() as searcher:
                return unknown_name_warnings(names, context.project.root, searcher)
    return []
