"""What one request about handoffs works with: the file, its record, the tree, and the drafts that hooks keep."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ..layers.handoff import store
from ..layers.handoff.claims import judge, situation_of
from ..layers.handoff.drafts import Draft, carried_on, drafted_from, keep_replaced, load_draft
from ..layers.handoff.file import brief_in, is_handoff_file, read_file
from ..layers.handoff.records import Brief, HandoffMemories, JudgedClaim
from ..layers.handoff.render import HandoffContent, as_resumed
from ..layers.handoff.replies import ClaimReport, HandoffResumed
from ..layers.handoff.workflow import HandoffProject
from ..layers.perimeter.safe_lines import cleaned, quoted
from ..layers.text.phrases import clip_to_bytes
from ..layers.tiers import Tier
from ..layers.transcripts.conversation import latest_conversation, read_conversation
from ..layers.worktree import HANDOFF_FILE, position_of
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from ..vaults.journal.location import make_folder
from .checkers import recalled_for, receipt_checker_for
from .context import RequestContext

_NAME_BYTES = 48


def handoff_project_for(context: RequestContext) -> HandoffProject:
    """Gives the handoff layer what it needs of a request's project."""
    return HandoffProject(
        root=context.project.root,
        state_home=context.pool.home,
        make_checker=partial(receipt_checker_for, context),
        recall_memories=partial(recalled_for, context),
    )


class HandoffWorkflow:
    """A journal that cannot be used costs a note, never the handoff."""

    def __init__(self, context: RequestContext, *, public: bool = False, lenient: bool = False) -> None:
        """With `lenient`, settings that cannot be read hide every file instead of ending the request."""
        self._context = context
        self.root = context.project.root
        self.notes: list[str] = []
        self._blind = False
        self.position = position_of(self.root)
        try:
            self.checker = receipt_checker_for(context, public=public)
        except BadInputError as error:
            if not lenient:
                raise
            self.checker, self._blind = receipt_checker_for(context, blind=True), True
            self.notes.append(f"no file is described, since the tiers are unknown: {error}")
        self.journal = self.checker.journal
        self.shown, self.record, self.unreadable, self.damage = None, None, "", ""
        try:
            self.shown = read_file(self.root)
        except BadInputError as error:
            self.unreadable = str(error)
        if self.shown:
            with suppress(RefusedError, OSError):
                self.record = store.record_of(self.journal, self.shown, self.position.place)

    @property
    def intact(self) -> bool:
        shown = self.shown
        return bool(shown and shown.intact and (not self.record or self.record.record.digest == shown.digest))

    def current(self) -> Brief:
        """What the handoff in the root says: its record, or in another clone what the file shows."""
        assert self.shown
        recorded = None
        with suppress(RefusedError, OSError):
            recorded = self.record and store.brief_of(self.journal, self.record.record)
        self.damage = self.journal.damage()
        if self.damage:
            self.notes.append(self.damage)
            self.record = None
        elif recorded:
            if not self.intact:
                self.notes.append(
                    f"{HANDOFF_FILE} was edited, so its record is used instead; "
                    f"`ridgeline handoff write --from {HANDOFF_FILE}` adopts the edits"
                )
            return recorded
        if not is_handoff_file(self.shown.text):
            raise RefusedError(f"{HANDOFF_FILE} does not begin as a handoff does; `ridgeline handoff write` makes one")
        self.notes.append("there is no record of this handoff here, so only what the file shows is checked")
        brief, _ = brief_in(self.shown.text)
        orders = {name: tuple(map(quoted, getattr(brief, name))) for name in ("constraints", "next_actions")}
        return brief.model_copy(update=orders)

    def title(self, who: str, time: float | None = None) -> str:
        when = _minute(self.journal.clock() if time is None else time)
        where = " at ".join(
            filter(None, [clip_to_bytes(cleaned(self.position.branch), _NAME_BYTES), self.position.commit[:7]])
        )
        return ", ".join(filter(None, [clip_to_bytes(cleaned(who), _NAME_BYTES), when, where]))

    def recalled(self, brief: Brief) -> HandoffMemories:
        try:
            return HandoffMemories() if brief.public else recalled_for(self._context, brief)
        except (RidgelineError, OSError) as error:
            self.notes.append(f"the project's invariants are missing: {error}")
            return HandoffMemories()

    def sheet(self, title: str, brief: Brief) -> HandoffContent:
        """As things stand now."""
        situation = situation_of(self.checker, self.position, brief)
        return HandoffContent(title, brief, judge(self.checker, brief.claims), situation, self.recalled(brief))

    def note_rulings(self, judged: Iterable[JudgedClaim], actor: str) -> None:
        """Not those reached without seeing the files, which would replace a refutation."""
        with suppress(RefusedError, OSError):  # checking works where nothing can be written
            store.store_rulings(self.journal, () if self._blind else judged, actor)

    def resumed(self, actor: str) -> HandoffResumed:
        assert self.shown
        brief = self.current()
        if brief.public:
            self.checker = receipt_checker_for(self._context, public=True)
        if self.record:
            title, same = self.record.record.title, self.record.record.tree == self.checker.tree != ""
            remark = f"Rechecked now; the files {'are as they were' if same else 'have changed since'}."
            if self.record.record.branch != self.position.branch:
                remark = "Rechecked now, on a different branch."
        else:
            title = clip_to_bytes(quoted(self.shown.title), 4 * _NAME_BYTES)
            remark = f"Rechecked now, from a file {'written elsewhere' if self.intact else 'that was edited'}."
        content = self.sheet(title, brief)
        self.note_rulings(content.judged, actor)
        return self._resumed(content, remark, self.record.seq if self.record else None)

    def resumed_draft(self, draft: Draft) -> HandoffResumed:
        brief = self.continued(draft).model_copy(update={"automatic": True})
        return self._resumed(self.sheet(self.title(self.drafter(draft), draft.time), brief), "Checked now.", None)

    def draft(self, transcript: Path | None, home: Path | None, environment: Mapping[str, str]) -> Draft | None:
        """From the transcript that is named; else from the newest, or what hooks kept of one."""
        if transcript:
            try:
                conversation, kept = read_conversation(transcript), None
            except BadInputError as error:
                if not transcript.is_file():
                    raise
                self.notes.append(f"drafted from git alone: {error}")
                return None
        else:
            conversation, kept = home and latest_conversation(self.root, home, environment), self.kept_draft()
        if conversation is None or (kept and kept.time > conversation.modified):
            if kept is None:
                self.notes.append("no transcript of this project was found; --transcript FILE names one")
            return kept
        self.notes.append(f"drafted from {conversation.path}, last changed {_minute(conversation.modified)}")
        if conversation.skipped:
            self.notes.append(f"{conversation.skipped:,} of the transcript's records could not be read")
        brief = drafted_from(conversation, self.checker.visible)
        return Draft(brief=brief, client=conversation.client, time=conversation.modified)

    def kept_draft(self, conversation: str | None = None) -> Draft | None:
        with suppress(RefusedError, OSError):
            return load_draft(self.journal.folder, self.position.place, conversation)

    def continued(self, draft: Draft | None) -> Brief:
        """The draft, with the handoff that is in the root, unless that belongs to another branch."""
        drafted, record = draft.brief if draft else Brief(), self.record
        if not (self.shown and (record.record.branch == self.position.branch if record else self.intact)):
            return drafted
        if self.checker.visible.ceiling is Tier.PUBLIC and not (record and record.record.brief.public):
            return drafted
        try:
            earlier = self.current()
        except RidgelineError:
            return drafted
        self.notes.append(f"it carries on from the last handoff; to start afresh, delete {HANDOFF_FILE} first")
        return carried_on(drafted, draft.time if draft else 0, earlier, record.time if record else 0)

    def drafter(self, draft: Draft | None) -> str:
        return f"automatic draft from {draft.client if draft else 'git'}"

    def set_aside(self) -> None:
        """Before the file is overwritten: keeps it, if the journal could not give it back."""
        if self.shown and self.shown.text and not (self.record and self.intact):
            with suppress(RefusedError, OSError):
                data = (self.root / HANDOFF_FILE).read_bytes()
                copy = keep_replaced(make_folder(self._context.pool.home, self.root), data)
                self.notes.append(f"the file that was there is kept as {copy}")

    def _resumed(self, content: HandoffContent, remark: str, record: int | None) -> HandoffResumed:
        text, tokens, omitted = as_resumed(content, remark, record)
        claims = list(map(ClaimReport.of, content.judged))
        return HandoffResumed(id=record, tokens=tokens, omitted=omitted, claims=claims, notes=self.notes, text=text)


def _minute(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}Z"
