"""Answers `remember`, `confirm`, `forget` and `memory`, each in the repository that keeps the memory.

The reply's paths are spelt from the project that asked.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path

from ...layers.answers.targets import possible_targets
from ...layers.git.repositories import respell, sole_owner
from ...layers.git.worktree import WHOLE_FILE, list_worktrees
from ...layers.learning import user_rules
from ...layers.learning.past_work import work_named
from ...layers.memory import confirm as confirming
from ...layers.memory import forget as forgetting
from ...layers.memory import import_export, sharing
from ...layers.memory import remember as remembering
from ...layers.memory.citations import cite
from ...layers.memory.confirm import ConfirmReplies, ConfirmReply, ConfirmRequest
from ...layers.memory.forget import ForgetReply, TextFinder
from ...layers.memory.import_export import ExportReply, ImportReply, ImportRequest
from ...layers.memory.listing import MemoryList, MemoryListRequest, ReviewList, list_notes, listed
from ...layers.memory.present import CheckedNote, Lines, check_notes
from ...layers.memory.records import LESSON, Citation
from ...layers.memory.remember import RememberReply, RememberRequest
from ...layers.memory.sharing import ShareReply
from ...layers.memory.store import bare_id
from ...layers.memory.view import respelt
from ...layers.request import Name, Request
from ...layers.upkeep.journals import earlier_journals, stranded_notes
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.index.location import evict, index_file
from ..context import RequestContext, citation_checker_for, receipt_checker_for, visible_files_of
from ..finding.paths import resolve_path
from ..finding.targets import released_at
from ..learning import known_work, locate, stores_around
from ..memories import load_record_kinds


class IdRequest(Request):
    """A memory's id, or the start of it."""

    id: Name


def remember(context: RequestContext, request: RememberRequest) -> RememberReply:
    """Stores a memory in the repository that keeps the one that it replaces, or else holds all that it cites."""
    root, older = context.project.root, None
    cites = tuple(dict.fromkeys(_citation(context, request, written) for written in request.cites))
    if request.replaces:
        there, name = _keeper_of(context, request.replaces)
        older = there.project.memories.store.named(name)
    else:
        there = context.at(sole_owner(root, [each.path if each.is_own else "" for each in cites]))
    memories, keeper = there.project.memories, there.project.root
    reply = remembering.remember(
        memories.store, citation_checker_for(there), request, respelt(cites, root, keeper), older
    )
    memories.sync_own()
    reply.file = reply.file and respell(reply.file, keeper, root)
    return reply


def share(context: RequestContext, request: IdRequest) -> ShareReply:
    """Writes a memory's file, for the team."""
    there, name = _keeper_of(context, request.id)
    store = there.project.memories.store
    reply = sharing.share(store, citation_checker_for(there), store.named(name), request.actor)
    reply.file = respell(reply.file, there.project.root, context.project.root)
    return reply


def confirm(context: RequestContext, request: ConfirmRequest) -> ConfirmReply | ConfirmReplies:
    """Renews stale memories, validates another actor's, or keeps rules that waited."""
    receipt_checker = receipt_checker_for(context)  # receipts are spelt, and were run, where the asker is

    def confirm_one(written: str) -> ConfirmReply:
        there, name = _keeper_of(context, written)
        store, visible = there.project.memories.store, visible_files_of(there, there.project.root)
        if (note := store.named(name)).kind != "observation" or request.actor != user_rules.USER:
            return confirming.confirm(CheckedNote(store, citation_checker_for(there), note), receipt_checker, request)
        kept = user_rules.keep(store, visible, partial(locate, there), note)
        return ConfirmReply(id=kept.id, kept=note.id, invariant=kept.invariant)

    return confirming.confirm_each(request, confirm_one)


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
    keeper, around = there.project, there.project.neighbours()
    load_record_kinds()
    earlier = earlier_journals(context.pool.home, keeper.root, bare_id(name))
    stores = [each.memories.store for each in around]
    reply, words = forgetting.forget(keeper.memories.store, name, request.actor, earlier, stores, project.root)
    for folder in dict.fromkeys(each.root for each in (project, keeper, *around)):
        reply.notes += forget_in_conversations(context.at(folder))
    _scrub_indexes(context, keeper.root, reply, words)
    try:
        reply.files += commits_holding(context, words)
    except (RidgelineError, OSError) as error:
        reply.notes.append(f"the commits were not searched for the words: {error}")
    return reply


def list_memories(context: RequestContext, request: MemoryListRequest) -> MemoryList:
    """Lists memories or observations, newest first."""
    memories = context.project.memories
    store, cited = memories.current(), _lines_of(context, request, request.cites) if request.cites else None
    reply = list_notes(store, citation_checker_for(context), request, cited)
    for each in reply.memories:
        if each.kind == LESSON:
            there, name = _keeper_of(context, each.id)
            lesson = there.project.memories.lessons.lessons().get(name)
            each.evidence = lesson and lesson.evidence
    reply.notes = stranded_notes(context.pool.home, context.project.root) + reply.notes + memories.problems
    return reply


def review(context: RequestContext, request: Request) -> ReviewList:
    """Lists the rules that wait to be kept or dropped."""
    store = context.project.memories.current()
    waiting = user_rules.candidates(store, visible_files_of(context, context.project.root))
    return ReviewList(memories=list(map(listed, check_notes(store, citation_checker_for(context), waiting))), omitted=0)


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


def _scrub_indexes(context: RequestContext, keeper: Path, reply: ForgetReply, words: TextFinder | None) -> None:
    """Rewrites each index that may hold the words, and adds to the reply the user's files that still do."""
    project, home = context.project, context.pool.home
    evict(home)  # the index of a worktree that was removed may hold them too
    searched = [each.root for each in list_worktrees(project.root)]
    searched += [each.folder for each in project.attached() if each.folder.is_dir()]
    above = [folder for folder in keeper.parents if index_file(home, folder).exists()]
    for folder in dict.fromkeys([*searched, keeper, *above]):
        try:
            if index_file(home, folder).exists():  # it may have read an export that is since deleted
                context.pool.refresher(folder).catch_up(sweep=True, thorough=True, patience=None, progress=None)
                context.pool.vault(folder).writer.scrub()
            if words is None or folder not in searched:
                continue
            for file in forgetting.files_holding(visible_files_of(context, folder).perimeter, words):
                reply.files.append(str(file.relative_to(folder) if folder == project.root else file))
        except (RidgelineError, OSError) as error:
            reply.notes.append(f"{folder} was not searched for the words: {error}")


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
