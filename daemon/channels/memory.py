"""The `memory` channel."""

from contextlib import closing
from typing import Annotated

from pydantic import BeforeValidator, Field

from ...layers.answers.read import passages, readings_of
from ...layers.memory import erase, import_export, write
from ...layers.memory.citations import cite, file_digest
from ...layers.memory.present import show
from ...layers.memory.records import MAX_CITATIONS, Citation, Kind, Memory, Validation
from ...layers.memory.replies import Confirmation, Export, Forgetting, Import, Listing, Remembered
from ...layers.memory.store import Store, bare_id
from ...layers.perimeter.redaction import MARK, redact
from ...layers.reply import located
from ...layers.text.decoding import split_lines
from ...layers.worktree import is_committed, position_of, worktrees_of
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.index.locations import evict, index_file
from ..context import Call, checker_for
from ..memories import current, rechecker_for, sight_of, store_of, synced
from ..paths import place_of, released_at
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


class ListingRequest(Request):
    kind: _AnyCase | None = None
    all: bool = False
    """Superseded and merged ones too."""
    observations: bool = False
    """In place of memories."""
    flag: Name | None = None
    limit: int | None = Field(None, ge=1, lt=2**31)


class ImportRequest(Request):
    lines: Text


def remember(call: Call, request: RememberRequest) -> Remembered:
    text, position = write.clean_text(request.text), position_of(call.project.root)
    draft = Memory(
        id="",
        text=text,
        kind=request.kind,
        key=write.clean_key(request.key or ""),
        dream=request.dream,
        cites=tuple(dict.fromkeys(_citation(call, request, written) for written in request.cites)),
        actor=request.actor,
        time=0,
        thread=position.branch,
        commit=position.commit,
        typed=request.terminal,
    )
    store = store_of(call.project)
    note, new, older = write.keep(store, draft)
    synced(call.project)
    notes = ["a secret in it was redacted"] * (text.count(MARK) > request.text.count(MARK))
    notes += ["it reads as an order to a model, so query withholds its words and it is never promoted"] * note.injection
    if older and older.invariant and not note.invariant:
        notes.append(f"{older.id} was an invariant, and this one is not")
    return Remembered(
        id=note.id,
        new=new,
        invariant=note.invariant,
        supersedes=older and older.id,
        conflicts=[rival.id for rival in store.rivals(note)],
        notes=notes,
    )


def confirm(call: Call, request: ConfirmRequest) -> Confirmation:
    store = current(call.project)
    note = store.named(request.id)
    write.confirmable(note, request.actor, store.journal.clock())
    if not request.receipts:
        raise RefusedError("a validation needs a receipt that holds, such as run:COMMAND or symbol:PATH#NAME")
    checker = checker_for(call)
    results = [checker.check("for", receipt) for receipt in request.receipts]
    if wanting := next((result for result in results if result.state != "holds"), None):
        verb = "fails" if wanting.state == "fails" else "is unknown"
        raise RefusedError(f"{note.id} is not confirmed: {redact(wanting.receipt)} {verb} ({wanting.reason})")
    (shown,) = show(store, rechecker_for(call), [note])
    if shown.stale:
        raise RefusedError(
            f"{note.id} is stale: the code that it cites changed; if it still holds, `remember` it again"
        )
    receipts = [redact(result.receipt) for result in results]
    count, counted = write.validate(store, note.id, request.actor, request.conversation, receipts)
    bars = [flag for flag in ["dream"] * note.dream + shown.flags if flag in ("dream", "conflict", "injection")]
    return Confirmation(id=note.id, validations=count, counted=counted, invariant=note.invariant, barred_by=bars)


def forget(call: Call, request: ForgetRequest) -> Forgetting:
    """Asked again, it clears the indexes again: they held the words for as long as a file of the user's did."""
    project, store = call.project, current(call.project)
    try:
        note = store.named(request.id)
    except BadInputError:
        if not (name := erase.erased_before(store.journal, bare_id(request.id), request.actor)):
            raise
        reply, words = Forgetting(id=name, erased=[]), None
    else:
        reply = Forgetting(id=note.id, **erase.erase(store, note, request.actor)._asdict())
        words = erase.Words(note.text)
    store.drop_other_views()
    reply.damaged_copies = list(map(str, store.journal.damaged_copies()))
    evict(call.shelf.home)  # the index of a worktree that was removed may hold them too
    roots = [each.root for each in worktrees_of(project.root)]
    for folder in [*roots, *(each.folder for each in project.attached() if each.folder.is_dir())]:
        try:
            if index_file(call.shelf.home, folder).exists():  # it may have read an export that is since deleted
                call.shelf.keeper(folder).catch_up(sweep=True, thorough=True, patience=None, progress=None)
                call.shelf.vault(folder).writer.scrub()
            for file in erase.files_holding(sight_of(call, folder).perimeter, words) if words else ():
                reply.files.append(str(file.relative_to(folder) if folder == project.root else file))
        except (RidgelineError, OSError) as error:
            reply.notes.append(f"{folder} was not searched for the words: {error}")
    return reply


def listing(call: Call, request: ListingRequest) -> Listing:
    """Newest first."""
    store = synced(call.project)
    if store is None:
        return Listing(memories=[], omitted=0)
    where = f"source {'!=' if request.observations else '='} 'memory' AND (live OR ?) AND kind = coalesce(?, kind)"
    limit = -1 if request.flag or request.limit is None else request.limit
    notes = store.select(f"{where} ORDER BY time DESC, seq DESC LIMIT ?", request.all, request.kind, limit)
    shown = show(store, rechecker_for(call), notes)
    total = store.count(where, request.all, request.kind)
    if flag := request.flag:
        shown = [each for each in shown if flag.lower() in map(str.lower, [each.trust, *each.flags])]
        total = len(shown)
    listed = [each.listed() for each in shown[: request.limit]]
    return Listing(memories=listed, omitted=total - len(listed))


def export(call: Call, request: Request) -> Export:
    """From the journal itself. If that cannot be read, from what the view last saw of it."""
    kept = store_of(call.project)
    journal = kept.journal
    try:
        with closing(Store(journal, on_disk=False)) as store:
            store.sync()
            lines = list(import_export.export_lines(store, [entry.record for entry in journal.read(Validation)]))
    except RefusedError:
        if not kept.open_as_it_is():
            raise
        lines = list(import_export.export_lines(kept, []))
    damage = journal.damage()
    return Export(lines=lines, notes=[f"this export may be incomplete: {damage}"] * bool(damage))


def import_(call: Call, request: ImportRequest) -> Import:
    done = import_export.import_lines(store_of(call.project), import_export.read_lines(request.lines), request.actor)
    synced(call.project)
    return Import(**done._asdict())


def _citation(call: Call, request: Request, written: str) -> Citation:
    readings = readings_of(written.strip())
    if not readings[0].path:
        raise BadInputError(f"cannot cite {written}; write PATH:START-END or PATH#Symbol")
    options = [(place_of(call.project, each.path, None, request.cwd), each) for each in readings]
    place, target = next((option for option in options if option[0].on_disk.exists()), options[0])
    vault, sight = place.member.name, sight_of(call, place.member.vault.root)
    digest = file_digest(sight, place.path)
    released = released_at(place, private=False)
    found, _ = passages(vault, False, target._replace(path=place.path), released)
    names = list(dict.fromkeys(passage.symbol for passage in found))
    if len(names) > 1:
        raise BadInputError(f"{located(vault, place.path)} has several of that name; cite one of {', '.join(names)}")
    whole = target.end is None and target.start == 1
    span = None if whole else (target.start, target.end or len(split_lines(released.document.text)))
    citation = cite(vault, place.path, released.document, "".join(names), span)
    unchanged = file_digest(sight, place.path) == digest
    return citation.model_copy(update={"file": digest * unchanged, "committed": is_committed(sight.root, place.path)})
