"""Writes a handoff: takes what the author said or drafts it, checks the claims, and stores the entry and the file.

Writing the same one again within two minutes adds no second record, so a retry is safe. An automatic one is never
refused for its size, or for settings that cannot be read.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.journal.location import make_folder
from ...vaults.journal.pending import PENDING_FOLDER, keep_pending
from ..git.worktree import HANDOFF_FILE, worktree_key
from ..perimeter.safe_lines import redacted_line
from ..request import Folder, Text, TranscriptRequest
from ..text.display import clip_to_bytes, counted
from ..transcripts.conversation import Conversation, Conversations, read_conversation
from ..transcripts.taint import PrivateFiles
from . import store
from .claims import pin_claims, store_statements
from .current import (
    CurrentHandoff,
    HandoffProject,
    continues_work,
    draft_after,
    draft_author,
    format_minute,
    is_same_work,
    join_briefs,
    keep_rules,
)
from .drafts import draft_from
from .input import brief_from, brief_from_json, is_handoff_file, read_brief
from .records import Brief, Draft, Handoff, PendingHandoff
from .render import HandoffContent, OverfullError, TrimmedText, trim_for_file
from .replies import EXCERPT_BYTES, HandoffWritten, claim_reports


class WriteRequest(TranscriptRequest):
    """What a new handoff says, and whether to draft the rest."""

    source: Text | None = None
    """A handoff as JSON text, or as a handoff file shows it."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """The same keys, already parsed. They go in front of those in `source`."""
    auto: bool = False
    transcript: Folder | None = None
    public: bool = False
    track: bool = False


def write_handoff(project: HandoffProject, request: WriteRequest) -> HandoffWritten:
    """Writes a handoff. If it is automatic, a draft fills in whatever the request leaves out."""
    automatic, public = request.auto or request.transcript is not None, request.public
    brief, stray_lines = _read_input(request)
    if not automatic and not brief.constraints:
        raise BadInputError('a handoff needs constraints; if there really are none, give "None"')
    if not automatic and not brief.next_actions:
        raise BadInputError("a handoff needs nextActions; say at least what to do first")
    current = CurrentHandoff(project, public=public, lenient=automatic)
    if stray_lines:
        excerpt = clip_to_bytes(redacted_line(stray_lines[0]), EXCERPT_BYTES)
        current.notes.append(f"left out {counted(len(stray_lines), 'line')} under no known heading: {excerpt}")
    author = request.actor
    if automatic:
        draft = None if public else _find_draft(current, request)
        brief = join_briefs(brief, current.joined_with(draft))
        author = draft_author(draft)
    else:
        brief = _with_earlier_rules(current, brief, request)
    claims = pin_claims(current.checker, brief.claims)
    brief = brief.model_copy(update={"claims": claims, "automatic": automatic, "public": public})
    content = current.gather_content(current.make_title(author), brief)
    try:
        trimmed, seq = _add_to_journal(current, content, request)
    except OverfullError:
        raise
    except (RefusedError, OSError) as error:
        trimmed, seq = trim_for_file(content, None), None
        if isinstance(error, OSError) and _keep_pending(current, content, trimmed.digest, request):
            current.notes.append(f"the journal cannot be written from here, so the record waits in {PENDING_FOLDER}")
        else:
            current.notes.append(f"only the file is written, so what it omits is not kept: {error}")
    if tracking_note := store.set_tracking(project.root, request.track):
        current.notes.append(tracking_note)
    _back_up_old_file(current)
    store.write_file(project.root, trimmed.text)
    reports = claim_reports(content.judged)
    return HandoffWritten(id=seq, tokens=trimmed.tokens, omitted=trimmed.omitted, claims=reports, notes=current.notes)


def keep_draft(project: HandoffProject, transcript: Path, conversation: str) -> bool:
    """Saves a draft of a conversation, at each stop and compaction, and says whether there is a new one.

    It reads the whole transcript, so a hook should not wait for it. Nothing is written in the user's tree.
    """
    with suppress(RidgelineError, OSError):
        checker = project.make_checker()
        history = read_conversation(transcript, checker.visible)
        if history.request and (history.steps or history.places or history.todos or len(history.request.split()) > 2):
            folder, place = make_folder(project.state_home, project.root), worktree_key(project.root)
            draft = draft_from(history, checker.visible, project.journal)
            if continues_work(draft.brief):
                earlier = store.load_draft(folder, place, belongs=lambda time: time <= history.started)
                draft = draft_after(draft, earlier) if earlier and continues_work(draft.brief, earlier.brief) else draft
            store.save_draft(folder, place, conversation, draft)
            return True
    return False


def _read_input(request: WriteRequest) -> tuple[Brief, list[str]]:
    """The author's brief, and the lines of its source that belong to no section."""
    brief, source = brief_from(request.fields), request.source
    if source is None:
        return brief, []
    if is_handoff_file(source):
        from_file, stray_lines = read_brief(source)
        return join_briefs(brief, from_file), stray_lines
    return join_briefs(brief, brief_from_json(source)), []


def _find_draft(current: CurrentHandoff, request: WriteRequest) -> Draft | None:
    """Drafts from the transcript that is named; else from the newest one, unless hooks saved a newer draft."""
    if request.transcript:
        try:
            conversation = read_conversation(request.transcript, current.checker.visible)
        except BadInputError as error:
            if not request.transcript.is_file():
                raise
            current.notes.append(f"drafted from git alone: {error}")
            return None
        return _draft_from(current, conversation)
    home, private = request.user_home, PrivateFiles(current.checker.visible)
    found = Conversations(private, home, request.environment).newest_first() if home else iter(())
    latest = next(found, None)
    saved = current.saved_draft()
    if latest and not current.belongs_here(latest.ended):
        current.notes.append("the latest conversation was on another branch, and is left out")
        return saved
    if latest and (saved is None or saved.time <= latest.ended):
        draft = _draft_from(current, latest)
        while continues_work(draft.brief) and not current.exists and (conversation := next(found, None)):
            earlier = _draft_from(current, conversation)
            if not continues_work(draft.brief, earlier.brief):
                break
            draft = draft_after(draft, earlier)
        return draft
    if saved is None:
        current.notes.append("no transcript of this project was found; --transcript FILE names one")
    return saved


def _draft_from(current: CurrentHandoff, conversation: Conversation) -> Draft:
    current.notes.append(f"drafted from {conversation.path}, last message {format_minute(conversation.ended)}")
    if conversation.skipped:
        current.notes.append(f"{conversation.skipped:,} of the transcript's records could not be read")
    if conversation.tainted:
        current.notes.append("the agent was shown a private file, so its words from then on are left out")
    return draft_from(conversation, current.checker.visible, current.journal)


def _with_earlier_rules(current: CurrentHandoff, brief: Brief, request: WriteRequest) -> Brief:
    """Keeps the rules and rejected approaches of the same work, or else counts them as dropped.

    Whoever edits the handoff's own text means to drop what is gone from it.
    """
    is_edit = is_handoff_file(request.source or "")
    notes = len(current.notes)
    earlier = current.brief_to_carry_on() or Brief()
    del current.notes[notes:]  # those were for whoever checks that handoff
    kept = keep_rules(brief, earlier)
    count = len(kept.kept) + len(kept.rejected) - len(brief.rejected)
    items = f"{count} of the last handoff's rules and rejected approaches"
    if count and (is_edit or not is_same_work(brief, earlier)):
        current.notes.append(f"it drops {items}" + f"; `handoff show {current.seq}` has them" * bool(current.seq))
        return brief.model_copy(update={"dropped": count})
    if count:
        current.notes.append(f"it keeps {items}; to start afresh, delete {HANDOFF_FILE} first")
    draft = None if is_edit or request.public else current.saved_draft(request.conversation)
    return keep_rules(kept, draft.brief) if draft and brief.goal and is_same_work(brief, draft.brief) else kept


def _add_to_journal(current: CurrentHandoff, content: HandoffContent, request: WriteRequest) -> tuple[TrimmedText, int]:
    """Stores the handoff, unless it repeats the last one. Returns the file's text and the entry's number."""
    journal, position = current.journal, current.position
    with journal.transaction():
        if repeated := store.find_repeat(journal, content.brief, position, current.checker.tree, request.actor):
            trimmed = trim_for_file(replace(content, title=repeated.record.title), repeated.seq)
            if trimmed.digest == repeated.record.digest:
                return trimmed, repeated.seq
        handoff = _record_of(current, content, digest="")
        handoff = store_statements(journal, handoff, content.judged, request.actor, request.conversation)
        trimmed = trim_for_file(content, journal.head().seq + 1)
        handoff = handoff.model_copy(update={"digest": trimmed.digest})
        return trimmed, journal.append(handoff, request.actor, key=position.place).seq


def _keep_pending(current: CurrentHandoff, content: HandoffContent, digest: str, request: WriteRequest) -> bool:
    """Leaves the record in the working tree for the journal to take in later, and says whether that worked."""
    with suppress(RefusedError, OSError):
        handoff, conversation = _record_of(current, content, digest), request.conversation
        pending = PendingHandoff(handoff=handoff, judged=content.judged, conversation=conversation, track=request.track)
        keep_pending(current.project.root, pending, request.actor, current.position.place, current.journal.clock())
        return True
    return False


def _record_of(current: CurrentHandoff, content: HandoffContent, digest: str) -> Handoff:
    """A handoff's record, before its new claims and traps have entries."""
    before = [] if current.file else store.handoffs_of(current.journal, current.position.place, 1)
    return Handoff(
        title=content.title,
        digest=digest,
        brief=content.brief.model_copy(update={"claims": ()}),
        claims=tuple(each.claim.seq for each in content.judged),
        traps=current.entry.record.traps if content.brief.automatic and current.entry else (),
        situation=content.situation,
        branch=current.position.branch,
        commit=current.position.commit,
        tree=current.checker.tree,
        follows_finished=before[0].record.digest if before else "",
    )


def _back_up_old_file(current: CurrentHandoff) -> None:
    """Keeps a copy of the file that is about to be overwritten, if the journal could not give it back."""
    recoverable = current.file_entry and current.file_intact
    if current.file and current.file.text and not recoverable:
        project = current.project
        with suppress(RefusedError, OSError):
            data = (project.root / HANDOFF_FILE).read_bytes()
            copy = store.keep_replaced(make_folder(project.state_home, project.root), data)
            current.notes.append(f"the file that was there is kept as {copy}")
