"""The steps that handoff commands and hooks share: find the current handoff, recheck it, and join it with a draft."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.journal.forgotten import forgotten_in, model_without_forgotten
from ...vaults.journal.location import make_folder
from ...vaults.journal.store import Entry, Journal
from ..git.repositories import is_outside
from ..git.worktree import HANDOFF_FILE, LineOfWork, git_position, git_problem, worktree_key
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..receipts.check import ReceiptChecker
from ..text.display import clip_to_bytes
from ..transcripts.conversation import read_conversation
from . import store
from .branch import branch_at
from .claims import current_situation, judge_claims
from .drafts import Draft, carry_on, draft_from, is_same_work, load_draft, save_draft, without_private
from .file import HandoffFile, is_handoff_file, read_brief, read_file
from .records import Brief, Handoff, HandoffMemories, JudgedClaim
from .render import HandoffContent, trim_for_resume
from .replies import HandoffResumed, claim_reports

OTHER_FILE = f"this branch's handoff comes from the journal; {HANDOFF_FILE} shows another"
_NAME_BYTES = 48
_PATH = re.compile(r"\w[\w@./-]{0,200}[\w/]")
_WAITING_SECONDS = 14 * 86_400
_TITLE_BYTES = 4 * _NAME_BYTES


class CheckerFactory(Protocol):
    """Makes a receipt checker. A `public` one sees only PUBLIC files; a `blind` one reads no settings and no file."""

    def __call__(self, *, public: bool = False, blind: bool = False) -> ReceiptChecker: ...


@dataclass(frozen=True)
class HandoffProject:
    """What handoffs need of a project. The daemon supplies it, since the memory layer itself imports this one."""

    root: Path
    state_home: Path
    make_checker: CheckerFactory
    recall_memories: Callable[[Brief], HandoffMemories]
    neighbours: Callable[[], list["HandoffProject"]] = list
    """The projects inside and around it that have a journal."""
    way: str = ""
    """For a neighbour, its root as the asker spells it."""


class HandoffWorkflow:
    """One request's view of the current handoff: its file, its journal entry, and the tree to check it against.

    The current one is this branch's. That is the file's, unless the file is another branch's and the journal has one
    for this. A journal that cannot be used costs a note, never the handoff.
    """

    def __init__(self, project: HandoffProject, *, public: bool = False, lenient: bool = False) -> None:
        """With `lenient`, settings that cannot be read hide every file instead of ending the request."""
        self.project = project
        self.position = git_position(project.root)
        self._line = LineOfWork(project.root, self.position.branch)
        self.notes: list[str] = []
        self.file: HandoffFile | None = None
        self.file_error = ""
        self.entry: Entry[Handoff] | None = None
        self.from_journal = False
        """The entry is not the one that the file shows."""
        self.journal_damage = ""
        self._blind = False
        try:
            self.checker = project.make_checker(public=public)
        except BadInputError as error:
            if not lenient:
                raise
            self.checker = project.make_checker(blind=True)
            self._blind = True
            self.notes.append(f"no file is described, since the tiers are unknown: {error}")
        self.journal = self.checker.journal
        try:
            self.file = read_file(project.root)
        except BadInputError as error:
            self.file_error = str(error)
        if not self.position.commit and (problem := git_problem(project.root)):
            self.notes.append(f"the changes are unknown, and no run counts; {problem}")
        self.file_entry: Entry[Handoff] | None = None
        with suppress(RefusedError, OSError):
            self.entry = self.file_entry = self.file and store.find_entry(self.journal, self.file, self.position.place)
            if not self._file_is_of_this_branch():
                self.use_latest_of_branch()

    @property
    def exists(self) -> bool:
        """Whether there is a current handoff."""
        return self.from_journal or self.file is not None

    @property
    def intact(self) -> bool:
        """Whether the current handoff is as it was written. One from the journal always is."""
        return self.from_journal or self.file_intact

    @property
    def file_intact(self) -> bool:
        """Whether the file matches its own digest, and that of its journal entry if it has one."""
        if self.file is None or not self.file.intact:
            return False
        return self.file_entry is None or self.file_entry.record.digest == self.file.digest

    @property
    def is_of_this_branch(self) -> bool:
        """Whether the current handoff has an entry, and was written on the branch that is checked out."""
        entry = self.entry
        return bool(entry and self._line.holds(entry.record.branch, entry.record.commit, entry.time))

    @property
    def seq(self) -> int | None:
        """The number of the current handoff's entry, if the journal has one."""
        return self.entry.seq if self.entry and self.entry.seq else None

    def use_entry(self, entry: Entry[Handoff]) -> None:
        """Makes a stored handoff the current one, whatever the file shows."""
        self.entry, self.from_journal = entry, True

    def use_latest_of_branch(self) -> None:
        """Makes this branch's latest handoff the current one, if the journal has any."""
        if entry := store.latest_of_branch(self.journal, self.position, file_deleted=self.file is None):
            self.use_entry(entry)
            if self.file:
                self.notes.append(OTHER_FILE)

    def belongs_here(self, time: float) -> bool:
        """Whether a conversation that ended then is about this branch's work.

        One that ended on the branch from which this was then begun is too, until this has a handoff of its own.
        """
        root, begun = self.project.root, self._line.begun_after(time)
        branch = branch_at(root, time)
        if begun is None:
            return self._line.was_called(branch)
        is_a_namesake = self._line.was_called(branch)
        return not (self.is_of_this_branch or is_a_namesake) and branch == branch_at(root, max(time, begun - 1))

    def current_brief(self) -> Brief:
        """Reads what the current handoff says: from its journal entry, or in another clone from the file."""
        recorded = None
        if self.entry:
            with suppress(RefusedError, OSError):
                recorded = store.load_brief(self.journal, self.entry.record)
        self.journal_damage = self.journal.damage()
        if self.journal_damage:
            self.notes.append(self.journal_damage)
            self.entry = self.file_entry = None
        elif recorded:
            if not self.intact:
                self.notes.append(
                    f"{HANDOFF_FILE} was edited, so its record is used instead; "
                    f"`ridgeline handoff write --from {HANDOFF_FILE}` adopts the edits"
                )
            return recorded
        if self.from_journal or self.file is None:
            raise RefusedError(self.journal_damage or "the handoff's record cannot be read; try again")
        if not is_handoff_file(self.file.text):
            raise RefusedError(f"{HANDOFF_FILE} does not begin as a handoff does; `ridgeline handoff write` makes one")
        self.notes.append("there is no record of this handoff here, so only what the file shows is checked")
        brief, _ = read_brief(self.file.text)
        constraints = tuple(map(untrusted_line, brief.constraints))
        next_actions = tuple(map(untrusted_line, brief.next_actions))
        return brief.model_copy(update={"constraints": constraints, "next_actions": next_actions})

    def make_title(self, author: str, time: float | None = None) -> str:
        """Names a handoff by its author, time, branch and commit."""
        when = format_minute(self.journal.clock() if time is None else time)
        where = " at ".join(filter(None, [self._branch_in_title(), self.position.commit[:7]]))
        return ", ".join(filter(None, [clip_to_bytes(redacted_line(author), _NAME_BYTES), when, where]))

    def memories_for(self, brief: Brief) -> HandoffMemories:
        """Looks up the memories that join a handoff. A public one gets none."""
        if brief.public:
            return HandoffMemories()
        try:
            return self.project.recall_memories(brief)
        except (RidgelineError, OSError) as error:
            self.notes.append(f"the project's invariants are missing: {error}")
            return HandoffMemories()

    def gather_content(self, title: str, brief: Brief) -> HandoffContent:
        """Adds to a brief its claims' verdicts, the state of the tree and the memories, all as they are now."""
        brief = without_private(brief, self.checker.visible)
        situation = current_situation(self.checker, self.position, brief)
        return HandoffContent(
            title, brief, judge_claims(self.checker, brief.claims), situation, self.memories_for(brief)
        )

    def record_rulings(self, claims: Iterable[JudgedClaim], actor: str) -> None:
        """Stores new verdicts, unless they were reached without seeing the files and so might replace a refutation."""
        if not self._blind:
            with suppress(RefusedError, OSError):  # checking works where nothing can be written
                store.store_rulings(self.journal, claims, actor)

    def resume_current(self, actor: str) -> HandoffResumed:
        """Rechecks the current handoff, and lays it out for the next agent."""
        brief = self.current_brief()
        if brief.public:
            self.checker = self.project.make_checker(public=True)
        if self.entry:
            title, remark = self.entry.record.title, self._recheck_remark(self.entry.record)
        else:
            assert self.file
            title = clip_to_bytes(untrusted_line(self.file.title), _TITLE_BYTES)
            remark = f"Rechecked now, from a file {'written elsewhere' if self.intact else 'that was edited'}."
        content = self.gather_content(title, brief)
        self.record_rulings(content.judged, actor)
        return self._resumed_reply(content, remark, self.seq)

    def resume_draft(self, draft: Draft) -> HandoffResumed:
        """Lays a draft out for the next agent, joined with the current handoff."""
        brief = self.join_with_current(draft).model_copy(update={"automatic": True})
        content = self.gather_content(self.make_title(draft_author(draft), draft.time), brief)
        return self._resumed_reply(content, "Checked now.", None)

    def saved_draft(self, conversation: str | None = None) -> Draft | None:
        """Loads the draft that hooks saved of that conversation, or else the newest of this worktree."""
        with suppress(RefusedError, OSError):
            return load_draft(self.journal.folder, self.position.place, conversation, self.belongs_here)
        return None

    def join_with_current(self, draft: Draft | None) -> Brief:
        """Joins a draft with the current handoff, if there is one that it may carry on from."""
        draft_brief, entry = draft.brief if draft else Brief(), self.entry
        if (earlier := self.brief_to_carry_on()) is None:
            return draft_brief
        afresh = "write one with another goal, without --auto" if self.from_journal else f"delete {HANDOFF_FILE} first"
        self.notes.append(f"it carries on from the last handoff; to start afresh, {afresh}")
        return carry_on(draft_brief, draft.time if draft else 0, earlier, entry.time if entry else 0)

    def brief_to_carry_on(self) -> Brief | None:
        """What the current handoff says, if a new one may carry on from it."""
        with suppress(RidgelineError):
            return self.current_brief() if self._may_carry_on() else None
        return None

    def _may_carry_on(self) -> bool:
        """Not from another branch's handoff, an edited one from elsewhere, or a private one into a public one."""
        public = self.checker.visible.public
        if self.entry is None:
            return self.intact and not public
        return self.is_of_this_branch and (self.entry.record.brief.public or not public)

    def _file_is_of_this_branch(self) -> bool:
        """A file from another clone has no entry, so there its title decides."""
        if self.entry or self.file is None:
            return self.is_of_this_branch
        return f", {self._branch_in_title()} at " in self.file.title or " at " not in self.file.title

    def _branch_in_title(self) -> str:
        return clip_to_bytes(redacted_line(self.position.branch), _NAME_BYTES)

    def _recheck_remark(self, handoff: Handoff) -> str:
        if not self.is_of_this_branch:
            return "Rechecked now, on a different branch."
        if handoff.tree and handoff.tree == self.checker.tree:
            return "Rechecked now; the files are as they were."
        return "Rechecked now; the files have changed since."

    def _resumed_reply(self, content: HandoffContent, remark: str, seq: int | None) -> HandoffResumed:
        if self.project.way:
            remark += f" Its paths and commands start in {untrusted_line(self.project.way)}/."
        text, tokens, omitted = trim_for_resume(content, remark, seq)
        claims = claim_reports(content.judged)
        return HandoffResumed(id=seq, tokens=tokens, omitted=omitted, claims=claims, notes=self.notes, text=text)


def keep_draft(project: HandoffProject, transcript: Path, conversation: str) -> bool:
    """Saves a draft of a conversation, at each stop and compaction, and says whether there is a new one.

    It reads the whole transcript, so a hook should not wait for it. Nothing is written in the user's tree.
    """
    with suppress(RidgelineError, OSError):
        checker = project.make_checker()
        history = read_conversation(transcript, checker.visible)
        if history.request and (history.steps or history.places or history.todos or len(history.request.split()) > 2):
            folder, place = make_folder(project.state_home, project.root), worktree_key(project.root)
            draft = model_without_forgotten(draft_from(history, checker.visible), forgotten_in(checker.journal))
            if draft.may_take_over:
                draft = draft.after(load_draft(folder, place, belongs=lambda time: time <= history.started))
            save_draft(folder, place, conversation, draft)
            return True
    return False


def opening_text(project: HandoffProject, conversation: str, *, compacted: bool, actor: str) -> str | None:
    """Gives the rechecked handoff for a conversation's start; after a compaction, joined with that one's draft.

    A file that came with a clone is never loaded unasked, and neither is one that was written on another branch.
    """
    with suppress(RidgelineError, OSError):
        workflow = HandoffWorkflow(project)
        if workflow.entry is None:
            workflow.file = None  # so that a draft does not carry it in either
        draft = workflow.saved_draft(conversation) if compacted else None
        if draft:
            return workflow.resume_draft(draft).text
        if (other := with_the_handoff(project, drafts=False)) is not project:
            workflow = HandoffWorkflow(other)
        if workflow.is_of_this_branch:
            return workflow.resume_current(actor).text
    return None


class Waiting(NamedTuple):
    """A handoff that a new conversation could take over."""

    goal: str
    title: str
    load: Callable[[], HandoffResumed]
    project: HandoffProject
    brief: Brief
    entry: Entry[Handoff] | None
    time: float


def waiting_handoff(project: HandoffProject, actor: str, *, asked_for: bool) -> Waiting | None:
    """The newest that waits here, in a repository inside, or in a folder above for work that lies wholly here.

    One that was written goes before a mere draft.
    """
    others = [each for each in project.neighbours() if _may_have_one(each)]
    found = filter(None, (_waiting_in(each, actor, asked_for=asked_for) for each in (project, *others)))
    fitting = (each for each in found if not is_outside(each.project.way) or _lies_in(project.root, each))
    return max(fitting, key=lambda each: (each.entry is not None, each.time), default=None)


def with_the_handoff(project: HandoffProject, *, drafts: bool) -> HandoffProject:
    """The neighbour whose handoff is the one to go on with, or else the project itself."""
    waiting = waiting_handoff(project, "", asked_for=True) if project.neighbours() else None
    is_better = waiting and (waiting.entry or (drafts and not os.path.lexists(project.root / HANDOFF_FILE)))
    return waiting.project if waiting and is_better else project


def _may_have_one(project: HandoffProject) -> bool:
    """It starts no git, since a folder may hold many clones."""
    with suppress(RidgelineError, OSError):
        journal = Journal(project.state_home, project.root)
        return bool(store.handoffs_of(journal, None, 1) or load_draft(journal.folder, worktree_key(project.root)))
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

    A draft that is `asked_for` may be of any age, and finished. A file that came with a clone is never offered.
    """
    with suppress(RidgelineError, OSError):
        workflow = HandoffWorkflow(project)
        if workflow.entry is None:
            workflow.file = None
        entry, draft = workflow.entry if workflow.is_of_this_branch else None, workflow.saved_draft()
        if draft and entry and (draft.time <= entry.time or not is_same_work(draft.brief, entry.record.brief)):
            draft = None
        brief = workflow.join_with_current(draft)
        if draft and not entry and not asked_for:
            is_recent = workflow.journal.clock() - draft.time < _WAITING_SECONDS
            if not (is_recent and brief.goal and (brief.next_actions or brief.check or brief.failure)):
                return None
        if brief.finished and not asked_for:
            return None
        if draft:
            title = workflow.make_title(draft_author(draft), draft.time)
            return Waiting(brief.goal, title, partial(workflow.resume_draft, draft), project, brief, entry, draft.time)
        if entry:
            return Waiting(
                brief.goal,
                entry.record.title,
                partial(workflow.resume_current, actor),
                project,
                brief,
                entry,
                entry.time,
            )
    return None


def draft_author(draft: Draft | None) -> str:
    """Names the author of an automatic handoff, for its title."""
    return f"automatic draft from {draft.client if draft else 'git'}"


def format_minute(time: float) -> str:
    """Writes a time in UTC, to the minute."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}Z"
