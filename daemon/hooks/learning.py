"""What hooks do for lessons: learn from the commands that they see, brief a conversation, and offer a remedy."""

import time
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from itertools import filterfalse

from ...layers.conversations.store import LiveConversation
from ...layers.learning.book import digest_of, names_private
from ...layers.learning.past import consent_of
from ...layers.learning.records import Experience, Telling
from ...layers.learning.telling import Told, briefing, remedy
from ...layers.learning.trail import Trail
from ...layers.transcripts.conversation import head_and_tail
from ...layers.transcripts.events import Command, Shown
from ...layers.transcripts.taint import LiveTaint, PrivateFiles
from ...vaults.errors import RidgelineError
from ..checkers import citation_checker_for, visible_files_of
from ..context import RequestContext
from ..finding.work import books_at, keeper_for, read_transcripts, shelves_of
from .event import HookEvent

_CATCH_UP_SECONDS = 0.35
_JOURNAL_SECONDS = 0.2


def lessons_for(context: RequestContext, event: HookEvent) -> str:
    """Learns what the event shows, and returns the briefing if that is due, and the remedy for a known failure."""
    with suppress(RidgelineError, OSError):  # such as a broken journal, which `status` reports
        is_caught_up = event.kind != "start" or catch_up(context, _CATCH_UP_SECONDS)
        with context.project.conversations.using(event.conversation or "", event.actor) as live:
            event = event.model_copy(update={"subagent": event.subagent or live.delegated_to})
            texts = [_briefing_if_due(context, event, live, is_caught_up), _follow(context, event, live)]
        return "\n".join(filter(None, texts))
    return ""


def catch_up(context: RequestContext, seconds: float = 0) -> bool:
    """Has the daemon read the conversations that no hook saw.

    Says whether that, and the storing of what hooks saw before, was done within `seconds`.
    """

    def read_the_past() -> None:
        may_read = context.pool.resident and project.may_have_memories()
        if may_read and any(consent_of(each.journal) for each in (project, *project.neighbours())):
            read_transcripts(RequestContext(project, context.pool, None, context.patience))

    project = context.project
    return bool(wait([project.background.run(read_the_past)], seconds).done)


def briefing_for(context: RequestContext, actor: str, known: tuple[str, ...] = ()) -> Told:
    """The briefing for this agent, without the memories that it has been told of already."""
    project = context.project
    if not (store := project.may_have_memories() and project.memories.synced()):
        return Told()
    return briefing(store, shelves_of(context), citation_checker_for(context), actor, known)


def note_telling(context: RequestContext, actor: str, conversation: str | None, told: Told) -> str:
    """Records what an agent is being told, for the report, and returns the words."""
    if told.text:
        size = len(told.text.encode())
        record = Telling(conversation=digest_of(conversation or ""), occasion=told.occasion, ids=told.ids, size=size)
        job = context.project.background.run(context.project.journal.append, record, actor)
        wait([job], 0 if context.pool.resident else _JOURNAL_SECONDS)  # a hook's own process is about to end
    return told.text


def taint_of(live: LiveConversation) -> LiveTaint:
    """What is known of the private files that a conversation was shown."""
    live.taint = live.taint or LiveTaint()
    return live.taint


def _briefing_if_due(context: RequestContext, event: HookEvent, live: LiveConversation, is_caught_up: bool) -> str:
    """It comes at the start, or else with the first event that can carry it in time.

    If the past was still being read at the start, whatever that adds follows with the next event.
    """
    saved, listener = live.saved, event.subagent
    if event.kind == "compact" or event.compacted:
        saved.forget_tellings(listener)
    if listener in saved.briefed or event.kind in ("compact", "stop") or not event.takes_context:
        return ""
    known = tuple(saved.told.get(listener, ()))
    told = briefing_for(context, event.actor, known)
    if time.monotonic() > event.deadline:
        return ""
    if is_caught_up:
        saved.briefed.append(listener)
    elif told.ids:
        saved.told[listener] = [*known, *told.ids]
    return note_telling(context, event.actor, event.conversation, told)


def _follow(context: RequestContext, event: HookEvent, live: LiveConversation) -> str:
    """Adds a finished tool call to the conversation's trail. Returns the remedy for it, if it is a known failure."""
    if event.kind != "after" or event.tool not in ("read", "edit", "shell"):
        return ""
    project, folder = context.project, event.cwd or context.project.root
    visible, memories = visible_files_of(context, project.root), project.memories
    trail = live.trail = live.trail or Trail(project.root, digest_of(event.conversation or ""), event.actor)
    if event.tool == "edit":
        for path in event.paths:
            trail.edited(str(folder / path), whole=event.creates)
        return ""
    taint, asked, output = taint_of(live), " ".join([*event.paths, event.command]), head_and_tail(event.text)
    taint.latest.append(Shown(asked, output, str(folder), is_document=event.tool == "read"))
    if visible.names_private(asked, str(folder)) or names_private(visible, output, str(folder)):
        taint.is_known = True
    if not event.command:
        return ""
    command = Command(
        event.command, event.exit_code, output, project.journal.clock(), str(folder), tainted=taint.is_known
    )
    experiences = trail.ran(command, partial(names_private, visible))
    text = ""
    if trail.failure and project.may_have_memories() and memories.synced():
        had = live.saved.told.get(event.subagent, [])
        ran_in = project.root / trail.failure.attempt.step.folder
        shelves = [each for each in shelves_of(context) if ran_in.is_relative_to(each.visible.root)]
        remedies = (remedy(each, project.root, trail.failure, had) for each in reversed(shelves))  # innermost first
        told, name = next((each for each in remedies if each[0].text), (Told(), ""))
        if told.text and time.monotonic() < event.deadline:
            live.saved.told[event.subagent] = [*had, name]
            text = note_telling(context, event.actor, event.conversation, told)
    if experiences:  # this may look through the whole tree, so it is the next conversation's start that waits for it
        job = project.background.run(_store, context, trail, taint, experiences)
        wait([job], 0 if context.pool.resident else None)
    return text


def _store(context: RequestContext, trail: Trail, taint: LiveTaint, experiences: list[Experience]) -> None:
    private = PrivateFiles(visible_files_of(context, context.project.root))
    for top, own in keeper_for(context).sort(experiences).items():
        book, _, visible = books_at(context, top)
        news = book.news_among(own, visible)
        if any(each.error and not book.has_error(each.error) for each in news):
            news = trail.without_quotes(news, private.are_quoted_in)
        if any(map(trail.keeps_a_value, news)) and taint.holds(private):
            news = list(filterfalse(trail.keeps_a_value, news))
        if book.add(news, visible):
            context.at(book.store.journal.root).project.memories.sync_own()
