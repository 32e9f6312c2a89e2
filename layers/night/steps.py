"""The night's five steps. Each works from what users and agents stored, never from an earlier night's conclusions,
and yields only what differs from the present marks: so a second run yields nothing."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ...vaults.errors import RefusedError
from ...vaults.git import run_git
from ...vaults.journal.store import Journal
from ..handoff.claims import judge
from ..handoff.records import Claim
from ..handoff.store import StatementHistory, statement_histories
from ..memory.citations import CitationChecker
from ..memory.days import day_of, start_of
from ..memory.records import NIGHT, Change, Marking, Memory, Sighting, Validation
from ..memory.similarity import sameness
from ..memory.store import IN_LIST, OBSERVED, MemoryStore, listed
from ..memory.view import Note
from ..memory.write import VALIDATIONS_NEEDED, counting, gist, in_window
from ..receipts.check import ReceiptChecker
from ..receipts.verdicts import DISPUTED, THRESHOLD
from ..worktree import is_on_a_branch, tip_of
from .calibration import Calibration, calibrations, debiased
from .entropy import Entropy, change_in_entropy

DAYS_OF_USE = 3
_MOST_THREADS = 20


class CheckedWorktree(NamedTuple):
    """A worktree, and the means to check things in it."""

    root: Path
    thread: str
    citation_checker: CitationChecker
    checker: ReceiptChecker


class ScoredClaim(BaseModel):
    id: str
    actor: str
    stated: float | None = None
    score: float | None = None
    """De-biased."""
    grafted: bool
    reason: str


class Thread(BaseModel):
    name: str
    entropy: Entropy | None = None
    """None outside git, and for a branch that is gone."""
    claims: list[ScoredClaim]


class NightPlan(NamedTuple):
    day: date
    changes: list[Change]
    expired: list[int]
    """The entries of observations that an earlier night dropped."""
    erased: int
    """How many observations that is."""
    calibration: list[Calibration]
    claims: dict[str, list[ScoredClaim]]
    """By thread."""


def plan(store: MemoryStore, trees: list[CheckedWorktree], now: float) -> NightPlan:
    """The first of `trees` is the main worktree."""
    journal, today = store.journal, day_of(now)
    validations: dict[str, list[Validation]] = defaultdict(list)
    for entry in journal.read(Validation):
        validations[entry.key].append(entry.record)
    stale, changes = _recheck(store, trees)
    validated = store.select(f"id {IN_LIST}", listed(validations))
    counts = {note.id: counting(note.memory, validations[note.id]) for note in validated if note.memory}
    merges = list(_merge(store, stale, counts, now))
    drops = list(_decay(store))
    leaving = {change.id for change in merges + drops}
    history = statement_histories(journal)
    calibration = calibrations(history)
    claims, grafts = _graft(store, trees, history, {each.actor: each.bias for each in calibration}, leaving)
    changes += [*merges, *drops, *grafts, *_promote(store, stale, counts, leaving)]
    dropped = store.select("source = 'hook' AND dropped != '' AND dropped < ?", today.isoformat())
    names = {note.id for note in dropped}
    expired = [note.seq for note in dropped] + [entry.seq for entry in journal.read(Sighting) if entry.key in names]
    return NightPlan(today, changes, expired, len(dropped), calibration, claims)


def carry_out(journal: Journal, planned: NightPlan) -> None:
    if planned.changes or planned.expired:
        day = planned.day.isoformat()
        marking = Marking(cause="night", changes=tuple(planned.changes), day=day, erased=planned.erased)
        with journal.transaction():
            journal.erase(planned.expired, NIGHT, "decayed")
            journal.append(marking, NIGHT, key=day)


def compensation(store: MemoryStore) -> Marking:
    """What takes back the last night. Raises if there is none, or if it was taken back already."""
    markings = [entry.record for entry in store.journal.read(Marking) if entry.record.cause != "import"]
    if not markings:
        raise RefusedError("no night has changed anything here, so there is nothing to undo")
    if markings[-1].cause == "undo":
        raise RefusedError(f"the night of {markings[-1].day} is undone already; only the last one can be")
    last = markings[-1]
    taken_back = (change for change in reversed(last.changes) if store.get(change.id))
    changes = tuple(each.model_copy(update={"on": not each.on, "reason": f"was: {each.reason}"}) for each in taken_back)
    return Marking(cause="undo", changes=changes, day=last.day)


def threads_of(
    store: MemoryStore, trees: list[CheckedWorktree], claims: dict[str, list[ScoredClaim]], now: float
) -> list[Thread]:
    """A branch is measured from where it left the main one, and that from the start of its last day of use."""
    main = trees[0]
    checked_out = {tree.thread: tree for tree in reversed(trees)}
    last_day = max((day for day in store.days_of_use() if day <= day_of(now)), default=day_of(now))
    threads = []
    for name in dict.fromkeys([*(tree.thread for tree in trees), *sorted(claims)]):
        tree = checked_out.get(name, main)
        tip = _commit(tree.root, "rev-parse", "HEAD") if name in checked_out else tip_of(main.root, name)
        entropy = None
        if tip and len(threads) < _MOST_THREADS:
            base = "" if name == main.thread else _commit(main.root, "merge-base", "HEAD", tip)
            base = base or _commit(tree.root, "rev-list", "-1", f"--before=@{start_of(last_day):.0f} +0000", tip)
            base = base or _commit(tree.root, "rev-list", "-1", "--max-parents=0", tip)
            entropy = change_in_entropy(tree.checker.visible, base, None if name in checked_out else tip)
        threads.append(Thread(name=name, entropy=entropy, claims=claims.get(name, [])))
    return threads


def _commit(root: Path, *asked: str) -> str:
    return (run_git(root, *asked) or b"").decode().strip()


def _tree_of(trees: list[CheckedWorktree], thread: str) -> CheckedWorktree:
    return next((tree for tree in trees if tree.thread == thread), trees[0])


def _recheck(store: MemoryStore, trees: list[CheckedWorktree]) -> tuple[set[str], list[Change]]:
    """Each memory in the worktree that has its branch, else in the main one."""
    notes = store.select("live AND (stale OR seq IN (SELECT seq FROM cites)) ORDER BY seq")
    memories = [(note, note.memory) for note in notes if note.memory]
    for tree in trees:
        tree.citation_checker.prepare(memory for _, memory in memories if _tree_of(trees, memory.thread) is tree)
    stale, changes = set(), []
    for note, memory in memories:
        found = _tree_of(trees, memory.thread).citation_checker.recheck(memory)
        if states := sorted({each.state for each in found if each.stale}):
            stale.add(note.id)
        if bool(states) != note.stale:
            reason = f"the code that it cites is {' or '.join(states) or 'back'}"
            changes.append(Change(id=note.id, mark="stale", on=bool(states), reason=reason))
    return stale, changes


def _merge(store: MemoryStore, stale: set[str], counts: dict[str, int], now: float) -> Iterator[Change]:
    live = "source = 'memory' AND live"
    repeated = f"SELECT sameness FROM notes WHERE {live} GROUP BY sameness HAVING count(*) > 1"
    groups: dict[object, list[tuple[Note, Memory]]] = defaultdict(list)
    for note in store.select(f"{live} AND sameness IN ({repeated}) ORDER BY seq"):
        if note.memory:
            groups[gist(note.memory)].append((note, note.memory))

    def merit(pair: tuple[Note, Memory]) -> tuple[object, ...]:
        note, memory = pair
        count = counts.get(note.id, 0)
        earned = memory.decreed or count >= VALIDATIONS_NEEDED
        overruled = any(rival.record.time > memory.time for rival in store.rivals(note, 1))
        return note.id not in stale, earned, not overruled, in_window(memory, now), count, memory.time, note.seq

    for group in groups.values():
        kept, _ = max(group, key=merit)
        for note, _ in group:
            if note is not kept:
                yield Change(id=note.id, mark="merged", into=kept.id, reason=f"it repeats {kept.id}")


def _decay(store: MemoryStore) -> Iterator[Change]:
    """Days count by their place in the journal, so those on which the clock was wrong age nothing that came later."""
    days = store.days_of_use()
    ends = sorted(days.values())
    for note in store.select(f"{OBSERVED} AND live ORDER BY seq"):
        its_own = days.get(day_of(note.seen), 0) > note.seen_seq
        if (since := len(ends) - bisect_right(ends, note.seen_seq) - its_own) >= DAYS_OF_USE:
            yield Change(id=note.id, mark="dropped", reason=f"not reinforced in {since} days of use")


def _graft(
    store: MemoryStore,
    trees: list[CheckedWorktree],
    history: list[StatementHistory],
    biases: dict[str, float],
    leaving: set[str],
) -> tuple[dict[str, list[ScoredClaim]], list[Change]]:
    by_seq = {each.entry.seq: each for each in history}
    latest = {
        (sameness(each.entry.record.text), each.entry.record.branch): each.latest
        for each in history
        if isinstance(each.entry.record, Claim)
    }
    denied = {same for (same, _), verdict in latest.items() if verdict in DISPUTED}
    on_a_branch = cache(lambda commit: is_on_a_branch(trees[0].root, commit))
    checkers = {tree.thread: tree.checker for tree in reversed(trees)}

    def objection(note: Note, seen: StatementHistory, claim: Claim, score: float | None) -> str:
        if score is None:
            return "it states no confidence"
        if score <= THRESHOLD:
            return f"its de-biased score is {score:.2f}"
        if note.injection:
            return "it may address a model"
        if seen.first in DISPUTED or seen.unparsed or note.disputed or note.sameness in denied:
            return "there is counter-evidence"
        if claim.branch in checkers and judge(checkers[claim.branch], (claim,))[0].admission.f:
            return "there is counter-evidence"
        if seen.first is None:
            return "the journal has lost its verdict"
        return "" if on_a_branch(claim.commit) else "its commit is on no branch"

    claims: dict[str, list[ScoredClaim]] = defaultdict(list)
    changes = []
    for note in store.select("source = 'claim' AND live ORDER BY seq"):
        seen = by_seq.get(note.seq)  # missing if its entry no longer matches its hash
        if note.id in leaving or seen is None or not isinstance(claim := seen.entry.record, Claim):
            continue
        actor, stated = note.record.actor, claim.confidence
        score = None if stated is None else debiased(stated, biases.get(actor.casefold(), 0))
        against = objection(note, seen, claim, score)
        reason = against or f"its de-biased score is {score:.2f}, and nothing speaks against it"
        scored = ScoredClaim(id=note.id, actor=actor, stated=stated, score=score, grafted=not against, reason=reason)
        claims[claim.branch].append(scored)
        if scored.grafted != note.grafted:
            changes.append(Change(id=note.id, mark="grafted", on=scored.grafted, reason=reason))
    return claims, changes


def _promote(store: MemoryStore, stale: set[str], counts: dict[str, int], leaving: set[str]) -> Iterator[Change]:
    enough = [name for name, count in counts.items() if count >= VALIDATIONS_NEEDED]
    for note in store.select(
        f"live AND (invariant OR kind = 'constraint' OR id {IN_LIST}) ORDER BY seq", listed(enough)
    ):
        memory, count = note.memory, counts.get(note.id, 0)
        if memory is None or note.id in leaving:
            continue
        bars = {
            "it is stale": note.id in stale,
            "it is a dream": note.dream,
            "it may address a model": note.injection,
            "it lacks validations": not memory.decreed and count < VALIDATIONS_NEEDED,
            # One that is an invariant stays so: else a single contrary remark would unseat it.
            "it is in conflict": not (memory.decreed or note.invariant) and store.rivals(note, 1),
        }
        bar = next((reason for reason, holds in bars.items() if holds), "")
        if note.invariant == bool(bar):
            reason = bar or ("a person typed it" if memory.decreed else f"it has {count} validations")
            yield Change(id=note.id, mark="invariant", on=not bar, reason=reason)
