"""What hooks do for lessons, past work and the user's rules: learn them, and tell an agent when they apply."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from itertools import filterfalse

from ...layers.answers.pointers import Pointer
from ...layers.learning.briefing import Told, briefing, remedy
from ...layers.learning.from_transcripts import consent_of
from ...layers.learning.learn_lessons import Trail
from ...layers.learning.lesson_store import digest_of, names_private
from ...layers.learning.past_work import with_steps, work_id
from ...layers.learning.past_work_store import UnderWay, recall_text
from ...layers.learning.records import Experience, Telling, Work
from ...layers.learning.user_rules import lasting_rules_in, learn_rules
from ...layers.retrieval.question import read_question
from ...layers.transcripts.codex import patch_edits
from ...layers.transcripts.conversation import head_and_tail
from ...layers.transcripts.events import Command, FileEdit, Shown, UserMessage, resolve_path
from ...layers.transcripts.json_lines import as_object, as_text
from ...layers.transcripts.taint import LiveTaint, PrivateFiles
from ...layers.transcripts.user_words import MIN_REQUEST_BYTES, Rule, sets_a_task, takes_over
from ...vaults.errors import RidgelineError
from ...vaults.switches import conversation_is_off
from ..actions import RequestContext
from ..checkers import citation_checker_for, visible_files_of
from ..conversations import LiveConversation
from ..finding.work import books_at, keeper_for, locate, read_transcripts, shelves_of, work_like
from .event import HookEvent

# What hooks do for lessons: learn from the commands that they see, brief a conversation, and offer a remedy.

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


# What hooks do for past work and the user's rules: note what was asked and done, and recall what is like a prompt.

_TEXT_CHARS = 8000
_STORED_EVERY_SECONDS = 300
"""Within a turn, which may be interrupted and so never end."""
_WAIT_SECONDS, _SPARE_SECONDS = 0.5, 0.25


def note_work(context: RequestContext, event: HookEvent) -> None:
    """Adds the event to its conversation's record, and stores the rules that a prompt lays down."""
    project, name = context.project, event.conversation or ""
    book, now = project.memories.work, project.journal.clock()
    with project.conversations.using(name, event.actor) as live:
        prompt = event.text if _is_from_the_user(event, live) else ""
        steps, taint = list(_steps(event, str(event.cwd or project.root))), taint_of(live)
        taint.transcript = taint.transcript or event.transcript
        taint.latest += [UserMessage("", prompt[:_TEXT_CHARS])] if prompt else []
    if rules := lasting_rules_in(prompt):
        _run_in_time(context, event, _store_rules, rules, event.actor, name)
    with book.lock:
        if name and (prompt or steps) and name not in book.under_way:
            book.under_way[name] = UnderWay(Work(id=work_id(name), actor=event.actor, started=now), taint)
        if under_way := book.under_way.get(name):
            is_request = len(prompt.encode()) >= MIN_REQUEST_BYTES and not (
                under_way.requests and not sets_a_task(prompt)
            )
            under_way.requests += [prompt[:_TEXT_CHARS]] * is_request
            del under_way.requests[1:-2]
            under_way.steps += steps
            under_way.latest = now if steps or is_request else under_way.latest
    if event.kind == "start":  # the briefing waits for it
        project.background.run(_store_work, context, None)
    elif event.kind in ("stop", "compact") and under_way:
        _run_in_time(context, event, _store_work, name)
    elif (
        under_way
        and any(isinstance(each, FileEdit) for each in steps)
        and now - under_way.stored > _STORED_EVERY_SECONDS
    ):
        project.background.run(_store_work, context, name)


def work_for(context: RequestContext, event: HookEvent, pointers: list[Pointer]) -> str:
    """The past work that resembles a prompt with these pointers, unless the conversation has been told of it."""
    if event.kind != "prompt" or not context.project.may_have_memories():
        return ""
    with (
        suppress(RidgelineError, OSError),
        context.project.conversations.using(event.conversation or "", event.actor) as live,
    ):
        if _is_from_the_user(event, live):
            had = live.saved.told.get("", [])
            found = work_like(context, read_question(event.text[:_TEXT_CHARS]), pointers, event.conversation)
            if (found := [each for each in found if each.work.id not in had]) and time.monotonic() < event.deadline:
                text, ids = recall_text(found)
                live.saved.told[""] = [*had, *ids]
                return note_telling(context, event.actor, event.conversation, Told(text, ids, "work"))
    return ""


def _is_from_the_user(event: HookEvent, live: LiveConversation) -> bool:
    is_command = event.text.startswith("/") and " " not in event.text.strip()
    return event.kind == "prompt" and not (event.subagent or live.delegated_to or is_command or takes_over(event.text))


def _steps(event: HookEvent, folder: str) -> Iterator[Command | FileEdit]:
    """The edits or the command of a finished tool call, as a transcript would have them."""
    if event.kind != "after" or event.failed:
        return
    given = as_object(event.edit.input) if event.edit else {}
    patch = as_text(given.get("command")) or event.command
    if "*** Begin Patch" in patch:
        yield from (
            edit._replace(old=edit.old[:_TEXT_CHARS], new=edit.new[:_TEXT_CHARS]) for edit in patch_edits(patch, folder)
        )
    elif event.command:
        yield Command(event.command[:_TEXT_CHARS], event.exit_code, head_and_tail(event.text))
    elif event.tool == "edit" and event.paths:
        for change in map(as_object, given["edits"] if isinstance(given.get("edits"), list) else [given]):
            old, new = as_text(change.get("old_string")), as_text(change.get("new_string") or change.get("content"))
            yield FileEdit(
                resolve_path(folder, event.paths[0]), old[:_TEXT_CHARS], new[:_TEXT_CHARS], whole=event.creates
            )


def _run_in_time(context: RequestContext, event: HookEvent, job: Callable[..., None], *arguments: object) -> None:
    """Runs a job in the background, and waits while the hook can, so that the very next conversation gains by it."""
    seconds = max(min(event.deadline - time.monotonic() - _SPARE_SECONDS, _WAIT_SECONDS), 0)
    wait([context.project.background.run(job, context, *arguments)], seconds if context.pool.resident else None)


def _store_rules(context: RequestContext, rules: list[Rule], actor: str, conversation: str) -> None:
    memories, private = context.project.memories, PrivateFiles(visible_files_of(context, context.project.root))
    learn_rules(keeper_for(context), rules, private, partial(locate, context), actor, conversation)
    memories.synced()


def _store_work(context: RequestContext, conversation: str | None) -> None:
    """Stores the news of one conversation, or with None of all, and looks for the commits that carried earlier work."""
    book, private = context.project.memories.work, PrivateFiles(visible_files_of(context, context.project.root))
    due = []
    with book.lock:
        for name, each in list(book.under_way.items()):
            is_due = conversation in (None, name) and each.latest > each.stored
            if is_due and not conversation_is_off(context.pool.home, name):
                each.stored = each.latest
                work = each.work.model_copy(update={"ended": each.latest})
                due.append((work, list(each.requests), list(each.steps), each.taint))
    records = []
    for work, requests, steps, taint in due:
        is_tainted = any(isinstance(each, Command) for each in steps) and taint.holds(private)
        marked = [each._replace(tainted=is_tainted) if isinstance(each, Command) else each for each in steps]
        records.append(with_steps(work, requests, marked, private))
    keeper_for(context).add_work(records)
    book.note_commits()
