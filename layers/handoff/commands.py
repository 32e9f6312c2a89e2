"""What `handoff write`, `check`, `resume`, `show` and `list` do."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.forgotten import forgotten_in, model_without_forgotten
from ...vaults.journal.location import make_folder
from ...vaults.journal.pending import PENDING_FOLDER, keep_pending
from ...vaults.journal.store import Entry, Journal
from ..git.worktree import HANDOFF_FILE, git_position
from ..perimeter.safe_lines import redacted_line
from ..text.display import clip_to_bytes, counted
from ..text.tokens import count_tokens
from ..transcripts.conversation import Conversation, Conversations, read_conversation
from ..transcripts.user_words import OPENING
from . import store
from .claims import hide_private, judge_claims, pin_claims
from .drafts import Draft, draft_from, is_same_work, keep_replaced, keep_rules, without_private
from .file import is_handoff_file, parse_handoff_file, read_brief, set_tracking, write_file
from .input import brief_from, brief_from_json, join_briefs, require_complete
from .records import Brief, Handoff, PendingHandoff
from .render import HandoffContent, OverfullError, TrimmedText, render_in_full, trim_for_file
from .replies import (
    EXCERPT_BYTES,
    HandoffChecked,
    HandoffList,
    HandoffResumed,
    HandoffSummary,
    HandoffWritten,
    claim_reports,
)
from .workflow import OTHER_FILE, HandoffProject, HandoffWorkflow, draft_author, format_minute

# `handoff check`, `resume`, `show` and `list`: reading handoffs back, with their claims checked anew.

_OUTDATED_SECONDS = 600
_AGENT_COMMANDS = {"claude": ["claude"], "codex": ["codex"], "gemini": ["gemini", "--prompt-interactive"]}
_NO_HANDOFF = f"there is no {HANDOFF_FILE} here; `ridgeline handoff write --auto` drafts one"


def check_handoff(project: HandoffProject, actor: str) -> HandoffChecked:
    """Checks the current handoff's claims against the tree, and its file against its digest."""
    workflow = HandoffWorkflow(project)
    if not workflow.exists:
        raise _no_handoff(workflow)
    judged = judge_claims(workflow.checker, workflow.current_brief().claims)
    workflow.record_rulings(judged, actor)
    if workflow.file and not workflow.from_journal:
        tokens, omitted = count_tokens(f"{workflow.file.text}\n"), workflow.file.omitted
    else:
        resumed = workflow.resume_current(actor)
        tokens, omitted = resumed.tokens, resumed.omitted
    return HandoffChecked(
        id=workflow.seq,
        tokens=tokens,
        omitted=omitted,
        from_journal=workflow.from_journal or None,
        claims=claim_reports(judged),
        notes=workflow.notes,
        intact=workflow.intact,
        damage=workflow.journal_damage or None,
    )


def resume_handoff(project: HandoffProject, actor: str, agent: str | None, seq: int | None = None) -> HandoffResumed:
    """Gives the handoff of entry `seq`, or the current one, or else the newest draft, as it stands now.

    With `agent`, the reply also has the command that starts it. The caller must see that a person allows that.
    """
    workflow = HandoffWorkflow(project, lenient=True)
    draft = None
    if seq is None:
        draft = workflow.saved_draft()
    else:
        workflow.notes = [note for note in workflow.notes if note != OTHER_FILE]
        workflow.use_entry(_find_entry(project, workflow.journal, seq))
    if workflow.exists:
        resumed = workflow.resume_current(actor)
        if draft and workflow.entry and draft.time > workflow.entry.time + _OUTDATED_SECONDS:
            resumed.notes.append("a conversation went on after this was written; `handoff write --auto` takes it in")
    elif draft:
        resumed = workflow.resume_draft(draft)
    else:
        raise _no_handoff(workflow)
    if agent:
        if workflow.file and not workflow.entry and not workflow.intact:
            raise RefusedError(f"{HANDOFF_FILE} does not match its digest; read it, then `handoff write --from` it")
        resumed.command = [*_AGENT_COMMANDS[agent], f"{OPENING}\n\n{resumed.text}"]
    return resumed


def show_handoff(project: HandoffProject, journal: Journal, seq: int | None) -> HandoffResumed:
    """Gives a stored handoff untrimmed: that of entry `seq`, or else this branch's latest, or this worktree's."""
    entry = _find_entry(project, journal, seq)
    workflow = HandoffWorkflow(project, public=entry.record.brief.public)
    brief = without_private(store.load_brief(journal, entry.record), workflow.checker.visible)
    judged = judge_claims(workflow.checker, brief.claims)
    situation = hide_private(workflow.checker, entry.record.situation)
    content = HandoffContent(entry.record.title, brief, judged, situation, workflow.memories_for(brief))
    remark = f"Record {entry.seq}, in full. The tree is as it was then; the claims were rechecked now."
    text = render_in_full(content, remark)
    claims = claim_reports(judged)
    return HandoffResumed(
        id=entry.seq, tokens=count_tokens(text), omitted=0, claims=claims, notes=workflow.notes, text=text
    )


def list_handoffs(journal: Journal, limit: int) -> HandoffList:
    """Lists the handoffs of every worktree, newest first."""
    summaries = []
    for entry in reversed(store.handoffs_of(journal, None, limit)):
        goal = clip_to_bytes(redacted_line(entry.record.brief.goal), EXCERPT_BYTES)
        summaries.append(HandoffSummary(id=entry.seq, title=entry.record.title, goal=goal))
    return HandoffList(handoffs=summaries)


def _no_handoff(workflow: HandoffWorkflow) -> BadInputError:
    """The error for a branch without a current handoff. It names the last one, if only its file is gone."""
    problem = workflow.file_error or _NO_HANDOFF
    with suppress(RefusedError, OSError):
        if last := store.latest_of_branch(workflow.journal, workflow.position, file_deleted=False):
            problem += f", and `ridgeline handoff resume {last.seq}` gives this branch's last"
    return BadInputError(problem)


def _find_entry(project: HandoffProject, journal: Journal, seq: int | None) -> Entry[Handoff]:
    if seq is None:
        position = git_position(project.root)
        entry = store.latest_of_branch(journal, position, file_deleted=False)
        entry = entry or next(iter(store.handoffs_of(journal, position.place, 1)), None)
        problem = _NO_HANDOFF
    else:
        entry = journal.get(Handoff, seq)
        problem = f"the journal has no handoff {seq}; `ridgeline handoff list` shows what it has"
    if entry is None:
        raise BadInputError(journal.damage() or problem)
    return entry


# `handoff write`: takes what the author said or drafts it, checks the claims, and stores the entry and the file.


class DraftSource(NamedTuple):
    """Where an automatic handoff finds its conversation: a named transcript, or the agents' own folders."""

    transcript: Path | None
    user_home: Path | None
    environment: Mapping[str, str]


def write_handoff(
    project: HandoffProject,
    fields: dict[str, Any],
    source: str | None,
    *,
    draft_source: DraftSource | None,
    public: bool,
    track: bool,
    actor: str,
    conversation: str | None,
) -> HandoffWritten:
    """Writes a handoff from `fields` and from `source`, which is JSON or a handoff file's text.

    With a `draft_source` it is automatic: a draft fills in whatever those two leave out.
    """
    automatic = draft_source is not None
    brief, stray_lines = _read_input(fields, source)
    if not automatic:
        require_complete(brief)
    workflow = HandoffWorkflow(project, public=public, lenient=automatic)
    if stray_lines:
        excerpt = clip_to_bytes(redacted_line(stray_lines[0]), EXCERPT_BYTES)
        workflow.notes.append(f"left out {counted(len(stray_lines), 'line')} under no known heading: {excerpt}")
    author = actor
    if automatic:
        draft = None if public else _find_draft(workflow, draft_source)
        brief = join_briefs(brief, workflow.join_with_current(draft))
        author = draft_author(draft)
    else:
        brief = _with_earlier_rules(workflow, brief, conversation, is_edit=is_handoff_file(source or ""))
    claims = pin_claims(workflow.checker, brief.claims)
    brief = brief.model_copy(update={"claims": claims, "automatic": automatic, "public": public})
    content = workflow.gather_content(workflow.make_title(author), brief)
    try:
        trimmed, seq = _add_to_journal(workflow, content, actor, conversation)
    except OverfullError:
        raise
    except (RefusedError, OSError) as error:
        trimmed, seq = trim_for_file(content, None), None
        if isinstance(error, OSError) and _keep_pending(workflow, content, trimmed, actor, conversation, track=track):
            workflow.notes.append(f"the journal cannot be written from here, so the record waits in {PENDING_FOLDER}")
        else:
            workflow.notes.append(f"only the file is written, so what it omits is not kept: {error}")
    if tracking_note := set_tracking(project.root, track):
        workflow.notes.append(tracking_note)
    _back_up_old_file(workflow)
    write_file(project.root, trimmed.text)
    reports = claim_reports(content.judged)
    return HandoffWritten(id=seq, tokens=trimmed.tokens, omitted=trimmed.omitted, claims=reports, notes=workflow.notes)


def _read_input(fields: dict[str, Any], source: str | None) -> tuple[Brief, list[str]]:
    """The author's brief, and the lines of `source` that belong to no section."""
    brief = brief_from(fields)
    if source is None:
        return brief, []
    if is_handoff_file(source):
        from_file, stray_lines = read_brief(source)
        return join_briefs(brief, from_file), stray_lines
    return join_briefs(brief, brief_from_json(source)), []


def _find_draft(workflow: HandoffWorkflow, source: DraftSource) -> Draft | None:
    """Drafts from the transcript that is named; else from the newest one, unless hooks saved a newer draft."""
    if source.transcript:
        try:
            conversation = read_conversation(source.transcript, workflow.checker.visible)
        except BadInputError as error:
            if not source.transcript.is_file():
                raise
            workflow.notes.append(f"drafted from git alone: {error}")
            return None
        return _draft_from(workflow, conversation)
    found = (
        Conversations(workflow.checker.visible, source.user_home, source.environment).newest_first()
        if source.user_home
        else iter(())
    )
    latest = next(found, None)
    saved = workflow.saved_draft()
    if latest and not workflow.belongs_here(latest.ended):
        workflow.notes.append("the latest conversation was on another branch, and is left out")
        return saved
    if latest and (saved is None or saved.time <= latest.ended):
        draft = _draft_from(workflow, latest)
        while draft.may_take_over and not workflow.exists and (earlier := next(found, None)):
            before, draft = draft, draft.after(_draft_from(workflow, earlier))
            if draft is before:
                break
        return draft
    if saved is None:
        workflow.notes.append("no transcript of this project was found; --transcript FILE names one")
    return saved


def _draft_from(workflow: HandoffWorkflow, conversation: Conversation) -> Draft:
    workflow.notes.append(f"drafted from {conversation.path}, last message {format_minute(conversation.ended)}")
    if conversation.skipped:
        workflow.notes.append(f"{conversation.skipped:,} of the transcript's records could not be read")
    if conversation.tainted:
        workflow.notes.append("the agent was shown a private file, so its words from then on are left out")
    draft = draft_from(conversation, workflow.checker.visible)
    return model_without_forgotten(draft, forgotten_in(workflow.checker.journal))


def _with_earlier_rules(workflow: HandoffWorkflow, brief: Brief, conversation: str | None, *, is_edit: bool) -> Brief:
    """Keeps the rules and rejected approaches of the same work, or else counts them as dropped.

    Whoever edits the handoff's own text means to drop what is gone from it.
    """
    notes = len(workflow.notes)
    earlier = workflow.brief_to_carry_on() or Brief()
    del workflow.notes[notes:]  # those were for whoever checks that handoff
    kept = keep_rules(brief, earlier)
    count = len(kept.kept) + len(kept.rejected) - len(brief.rejected)
    items = f"{count} of the last handoff's rules and rejected approaches"
    if count and (is_edit or not is_same_work(brief, earlier)):
        workflow.notes.append(f"it drops {items}" + f"; `handoff show {workflow.seq}` has them" * bool(workflow.seq))
        return brief.model_copy(update={"dropped": count})
    if count:
        workflow.notes.append(f"it keeps {items}; to start afresh, delete {HANDOFF_FILE} first")
    draft = None if is_edit or workflow.checker.visible.public else workflow.saved_draft(conversation)
    return keep_rules(kept, draft.brief) if draft and brief.goal and is_same_work(brief, draft.brief) else kept


def _add_to_journal(
    workflow: HandoffWorkflow, content: HandoffContent, actor: str, conversation: str | None
) -> tuple[TrimmedText, int]:
    """Stores the handoff, unless it repeats the last one. Returns the file's text and the entry's number."""
    journal, brief, position = workflow.journal, content.brief, workflow.position
    with journal.transaction():
        if repeated := store.find_repeat(journal, brief, position, workflow.checker.tree, actor):
            trimmed = trim_for_file(replace(content, title=repeated.record.title), repeated.seq)
            if parse_handoff_file(trimmed.text).digest == repeated.record.digest:
                return trimmed, repeated.seq
        claims = store.store_claims(journal, content.judged, position, actor, conversation)
        traps = store.store_traps(journal, brief.traps, position, actor, conversation, _carried_traps(workflow, brief))
        trimmed = trim_for_file(content, journal.head().seq + 1)
        stored_apart = {"brief": brief.model_copy(update={"claims": (), "traps": ()}), "claims": claims, "traps": traps}
        handoff = _record_of(workflow, content, trimmed).model_copy(update=stored_apart)
        seq = journal.append(handoff, actor, key=position.place).seq
    return trimmed, seq


def _keep_pending(
    workflow: HandoffWorkflow,
    content: HandoffContent,
    trimmed: TrimmedText,
    actor: str,
    conversation: str | None,
    *,
    track: bool,
) -> bool:
    """Leaves the record in the working tree for the journal to take in later, and says whether that worked."""
    with suppress(RefusedError, OSError):
        handoff = _record_of(workflow, content, trimmed)
        pending = PendingHandoff(handoff=handoff, judged=content.judged, conversation=conversation, track=track)
        keep_pending(workflow.project.root, pending, actor, workflow.position.place, workflow.journal.clock())
        return True
    return False


def _record_of(workflow: HandoffWorkflow, content: HandoffContent, trimmed: TrimmedText) -> Handoff:
    """A handoff's record, before its new claims and traps have entries."""
    before = [] if workflow.file else store.handoffs_of(workflow.journal, workflow.position.place, 1)
    return Handoff(
        title=content.title,
        digest=parse_handoff_file(trimmed.text).digest,
        brief=content.brief.model_copy(update={"claims": ()}),
        claims=tuple(each.claim.seq for each in content.judged),
        traps=_carried_traps(workflow, content.brief),
        situation=content.situation,
        branch=workflow.position.branch,
        commit=workflow.position.commit,
        tree=workflow.checker.tree,
        follows_finished=before[0].record.digest if before else "",
    )


def _carried_traps(workflow: HandoffWorkflow, brief: Brief) -> tuple[int, ...]:
    return workflow.entry.record.traps if brief.automatic and workflow.entry else ()


def _back_up_old_file(workflow: HandoffWorkflow) -> None:
    """Keeps a copy of the file that is about to be overwritten, if the journal could not give it back."""
    recoverable = workflow.file_entry and workflow.file_intact
    if workflow.file and workflow.file.text and not recoverable:
        project = workflow.project
        with suppress(RefusedError, OSError):
            data = (project.root / HANDOFF_FILE).read_bytes()
            copy = keep_replaced(make_folder(project.state_home, project.root), data)
            workflow.notes.append(f"the file that was there is kept as {copy}")
