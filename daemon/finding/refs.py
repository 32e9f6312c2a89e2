"""Answers `refs`: for the names as they are written or, in text, for what was probably meant."""

import re
from contextlib import suppress
from dataclasses import replace

from pydantic import Field

from ...layers.answers.misses import AmbiguousSymbolError, MissError, NearestReply, nearest_label
from ...layers.answers.patterns import Matching, Sought, could_match
from ...layers.answers.refs import find_references
from ...layers.answers.refs_reply import RefsReply, merged, within_budget
from ...layers.answers.targets import is_name, possible_targets
from ...layers.reply import Reply
from ...layers.request import Names
from ...layers.text.display import one_line
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.limits import MAX_CONTEXT_LINES, MAX_READ_TARGETS, MAX_REPLY_BYTES, MAX_SHOWN_BYTES
from ..actions import RequestContext, SearchRequest
from ..project import IndexState
from .gaps import SealGate, index_busy_files, miss_notes, state_notes
from .paths import scope_of
from .targets import TargetFinder

_NAME_SEPARATOR = re.compile(r"\s*(?:,|\\?\|)\s*")
_LIKE_A_PATTERN = re.compile(r"\.[*+]|\\[bswd.(]|\[\w-\w|\w\||\A\^")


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

    def budget(self) -> int | None:
        """The bytes for each name."""
        most = MAX_SHOWN_BYTES // len(self.name)
        if self.all:
            return most if self.ceiling else None
        return min(MAX_REPLY_BYTES * (1 + 2 * self.context), most)


def refs(context: RequestContext, request: RefsRequest) -> RefsReply:
    """Lists the references to the names as they are written."""
    state = _fresh_index(context)
    return merged([_find(context, request, name, state) for name in request.name])


def look(context: RequestContext, request: RefsRequest) -> Reply:
    """Lists the references to each name or, for a misspelt one, to the nearest, labelled as such. It is text alone."""
    state = _fresh_index(context)
    if not (request.literal or request.regex):
        request = _sorted_out(TargetFinder(context, request), request)
    parts = []
    for name in request.name:
        label = f"== {one_line(name)}" if len(request.name) > 1 else ""
        found = _find(context, request, name, state, len(label.encode()) + 1 if label else 0)
        for meant, other_request, text in () if found.total else _other_readings(request, name, found):
            nearest = nearest_label(f"{name} was not found", meant)
            with suppress(BadInputError):
                if (other := _find(context, other_request, text, state, len(nearest.encode()) + 2)).total:
                    label, found = nearest, other
                    break
        parts.append(NearestReply(label=label, text=found.as_text()).as_text())
    return NearestReply(label="", text="\n\n".join(parts))


def _other_readings(request: RefsRequest, name: str, miss: RefsReply) -> list[tuple[str, RefsRequest, str]]:
    """What a name that was not found may have meant, each in words, and with the request and text that ask for it."""
    if request.literal or request.regex:
        return []
    as_pattern, words = request.model_copy(update={"regex": True}), name.split()
    if _LIKE_A_PATTERN.search(name):
        return [("its matches as a regular expression", as_pattern, name)]
    if "*" in name and name.replace("*", "").isidentifier():
        return [("the names that it matches", as_pattern, r"\b" + name.replace("*", r"\w*") + r"\b")]
    if len(words) > 1 and all(word.isidentifier() and not (word.isalpha() and word.islower()) for word in words):
        return [("each of its names", as_pattern, rf"\b({'|'.join(words)})\b")]
    return [(spelling, request, spelling) for spelling in miss.similar or ()]


def _fresh_index(context: RequestContext) -> IndexState:
    """A list is taken for complete, so the watcher is not trusted alone: every file's stamp is looked at."""
    state = context.refresh()
    if context.pool.resident and not state.partial:
        context.project.index_unreported_edits()
    return state


def _sorted_out(finder: TargetFinder, request: RefsRequest) -> RefsRequest:
    """Takes `a, b` and `a|b` as two names, and a path after a name as grep does."""
    names, paths = [], list(request.paths)
    for written in request.name:
        parts = _NAME_SEPARATOR.split(written.replace("`", "").strip())
        is_list = all(is_name(part.rpartition("#")[2]) for part in parts)
        if names and re.search(r"[/.]", written) and _is_there(finder, written):
            paths.append(written)
        else:
            names += parts if is_list else [written]
    if len(names) > MAX_READ_TARGETS:
        raise BadInputError(f"at most {MAX_READ_TARGETS} names can be looked for at once")
    return request.model_copy(update={"name": list(dict.fromkeys(names)), "paths": paths})


def _is_there(finder: TargetFinder, path: str) -> bool:
    with suppress(BadInputError, RefusedError):
        return finder.place(path).exists
    return False


def _sought(finder: TargetFinder, request: RefsRequest, written: str) -> Sought:
    """What to look for. `PATH#Symbol`, as the other commands print it, is that file's definition."""
    if request.literal and request.regex:
        raise BadInputError("the text is either a literal or a regex, not both")
    if request.literal or request.regex:
        return Sought(written, Matching.REGEX if request.regex else Matching.LITERAL, request.ignore_case)
    target = next((each for each in possible_targets(written) if each.path and each.symbol), None)
    if target and (re.search(r"[/.]", target.path) or _is_there(finder, target.path)):
        try:
            place, named = finder.resolve(written)
            if symbols := finder.symbols_at(place, named)[1]:
                symbol = symbols[0] if is_name(symbols[0]) else target.symbol
                return Sought(symbol, Matching.NAME, request.ignore_case, (place.member.name, place.path))
        except (MissError, RefusedError) as error:
            if isinstance(error, AmbiguousSymbolError) or _is_there(finder, target.path):
                raise
    return Sought(written, Matching.NAME, request.ignore_case)


def _find(context: RequestContext, request: RefsRequest, name: str, state: IndexState, reserve: int = 0) -> RefsReply:
    """The reply for one name, which leaves `reserve` bytes of its budget free."""
    sought = _sought(TargetFinder(context, request), request, name)
    scope, gate, budget = scope_of(context, request), SealGate(context), request.budget()
    without_a_match = index_busy_files(context, lambda text: could_match(sought, text))
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        narrowed = gate.narrowed(replace(scope, without=without_a_match), corpus)
        found = find_references(
            corpus, searcher.graph, narrowed, sought, None if request.all else budget, request.context
        )
        if not found.total or any(" has no caller in " in note for note in found.notes):
            found.notes += miss_notes(context, corpus, scope)
        found.notes = gate.notes + state_notes(corpus, scope, state) + found.notes

    def fitted() -> RefsReply:
        return found if budget is None else within_budget(found, budget - reserve, request.format)

    if found.refs and context.project.may_have_memories():
        from .memories import memories_of_refs

        found.memories = memories_of_refs(context, fitted(), request.format)
    return fitted()
