"""Answers `night`, and the pass over past conversations that `install` asks for and each night repeats."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ...layers.git.worktree import list_worktrees
from ...layers.learning.from_transcripts import LearnReply, count_unread, give_consent
from ...layers.learning.records import Revision
from ...layers.night.log import log_obstacle, start_log, update_log
from ...layers.night.run import NightReply, run_night, undo_night
from ...layers.night.steps import CheckedWorktree, Worktrees
from ...layers.request import Request, TranscriptRequest
from ...layers.text.display import counted
from ...layers.transcripts.taint import PrivateFiles
from ...vaults.errors import RefusedError, RidgelineError
from ...vaults.switches import hooks_are_off, withdraw_consent
from ..context import RequestContext, citation_checker_for, receipt_checker_for, visible_files_of
from ..health import anchor, night_blocker
from ..learning import read_transcripts, stores_at
from ..project import Project


class NightRequest(Request):
    """Whether to undo the last night in place of running one, and whether only to say what would change."""

    dry_run: bool = False
    undo: bool = False


class LearnRequest(TranscriptRequest):
    """Gives the consent to read this project's transcripts, withdraws it, or without either leaves it as it is."""

    consent: bool | None = None


def night(context: RequestContext, request: NightRequest) -> NightReply:
    """Runs a night if the sentinel allows it, and writes the anchor after it."""
    project, dry_run = context.project, request.dry_run
    store = project.memories.store
    if request.undo:
        return undo_night(store, request.actor, dry_run=dry_run)
    obstacle = check_sentinel(context, dry_run=dry_run)
    if obstacle and not dry_run:
        raise RefusedError(f"the night does not run: {obstacle}")
    notes = [f"the night itself would not run: {obstacle}"] if obstacle else []
    revisions = (_preview_lessons if dry_run else _revise_lessons)(context, notes)
    with _open_worktrees(context, notes) as trees:
        reply = run_night(store, trees, revisions, dry_run=dry_run)
    reply.notes = notes
    if not dry_run:
        try:
            reply.anchor = anchor(project, context.pool)
        except RefusedError as error:
            reply.notes.append(str(error))
    return reply


def learn(context: RequestContext, request: LearnRequest) -> LearnReply:
    """Learns from the conversations that have not been read yet, if there is consent."""
    project, home = context.project, context.pool.home
    if request.consent:
        give_consent(home, project.root, request.user_home or Path.home(), request.environment)
        update_log(project.journal)  # so that the night catches up
    elif request.consent is False:
        withdraw_consent(home, project.root)
    return read_transcripts(context)


def check_sentinel(context: RequestContext, *, dry_run: bool = False) -> str:
    """Asks guard G3 whether the night may run, and returns its objection, if any. `status` then shows it too."""
    project = context.project
    obstacle = night_blocker(project, context.pool)
    if obstacle and not dry_run:
        start_log(context.pool.home, project.journal)
        log_obstacle(project.journal, obstacle)
    return obstacle


@contextmanager
def _open_worktrees(context: RequestContext, notes: list[str]) -> Iterator[Worktrees]:
    """Opens all the repository's worktrees, so that the night comes out the same from whichever it is run.

    Another worktree that cannot be opened is passed over, with a line added to `notes`.
    """
    with ExitStack() as stack:
        trees: dict[str, CheckedWorktree] = {}
        for place in list_worktrees(context.project.root):
            there = context
            if place.root != context.project.root:
                there = replace(context, project=stack.enter_context(closing(Project(place.root, context.pool))))
            try:
                tree = CheckedWorktree(place, citation_checker_for(there), receipt_checker_for(there))
                trees.setdefault(place.thread, tree)
            except RidgelineError as error:
                if there is context:
                    raise
                notes.append(f"the worktree {place.root} was passed over: {error}")
        yield trees


def _revise_lessons(context: RequestContext, notes: list[str]) -> list[Revision]:
    """Catches up on the conversations that no hook saw, and retires the lessons whose files are gone or private."""
    book, work, visible = stores_at(context, context.project.root)
    revisions = book.erase_private(visible)
    work.erase_private(PrivateFiles(visible))
    work.note_commits()
    if not hooks_are_off(context.pool.home, context.project.root):
        learnt = read_transcripts(context)
        revisions += learnt.revisions
        if learnt.skipped:
            notes.append(f"{counted(learnt.skipped, 'transcript')} could not be read")
    return revisions + book.revise()


def _preview_lessons(context: RequestContext, notes: list[str]) -> list[Revision]:
    """What `_revise_lessons` would do, apart from what unread conversations may add."""
    book, _, visible = stores_at(context, context.project.root)
    unread = count_unread(context.project.journal, visible_files_of(context, context.project.root))
    if unread and not hooks_are_off(context.pool.home, context.project.root):
        notes.append(f"it would also learn from {counted(unread, 'conversation')} not yet read")
    return book.erase_private(visible, dry_run=True) + book.revise(dry_run=True)
