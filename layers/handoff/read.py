"""`handoff check`, `resume`, `show` and `list`: reading handoffs back, with their claims checked anew."""

from contextlib import suppress

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.store import Entry, Journal
from ..perimeter.safe_lines import redacted_line
from ..text.phrases import clip_to_bytes
from ..text.tokens import count_tokens
from ..transcripts.user_words import OPENING
from ..worktree import HANDOFF_FILE, git_position
from . import store
from .claims import hide_private, judge_claims
from .drafts import without_private
from .records import Handoff
from .render import HandoffContent, render_in_full
from .replies import EXCERPT_BYTES, HandoffChecked, HandoffList, HandoffResumed, HandoffSummary, claim_reports
from .workflow import OTHER_FILE, HandoffProject, HandoffWorkflow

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
