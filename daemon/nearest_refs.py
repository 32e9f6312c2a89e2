"""Answers an agent's `refs` for a misspelt name with the references of the nearest one, labelled as such."""

from collections.abc import Callable

from ..layers.answers.definitions import dotted, is_name
from ..layers.answers.nearest import NearestReply, nearest_defined_names
from ..layers.answers.refs import RefsReply, within_budget
from ..layers.reply import Reply
from ..layers.retrieval.scope import Scope
from ..vaults.limits import MAX_REPLY_BYTES
from .context import RequestContext

_LONGEST_NAME = 100
"""The label repeats the name and its near spellings, and must leave room for the references."""


def references_or_nearest(context: RequestContext, written: str, find: Callable[[str], RefsReply]) -> Reply:
    """What `find` gives for a name or, if that is nothing, for the nearest spelling that it has references for."""
    exact = find(written)
    if exact.total or not is_name(written) or len(written) > _LONGEST_NAME:
        return exact
    owner, dot, name = dotted(written).rpartition(".")
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        names = nearest_defined_names(corpus, Scope(), name)
        owners = nearest_defined_names(corpus, Scope(), owner.rpartition(".")[2]) if owner else []
    if name not in names:
        spellings = [f"{owner}{dot}{each}" for each in names] + names
    elif owner:
        spellings = [f"{each}.{name}" for each in owners] + [name]
    else:  # it is spelt right, and only absent from the paths that were searched
        spellings = []
    for spelling in dict.fromkeys(spellings):
        if (found := find(spelling)).total:
            reply = NearestReply(miss=f"{written} was not found", target=spelling, others=[], text="")
            reply.text = within_budget(found, MAX_REPLY_BYTES - reply.size("text"), "text").as_text()
            return reply
    return exact
