"""The `memory` channel."""

from contextlib import closing
from typing import Annotated

from pydantic import BeforeValidator, Field

from ...layers.answers.read import passages, possible_targets
from ...layers.memory import erase, import_export, write
from ...layers.memory.citations import cite, file_digest
from ...layers.memory.present import check_notes
from ...layers.memory.records import MAX_CITATIONS, Citation, Kind, Memory, Validation
from ...layers.memory.replies import ConfirmReply, ExportReply, ForgetReply, ImportReply, MemoryList, RememberReply
from ...layers.memory.store import MemoryStore, bare_id
from ...layers.perimeter.redaction import MARK, redact
from ...layers.reply import located
from ...layers.text.decoding import split_lines
from ...layers.worktree import is_committed, position_of, worktrees_of
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.index.locations import evict, index_file
from ..checkers import citation_checker_for, receipt_checker_for, visible_files_of
from ..context import Action, Actions, RequestContext
from ..paths import released_at, resolve_path
from ..requests import Name, Request, Text

_AnyCase = Annotated[Kind, BeforeValidator(lambda kind: kind.strip().lower() if isinstance(kind, str) else kind)]


class RememberRequest(Request):
    text: Text
    kind: _AnyCase = "fact"
    cites: list[Name] = Field([], max_length=MAX_CITATIONS)
    key: Text | None = None
    dream: bool = False


class ForgetRequest(Request):
    id: Name


class ConfirmRequest(ForgetRequest):
    receipts: list[Name] = Field([], max_length=10)


class MemoryListRequest(Request):
    kind: _AnyCase | None = None
    all: bool = False
    """Superseded and merged ones too."""
    observations: bool = False
    """In place of memories."""
    flag: Name | None = None
    limit: int | None = Field(None, ge=1, lt=2**31)


class ImportRequest(Request):
    lines: Text


def remember(context: RequestContext, request: RememberRequest) -> RememberReply:
    text, position = write.clean_text(request.text), position_of(context.project.root)
    draft = Memory(
        id="",
        text=text,
        kind=request.kind,
        key=write.clean_key(request.key or ""),
        dream=request.dream,
        cites=tuple(dict.fromkeys(_citation(context, request, written) for written in request.cites)),
        actor=request.actor,
        time=0,
        thread=position.branch,
        commit=position.commit,
        typed=request.terminal,
    )
    store = context.project.memories.store
    note, new, older = write.store_memory(store, draft)
    context.project.memories.synced()
    notes = ["a secret in it was redacted"] * (text.count(MARK) > request.text.count(MARK))
    notes += ["it reads as an order to a model, so query withholds its words and it is never promoted"] * note.injection
    if older and older.invariant and not note.invariant:
        notes.append(f"{older.id} was an invariant, and this one is not")
    return RememberReply(
        id=note.id,
        new=new,
        invariant=note.invariant,
        supersedes=older and older.id,
        conflicts=[rival.id for rival in store.rivals(note)],
        notes=notes,
    )


def confirm(context: RequestContext, request: ConfirmRequest) -> ConfirmReply:
    store = context.project.memories.current()
    note = store.named(request.id)
    write.confirmable(note, request.actor, store.journal.clock())
    if not request.receipts:
        raise RefusedError("a validation needs a receipt that holds, such as run:COMMAND or symbol:PATH#NAME")
    checker = receipt_checker_for(context)
    results = [checker.check("for", receipt) for receipt in request.receipts]
    if wanting := next((result for result in results if result.state != "holds"), None):
        verb = "fails" if wanting.state == "fails" else "is unknown"
        raise RefusedError(f"{note.id} is not confirmed: {redact(wanting.receipt)} {verb} ({wanting.reason})")
    (shown,) = check_notes(store, citation_checker_for(context), [note])
    if shown.stale:
        raise RefusedError(
            f"{note.id} is stale: the code that it cites changed; if it still holds, `remember` it again"
        )
    receipts = [redact(result.receipt) for result in results]
    count, counted = write.validate(store, note.id, request.actor, request.conversation, receipts)
    bars = [flag for flag in ["dream"] * note.dream + shown.flags if flag in ("dream", "conflict", "injection")]
    return ConfirmReply(id=note.id, validations=count, counted=counted, invariant=note.invariant, barred_by=bars)


def forget(context: RequestContext, request: ForgetRequest) -> ForgetReply:
    """Asked again, it clears the indexes again: they held the words for as long as a file of the user's did."""
    project, store = context.project, context.project.memories.current()
    try:
        note = store.named(request.id)
    except BadInputError:
        if not (name := erase.erased_before(store.journal, bare_id(request.id), request.actor)):
            raise
        reply, words = ForgetReply(id=name, erased=[]), None
    else:
        reply = ForgetReply(id=note.id, **erase.erase(store, note, request.actor)._asdict())
        words = erase.Words(note.text)
    store.drop_other_views()
    reply.damaged_copies = list(map(str, store.journal.damaged_copies()))
    evict(context.pool.home)  # the index of a worktree that was removed may hold them too
    roots = [each.root for each in worktrees_of(project.root)]
    for folder in [*roots, *(each.folder for each in project.attached() if each.folder.is_dir())]:
        try:
            if index_file(context.pool.home, folder).exists():  # it may have read an export that is since deleted
                context.pool.refresher(folder).catch_up(sweep=True, thorough=True, patience=None, progress=None)
                context.pool.vault(folder).writer.scrub()
            for file in erase.files_holding(visible_files_of(context, folder).perimeter, words) if words else ():
                reply.files.append(str(file.relative_to(folder) if folder == project.root else file))
        except (RidgelineError, OSError) as error:
            reply.notes.append(f"{folder} was not searched for the words: {error}")
    return reply


def list_memories(context: RequestContext, request: MemoryListRequest) -> MemoryList:
    """Newest first."""
    store = context.project.memories.synced()
    if store is None:
        return MemoryList(memories=[], omitted=0)
    where = f"source {'!=' if request.observations else '='} 'memory' AND (live OR ?) AND kind = coalesce(?, kind)"
    limit = -1 if request.flag or request.limit is None else request.limit
    notes = store.select(f"{where} ORDER BY time DESC, seq DESC LIMIT ?", request.all, request.kind, limit)
    shown = check_notes(store, citation_checker_for(context), notes)
    total = store.count(where, request.all, request.kind)
    if flag := request.flag:
        shown = [each for each in shown if flag.lower() in map(str.lower, [each.trust, *each.flags])]
        total = len(shown)
    listed = [each.listed() for each in shown[: request.limit]]
    return MemoryList(memories=listed, omitted=total - len(listed))


def export(context: RequestContext, request: Request) -> ExportReply:
    """From the journal itself. If that cannot be read, from what the view last saw of it."""
    kept = context.project.memories.store
    journal = kept.journal
    try:
        with closing(MemoryStore(journal, on_disk=False)) as store:
            store.sync()
            lines = list(import_export.export_lines(store, [entry.record for entry in journal.read(Validation)]))
    except RefusedError:
        if not kept.open_as_it_is():
            raise
        lines = list(import_export.export_lines(kept, []))
    damage = journal.damage()
    return ExportReply(lines=lines, notes=[f"this export may be incomplete: {damage}"] * bool(damage))


def import_memories(context: RequestContext, request: ImportRequest) -> ImportReply:
    done = import_export.import_lines(
        context.project.memories.store, import_export.read_lines(request.lines), request.actor
    )
    context.project.memories.synced()
    return ImportReply(**done._asdict())


def _citation(context: RequestContext, request: Request, written: str) -> Citation:
    readings = possible_targets(written.strip())
    if not readings[0].path:
        raise BadInputError(f"cannot cite {written}; write PATH:START-END or PATH#Symbol")
    options = [(resolve_path(context.project, each.path, None, request.cwd), each) for each in readings]
    place, target = next((option for option in options if option[0].on_disk.exists()), options[0])
    vault, visible = place.member.name, visible_files_of(context, place.member.vault.root)
    digest = file_digest(visible, place.path)
    released = released_at(place, private=False)
    found, _ = passages(vault, False, target._replace(path=place.path), released)
    names = list(dict.fromkeys(passage.symbol for passage in found))
    if len(names) > 1:
        raise BadInputError(f"{located(vault, place.path)} has several of that name; cite one of {', '.join(names)}")
    whole = target.end is None and target.start == 1
    span = None if whole else (target.start, target.end or len(split_lines(released.document.text)))
    citation = cite(vault, place.path, released.document, "".join(names), span)
    unchanged = file_digest(visible, place.path) == digest
    return citation.model_copy(update={"file": digest * unchanged, "committed": is_committed(visible.root, place.path)})


ACTIONS: Actions = {
    "remember": Action(RememberRequest, remember),
    "confirm": Action(ConfirmRequest, confirm),
    "forget": Action(ForgetRequest, forget),
    "listing": Action(MemoryListRequest, list_memories),
    "export": Action(Request, export),
    "import_": Action(ImportRequest, import_memories),
}
