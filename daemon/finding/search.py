"""Answers a query: searches the index, checks what it found against the disk, and has one answer composed.

A topic or a name with a good answer in the files never opens an index of messages, nor imports its code.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from ...layers.answers.budget import Frame, compose
from ...layers.answers.names import is_name
from ...layers.answers.pointers import Answer, Offer
from ...layers.answers.query import CodeQuery, Findings, find_code
from ...layers.history.hints import HISTORY, Asks, what_is_asked
from ...layers.perimeter.admitted import Admitted, Skipped, is_source, read_admitted
from ...layers.reply import Reply, located
from ...layers.request import Request
from ...layers.retrieval.corpus import Corpus, File, Scope, Source
from ...layers.retrieval.question import read_question
from ...layers.text.decoding import decode
from ...layers.text.display import counted, one_line
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.messages import Coverage
from ...vaults.index.reader import FileFacts
from ...vaults.limits import MAX_POINTERS, MAX_QUERY_BYTES, MAX_REPLY_BYTES
from ...vaults.registry import CONVERSATIONS, is_attached
from ...vaults.switches import conversation_is_off
from ...vaults.tiers import is_shown, strictest_shown
from ..actions import QueryRequest, RequestContext, SearchRequest
from ..project import MEMORY, IndexState, NamedVault
from .paths import SealGate, resolve_globs

# What an index lacks that a miss may be due to: files that were skipped, have no outline, or keep changing.

_MOST_NAMED = 3
_LONGEST_PATH = 60
_LONGEST_REASON = 40
_FACTS: WeakKeyDictionary[Source, tuple[object, list[FileFacts]]] = WeakKeyDictionary()
"""For each loaded index, its state and the files that had no outline then. Finding them reads a whole table."""


def miss_notes(context: RequestContext, corpus: Corpus, scope: Scope, *, with_busy: bool = True) -> list[str]:
    """Names the files in scope that could hold an answer and were not searched, source code first."""
    in_paths = scope.path_filter()
    found = []
    for member, source in _members_in_scope(context, corpus, scope):
        stored = (Skipped.from_stored(each.path, each.skipped) for each in _without_outline(source) if each.skipped)
        skipped = [*member.vault.oversized.values(), *stored]
        reasons = {each.path: each.short_reason for each in skipped if each.cause.hides_text}
        if with_busy:
            busy = member.refresher.busy.held() - reasons.keys()
            shown = scope.files(corpus) if busy else ()
            busy = {path for path in busy if path in source.files and shown[source.files[path].number]}
            reasons |= dict.fromkeys(busy, "its latest changes")
        for path, reason in reasons.items():
            is_visible = is_shown(member.vault.perimeter.tier_by_name(path), private=scope.private)
            if is_visible and not path.startswith(source.shadowed) and (in_paths is None or in_paths(path)):
                found.append((not is_source(path), located(member.name, path), reason))
    if not found:
        return []
    named = [f"{_ending(path)} ({reason[:_LONGEST_REASON]})" for _, path, reason in sorted(found)[:_MOST_NAMED]]
    if len(found) > len(named):
        named.append(f"{counted(len(found) - len(named), 'other')} that status --skipped names")
    return [one_line(f"not searched: {', '.join(named)}")]


def files_by_lines(corpus: Corpus, scope: Scope) -> list[File]:
    """The files in scope that are indexed by lines alone, since parsing them failed."""
    shown = scope.files(corpus)
    files = (source.files[each.path] for source in corpus.sources for each in _without_outline(source) if each.problem)
    return [file for file in files if shown[file.number]]


def index_busy_files(context: RequestContext, could_match: Callable[[str], bool]) -> set[tuple[str, str]]:
    """Indexes the held-back files whose present text passes the test. Returns the others, each as its vault and path.

    Reading a file takes a thousandth of the time of indexing it, so only a question about it pays for that.
    """
    others = set()
    for member in context.project.members():
        refresher = member.refresher
        for admitted in member.vault.perimeter.admit_all(refresher.busy.held()):
            text = None
            if isinstance(admitted, Admitted):
                with suppress(OSError):
                    text = decode(read_admitted(member.vault.root, admitted)) or ""
            if text is None or could_match(text):
                refresher.reindex([admitted.path])
            else:
                others.add((member.name, admitted.path))
    return others


def _members_in_scope(context: RequestContext, corpus: Corpus, scope: Scope) -> Iterator[tuple[NamedVault, Source]]:
    sources = {source.name: source for source in corpus.sources}
    for member in context.project.members():
        is_wanted = member.name in (scope.vaults or sources) and (scope.dreams or not member.dream)
        if is_wanted and member.name in sources:
            yield member, sources[member.name]


def _without_outline(source: Source) -> list[FileFacts]:
    if source not in _FACTS or _FACTS[source][0] != source.state:
        _FACTS[source] = source.state, source.reader.without_outline()
    return _FACTS[source][1]


def _ending(path: str) -> str:
    return path if len(path) <= _LONGEST_PATH else f"…{path[-_LONGEST_PATH:]}"


# Answers a query: searches the index, checks what it found against the disk, and has one answer composed.

_TRIES_BEFORE_SWEEP = 2
_TRIES_BEFORE_LEAVING_OUT = 4
_MOST_TRIES = 12
_PARTIAL = "the index is partial: it is still being built; ask again shortly"
_NO_MESSAGE = "nothing matches; try other words"


def answer_query(context: RequestContext, request: QueryRequest, *, patient: bool = False) -> Answer:
    """Answers a query. With `follow`, the actor's latest conversation steers it and learns what was served.

    Only a `patient` caller waits for the indexes of messages, and is shown any. A hook cannot.
    """
    conversations = context.project.conversations if request.follow else None
    name = conversations.latest(request.actor) if conversations else None
    if not conversations or not name:
        return _answer(context, request, patient)
    with conversations.using(name, request.actor) as live:
        in_play = [] if conversation_is_off(context.pool.home, name) else list(live.saved.in_play)
    reply = _answer(context, request.model_copy(update={"in_play": in_play, "conversation": name}), patient)
    with conversations.using(name, request.actor) as live:
        live.saved.serve(spans_of(reply))
    return reply


def warm_index(context: RequestContext) -> int:
    """Brings the index up to date and loads it. Returns how many chunks it has."""
    context.refresh()
    with context.project.searching() as searcher:
        return searcher.corpus.count


def spans_of(reply: Answer) -> list[tuple[str, int, int]]:
    """The path, first line and last line of each pointer."""
    return [(located(pointer.vault, pointer.path), pointer.start, pointer.end) for pointer in reply.pointers]


def scope_of(context: RequestContext, request: SearchRequest) -> Scope:
    """The files that a request wants searched."""
    if request.vaults:
        context.project.members(request.vaults)  # raises for an unknown vault
    paths = resolve_globs(context.project, request.paths, request.cwd)
    return Scope(request.vaults, paths, request.dreams, request.private)


def index_notes(state: IndexState) -> list[str]:
    """The state of a project's indexes in words."""
    notes = [f"the vault {name} was not searched: its folder is gone" for name in state.missing_vaults]
    if state.partial:
        notes.append(_PARTIAL)
    return notes


def state_notes(corpus: Corpus, scope: Scope, state: IndexState) -> list[str]:
    """What the asker should know about the index, led by the likeliest reason for a poor answer."""
    notes = index_notes(state)
    if not state.partial:
        if not all(source.complete for source in corpus.sources):
            return [_PARTIAL, *notes]
        if not corpus.count:
            return ["no file is indexed; status says what was skipped and why", *notes]
    if scope.paths and not scope.with_dreams().files(corpus).any():
        return ["no indexed file matches --path", *notes]
    if not scope.dreams and any(source.dream and source.name in scope.vaults for source in corpus.sources):
        return ["that vault holds dreams; add --dreams", *notes]
    return notes


def _answer(context: RequestContext, request: QueryRequest, patient: bool) -> Answer:
    if (size := len(request.text.encode())) > MAX_QUERY_BYTES:
        raise BadInputError(f"the query has {size:,} bytes and the limit is {MAX_QUERY_BYTES:,}; send its first part")
    message_vaults = context.project.message_vaults()
    file_vaults = [name for name in request.vaults if name not in message_vaults]
    scope = scope_of(context, request.model_copy(update={"vaults": file_vaults}) if request.vaults else request)
    query = CodeQuery(read_question(request.text), scope, request.round, request.in_play)
    frame = Frame(request.round, min(request.budget, MAX_REPLY_BYTES) - request.reserve, request.format)
    code, notes, roots = Findings(_NO_MESSAGE), [], {}
    if file_vaults or not request.vaults:
        state = context.refresh(sweep=request.sweep, early=True)
        if HISTORY in message_vaults and not request.vaults and query.question.kind in ("change", "report"):
            tier, update = int(strictest_shown(request.private)), partial(_update_history, context)
            vault, patience = state.members[0].vault, context.patience if patient else 0
            credits, notes = context.project.history.hint(vault, query.question, tier, update, patience)
            query = query._replace(past_changes=credits)
        code, state_of_index = _checked_findings(context, request, query, state)
        notes = state_of_index + notes
        roots = {member.name: member.vault.root for member in state.members}
    offers = _offers(context, request, query, code, frame, message_vaults if patient else [])
    reply = compose(code, offers, notes, frame)
    files = [f"{roots[pointer.vault]}/{pointer.path}" for pointer in reply.pointers if pointer.vault in roots]
    context.project.usage.add(reply.size(request.format), files)
    return reply


def _offers(
    context: RequestContext, request: QueryRequest, query: CodeQuery, code: Findings, frame: Frame, vaults: list[str]
) -> list[Offer]:
    """What the other kinds of text have for the question. `vaults` are those of messages.

    Each kind is imported only if it may have something.
    """
    offers = []
    if (not request.vaults or MEMORY in request.vaults) and context.project.may_have_memories():
        from .memories import offer_memories

        offers.append(offer_memories(context, query, code, frame, request.conversation))
        if vaults and not (request.vaults or request.paths):  # a hook has no `vaults`, and tells of past work itself
            from .work import offer_work

            offers.append(offer_work(context, query.question, code, request.conversation))
    is_answered = not code.doubt or any(offer.settles for offer in offers)
    asks = Asks.THE_PAST if request.vaults else what_is_asked(request.text)
    if request.vaults:
        vaults = [name for name in vaults if name in request.vaults]
    elif asks is not Asks.OTHER or not is_answered:
        wanted = {HISTORY: asks is not Asks.OTHER, CONVERSATIONS: _has_conversations(context)}
        vaults = [name for name in vaults if wanted[name]]
    else:
        vaults = []
    if vaults:
        from .message_indexes import offer_messages

        alone = set(vaults) == set(request.vaults)
        offers.append(offer_messages(context, query, vaults, asks, alone=alone, is_answered=is_answered))
    return offers


def _checked_findings(
    context: RequestContext, request: QueryRequest, query: CodeQuery, state: IndexState
) -> tuple[Findings, list[str]]:
    """Searches the files, and again if any that an answer may draw on has changed. Also returns notes on the index."""
    project, gate = context.project, SealGate(context, state.members)
    changing: set[tuple[str, str]] = set()
    for tries in range(1, _MOST_TRIES + 1):
        with project.searching(state.members) as searcher:
            notes = gate.notes + state_notes(searcher.corpus, query.scope, state)
            scope = replace(query.scope, without=changing | gate.withheld) if tries > 1 else query.scope
            code = find_code(searcher, query._replace(scope=scope))
            if code.doubt or len(code.hits) <= (query.round - 1) * MAX_POINTERS:
                code.gaps = miss_notes(context, searcher.corpus, scope)
        files = code.files
        if gate.withholds(files):
            continue
        if tries == 1 and code.doubt and context.pool.resident and _indexed_more(context, request.text.strip(), code):
            continue
        if not (outdated := project.outdated(state.members, files)):
            for pointer in (hit.pointer for hit in code.hits):
                pointer.flags += gate.flags(pointer.vault, pointer.path)
            if changing:
                notes.append(f"{counted(len(changing), 'file')} left out while being written")
            return code, notes
        if tries == _TRIES_BEFORE_SWEEP:
            state = context.refresh(thorough=True)
        if tries >= _TRIES_BEFORE_LEAVING_OUT:
            changing |= outdated
        elif tries > 1:
            changing |= outdated & project.held_back()
    raise RefusedError("the files change faster than they can be indexed; ask again when they are at rest")


def _indexed_more(context: RequestContext, text: str, missed: Findings) -> bool:
    """After a miss, looks where the daemon can be behind the disk. Says whether that changed the index.

    Every file is looked at only if nothing was found, or not the name that was asked for: other misses are too common.
    """
    held = context.project.held_back()
    indexed_more = bool(held) and held != index_busy_files(context, lambda present: text in present)
    if not missed.hits or is_name(text):
        indexed_more |= context.project.index_unreported_edits()
    return indexed_more


def _update_history(context: RequestContext, seconds: float) -> Coverage:
    from .message_indexes import with_index  # a query that finds the index in step does not pay for the import

    patient = RequestContext(context.project, context.pool, None)
    return with_index(patient, HISTORY, seconds, lambda _, coverage: coverage)


def _has_conversations(context: RequestContext) -> bool:
    """A choice that cannot be read counts, so that the answer says what is wrong with it."""
    try:
        return is_attached(context.pool.home, context.project.root)
    except (RefusedError, OSError):
        return True


class WarmReply(Reply):
    """How many chunks are now loaded."""

    chunks: int

    def as_text(self) -> str:
        """The count in words."""
        return f"{counted(self.chunks, 'chunk')} in memory"


def query(context: RequestContext, request: QueryRequest) -> Answer:
    """Answers a question that an agent or a person waits for."""
    return answer_query(context, request, patient=True)


def warm(context: RequestContext, request: Request) -> WarmReply:
    """Loads the index, so that the queries that follow are quick."""
    return WarmReply(chunks=warm_index(context))
