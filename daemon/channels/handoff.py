"""The `handoff` channel. None of it needs an index, a daemon or a model."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from ...guards.human_lock import require_person
from ...layers.handoff import store
from ...layers.handoff.claims import judge, settled, still_shown
from ...layers.handoff.drafts import OPENING
from ...layers.handoff.file import brief_in, is_sheet, set_tracking, shown_by, write_file
from ...layers.handoff.input import brief_from, brief_from_json, joined, require_complete
from ...layers.handoff.records import Handoff
from ...layers.handoff.render import Fitted, OverfullError, Sheet, as_file, in_full
from ...layers.handoff.replies import ClaimReport, Listed, Listing, Rechecked, Resumed, Written
from ...layers.perimeter.safe_lines import cleaned
from ...layers.text.phrases import clip_to_bytes, counted
from ...layers.text.tokens import count_tokens
from ...layers.worktree import HANDOFF_FILE, place_of
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.journal.store import Journal
from ..context import Call
from ..handoff_workflow import Desk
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


class ListingRequest(Request):
    limit: int = Field(20, ge=1, le=10_000)


def write(call: Call, request: WriteRequest) -> Written:
    brief = brief_from(request.fields)
    stray: list[str] = []
    if (source := request.source) is not None:
        stated, stray = brief_in(source) if is_sheet(source) else (brief_from_json(source), [])
        brief = joined(brief, stated)
    automatic = request.auto or request.transcript is not None
    if not automatic:
        require_complete(brief)
    desk = Desk(call, public=request.public, lenient=automatic)
    if stray:
        desk.notes.append(f"left out {counted(len(stray), 'line')} under no known heading: {_start_of(stray[0])}")
    who = request.actor
    if automatic:
        draft = None if request.public else desk.draft(request.transcript, request.user_home, request.environment)
        brief, who = joined(brief, desk.continued(draft)), desk.drafter(draft)
    claims = settled(desk.checker, brief.claims)
    brief = brief.model_copy(update={"claims": claims, "automatic": automatic, "public": request.public})
    sheet = desk.sheet(desk.title(who), brief)
    try:
        fitted, record = _store(desk, sheet, request)
    except OverfullError:
        raise
    except (RefusedError, OSError) as error:
        fitted, record = as_file(sheet, None), None
        desk.notes.append(f"only the file is written, so what it omits is not kept: {error}")
    desk.notes += filter(None, [set_tracking(desk.root, request.track)])
    desk.set_aside()
    write_file(desk.root, fitted.text)
    reports = list(map(ClaimReport.of, sheet.judged))
    return Written(id=record, tokens=fitted.tokens, omitted=fitted.omitted, claims=reports, notes=desk.notes)


def check(call: Call, request: Request) -> Rechecked:
    desk = Desk(call)
    if desk.shown is None:
        raise BadInputError(desk.unreadable or _NONE_YET)
    judged = judge(desk.checker, desk.current().claims)
    desk.note_rulings(judged, request.actor)
    return Rechecked(
        id=desk.record.seq if desk.record else None,
        tokens=count_tokens(f"{desk.shown.text}\n"),
        omitted=desk.shown.omitted,
        claims=list(map(ClaimReport.of, judged)),
        notes=desk.notes,
        intact=desk.intact,
        damage=desk.damage or None,
    )


def resume(call: Call, request: ResumeRequest) -> Resumed:
    desk = Desk(call, lenient=True)
    draft = desk.kept_draft()
    if desk.shown:
        resumed = desk.resumed(request.actor)
        if draft and desk.record and draft.time > desk.record.time + _OUTDATED_SECONDS:
            resumed.notes.append("a conversation went on after this was written; `handoff write --auto` takes it in")
    elif draft:
        resumed = desk.resumed_draft(draft)
    else:
        raise BadInputError(desk.unreadable or _NONE_YET)
    if request.to:
        if desk.shown and not desk.record and not desk.intact:
            raise RefusedError(f"{HANDOFF_FILE} does not match its digest; read it, then `handoff write --from` it")
        require_person(call.shelf.home, desk.root, request.terminal, "agent")
        resumed.command = [*_STARTS[request.to], f"{OPENING}\n\n{resumed.text}"]
    return resumed


def show(call: Call, request: ShowRequest) -> Resumed:
    journal = call.project.kept(Journal)
    if request.id is None:
        entry = next(iter(journal.read(Handoff, key=place_of(call.project.root), last=1)), None)
    else:
        entry = journal.get(Handoff, request.id)
    if entry is None:
        missing = f"the journal has no handoff {request.id}; `ridgeline handoff list` shows what it has"
        raise BadInputError(journal.damage() or (_NONE_YET if request.id is None else missing))
    brief = store.brief_of(journal, entry.record)
    desk = Desk(call, public=brief.public)
    judged = judge(desk.checker, brief.claims)
    situation = still_shown(desk.checker, entry.record.situation)
    sheet = Sheet(entry.record.title, brief, judged, situation, desk.recalled(brief))
    text = in_full(sheet, f"Record {entry.seq}, in full. The tree is as it was then; the claims were rechecked now.")
    claims = list(map(ClaimReport.of, judged))
    return Resumed(id=entry.seq, tokens=count_tokens(text), omitted=0, claims=claims, notes=desk.notes, text=text)


def listing(call: Call, request: ListingRequest) -> Listing:
    """Of every worktree, newest first."""
    entries = reversed(call.project.kept(Journal).read(Handoff, last=request.limit))
    listed = [Listed(id=each.seq, title=each.record.title, goal=_start_of(each.record.brief.goal)) for each in entries]
    return Listing(handoffs=listed)


def _start_of(text: str) -> str:
    return clip_to_bytes(cleaned(text), 80)


def _store(desk: Desk, sheet: Sheet, request: WriteRequest) -> tuple[Fitted, int]:
    journal, brief, position = desk.journal, sheet.brief, desk.position
    author = request.actor, request.conversation
    carried = desk.record.record.traps if brief.automatic and desk.record else ()
    with journal.transaction():
        if same := store.just_written(journal, brief, position, desk.checker.tree, request.actor):
            fitted = as_file(replace(sheet, title=same.record.title), same.seq)
            if shown_by(fitted.text).digest == same.record.digest:
                return fitted, same.seq
        claims = store.store_claims(journal, sheet.judged, position, *author)
        traps = store.store_traps(journal, brief.traps, position, *author, carried)
        fitted = as_file(sheet, journal.head().seq + 1)
        handoff = Handoff(
            title=sheet.title,
            digest=shown_by(fitted.text).digest,
            brief=brief.model_copy(update={"claims": (), "traps": ()}),
            claims=claims,
            traps=traps,
            situation=sheet.situation,
            branch=position.branch,
            commit=position.commit,
            tree=desk.checker.tree,
        )
        seq = journal.append(handoff, request.actor, key=position.place).seq
    return fitted, seq
