"""The `memory` channel: remember, confirm, forget, share, list, review, export and import."""

import os
from contextlib import suppress
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field

from ...layers.answers.targets import possible_targets
from ...layers.git.repositories import respell, sole_owner
from ...layers.git.worktree import git_position, list_worktrees
from ...layers.learning import user_rules
from ...layers.learning.past_work import work_named
from ...layers.memory import erase, import_export, sharing, write
from ...layers.memory.citations import cite
from ...layers.memory.present import WHOLE_FILE, Lines, check_notes, list_notes, other_decisions
from ...layers.memory.records import LESSON, MAX_CITATIONS, Citation, Kind, Memory, read_since
from ...layers.memory.replies import (
    ConfirmReplies,
    ConfirmReply,
    ExportReply,
    ForgetReply,
    ImportReply,
    MemoryList,
    RememberReply,
    ReviewList,
    ShareReply,
)
from ...layers.memory.store import bare_id
from ...layers.memory.texts import clean_key, clean_text
from ...layers.memory.view import respelt
from ...layers.request import Name, Request, Text
from ...layers.upkeep.journals import earlier_journals, stranded_notes
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.index.location import evict, index_file
from ..actions import RequestContext
from ..checkers import citation_checker_for, receipt_checker_for, visible_files_of
from ..finding.paths import resolve_path
from ..finding.targets import released_at
from ..learning import known_work, locate, stores_around
from ..memories import load_record_kinds

_KindInAnyCase = Annotated[Kind, BeforeValidator(lambda kind: kind.strip().lower() if isinstance(kind, str) else kind)]


class RememberRequest(Request):
    """What to remember, and the code that it is about."""

    text: Text
    kind: _KindInAnyCase | None = None
    """A fact, unless it replaces a memory of another kind."""
    cites: list[Name] = Field([], max_length=MAX_CITATIONS)
    key: Text | None = None
    dream: bool = False
    share: bool = False
    replaces: Name | None = None


class IdRequest(Request):
    """A memory's id, or the start of it."""

    id: Name


class ConfirmRequest(Request):
    """The ids of one or more memories, between spaces or commas, and the receipts that support them."""

    id: Text
    receipts: list[Name] = Field([], max_length=10)


class MemoryListRequest(Request):
    """Which notes to list."""

    kind: _KindInAnyCase | None = None
    all: bool = False
    """Superseded and merged ones too."""
    observations: bool = False
    """In place of memories."""
    flag: Name | None = None
    since: Name | None = None
    cites: Name | None = None
    """A file, some lines or a symbol."""
    limit: int | None = Field(None, ge=1, lt=2**31)


class ImportRequest(Request):
    """The text of an export."""

    lines: Text


def remember(context: RequestContext, request: RememberRequest) -> RememberReply:
    """Stores a memory, in place of an older one and for the team if it is asked to."""
    text, root, replaces = clean_text(request.text), context.project.root, request.replaces
    cites = tuple(dict.fromkeys(_citation(context, request, written) for written in request.cites))
    if replaces:
        keeper, replaces = context.project.memories.origin(replaces)
    else:
        keeper = sole_owner(root, [each.path if each.is_own else "" for each in cites])
    context, position = context.at(keeper), git_position(keeper)
    draft = Memory(
        id="",
        text=text,
        kind=request.kind or "fact",
        key=clean_key(request.key or ""),
        dream=request.dream,
        cites=respelt(cites, root, keeper),
        actor=request.actor,
        time=0,
        thread=position.branch,
        commit=position.commit,
        typed=request.terminal,
    )
    store, citation_checker = context.project.memories.store, citation_checker_for(context)
    notes: list[str] = []
    if replaces:
        store.sync()
        older = store.named(replaces)
        draft = write.replacement_for(older, draft)
        if older.memory and not request.cites:
            citations, notes = write.current_citations(citation_checker, older.memory)
            draft = draft.model_copy(update={"cites": citations})
        if older.memory and not request.kind:
            draft = draft.model_copy(update={"kind": older.memory.kind})
    if request.share:
        sharing.require_shareable(citation_checker, draft)
    reply = write.remember(store, draft, request.text)
    context.project.memories.sync_own()
    reply.notes += notes
    reply.beside = [each.id for each in other_decisions(store, citation_checker, store.named(reply.id))[:3]] or None
    if request.share:
        sharing.share_new(store, citation_checker, reply, request.actor)
        reply.file = respell(reply.file or "", keeper, root)
    elif reply.supersedes and store.named(reply.supersedes).shared:
        reply.notes.append(f"the team still has {reply.supersedes}; `ridgeline memory share {reply.id}` replaces it")
    return reply


def share(context: RequestContext, request: IdRequest) -> ShareReply:
    """Writes a memory's file, for the team."""
    there, name = _keeper_of(context, request.id)
    reply = sharing.share(there.project.memories.store, citation_checker_for(there), name, request.actor)
    reply.file = respell(reply.file, there.project.root, context.project.root)
    return reply


def confirm(context: RequestContext, request: ConfirmRequest) -> ConfirmReply | ConfirmReplies:
    """Renews stale memories, validates another actor's, or keeps rules that waited. A refusal stops no other."""
    receipt_checker = receipt_checker_for(context)  # receipts are spelt, and were run, where the asker is

    def confirm_one(written: str) -> ConfirmReply:
        there, name = _keeper_of(context, written)
        store, visible = there.project.memories.store, visible_files_of(there, there.project.root)
        if (note := store.named(name)).kind != "observation" or request.actor != user_rules.USER:
            return write.confirm(
                store,
                name,
                request.receipts,
                actor=request.actor,
                conversation=request.conversation,
                receipt_checker=receipt_checker,
                citation_checker=citation_checker_for(there),
            )
        kept = user_rules.keep(store, visible, partial(locate, there), note)
        return ConfirmReply(
            id=kept.id, kept=note.id, validations=0, counted=False, invariant=kept.invariant, barred_by=[]
        )

    ids = request.id.replace(",", " ").split()
    if len(ids) <= 1:
        return confirm_one("".join(ids))
    reply = ConfirmReplies(confirmed=[], refused={})
    for written in dict.fromkeys(ids):
        try:
            reply.confirmed.append(confirm_one(written))
        except (BadInputError, RefusedError) as error:
            reply.refused[written[:50]] = str(error)
    return reply


def forget(context: RequestContext, request: IdRequest) -> ForgetReply:
    """Erases a memory, scrubs the indexes, and lists the user's files that have its words.

    Asked again, it scrubs again: the indexes held the words for as long as a file of the user's did.
    """
    from ..finding.message_indexes import commits_holding, forget_in_conversations  # few requests need it

    project = context.project
    if bare_id(request.id).startswith("w"):
        work = work_named(known_work(context), request.id)
        for books in stores_around(context):
            if any(each.id == work.id for each in books.work.records()):
                books.work.forget(work, request.actor)
        return ForgetReply(id=work.id, erased=[work.id])
    there, name = _keeper_of(context, request.id)
    store, keeper = there.project.memories.store, there.project.root
    load_record_kinds()
    earlier = earlier_journals(context.pool.home, keeper, bare_id(name))
    around, namesakes = there.project.neighbours(), []
    with suppress(BadInputError):  # it was forgotten before
        note = store.named(name)
        for each in around if note.kind != LESSON else ():  # a lesson of theirs may have its id
            with suppress(RefusedError, OSError):  # `memory list` names it
                each.memories.store.sync()
                if any(other.memory for other in each.memories.store.with_same_words(note.sameness)):
                    namesakes.append(each)  # a memory of their own, which nobody asked to lose
            if each not in namesakes and each.journal.folder not in (None, store.journal.folder):
                earlier.append(each.journal)  # their agents may have quoted it
    reply, words = erase.forget(store, name, request.actor, earlier)
    reply.notes += [
        f"{respell('.', each.root, project.root)}/ keeps a memory of its own with the same words"
        for each in namesakes
        if each.journal.folder != store.journal.folder
    ]
    sharing.remove_files(store, reply, words and words.found_in)
    for paths in (reply.deleted, reply.files):
        paths[:] = [path if os.path.isabs(path) else respell(path, keeper, project.root) for path in paths]
    knowing = list(dict.fromkeys([project.root, keeper, *(each.root for each in around)]))
    for folder in knowing:
        reply.notes += forget_in_conversations(context.at(folder))
    evict(context.pool.home)  # the index of a worktree that was removed may hold them too
    searched = [each.root for each in list_worktrees(project.root)]
    searched += [each.folder for each in project.attached() if each.folder.is_dir()]
    above = [folder for folder in keeper.parents if index_file(context.pool.home, folder).exists()]
    for folder in dict.fromkeys([*searched, keeper, *above]):
        try:
            if index_file(context.pool.home, folder).exists():  # it may have read an export that is since deleted
                context.pool.refresher(folder).catch_up(sweep=True, thorough=True, patience=None, progress=None)
                context.pool.vault(folder).writer.scrub()
            if words is None or folder not in searched:
                continue
            for file in erase.files_holding(visible_files_of(context, folder).perimeter, words):
                reply.files.append(str(file.relative_to(folder) if folder == project.root else file))
        except (RidgelineError, OSError) as error:
            reply.notes.append(f"{folder} was not searched for the words: {error}")
    try:
        reply.files += commits_holding(context, words)
    except (RidgelineError, OSError) as error:
        reply.notes.append(f"the commits were not searched for the words: {error}")
    return reply


def list_memories(context: RequestContext, request: MemoryListRequest) -> MemoryList:
    """Lists memories or observations, newest first."""
    store = context.project.memories.current()
    memories, omitted = list_notes(
        store,
        citation_checker_for(context),
        observations=request.observations,
        history=request.all,
        kind=request.kind,
        flag=request.flag,
        since=read_since(request.since, store.journal.clock()) if request.since else None,
        cites=_lines_of(context, request, request.cites) if request.cites else None,
        limit=request.limit,
    )
    for listed in memories:
        if listed.kind == LESSON:
            there, name = _keeper_of(context, listed.id)
            lesson = there.project.memories.lessons.lessons().get(name)
            listed.evidence = lesson and lesson.evidence
    notes = stranded_notes(context.pool.home, context.project.root) + sharing.unread_files(store)
    notes += context.project.memories.problems
    return MemoryList(memories=memories, omitted=omitted, notes=notes)


def review(context: RequestContext, request: Request) -> ReviewList:
    """Lists the rules that wait to be kept or dropped."""
    store = context.project.memories.current()
    waiting = user_rules.candidates(store, visible_files_of(context, context.project.root))
    return ReviewList(
        memories=[each.listed() for each in check_notes(store, citation_checker_for(context), waiting)], omitted=0
    )


def export(context: RequestContext, request: Request) -> ExportReply:
    """Gives every memory of the project's own journal as JSON Lines, and says where the others are."""
    memories = context.project.memories
    reply = import_export.export_memories(memories.store)
    with suppress(RefusedError, OSError):  # the export says what is wrong with the journal
        if homes := sorted({f"{note.home}/" for note in memories.current().notes(source="memory") if note.home}):
            reply.notes.append(f"this leaves out the memories kept in {', '.join(homes)}; export those there")
    return reply


def import_memories(context: RequestContext, request: ImportRequest) -> ImportReply:
    """Adds the memories of an export."""
    memories = context.project.memories
    reply = import_export.import_lines(memories.store, import_export.read_lines(request.lines), request.actor)
    memories.synced()
    return reply


def _keeper_of(context: RequestContext, written: str) -> tuple[RequestContext, str]:
    """The request in the project that keeps a note, with its store up to date, and what the note is called there."""
    folder, name = context.project.memories.origin(written)
    return context.at(folder), name


def _lines_of(context: RequestContext, request: Request, written: str) -> Lines:
    """The lines that a file, a range or a symbol stands for."""
    cited = _citation(context, request, written)
    start, end = WHOLE_FILE if cited.form == "file" else (cited.start, cited.end)
    return Lines(cited.path, start, end, cited.vault)


def _citation(context: RequestContext, request: Request, written: str) -> Citation:
    """Finds the file that a `--cite` names, and cites it."""
    readings = possible_targets(written.strip())
    if not readings[0].path:
        raise BadInputError(f"cannot cite {written}; write PATH:START-END or PATH#Symbol")
    options = [(resolve_path(context.project, each.path, None, request.cwd), each) for each in readings]
    place, target = next((option for option in options if option[0].on_disk.exists()), options[0])
    visible = visible_files_of(context, place.member.vault.root)
    return cite(place.member.name, visible, target._replace(path=place.path), lambda: released_at(place, private=False))
