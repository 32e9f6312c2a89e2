"""Finds the handoff that is current on this branch, and says what a new one carries on from it.

Each branch keeps its own, through rebases and renames. Rules, traps and claims survive a chain of agents.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.journal.store import Entry, Journal
from ..git.worktree import HANDOFF_FILE, LineOfWork, branch_at, git_position, git_problem
from ..perimeter.safe_lines import redacted_line, untrusted_line
from ..receipts.check import ReceiptChecker
from ..text.display import clip_to_bytes
from ..text.terms import terms
from ..transcripts.user_words import asks_to_continue
from . import store
from .claims import judge_claims, store_rulings
from .input import distinct_items, is_handoff_file, read_brief
from .records import Brief, Draft, Handoff, HandoffMemories, JudgedClaim
from .render import AGENT_SAID, USER_SAID, HandoffContent, says_none
from .situation import brief_without_private, current_situation

_NAME_BYTES = 48
_SAME_TURN_SECONDS = 120
_EARLIER, _KEPT = "Planned earlier: ", "Earlier: "
_ANY_WORK = (
    "the and for with that this from then not fix add make run test update work agent read edited let now please"
)


class CheckerFactory(Protocol):
    """Makes a receipt checker. A `public` one sees only PUBLIC files; a `blind` one reads no settings and no file."""

    def __call__(self, *, public: bool = False, blind: bool = False) -> ReceiptChecker: ...


@dataclass(frozen=True)
class HandoffProject:
    """What handoffs need of an open project, which the daemon supplies."""

    root: Path
    state_home: Path
    journal: Journal
    make_checker: CheckerFactory
    recall_memories: Callable[[Brief], HandoffMemories]
    neighbours: Callable[[], list["HandoffProject"]]
    """The projects inside and around it that have a journal."""
    way: str = ""
    """For a neighbour, its root as the asker spells it."""


class CurrentHandoff:
    """One request's view of the current handoff: its file, its journal entry, and the tree to check it against.

    It is the file's, unless the file is another branch's and the journal has one for this. A journal that cannot be
    used costs a note, never the handoff.
    """

    def __init__(
        self,
        project: HandoffProject,
        entry: Entry[Handoff] | None = None,
        *,
        public: bool = False,
        lenient: bool = False,
        unasked: bool = False,
    ) -> None:
        """An `entry` counts as current, whatever the file shows.

        With `lenient`, settings that cannot be read hide every file instead of ending the request. With `unasked`, as
        for a hook, a file that came with a clone is passed over.
        """
        self.project, self.journal = project, project.journal
        self.position = git_position(project.root)
        self._line = LineOfWork(project.root, self.position.branch)
        self.notes: list[str] = []
        self.file: store.HandoffFile | None = None
        self.file_error = self.journal_damage = ""
        self.entry = entry
        self.file_entry: Entry[Handoff] | None = None
        self.from_journal = entry is not None
        """The entry is not the one that the file shows."""
        self._blind = False
        try:
            self.checker = project.make_checker(public=public)
        except BadInputError as error:
            if not lenient:
                raise
            self.checker = project.make_checker(blind=True)
            self._blind = True
            self.notes.append(f"no file is described, since the tiers are unknown: {error}")
        try:
            self.file = store.read_file(project.root)
        except BadInputError as error:
            self.file_error = str(error)
        if not self.position.commit and (problem := git_problem(project.root)):
            self.notes.append(f"the changes are unknown, and no run counts; {problem}")
        if entry is None:
            with suppress(RefusedError, OSError):
                self._find_entry()
        if unasked and self.entry is None:
            self.file = None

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

    def read_brief(self) -> Brief:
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

    def brief_to_carry_on(self) -> Brief | None:
        """What it says, unless it is another branch's, edited elsewhere, or private while the new one is public."""
        public = self.checker.visible.public
        if self.entry:
            may_carry_on = self.is_of_this_branch and (self.entry.record.brief.public or not public)
        else:
            may_carry_on = self.intact and not public
        with suppress(RidgelineError):
            return self.read_brief() if may_carry_on else None
        return None

    def joined_with(self, draft: Draft | None) -> Brief:
        """Joins a draft with the current handoff, if there is one that it may carry on from."""
        draft_brief, entry = draft.brief if draft else Brief(), self.entry
        if (earlier := self.brief_to_carry_on()) is None:
            return draft_brief
        afresh = "write one with another goal, without --auto" if self.from_journal else f"delete {HANDOFF_FILE} first"
        self.notes.append(f"it carries on from the last handoff; to start afresh, {afresh}")
        return _carry_on(draft_brief, draft.time if draft else 0, earlier, entry.time if entry else 0)

    def saved_draft(self, conversation: str | None = None) -> Draft | None:
        """Loads the draft that hooks saved of that conversation, or else the newest of this worktree."""
        with suppress(RefusedError, OSError):
            return store.load_draft(self.journal.folder, self.position.place, conversation, self.belongs_here)
        return None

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
        brief = brief_without_private(brief, self.checker.visible)
        situation = current_situation(self.checker, self.position.commit, brief)
        judged = judge_claims(self.checker, brief.claims)
        return HandoffContent(title, brief, judged, situation, self.memories_for(brief))

    def record_rulings(self, claims: Iterable[JudgedClaim], actor: str) -> None:
        """Stores new verdicts, unless they were reached without seeing the files and so might replace a refutation."""
        if not self._blind:
            with suppress(RefusedError, OSError):  # checking works where nothing can be written
                store_rulings(self.journal, claims, actor)

    def _find_entry(self) -> None:
        """The file's, or else this branch's latest. A file from another clone has none, so there its title decides."""
        self.entry = self.file_entry = self.file and store.find_entry(self.journal, self.file, self.position.place)
        title = self.file.title if self.file and not self.entry else None
        is_titled_so = title is not None and (f", {self._branch_in_title()} at " in title or " at " not in title)
        if is_titled_so or self.is_of_this_branch:
            return
        if entry := store.latest_of_branch(self.journal, self.position, file_deleted=self.file is None):
            self.entry, self.from_journal = entry, True
            if self.file:
                self.notes.append(f"this branch's handoff comes from the journal; {HANDOFF_FILE} shows another")

    def _branch_in_title(self) -> str:
        return clip_to_bytes(redacted_line(self.position.branch), _NAME_BYTES)


def join_briefs(first: Brief, second: Brief) -> Brief:
    """Joins two briefs without repeating an item. `first` goes in front, and wins where only one can."""
    first_claims = {claim.text for claim in first.claims}
    first_targets = {place.rpartition(" (")[0] for place in first.places}
    return Brief(
        goal=first.goal or second.goal,
        constraints=distinct_items(first.constraints + second.constraints),
        next_actions=first.next_actions + tuple(each for each in second.next_actions if each not in first.next_actions),
        rejected=distinct_items(first.rejected + second.rejected),
        traps=distinct_items(first.traps + second.traps),
        claims=first.claims + tuple(claim for claim in second.claims if claim.text not in first_claims),
        reasoning=first.reasoning or second.reasoning,
        failure=first.failure or second.failure,
        places=first.places + tuple(each for each in second.places if each.rpartition(" (")[0] not in first_targets),
        kept=distinct_items(first.kept + second.kept),
        check=first.check or second.check,
        diagnosis=first.diagnosis or second.diagnosis,
        finished=first.finished or (second.finished and not first.next_actions),
    )


def continues_work(drafted: Brief, earlier: Brief | None = None) -> bool:
    """Whether a conversation set no task of its own, or one that is to go on with the earlier one's, or with any."""
    return not drafted.goal or asks_to_continue(drafted.goal, about=(earlier or drafted).goal)


def draft_after(draft: Draft, earlier: Draft) -> Draft:
    """A draft that carries on from an earlier conversation's, whose work it took over."""
    return draft.model_copy(update={"brief": _carry_on(draft.brief, math.inf, earlier.brief, earlier.time)})


def keep_rules(brief: Brief, earlier: Brief) -> Brief:
    """Adds to an author's brief the constraints and rejected approaches of an earlier one that it does not repeat."""
    said = {_gist(each) for each in (*brief.constraints, *brief.kept, *brief.rejected)}
    rules = [each for each in (*earlier.constraints, *earlier.kept) if _gist(each) not in said and not says_none(each)]
    rejected = [each for each in earlier.rejected if _gist(each) not in said]
    kept = dict.fromkeys(each if each.startswith((USER_SAID, _KEPT)) else _KEPT + each for each in rules)
    return brief.model_copy(update={"kept": (*brief.kept, *kept), "rejected": (*brief.rejected, *rejected)})


def is_same_work(one: Brief, other: Brief) -> bool:
    """False only if both have a goal, and their goals, steps and places have no telling word in common."""
    ours, theirs = (set(terms(" ".join([each.goal, *each.next_actions, *each.places]))) for each in (one, other))
    return not (one.goal and other.goal) or any(len(term) > 2 for term in (ours & theirs) - set(terms(_ANY_WORK)))


def draft_author(draft: Draft | None) -> str:
    """Names the author of an automatic handoff, for its title."""
    return f"automatic draft from {draft.client if draft else 'git'}"


def format_minute(time: float) -> str:
    """Writes a time in UTC, to the minute."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}Z"


def _carry_on(drafted: Brief, drafted_at: float, brief: Brief, written_at: float) -> Brief:
    """Joins a draft with the handoff before it, whose rules, dead ends and claims stay, but whose plan may be stale."""
    grace_seconds = 0 if brief.automatic else _SAME_TURN_SECONDS
    if drafted_at < written_at + grace_seconds:
        return join_briefs(brief, drafted)
    if brief.goal and continues_work(drafted, brief):
        drafted = drafted.model_copy(update={"goal": ""})
    plan = () if drafted.next_actions or drafted.finished else brief.next_actions
    outdated = {"next_actions": tuple(_EARLIER + action.removeprefix(_EARLIER) for action in plan)}
    if drafted.goal and not is_same_work(drafted, brief):
        outdated |= {"places": (), "diagnosis": "", "check": None, "failure": None}
    elif drafted.check:
        outdated |= {"failure": None}
    return join_briefs(drafted, brief.model_copy(update={**outdated, "reasoning": "", "finished": False}))


def _gist(item: str) -> tuple[str, ...]:
    return tuple(terms(item.removeprefix(_KEPT).removeprefix(USER_SAID).removeprefix(AGENT_SAID)))
