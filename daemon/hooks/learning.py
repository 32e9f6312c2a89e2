"""What hooks do for lessons, past work and the user's rules: learn them, and tell an agent when they apply."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse, product

from ...layers.answers.pointers import Pointer
from ...layers.learning.briefing import Told, briefing, remedy
from ...layers.learning.from_transcripts import consent_of
from ...layers.learning.learn_lessons import Failure, LessonLearner
from ...layers.learning.lesson_store import names_private
from ...layers.learning.past_work import recall_text, with_steps, work_id
from ...layers.learning.records import Experience, Telling, Work, digest_of
from ...layers.learning.user_rules import lasting_rules_in, learn_rules
from ...layers.retrieval.question import read_question
from ...layers.transcripts.codex import patch_edits
from ...layers.transcripts.conversation import head_and_tail
from ...layers.transcripts.events import Command, FileEdit, Shown, UserMessage, edit_event, resolve_path
from ...layers.transcripts.json_lines import as_object, as_objects, as_text
from ...layers.transcripts.taint import LiveTaint
from ...layers.transcripts.user_words import MIN_REQUEST_BYTES, Rule, sets_a_task, takes_over
from ...vaults.errors import RidgelineError
from ...vaults.switches import conversation_is_off
from ..context import RequestContext, citation_checker_for, visible_files_of
from ..conversations import LiveConversation
from ..learning import lessons_around, read_transcripts, repositories_of, work_like
from .event import HookEvent, conversation_of, joined

_CATCH_UP_SECONDS = 0.35
_JOURNAL_SECONDS = 0.2
_WAIT_SECONDS, _SPARE_SECONDS = 0.5, 0.25
_TEXT_CHARS, _MOST_STEPS = 8000, 200
_STORED_EVERY_SECONDS = 300
"""Within a turn, which may be interrupted and so never end."""


@dataclass
class _Seen:
    """What hooks have seen of a conversation. Its words are unchecked until they are stored."""

    taint: LiveTaint = field(default_factory=LiveTaint)
    learner: LessonLearner | None = None
    requests: list[str] = field(default_factory=list)
    """The first, and the last two that set a task of their own."""
    steps: deque[Command | FileEdit] = field(default_factory=lambda: deque(maxlen=_MOST_STEPS))
    started: float = 0
    latest: float = 0
    """When a request or a step was last added."""
    stored: float = 0
    """What `latest` was when its work was last stored."""


def learn_from(context: RequestContext, event: HookEvent) -> str:
    """Learns what the event shows, and returns the briefing if that is due, and the remedy for a known failure."""
    project, prompt = context.project, event.text if _is_from_the_user(event) else ""
    now = project.journal.clock()
    if event.kind == "start":  # the briefing waits for it
        project.background.run(_store_work, context, None)
    briefed, cure = briefing_if_due(context, event), ""
    with conversation_of(context, event) as live:
        seen, steps = live.part(_Seen), list(_steps(event, now))
        with suppress(RidgelineError, OSError):  # such as a broken journal, which `status` reports
            _note_taint(context, event, seen.taint, prompt)
            cure = _follow(context, event, live, steps) if steps else ""
        _note_work(seen, prompt, steps, now)  # last, so that no step is stored before its taint is noted
    if rules := lasting_rules_in(prompt):
        _run_in_time(context, event, _store_rules, rules, event.actor, event.name)
    has_edited = any(isinstance(each, FileEdit) for each in steps)
    if event.kind in ("stop", "compact") and seen.started:
        _run_in_time(context, event, _store_work, event.name)
    elif has_edited and now - seen.stored > _STORED_EVERY_SECONDS:
        project.background.run(_store_work, context, event.name)
    return joined(briefed, cure)


def briefing_if_due(context: RequestContext, event: HookEvent) -> str:
    """The briefing, at the start or else with the first event that can carry it in time; again after a compaction.

    If the past was still being read at the start, whatever that adds follows with the next event.
    """
    is_caught_up = event.kind != "start" or catch_up(context, _CATCH_UP_SECONDS)
    with suppress(RidgelineError, OSError), conversation_of(context, event) as live:
        saved, listener = live.saved, event.subagent
        if event.kind == "compact" or event.compacted:
            saved.forget_tellings(listener)
        if listener in saved.briefed or not event.can_carry_context():
            return ""
        known = tuple(saved.told.get(listener, ()))
        told = briefing_for(context, event.actor, known)
        if not event.is_in_time():
            return ""
        if is_caught_up:
            saved.briefed.append(listener)
        elif told.ids:
            saved.told[listener] = [*known, *told.ids]
        return note_telling(context, event.actor, event.conversation, told)
    return ""


def work_for(context: RequestContext, event: HookEvent, pointers: list[Pointer]) -> str:
    """The past work that resembles a prompt with these pointers, unless the conversation has been told of it."""
    if not _is_from_the_user(event) or not context.project.may_have_memories():
        return ""
    with suppress(RidgelineError, OSError), conversation_of(context, event) as live:
        had = live.saved.told.get("", [])
        found = work_like(context, read_question(event.text[:_TEXT_CHARS]), pointers, event.conversation)
        if (found := [each for each in found if each.work.id not in had]) and event.is_in_time():
            text, ids = recall_text(found)
            live.saved.told[""] = [*had, *ids]
            return note_telling(context, event.actor, event.conversation, Told(text, ids, "work"))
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
    return briefing(store, lessons_around(context), citation_checker_for(context), actor, known)


def note_telling(context: RequestContext, actor: str, conversation: str | None, told: Told) -> str:
    """Records what an agent is being told, for the report, and returns the words."""
    if told.text:
        size = len(told.text.encode())
        record = Telling(conversation=digest_of(conversation or ""), occasion=told.occasion, ids=told.ids, size=size)
        job = context.project.background.run(context.project.journal.append, record, actor)
        wait([job], 0 if context.pool.resident else _JOURNAL_SECONDS)  # a hook's own process is about to end
    return told.text


def _is_from_the_user(event: HookEvent) -> bool:
    return event.kind == "prompt" and not (event.subagent or event.is_client_command or takes_over(event.text))


def _steps(event: HookEvent, now: float) -> Iterator[Command | FileEdit]:
    """The edits and the command of a finished tool call, as a transcript would have them."""
    if event.kind != "after" or event.failed:
        return
    folder, given = str(event.folder), as_object(event.edit.input) if event.edit else {}
    if "*** Begin Patch" in (patch := as_text(given.get("command")) or event.command):
        yield from patch_edits(patch, folder)
    elif event.tool == "edit":
        for path, change in product(event.paths, as_objects(given.get("edits")) or [given]):
            yield edit_event(resolve_path(folder, path), change, now)._replace(whole=event.creates)
    if event.command:
        yield Command(event.command, event.exit_code, head_and_tail(event.text), now, folder)


def _note_taint(context: RequestContext, event: HookEvent, taint: LiveTaint, prompt: str) -> None:
    """Keeps what the model was shown for the slow judgement, and makes the quick one by the files' names."""
    taint.transcript = taint.transcript or event.transcript
    if prompt:
        taint.latest.append(UserMessage("", prompt[:_TEXT_CHARS]))
    elif event.kind == "after" and event.tool in ("read", "shell"):
        asked, output, folder = " ".join([*event.paths, event.command]), head_and_tail(event.text), str(event.folder)
        taint.latest.append(Shown(asked, output, folder, is_document=event.tool == "read"))
        visible = visible_files_of(context, context.project.root)
        if visible.names_private(asked, folder) or names_private(visible, output, folder):
            taint.is_known = True


def _note_work(seen: _Seen, prompt: str, steps: list[Command | FileEdit], now: float) -> None:
    if prompt or steps:
        seen.started = seen.started or now
    if len(prompt.encode()) >= MIN_REQUEST_BYTES and (not seen.requests or sets_a_task(prompt)):
        seen.requests = [*seen.requests[:1], *seen.requests[1:][-1:], prompt[:_TEXT_CHARS]]
        seen.latest = now
    for step in steps:
        if isinstance(step, Command):
            seen.steps.append(step._replace(text=step.text[:_TEXT_CHARS]))
        else:
            seen.steps.append(step._replace(old=step.old[:_TEXT_CHARS], new=step.new[:_TEXT_CHARS]))
        seen.latest = now


def _follow(context: RequestContext, event: HookEvent, live: LiveConversation, steps: list[Command | FileEdit]) -> str:
    """Learns from one call's steps. Returns the remedy, if its command met a known failure."""
    project, seen = context.project, live.part(_Seen)
    learner = seen.learner = seen.learner or LessonLearner(project.root, event.name, event.actor)
    for edit in {step.path: step for step in steps if isinstance(step, FileEdit)}.values():
        learner.edited(edit)
    if not isinstance(command := steps[-1], Command):
        return ""
    is_private = partial(names_private, visible_files_of(context, project.root))
    experiences = learner.ran(command._replace(tainted=seen.taint.is_known), is_private)
    cure = _remedy_for(context, event, live, learner.failure) if learner.failure else ""
    if experiences:  # this may look through the whole tree, so it is the next conversation's start that waits for it
        job = project.background.run(_store_experiences, context, learner, seen.taint, experiences)
        wait([job], 0 if context.pool.resident else None)
    return cure


def _remedy_for(context: RequestContext, event: HookEvent, live: LiveConversation, failure: Failure) -> str:
    """What got past this failure before, unless the agent has been told."""
    project, had = context.project, live.saved.told.get(event.subagent, [])
    if not (project.may_have_memories() and project.memories.synced()):
        return ""
    told = remedy(lessons_around(context), project.root, failure, had)
    if told is None or not event.is_in_time():
        return ""
    live.saved.told[event.subagent] = [*had, told.name]
    return note_telling(context, event.actor, event.conversation, told)


def _run_in_time(context: RequestContext, event: HookEvent, job: Callable[..., None], *arguments: object) -> None:
    """Runs a job in the background, and waits while the hook can, so that the very next conversation gains by it."""
    seconds = max(min(event.deadline - time.monotonic() - _SPARE_SECONDS, _WAIT_SECONDS), 0)
    wait([context.project.background.run(job, context, *arguments)], seconds if context.pool.resident else None)


def _store_rules(context: RequestContext, rules: list[Rule], actor: str, conversation: str) -> None:
    learn_rules(repositories_of(context), rules, actor, conversation)
    context.project.memories.synced()


def _store_experiences(
    context: RequestContext, learner: LessonLearner, taint: LiveTaint, experiences: list[Experience]
) -> None:
    """Stores those that repeat nothing private. That is slow to find out, so it is asked only of news."""
    repositories = repositories_of(context)
    private = repositories.private
    for top, own in repositories.sort(experiences).items():
        lessons, _, visible = repositories.stores_at(top)
        news = lessons.news_among(own, visible)
        if any(each.error and not lessons.has_error(each.error) for each in news):
            news = learner.without_quotes(news, private.are_quoted_in)
        if any(map(learner.keeps_a_value, news)) and taint.holds(private):
            news = list(filterfalse(learner.keeps_a_value, news))
        if lessons.add(news, visible):
            context.at(lessons.store.journal.root).project.memories.sync_own()


def _store_work(context: RequestContext, conversation: str | None) -> None:
    """Stores the news of one conversation, or with None of all, and looks for the commits that carried earlier work.

    It takes no conversation's lock, since a hook may wait for it under that.
    """
    repositories, records = repositories_of(context), []
    private = repositories.private
    for name, live in context.project.conversations.in_memory().items():
        seen = live.part(_Seen)
        is_due = name and conversation in (None, name) and seen.latest > seen.stored
        if is_due and not conversation_is_off(context.pool.home, name):
            seen.stored = seen.latest
            work = Work(id=work_id(name), actor=live.actor, started=seen.started, ended=seen.stored)
            steps = seen.steps.copy()
            is_tainted = any(isinstance(each, Command) for each in steps) and seen.taint.holds(private)
            marked = [each._replace(tainted=is_tainted) for each in steps]
            records.append(with_steps(work, seen.requests, marked, private))
    repositories.add_work(records)
    context.project.memories.work.note_commits()
