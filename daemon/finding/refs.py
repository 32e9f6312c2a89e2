"""Answers `refs`: for the names as they are written or, in text, for what was probably meant."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import Field

from ...layers.answers.misses import AmbiguousSymbolError, MissError, NearestReply, nearest_label
from ...layers.answers.targets import is_name, listed_names, possible_targets
from ...layers.refs.patterns import Matching, Sought, could_match, other_readings
from ...layers.refs.reply import RefsReply, merged, within_budget
from ...layers.refs.search import find_references
from ...layers.request import Names
from ...layers.text.display import one_line
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import MAX_CONTEXT_LINES, MAX_READ_TARGETS, MAX_REPLY_BYTES, MAX_SHOWN_BYTES
from ..context import RequestContext
from .gaps import SealGate, index_busy_files, miss_notes, state_notes
from .paths import SearchRequest, scope_of
from .targets import TargetFinder


class RefsRequest(SearchRequest):
    """Asks for the lines that hold some names, `literal` texts or matches of a `regex`."""

    name: Names
    literal: bool = False
    regex: bool = False
    ignore_case: bool = False
    context: int = Field(0, ge=0, le=MAX_CONTEXT_LINES)
    """Lines to show on either side."""
    all: bool = False
    """Lifts the cap on bytes."""
    ceiling: bool = False
    """Even with `all`, keeps to what an agent's client shows of a reply."""

    def matching(self) -> Matching:
        """How each text is meant."""
        if self.literal and self.regex:
            raise BadInputError("the text is either a literal or a regex, not both")
        return Matching.REGEX if self.regex else Matching.LITERAL if self.literal else Matching.NAME

    def budget(self) -> int | None:
        """The bytes for each name. Each line of context, on either side, gets as much again."""
        most = MAX_SHOWN_BYTES // len(self.name)
        if self.all:
            return most if self.ceiling else None
        return min(MAX_REPLY_BYTES * (1 + 2 * self.context), most)


def refs(context: RequestContext, request: RefsRequest) -> RefsReply:
    """Lists the references to the names as they are written."""
    lister = _Lister(context, request)
    return merged([lister.find(lister.sought(name)) for name in request.name])


def look(context: RequestContext, request: RefsRequest) -> NearestReply:
    """Lists the references to each name or, for a misspelt one, to the nearest, labelled as such. It is text alone."""
    if request.matching() is Matching.NAME:
        request = _sorted_out(TargetFinder(context, request), request)
    lister = _Lister(context, request)
    return NearestReply(label="", text="\n\n".join(lister.find_nearest(name).as_text() for name in request.name))


class _Lister:
    """Searches for the names of one request."""

    def __init__(self, context: RequestContext, request: RefsRequest) -> None:
        """A list is taken for complete, so the watcher is not trusted alone: every file's stamp is looked at."""
        self._context, self._request, self._finder = context, request, TargetFinder(context, request)
        self._state = context.refresh()
        if context.pool.resident and not self._state.partial:
            context.project.index_unreported_edits()
        self._scope = scope_of(context, request)

    def sought(self, written: str) -> Sought:
        """What to look for. `PATH#Symbol`, as the other commands print it, is that file's definition."""
        finder, as_written = self._finder, Sought(written, self._request.matching(), self._request.ignore_case)
        target = next((each for each in possible_targets(written) if each.path and each.symbol), None)
        if as_written.matching is not Matching.NAME or not target:
            return as_written
        if (is_there := finder.exists(target.path)) or re.search(r"[/.]", target.path):
            try:
                place, named = finder.resolve(written)
                if symbols := finder.symbols_at(place, named)[1]:
                    symbol = symbols[0] if is_name(symbols[0]) else target.symbol
                    return as_written._replace(text=symbol, defined_in=(place.member.name, place.path))
            except (MissError, RefusedError) as error:
                if is_there or isinstance(error, AmbiguousSymbolError):
                    raise
        return as_written

    def find(self, sought: Sought, reserve: int = 0) -> RefsReply:
        """The reply for one name, which leaves `reserve` bytes of its budget free."""
        context, request, scope = self._context, self._request, self._scope
        gate, budget = SealGate(context), request.budget()
        without_a_match = index_busy_files(context, partial(could_match, sought))
        with context.project.searching() as searcher:
            corpus = searcher.corpus
            narrowed = gate.narrowed(replace(scope, without=without_a_match), corpus)
            found = find_references(
                corpus, searcher.graph, narrowed, sought, None if request.all else budget, request.context
            )
            gaps = miss_notes(context, corpus, scope) if found.denies else []
            found.notes = gate.notes + state_notes(corpus, scope, self._state) + found.notes + gaps

        def fitted() -> RefsReply:
            return found if budget is None else within_budget(found, budget - reserve, request.format)

        if found.refs and context.project.may_have_memories():
            from .memories import memories_of_refs

            found.memories = memories_of_refs(context, fitted(), request.format)
        return fitted()

    def find_nearest(self, name: str) -> NearestReply:
        """The same for a name as it is written, or else for the first other reading of it that finds anything."""
        label = f"== {one_line(name)}" if len(self._request.name) > 1 else ""
        sought = self.sought(name)
        found = self.find(sought, len(label.encode()) + 1 if label else 0)
        as_written = sought._replace(text=name, defined_in=None)
        for meant, reading in () if found.total else other_readings(as_written, found.similar or ()):
            nearest = nearest_label(f"{name} was not found", meant)
            with suppress(BadInputError):
                if (other := self.find(reading, len(nearest.encode()) + 2)).total:
                    return NearestReply(label=nearest, text=other.as_text())
        return NearestReply(label=label, text=found.as_text())


def _sorted_out(finder: TargetFinder, request: RefsRequest) -> RefsRequest:
    """Splits lists of names, and takes a path after a name as grep does."""
    names, paths = [], list(request.paths)
    for written in request.name:
        if names and re.search(r"[/.]", written) and finder.exists(written):
            paths.append(written)
        else:
            names += listed_names(written)
    if len(names) > MAX_READ_TARGETS:
        raise BadInputError(f"at most {MAX_READ_TARGETS} names can be looked for at once")
    return request.model_copy(update={"name": list(dict.fromkeys(names)), "paths": paths})
