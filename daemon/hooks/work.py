"""What hooks do for past work and the user's rules: note what was asked and done, and recall what is like a prompt."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

from ...layers.answers.pointers import Pointer
from ...layers.conversations.store import LiveConversation
from ...layers.learning.records import Work
from ...layers.learning.rules import lasting_rules_in, learn_rules
from ...layers.learning.telling import Told
from ...layers.learning.work import with_steps, work_id
from ...layers.learning.work_book import UnderWay
from ...layers.learning.work_words import recall_text
from ...layers.retrieval.question import read_question
from ...layers.transcripts.codex import patch_edits
from ...layers.transcripts.conversation import head_and_tail
from ...layers.transcripts.events import Command, FileEdit, UserMessage
from ...layers.transcripts.records import as_object, as_text, resolve_path
from ...layers.transcripts.taint import PrivateFiles
from ...layers.transcripts.user_words import MIN_REQUEST_BYTES, Rule, sets_a_task, takes_over
from ...vaults.errors import RidgelineError
from ...vaults.switches import conversation_is_off
from ..checkers import visible_files_of
from ..context import RequestContext
from ..finding.work import keeper_for, locate, work_like
from .event import HookEvent
from .learning import note_telling, taint_of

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
