"""Plans what a night changes, in five steps: mark stale, merge, drop, graft and promote.

Each works from what users and agents stored, never from an earlier night's conclusions, and yields only what differs
from the present marks: so a second run yields nothing.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel

from ...vaults.git import Git
from ..git.worktree import Worktree
from ..handoff.claims import statement_histories
from ..memory.confirm import count_validations
from ..memory.present import CheckedNote
from ..memory.records import VALIDATIONS_NEEDED, Change, Memory, Sighting, Validation, day_of, start_of
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..memory.view import Note
from ..receipts.check import ReceiptChecker
from .claims import Calibration, ScoredClaim, calibrations, score_claims
from .entropy import Entropy, change_in_entropy

_DAYS_OF_USE = 3
"""An observation is dropped after so many days on which something was stored, so a weekend counts for nothing."""
_MOST_THREADS = 20


class CheckedWorktree(NamedTuple):
    """A worktree, and the means to check things in it."""

    place: Worktree
    citation_checker: CitationChecker
    receipt_checker: ReceiptChecker


Worktrees = Mapping[str, CheckedWorktree]
"""By the branch that each has checked out, the main worktree first."""


class Thread(BaseModel):
    """What the night found on one branch."""

    name: str
    entropy: Entropy | None = None
    """None outside git, and for a branch that is gone."""
    claims: list[ScoredClaim]


class NightPlan(NamedTuple):
    """Everything that a night would change. Making it writes nothing."""

    day: date
    changes: list[Change]
    expired: list[int]
    """The entries of observations that an earlier night dropped. That one left them, so that it could be undone."""
    erased: int
    """How many observations that is."""
    calibration: list[Calibration]
    claims: list[tuple[Note, ScoredClaim]]


def plan(store: MemoryStore, trees: Worktrees, now: float) -> NightPlan:
    """Runs the five steps."""
    journal, today = store.journal, day_of(now)
    validations: dict[str, list[Validation]] = defaultdict(list)
    for entry in journal.read(Validation):
        validations[entry.key].append(entry.record)
    candidates = store.possible_invariants(validations)
    counts = Counter({note.id: count_validations(note, validations[note.id]) for note in candidates})
    citing = check_citing(store, trees)
    stale = {each.note.id for each in citing if each.stale}
    leaving = [*_merge_duplicates(store, stale, counts, now), *_drop_idle(store)]
    gone = {change.id for change in leaving}

    history = statement_histories(journal)
    calibration = calibrations(history)
    scored = score_claims(
        (note for note in store.notes(source="claim", live=True) if note.id not in gone),
        history,
        {each.actor: each.bias for each in calibration},
        {thread: tree.receipt_checker for thread, tree in trees.items()},
        _main(trees).place,
    )
    changes = [
        *_mark_stale(citing),
        *leaving,
        *_graft_claims(scored),
        *_promote_invariants(store, [note for note in candidates if note.id not in gone], stale, counts),
    ]

    dropped = {note.id: note.seq for note in store.notes(source="hook", live=False) if "" < note.dropped < str(today)}
    expired = [*dropped.values(), *(entry.seq for entry in journal.read(Sighting) if entry.key in dropped)]
    return NightPlan(today, changes, expired, len(dropped), calibration, scored)


def check_citing(store: MemoryStore, trees: Worktrees) -> list[CheckedNote]:
    """The memories that may be stale, in the journal's order."""
    checked = [check_where_stored(store, trees, note) for note in store.live_with_citations()]
    for checker in {each.checker for each in checked}:
        checker.prepare(each.note.memory for each in checked if each.checker is checker and each.note.memory)
    return checked


def check_where_stored(store: MemoryStore, trees: Worktrees, note: Note) -> CheckedNote:
    """Checks a note in the worktree that has its branch, or else in the main one."""
    return CheckedNote(store, trees.get(note.thread, _main(trees)).citation_checker, note)


def threads_of(store: MemoryStore, trees: Worktrees, planned: NightPlan) -> list[Thread]:
    """Each thread's change in entropy, with its claims.

    A branch is measured from where it left the main one, and that from the start of its last day of use.
    """
    main, threads = _main(trees), []
    since = start_of(max((day for day in store.days_of_use() if day <= planned.day), default=planned.day))
    for name in dict.fromkeys([*trees, *sorted(note.thread for note, _ in planned.claims)]):
        thread = Thread(name=name, claims=[claim for note, claim in planned.claims if note.thread == name])
        if len(threads) < _MOST_THREADS:
            visible = trees.get(name, main).receipt_checker.visible
            trunk = None if name == main.place.thread else Git(main.place.root, or_nothing=True)
            thread.entropy = change_in_entropy(visible, None if name in trees else name, trunk, since)
        threads.append(thread)
    return threads


def _main(trees: Worktrees) -> CheckedWorktree:
    return next(iter(trees.values()))


def _mark_stale(citing: list[CheckedNote]) -> Iterator[Change]:
    """Step 1: marks the memories that have gone stale, and clears those that no longer are."""
    for checked in citing:
        if checked.stale != checked.note.stale:
            states = " or ".join(sorted({each.state for each in checked.citations if each.stale}))
            reason = f"the code that it cites is {states or 'back'}"
            yield Change(id=checked.note.id, mark="stale", on=checked.stale, reason=reason)


def _merge_duplicates(store: MemoryStore, stale: set[str], validations: Counter[str], now: float) -> Iterator[Change]:
    """Step 2: merges each group of duplicates into its best member."""
    groups: dict[object, list[tuple[Note, Memory]]] = defaultdict(list)
    for note in store.live_repeated():
        if note.memory:
            groups[note.memory.duplicate_key].append((note, note.memory))

    def merit(pair: tuple[Note, Memory]) -> tuple[object, ...]:
        note, memory = pair
        count = validations[note.id]
        earned = memory.is_typed_constraint or count >= VALIDATIONS_NEEDED
        overruled = any(rival.record.time > memory.time for rival in store.rivals(note, 1))
        return note.id not in stale, earned, not overruled, memory.is_young(now), count, memory.time, note.seq

    for group in groups.values():
        best, _ = max(group, key=merit)
        for note, _ in group:
            if note is not best:
                yield Change(id=note.id, mark="merged", into=best.id, reason=f"it repeats {best.id}")


def _drop_idle(store: MemoryStore) -> Iterator[Change]:
    """Step 3: drops the observations that were not made again in some days of use.

    Days count by their place in the journal, so those on which the clock was wrong age nothing that came later.
    """
    days = store.days_of_use()
    day_ends = sorted(days.values())
    for note in store.live_observations():
        idle_days = len(day_ends) - bisect_right(day_ends, note.seen_seq)
        if days.get(day_of(note.seen), 0) > note.seen_seq:  # the rest of its own day does not count
            idle_days -= 1
        if idle_days >= _DAYS_OF_USE:
            yield Change(id=note.id, mark="dropped", reason=f"not reinforced in {idle_days} days of use")


def _graft_claims(scored: list[tuple[Note, ScoredClaim]]) -> Iterator[Change]:
    """Step 4: shows on the other branches the claims that nothing speaks against, and only those."""
    for note, claim in scored:
        if claim.grafted != note.grafted:
            yield Change(id=note.id, mark="grafted", on=claim.grafted, reason=claim.reason)


def _promote_invariants(
    store: MemoryStore, candidates: list[Note], stale: set[str], validations: Counter[str]
) -> Iterator[Change]:
    """Step 5: makes invariants of the memories that have earned it, and demotes those that no longer do."""
    for note in candidates:
        memory, count = note.memory, validations[note.id]
        if memory is None:
            continue
        obstacles = {
            "it is stale": note.id in stale and not (note.invariant or memory.is_typed_constraint),
            "it is a dream": note.dream,
            "it may address a model": note.injection,
            "it lacks validations": not memory.is_typed_constraint and count < VALIDATIONS_NEEDED,
            # One that is an invariant stays so: else a single contrary remark would unseat it.
            "it is in conflict": not (memory.is_typed_constraint or note.invariant) and store.rivals(note, 1),
        }
        obstacle = next((reason for reason, holds in obstacles.items() if holds), "")
        deserved = not obstacle
        if note.invariant != deserved:
            reason = obstacle or ("a person typed it" if memory.is_typed_constraint else f"it has {count} validations")
            yield Change(id=note.id, mark="invariant", on=deserved, reason=reason)
