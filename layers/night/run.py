"""Runs a night or undoes the last one: plans it, writes it to the journal, and logs it."""

from collections.abc import Iterable
from pathlib import Path

from ..learning.records import Revision
from ..memory.present import opening_of
from ..memory.records import Change
from ..memory.store import MemoryStore
from . import steps
from .log import log_night, summary_of, verb_of
from .replies import NightChange, NightReply, open_matters

_THREADS_IN_SUMMARY = 3


def run_night(
    store: MemoryStore, root: Path, trees: list[steps.CheckedWorktree], lessons: list[Revision], *, dry_run: bool
) -> NightReply:
    """Consolidates the memories. The first of `trees` is the main worktree.

    `lessons` is what has just become of those. It follows from their evidence, so an undo leaves it.
    """
    journal = store.journal
    now, head = journal.clock(), journal.head()
    store.sync()
    store.check()
    plan = steps.plan(store, trees, now)
    threads = steps.threads_of(store, trees, plan.claims, now)
    if not dry_run and (plan.changes or plan.expired):
        with journal.transaction():
            if journal.head() != head:  # the slow checks were made without the lock, and are cached
                store.sync()
                plan = steps.plan(store, trees, now)
            steps.carry_out(journal, plan)
    changes = _describe(store, plan.changes)
    store.sync()
    matters = open_matters(store, lambda thread: steps.worktree_for(trees, thread).citation_checker)
    if not dry_run:
        log_night(journal, root, now, _entropy_remark(threads), len(matters), lessons)
    return NightReply(
        day=plan.day.isoformat(),
        dry_run=dry_run,
        summary=summary_of(plan.changes, plan.erased, lessons),
        lessons=[NightChange(**each.model_dump(), text=_opening(store, each.id)) for each in lessons],
        changes=changes,
        needs_person=matters,
        erased=plan.erased,
        threads=threads,
        calibration=plan.calibration,
    )


def undo_night(store: MemoryStore, root: Path, actor: str, *, dry_run: bool) -> NightReply:
    """Takes back the marks of the last night that changed anything."""
    journal = store.journal
    store.sync()
    marking = steps.undo_marking(store)
    if not dry_run:
        with journal.transaction():
            store.sync()
            marking = steps.undo_marking(store)
            journal.append(marking, actor, key=marking.day)
        store.sync()
        log_night(journal, root, None)
    changes = _describe(store, marking.changes)
    summary = summary_of(marking.changes)
    return NightReply(day=marking.day, dry_run=dry_run, undone=True, summary=summary, changes=changes)


def _entropy_remark(threads: list[steps.Thread]) -> str:
    """The largest changes in entropy, for the report: nobody sees the reply of a night that the daemon runs."""
    changes = {each.name: each.entropy.after - each.entropy.before for each in threads if each.entropy}
    changed = [name for name, bits in changes.items() if bits]
    largest = sorted(changed, key=lambda name: -abs(changes[name]))[:_THREADS_IN_SUMMARY]
    if not largest:
        return ""
    return "; entropy " + ", ".join(f"{changes[name]:+.3f} bits on {name or 'no branch'}" for name in largest)


def _describe(store: MemoryStore, changes: Iterable[Change]) -> list[NightChange]:
    return [
        NightChange(id=each.id, change=verb_of(each), reason=each.reason, text=_opening(store, each.id))
        for each in changes
    ]


def _opening(store: MemoryStore, name: str) -> str:
    note = store.get(name)
    return opening_of(note) if note else ""
