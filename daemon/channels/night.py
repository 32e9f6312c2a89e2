"""The `night` channel, and the figures that a report gives of memories."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from pydantic import BaseModel

from ...layers.answers.excerpts import clipped
from ...layers.handoff.store import statement_histories
from ...layers.memory.days import day_of
from ...layers.memory.records import Change, Marking
from ...layers.memory.store import OBSERVED, MemoryStore
from ...layers.night import steps
from ...layers.night.calibration import Calibration, calibrations
from ...layers.night.log import NightLog, night_status, start_log, summary_of, update_log, verb_of
from ...layers.night.replies import NightChange, NightReply
from ...layers.worktree import worktrees_of
from ...vaults.errors import RefusedError, RidgelineError
from ..checkers import citation_checker_for, receipt_checker_for
from ..context import Action, Actions, RequestContext
from ..guard_probes import anchor, night_blocker
from ..project import Project
from ..requests import Request

_QUOTED_CHARS = 60
_THREADS_IN_SUMMARY = 3


class NightRequest(Request):
    dry_run: bool = False
    undo: bool = False


class Counts(BaseModel):
    live: int = 0
    stale: int = 0
    in_conflict: int = 0
    promoted: int = 0
    observations: int = 0


class Overview(BaseModel):
    counts: Counts
    last_night: str
    calibration: list[Calibration]


def night(context: RequestContext, request: NightRequest) -> NightReply:
    if request.undo:
        return _undo(context, request)
    project, dry_run = context.project, request.dry_run
    store = project.memories.store
    journal = store.journal
    obstacle = night_blocker(project, context.pool) if dry_run else check_sentinel(context)
    if obstacle and not dry_run:
        raise RefusedError(f"the night does not run: {obstacle}")
    notes = [f"the night itself would not run: {obstacle}"] * bool(obstacle)
    now, head = journal.clock(), journal.head()
    store.sync()
    store.check()
    with _trees(context, notes) as trees:
        plan = steps.plan(store, trees, now)
        threads = steps.threads_of(store, trees, plan.claims, now)
        if not dry_run and (plan.changes or plan.expired):
            with journal.transaction():
                if journal.head() != head:  # the slow checks were made without the lock, and are still at hand
                    store.sync()
                    plan = steps.plan(store, trees, now)
                steps.carry_out(journal, plan)
    reply = NightReply(
        day=plan.day.isoformat(),
        dry_run=dry_run,
        summary=summary_of(plan.changes, plan.erased),
        changes=_described(store, plan.changes),
        erased=plan.erased,
        threads=threads,
        calibration=plan.calibration,
        notes=notes,
    )
    if not dry_run:
        _note_the_night(context, now, _entropy_in_short(threads))
        try:
            reply.anchor = anchor(project, context.pool)
        except RefusedError as error:
            reply.notes.append(str(error))
    return reply


def check_sentinel(context: RequestContext) -> str:
    """G3's objection, if any. It is kept for `status`."""
    obstacle = night_blocker(context.project, context.pool)
    if obstacle:
        start_log(context.pool.home, context.project.journal, context.project.root)
        note_obstacle(context.project, obstacle)
    return obstacle


def note_obstacle(project: Project, obstacle: str) -> None:
    journal = project.journal

    def change(log: NightLog) -> None:
        log.tried, log.obstacle = journal.clock(), obstacle

    update_log(journal, project.root, change)


def overview(context: RequestContext) -> Overview:
    """Citations are checked now, in this worktree."""
    journal, counts = context.project.journal, Counts()
    if store := context.project.memories.synced():
        citation_checker = citation_checker_for(context)
        citing = store.select("live AND seq IN (SELECT seq FROM cites)")
        citation_checker.prepare(note.memory for note in citing if note.memory)
        stale = {note.id for note in citing if citation_checker.is_stale(note.memory)}
        counts = Counts(
            live=store.count("source = 'memory' AND live"),
            stale=len(stale),
            in_conflict=store.count_in_conflict(),
            promoted=sum(note.id not in stale for note in store.select("invariant AND live")),
            observations=store.count(f"{OBSERVED} AND live"),
        )
    return Overview(
        counts=counts, last_night=night_status(journal), calibration=calibrations(statement_histories(journal))
    )


@contextmanager
def _trees(context: RequestContext, notes: list[str]) -> Iterator[list[steps.CheckedWorktree]]:
    """All of the repository's, so that the night comes out the same from whichever it is run."""
    with ExitStack() as stack:
        trees = []
        for root, thread in worktrees_of(context.project.root):
            there = context
            if root != context.project.root:
                there = replace(context, project=stack.enter_context(closing(Project(root, context.pool))))
            try:
                trees.append(
                    steps.CheckedWorktree(root, thread, citation_checker_for(there), receipt_checker_for(there))
                )
            except RidgelineError as error:
                if there is context:
                    raise
                notes.append(f"the worktree {root} was passed over: {error}")
        yield trees


def _undo(context: RequestContext, request: NightRequest) -> NightReply:
    store = context.project.memories.store
    journal = store.journal
    store.sync()
    marking = steps.compensation(store)
    if not request.dry_run:
        with journal.transaction():
            store.sync()
            marking = steps.compensation(store)
            journal.append(marking, request.actor, key=marking.day)
        _note_the_night(context, None)
    changes = _described(store, marking.changes)
    summary = summary_of(marking.changes)
    return NightReply(day=marking.day, dry_run=request.dry_run, undone=True, summary=summary, changes=changes)


def _note_the_night(context: RequestContext, ran: float | None, remark: str = "") -> None:
    """The summary is read back from the journal, so a second run does not blank what the first one did."""
    journal = context.project.journal
    context.project.memories.synced()

    def change(log: NightLog) -> None:
        log.ran = log.ran if ran is None else ran
        standing: list[Marking] = []
        markings = [entry.record for entry in journal.read(Marking, key=day_of(log.ran).isoformat())]
        for marking in markings:
            standing = standing[:-1] if marking.cause == "undo" else [*standing, marking]
        summary = summary_of((c for each in standing for c in each.changes), sum(each.erased for each in standing))
        log.summary = "undone" if markings and not standing else summary + remark
        log.obstacle = log.obstacle if ran is None else ""

    update_log(journal, context.project.root, change)


def _entropy_in_short(threads: list[steps.Thread]) -> str:
    """The largest changes. Nobody sees the reply of a night that the daemon runs."""
    changes = {each.name: each.entropy.after - each.entropy.before for each in threads if each.entropy}
    largest = sorted(filter(changes.get, changes), key=lambda name: -abs(changes[name]))[:_THREADS_IN_SUMMARY]
    told = ", ".join(f"{changes[name]:+.3f} bits on {name or 'no branch'}" for name in largest)
    return f"; entropy {told}" * bool(told)


def _described(store: MemoryStore, changes: Iterable[Change]) -> list[NightChange]:
    def start_of(name: str) -> str:
        note = store.get(name)
        return clipped(" ".join(note.text.split()), _QUOTED_CHARS, []) if note and not note.injection else ""

    return [
        NightChange(id=each.id, change=verb_of(each), reason=each.reason, text=start_of(each.id)) for each in changes
    ]


ACTIONS: Actions = {"night": Action(NightRequest, night)}
