"""Gives handoffs back with their claims checked anew: `check`, `resume`, `show` and `list`, and what hooks offer.

The handoff of a clone or submodule is found from the folder above, and one written above is found in the repository
whose files it names. The newest counts, a written one before a draft.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.journal.store import Entry
from ...vaults.roots import key_of
from ...vaults.state import private_folder
from ..git.repositories import is_outside
from ..git.worktree import HANDOFF_FILE, git_position, worktree_key
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..request import Request
from ..text.display import clip_to_bytes
from ..text.tokens import count_tokens
from ..transcripts.user_words import OPENING
from . import store
from .claims import judge_claims
from .current import CurrentHandoff, HandoffProject, draft_author, is_same_work
from .records import Brief, Draft, Handoff
from .render import HandoffContent, render_in_full, trim_for_resume
from .replies import EXCERPT_BYTES, HandoffChecked, HandoffList, HandoffResumed, HandoffSummary, claim_reports
from .situation import brief_without_private, situation_without_private

_LAUNCHES = "launches"
_LAUNCH_SECONDS = 600
_OUTDATED_SECONDS = 600
_WAITING_SECONDS = 14 * 86_400
_TITLE_BYTES = 192
_PATH = re.compile(r"\w[\w@./-]{0,200}[\w/]")
_AGENT_COMMANDS = {"claude": ["claude"], "codex": ["codex"], "gemini": ["gemini", "--prompt-interactive"]}
_NO_HANDOFF = f"there is no {HANDOFF_FILE} here; `ridgeline handoff write --auto` drafts one"


class ShowRequest(Request):
    """Names a handoff by its journal entry; without `id`, this branch's."""

    id: int | None = None


class ResumeRequest(ShowRequest):
    """Asks for a handoff, and perhaps for the command that starts an agent with it."""

    to: Literal["claude", "codex", "gemini"] | None = None


class ListRequest(Request):
    """Says how many handoffs to list."""

    limit: int = Field(20, ge=1, le=10_000)


class Waiting(NamedTuple):
    """A handoff that a new conversation could take over."""

    project: HandoffProject
    brief: Brief
    entry: Entry[Handoff] | None
    title: str
    time: float
    load: Callable[[], HandoffResumed]

    @property
    def goal(self) -> str:
        """What its work is for."""
        return self.brief.goal


def resume_handoff(project: HandoffProject, request: ResumeRequest) -> HandoffResumed:
    """Gives the handoff that is named, or the current one, or else the newest draft, as it stands now.

    The reply may have the command that starts an agent. The caller must see that a person allows that.
    """
    if request.id is None:
        current = CurrentHandoff(_with_the_handoff(project, drafts=True), lenient=True)
        draft = current.saved_draft()
    else:
        current, draft = CurrentHandoff(project, _stored(project, request.id), lenient=True), None
    if current.exists:
        resumed = _resume(current, request.actor)
        if draft and current.entry and draft.time > current.entry.time + _OUTDATED_SECONDS:
            resumed.notes.append("a conversation went on after this was written; `handoff write --auto` takes it in")
    elif draft:
        resumed = _resume_draft(current, draft)
    else:
        raise _no_handoff(current)
    if request.to:
        if current.file and not current.entry and not current.intact:
            raise RefusedError(f"{HANDOFF_FILE} does not match its digest; read it, then `handoff write --from` it")
        resumed.command = [*_AGENT_COMMANDS[request.to], f"{OPENING}\n\n{resumed.text}"]
    return resumed


def check_handoff(project: HandoffProject, actor: str) -> HandoffChecked:
    """Checks the current handoff's claims against the tree, and its file against its digest."""
    current = CurrentHandoff(_with_the_handoff(project))
    if not current.exists:
        raise _no_handoff(current)
    judged = judge_claims(current.checker, current.read_brief().claims)
    current.record_rulings(judged, actor)
    if current.file and not current.from_journal:
        tokens, omitted = count_tokens(f"{current.file.text}\n"), current.file.omitted
    else:
        resumed = _resume(current, actor)
        tokens, omitted = resumed.tokens, resumed.omitted
    return HandoffChecked(
        id=current.seq,
        tokens=tokens,
        omitted=omitted,
        from_journal=current.from_journal or None,
        claims=claim_reports(judged),
        notes=current.notes + _whose(current.project),
        intact=current.intact,
        damage=current.journal_damage or None,
    )


def show_handoff(project: HandoffProject, seq: int | None) -> HandoffResumed:
    """Gives a stored handoff untrimmed: that of entry `seq`, or else this branch's latest, or this worktree's."""
    project = _with_the_handoff(project) if seq is None else project
    entry = _stored(project, seq)
    current = CurrentHandoff(project, public=entry.record.brief.public)
    brief = brief_without_private(store.load_brief(project.journal, entry.record), current.checker.visible)
    judged = judge_claims(current.checker, brief.claims)
    situation = situation_without_private(entry.record.situation, current.checker.visible)
    content = HandoffContent(entry.record.title, brief, judged, situation, current.memories_for(brief))
    remark = f"Record {entry.seq}, in full. The tree is as it was then; the claims were rechecked now."
    text = render_in_full(content, remark)
    claims, notes = claim_reports(judged), current.notes + _whose(project)
    return HandoffResumed(id=entry.seq, tokens=count_tokens(text), omitted=0, claims=claims, notes=notes, text=text)


def list_handoffs(project: HandoffProject, limit: int) -> HandoffList:
    """Lists the handoffs of every worktree, newest first, and says if the one to go on with is in another journal."""
    listed = HandoffList(handoffs=[])
    for entry in reversed(store.handoffs_of(project.journal, None, limit)):
        goal = clip_to_bytes(redacted_line(entry.record.brief.goal), EXCERPT_BYTES)
        listed.handoffs.append(HandoffSummary(id=entry.seq, title=entry.record.title, goal=goal))
    if way := _with_the_handoff(project).way:
        listed.notes.append(f"the latest handoff is in {way}/; `ridgeline handoff resume` gives it")
    return listed


def opening_text(project: HandoffProject, conversation: str, *, compacted: bool, actor: str) -> str | None:
    """Gives the rechecked handoff for a conversation's start; after a compaction, joined with that one's draft.

    A file that came with a clone is never loaded unasked, and neither is one that was written on another branch.
    """
    with suppress(RidgelineError, OSError):
        current = CurrentHandoff(project, unasked=True)
        if compacted and (draft := current.saved_draft(conversation)):
            return _resume_draft(current, draft).text
        if (other := _with_the_handoff(project)) is not project:
            current = CurrentHandoff(other)
        if current.is_of_this_branch:
            return _resume(current, actor).text
    return None


def waiting_handoff(project: HandoffProject, actor: str, *, asked_for: bool) -> Waiting | None:
    """The newest that waits here, in a repository inside, or in a folder above for work that lies wholly here."""
    others = [each for each in project.neighbours() if _may_have_one(each)]
    found = filter(None, (_waiting_in(each, actor, asked_for=asked_for) for each in (project, *others)))
    fitting = (each for each in found if not is_outside(each.project.way) or _lies_in(project.root, each))
    return max(fitting, key=lambda each: (each.entry is not None, each.time), default=None)


def note_launch(home: Path, root: Path, client: str) -> None:
    """Notes that an agent is about to be started with the handoff as its first prompt."""
    with suppress(OSError):  # it then gets the handoff twice, which is better than not starting
        private_folder(home, _LAUNCHES)
        _launch_file(home, root, client).touch(0o600)


def take_launch(home: Path, root: Path, client: str) -> bool:
    """Whether such a start was noted lately. The note serves once."""
    file = _launch_file(home, root, client)
    try:
        age = time.time() - file.stat().st_mtime
        file.unlink()
    except OSError:
        return False
    return age < _LAUNCH_SECONDS


def _resume(current: CurrentHandoff, actor: str) -> HandoffResumed:
    """Rechecks the current handoff, and lays it out for the next agent."""
    brief = current.read_brief()
    if brief.public:
        current.checker = current.project.make_checker(public=True)
    if current.entry:
        title, tree = current.entry.record.title, current.entry.record.tree
        if not current.is_of_this_branch:
            remark = "Rechecked now, on a different branch."
        elif tree and tree == current.checker.tree:
            remark = "Rechecked now; the files are as they were."
        else:
            remark = "Rechecked now; the files have changed since."
    else:
        assert current.file
        title = clip_to_bytes(untrusted_line(current.file.title), _TITLE_BYTES)
        remark = f"Rechecked now, from a file {'written elsewhere' if current.intact else 'that was edited'}."
    content = current.gather_content(title, brief)
    current.record_rulings(content.judged, actor)
    return _trimmed_reply(current, content, remark, current.seq)


def _resume_draft(current: CurrentHandoff, draft: Draft) -> HandoffResumed:
    """Lays a draft out for the next agent, joined with the current handoff."""
    brief = current.joined_with(draft).model_copy(update={"automatic": True})
    content = current.gather_content(current.make_title(draft_author(draft), draft.time), brief)
    return _trimmed_reply(current, content, "Checked now.", None)


def _trimmed_reply(current: CurrentHandoff, content: HandoffContent, remark: str, seq: int | None) -> HandoffResumed:
    if current.project.way:
        remark += f" Its paths and commands start in {untrusted_line(current.project.way)}/."
    text, tokens, omitted, _ = trim_for_resume(content, remark, seq)
    claims = claim_reports(content.judged)
    return HandoffResumed(id=seq, tokens=tokens, omitted=omitted, claims=claims, notes=current.notes, text=text)


def _no_handoff(current: CurrentHandoff) -> BadInputError:
    """The error for a branch without a current handoff. It names the last one, if only its file is gone."""
    problem = current.file_error or _NO_HANDOFF
    with suppress(RefusedError, OSError):
        if last := store.latest_of_branch(current.journal, current.position, file_deleted=False):
            problem += f", and `ridgeline handoff resume {last.seq}` gives this branch's last"
    return BadInputError(problem)


def _stored(project: HandoffProject, seq: int | None) -> Entry[Handoff]:
    journal = project.journal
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


def _whose(project: HandoffProject) -> list[str]:
    return [f"this is the handoff of {project.way}/"] if project.way else []


def _with_the_handoff(project: HandoffProject, *, drafts: bool = False) -> HandoffProject:
    """The neighbour whose handoff is the one to go on with, or else the project itself."""
    waiting = waiting_handoff(project, "", asked_for=True) if project.neighbours() else None
    is_better = waiting and (waiting.entry or (drafts and not os.path.lexists(project.root / HANDOFF_FILE)))
    return waiting.project if waiting and is_better else project


def _may_have_one(project: HandoffProject) -> bool:
    """It starts no git, since a folder may hold many clones."""
    with suppress(RidgelineError, OSError):
        journal, place = project.journal, worktree_key(project.root)
        return bool(store.handoffs_of(journal, None, 1) or store.load_draft(journal.folder, place))
    return False


def _lies_in(root: Path, waiting: Waiting) -> bool:
    """Whether the files that a handoff from above names are all in `root`; or if it names none, those it changed."""
    brief, above = waiting.brief, waiting.project.root
    words = _PATH.findall(" ".join([brief.goal, *brief.next_actions, *brief.places]))
    paths = [word for word in words if ("/" in word or "." in word) and os.path.lexists(above / word)]
    if not paths and waiting.entry:
        paths = [each.path for each in waiting.entry.record.situation.changes]
    paths = paths or [word for word in words if os.path.lexists(above / word / ".git")]
    return bool(paths) and all((above / path).is_relative_to(root) for path in paths)


def _waiting_in(project: HandoffProject, actor: str, *, asked_for: bool) -> Waiting | None:
    """This branch's handoff, joined with a later draft; or a draft alone, if that is recent and of unfinished work.

    A draft that is `asked_for` may be of any age, and finished.
    """
    with suppress(RidgelineError, OSError):
        current = CurrentHandoff(project, unasked=True)
        entry, draft = current.entry if current.is_of_this_branch else None, current.saved_draft()
        if draft and entry and (draft.time <= entry.time or not is_same_work(draft.brief, entry.record.brief)):
            draft = None
        brief = current.joined_with(draft)
        if draft and not entry and not asked_for:
            is_recent = current.journal.clock() - draft.time < _WAITING_SECONDS
            if not (is_recent and brief.goal and (brief.next_actions or brief.check or brief.failure)):
                return None
        if brief.finished and not asked_for:
            return None
        if draft:
            title = current.make_title(draft_author(draft), draft.time)
            return Waiting(project, brief, entry, title, draft.time, partial(_resume_draft, current, draft))
        if entry:
            return Waiting(project, brief, entry, entry.record.title, entry.time, partial(_resume, current, actor))
    return None


def _launch_file(home: Path, root: Path, client: str) -> Path:
    return home / _LAUNCHES / f"{key_of(root)}-{client.encode().hex()[:64]}"
