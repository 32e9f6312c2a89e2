"""The `night` channel: learns from past conversations, consolidates the memories, or undoes the last night."""

from pathlib import Path

from pydantic import Field

from ...layers.learning.from_transcripts import LearnReply, count_unread, give_consent
from ...layers.learning.records import Revision
from ...layers.night.log import update_log
from ...layers.night.replies import NightReply
from ...layers.night.run import run_night, undo_night
from ...layers.text.display import counted
from ...layers.transcripts.taint import PrivateFiles
from ...vaults.errors import RefusedError
from ...vaults.switches import hooks_are_off, withdraw_consent
from ..actions import Action, Actions, Folder, Request, RequestContext
from ..checkers import visible_files_of
from ..finding.work import books_at, read_transcripts
from ..health import anchor
from ..night import check_sentinel, open_worktrees


class NightRequest(Request):
    """Whether to undo the last night in place of running one, and whether only to say what would change."""

    dry_run: bool = False
    undo: bool = False


class LearnRequest(Request):
    """Gives the consent to read this project's transcripts, withdraws it, or without either leaves it as it is."""

    consent: bool | None = None
    user_home: Folder | None = None
    environment: dict[str, str] = Field(default_factory=dict)
    """With `user_home`, where the agents keep their transcripts."""


def learn(context: RequestContext, request: LearnRequest) -> LearnReply:
    """Learns from the conversations that have not been read yet, if there is consent."""
    project, home = context.project, context.pool.home
    if request.consent:
        give_consent(home, project.root, request.user_home or Path.home(), request.environment)
        update_log(project.journal, project.root)  # so that the night catches up
    elif request.consent is False:
        withdraw_consent(home, project.root)
    return read_transcripts(context)


def _revise_lessons(context: RequestContext, notes: list[str]) -> list[Revision]:
    """Catches up on the conversations that no hook saw, and retires the lessons whose files are gone or private."""
    book, work, visible = books_at(context, context.project.root)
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
    book, _, visible = books_at(context, context.project.root)
    unread = count_unread(context.project.journal, visible_files_of(context, context.project.root))
    if unread and not hooks_are_off(context.pool.home, context.project.root):
        notes.append(f"it would also learn from {counted(unread, 'conversation')} not yet read")
    return book.erase_private(visible, dry_run=True) + book.revise(dry_run=True)


def night(context: RequestContext, request: NightRequest) -> NightReply:
    """Runs a night if the sentinel allows it, and writes the anchor after it."""
    project, dry_run = context.project, request.dry_run
    store = project.memories.store
    if request.undo:
        return undo_night(store, project.root, request.actor, dry_run=dry_run)
    obstacle = check_sentinel(context, dry_run=dry_run)
    if obstacle and not dry_run:
        raise RefusedError(f"the night does not run: {obstacle}")
    notes = [f"the night itself would not run: {obstacle}"] if obstacle else []
    revisions = (_preview_lessons if dry_run else _revise_lessons)(context, notes)
    with open_worktrees(context, notes) as trees:
        reply = run_night(store, project.root, trees, revisions, dry_run=dry_run)
    reply.notes = notes
    if not dry_run:
        try:
            reply.anchor = anchor(project, context.pool)
        except RefusedError as error:
            reply.notes.append(str(error))
    return reply


ACTIONS: Actions = {"night": Action(NightRequest, night), "learn": Action(LearnRequest, learn)}
