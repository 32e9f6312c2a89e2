"""The `handoff` channel. None of it needs an index, a daemon or a model."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from ...guards.human_lock import require_person
from ...layers.handoff import store
from ...layers.handoff.claims import judge, pinned_claims, still_shown
from ...layers.handoff.drafts import OPENING
from ...layers.handoff.file import brief_in, is_handoff_file, parse_handoff_file, set_tracking, write_file
from ...layers.handoff.input import brief_from, brief_from_json, joined, require_complete
from ...layers.handoff.records import Handoff
from ...layers.handoff.render import FittedText, HandoffContent, OverfullError, as_file, in_full
from ...layers.handoff.replies import (
    ClaimReport,
    HandoffChecked,
    HandoffList,
    HandoffResumed,
    HandoffSummary,
    HandoffWritten,
)
from ...layers.perimeter.safe_lines import cleaned
from ...layers.text.phrases import clip_to_bytes, counted
from ...layers.text.tokens import count_tokens
from ...layers.worktree import HANDOFF_FILE, worktree_key
from ...vaults.errors import BadInputError, RefusedError
from ..context import Action, Actions, RequestContext
from ..handoff_workflow import HandoffWorkflow
from ..requests import Folder, Request, Text

_OUTDATED_SECONDS = 600
_STARTS = {"claude": ["claude"], "codex": ["codex"], "gemini": ["gemini", "--prompt-interactive"]}
_NONE_YET = f"there is no {HANDOFF_FILE} here; `ridgeline handoff write --auto` drafts one"


class WriteRequest(Request):
    source: Text | None = None
    """A handoff as JSON text, or as a handoff file shows it."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """The same keys, already parsed. They go in front of those in `source`."""
    auto: bool = False
    transcript: Folder | None = None
    user_home: Folder | None = None
    environment: dict[str, str] = Field(default_factory=dict)
    """With `user_home`, where the agents keep their transcripts."""
    public: bool = False
    track: bool = False


class ResumeRequest(Request):
    to: Literal["claude", "codex", "gemini"] | None = None


class ShowRequest(Request):
    id: int | None = None


class HandoffListRequest(Request):
    limit: int = Field(20, ge=1, le=10_000)


def write(context: RequestContext, request: WriteRequest) -> HandoffWritten:
    brief = brief_from(request.fields)
    stray: list[str] = []
    if (source := request.source) is not None:
        stated, stray = brief_in(source) if is_handoff_file(source) else (brief_from_json(source), [])
        brief = joined(brief, stated)
    automatic = request.auto or request.transcript is not None
    if not automatic:
        require_complete(brief)
    workflow = HandoffWorkflow(context, public=request.public, lenient=automatic)
    if stray:
        workflow.notes.append(f"left out {counted(len(stray), 'line')} under no known heading: {_start_of(stray[0])}")
    who = request.actor
    if automatic:
        draft = None if request.public else workflow.draft(request.transcript, request.user_home, request.environment)
        brief, who = joined(brief, workflow.continued(draft)), workflow.drafter(draft)
    claims = pinned_claims(workflow.checker, brief.claims)
    brief = brief.model_copy(update={"claims": claims, "automatic": automatic, "public": request.public})
    content = workflow.sheet(workflow.title(who), brief)
    try:
        fitted, record = _store(workflow, content, request)
    except OverfullError:
        raise
    except (RefusedError, OSError) as error:
        fitted, record = as_file(content, None), None
        workflow.notes.append(f"only the file is written, so what it omits is not kept: {error}")
    workflow.notes += filter(None, [set_tracking(workflow.root, request.track)])
    workflow.set_aside()
    write_file(workflow.root, fitted.text)
    reports = list(map(ClaimReport.of, content.judged))
    return HandoffWritten(id=record, tokens=fitted.tokens, omitted=fitted.omitted, claims=reports, notes=workflow.notes)


def check(context: RequestContext, request: Request) -> HandoffChecked:
    workflow = HandoffWorkflow(context)
    if workflow.shown is None:
        raise BadInputError(workflow.unreadable or _NONE_YET)
    judged = judge(workflow.checker, workflow.current().claims)
    workflow.note_rulings(judged, request.actor)
    return HandoffChecked(
        id=workflow.record.seq if workflow.record else None,
        tokens=count_tokens(f"{workflow.shown.text}\n"),
        omitted=workflow.shown.omitted,
        claims=list(map(ClaimReport.of, judged)),
        notes=workflow.notes,
        intact=workflow.intact,
        damage=workflow.damage or None,
    )


def resume(context: RequestContext, request: ResumeRequest) -> HandoffResumed:
    workflow = HandoffWorkflow(context, lenient=True)
    draft = workflow.kept_draft()
    if workflow.shown:
        resumed = workflow.resumed(request.actor)
        if draft and workflow.record and draft.time > workflow.record.time + _OUTDATED_SECONDS:
            resumed.notes.append("a conversation went on after this was written; `handoff write --auto` takes it in")
    elif draft:
        resumed = workflow.resumed_draft(draft)
    else:
        raise BadInputError(workflow.unreadable or _NONE_YET)
    if request.to:
        if workflow.shown and not workflow.record and not workflow.intact:
            raise RefusedError(f"{HANDOFF_FILE} does not match its digest; read it, then `handoff write --from` it")
        require_person(context.pool.home, workflow.root, request.terminal, "agent")
        resumed.command = [*_STARTS[request.to], f"{OPENING}\n\n{resumed.text}"]
    return resumed


def show(context: RequestContext, request: ShowRequest) -> HandoffResumed:
    journal = context.project.journal
    if request.id is None:
        entry = next(iter(journal.read(Handoff, key=worktree_key(context.project.root), last=1)), None)
    else:
        entry = journal.get(Handoff, request.id)
    if entry is None:
        missing = f"the journal has no handoff {request.id}; `ridgeline handoff list` shows what it has"
        raise BadInputError(journal.damage() or (_NONE_YET if request.id is None else missing))
    brief = store.brief_of(journal, entry.record)
    workflow = HandoffWorkflow(context, public=brief.public)
    judged = judge(workflow.checker, brief.claims)
    situation = still_shown(workflow.checker, entry.record.situation)
    content = HandoffContent(entry.record.title, brief, judged, situation, workflow.recalled(brief))
    text = in_full(content, f"Record {entry.seq}, in full. The tree is as it was then; the claims were rechecked now.")
    claims = list(map(ClaimReport.of, judged))
    return HandoffResumed(
        id=entry.seq, tokens=count_tokens(text), omitted=0, claims=claims, notes=workflow.notes, text=text
    )


def list_handoffs(context: RequestContext, request: HandoffListRequest) -> HandoffList:
    """Of every worktree, newest first."""
    entries = reversed(context.project.journal.read(Handoff, last=request.limit))
    listed = [
        HandoffSummary(id=each.seq, title=each.record.title, goal=_start_of(each.record.brief.goal)) for each in entries
    ]
    return HandoffList(handoffs=listed)


def _start_of(text: str) -> str:
    return clip_to_bytes(cleaned(text), 80)


def _store(workflow: HandoffWorkflow, content: HandoffContent, request: WriteRequest) -> tuple[FittedText, int]:
    journal, brief, position = workflow.journal, content.brief, workflow.position
    author = request.actor, request.conversation
    carried = workflow.record.record.traps if brief.automatic and workflow.record else ()
    with journal.transaction():
        if same := store.just_written(journal, brief, position, workflow.checker.tree, request.actor):
            fitted = as_file(replace(content, title=same.record.title), same.seq)
            if parse_handoff_file(fitted.text).digest == same.record.digest:
                return fitted, same.seq
        claims = store.store_claims(journal, content.judged, position, *author)
        traps = store.store_traps(journal, brief.traps, position, *author, carried)
        fitted = as_file(content, journal.head().seq + 1)
        handoff = Handoff(
            title=content.title,
            digest=parse_handoff_file(fitted.text).digest,
            brief=brief.model_copy(update={"claims": (), "traps": ()}),
            claims=claims,
            traps=traps,
            situation=content.situation,
            branch=position.branch,
            commit=position.commit,
            tree=workflow.checker.tree,
        )
        seq = journal.append(handoff, request.actor, key=position.place).seq
    return fitted, seq


ACTIONS: Actions = {
    "write": Action(WriteRequest, write),
    "check": Action(Request, check),
    "resume": Action(ResumeRequest, resume),
    "show": Action(ShowRequest, show),
    "listing": Action(HandoffListRequest, list_handoffs),
}
