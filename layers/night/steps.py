"""Plans what a night changes, in five steps: mark stale, merge, drop, graft and promote.

Each works from what users and agents stored, never from an earlier night's conclusions, and
yields only what differs from the present marks: so a second run yields nothing.
"""

import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ...vaults.errors import RefusedError
from ...vaults.git import GitError, ask_git, run_git
from ...vaults.journal.store import Journal
from ...vaults.limits import MAX_FILE_BYTES
from ...vaults.tiers import Tier
from ..git.repositories import changed_files, fields_of, read_versions
from ..git.worktree import branch_tip, is_on_a_branch
from ..handoff.claims import StatementHistory, judge_claims, statement_histories
from ..handoff.records import Claim
from ..indexing.visible_files import VisibleFiles
from ..memory.citations import committed_lines
from ..memory.records import NIGHT, VALIDATIONS_NEEDED, Change, Marking, Memory, Sighting, Validation, day_of, start_of
from ..memory.staleness import CitationChecker
from ..memory.store import MemoryStore
from ..memory.texts import sameness
from ..memory.view import Note
from ..memory.write import count_validations, duplicate_key, in_window
from ..parsing.languages import language_of
from ..perimeter.admitted import Admitted, read_admitted
from ..receipts.check import Receipt, ReceiptChecker, parse_receipt
from ..receipts.verdicts import DISPUTED, THRESHOLD
from .calibration import Calibration, calibrations, debiased
from .node_types import count_node_types

# Tells whether a claim holds only on its own branch's tree, so that it would mislead on any other.

_CHECKS = r"tests?|specs?|suites?|builds?|ci|checks?|lint(?:er|ing)?|pytest|mypy|ruff|tsc|everything|it"
_OUTCOMES = r"pass(?:es|ed|ing)?|fail(?:s|ed|ing)?|green|red|clean|succeed(?:s|ed)?|compiles|builds|broken"
_STATE_OF_THE_TREE = re.compile(
    rf"\b(?:{_CHECKS}|test_\w+)(?: (?:all|is|are|now|still|also|do|does|not|in \S+|for \S+|of \S+))* (?:{_OUTCOMES})"
    r"(?=\s*(?:$|[.,;:!(]|(?:now|again|here|locally|on|in|with|after|and)\b))|\b(?:this|the current|my) branch\b",
    re.IGNORECASE,
)


def is_tree_bound(claim: Claim, root: Path, main_thread: str) -> bool:
    """Whether a claim rests on a run or a review, says how the checks went, or cites what the main branch lacks.

    A claim about a file that only its branch has is not untrue elsewhere, so that one may travel.
    """
    receipts = list(map(parse_receipt, claim.supporting))
    needs_the_fingerprint = any(receipt.kind in ("run", "fails", "review") for receipt in receipts)
    if needs_the_fingerprint or _STATE_OF_THE_TREE.search(claim.text):
        return True
    cited = [receipt for receipt in receipts if receipt.detail]
    threads = [thread for thread in (main_thread, "main", "master") if cited and thread != claim.branch]
    tip = next(filter(None, (branch_tip(root, thread) for thread in threads)), "")
    return any(_is_lacking(receipt, committed_lines(root, tip, receipt.subject)) for receipt in cited)


def _is_lacking(receipt: Receipt, lines: list[str]) -> bool:
    wanted = receipt.detail.rpartition(".")[2] if receipt.kind == "symbol" else receipt.detail
    return bool(lines) and " ".join(wanted.split()) not in " ".join(" ".join(lines).split())


# Asks the syntax tree what a thread did: the entropy of node types in the files that it changed, before and after.
#
# It shows that structure changed, not that it improved, so it decides nothing.

MAX_FILES = 200
_FILES_AT_ONCE = 10


class Entropy(BaseModel):
    """The entropy of a thread's changed files, before and after."""

    files: int
    left_out: int
    """Changed files past the limit."""
    before: float
    after: float
    """In bits."""


def entropy_of(counts: Iterable[int]) -> float:
    """The Shannon entropy of these counts, in bits."""
    counts = list(counts)
    total = sum(counts)
    return round(sum(count / total * math.log2(total / count) for count in counts), 4)


def change_in_entropy(visible: VisibleFiles, base: str, tip: str | None) -> Entropy | None:
    """Measures the files that changed from the commit `base` to the commit `tip`, or else to the working tree.

    None if git cannot read them, as in a partial clone.
    """
    try:
        return _measure(visible, base, tip)
    except GitError:
        return None


def _measure(visible: VisibleFiles, base: str, tip: str | None) -> Entropy:
    root = visible.root
    options = "--name-only", "--relative", "--no-renames", "-z"
    listed = fields_of(ask_git(root, "diff", *options, base, tip, "--")) if tip else changed_files(root, base)
    changed = sorted(path for path in listed if language_of(path))
    changed = [path for path in changed if visible.tier_by_name(path) <= Tier.SEMI_PRIVATE]
    paths = changed[:MAX_FILES]
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for first in range(0, len(paths), _FILES_AT_ONCE):
        batch = paths[first : first + _FILES_AT_ONCE]
        before += _node_types(visible, batch, _read_committed(root, base, batch))
        sources = _read_committed(root, tip, batch) if tip else [_read_from_disk(visible, path) for path in batch]
        after += _node_types(visible, batch, sources)
    return Entropy(
        files=len(paths),
        left_out=len(changed) - len(paths),
        before=entropy_of(before.values()),
        after=entropy_of(after.values()),
    )


def _node_types(visible: VisibleFiles, paths: list[str], sources: list[bytes]) -> Counter[str]:
    pairs = zip(paths, sources, strict=True)
    jobs = [(language_of(path) or "", source) for path, source in pairs if 0 < len(source) <= MAX_FILE_BYTES]
    return sum(filter(None, visible.workers.run(count_node_types, jobs) if jobs else ()), Counter[str]())


def _read_committed(root: Path, commit: str, paths: list[str]) -> list[bytes]:
    """The files' contents in a commit. Empty for a file that it does not have."""
    return [data or b"" for data in read_versions(root, [(commit, path) for path in paths])]


def _read_from_disk(visible: VisibleFiles, path: str) -> bytes:
    admitted = visible.perimeter.admit(path)
    try:
        return read_admitted(visible.root, admitted) if isinstance(admitted, Admitted) else b""
    except OSError:
        return b""


# Plans what a night changes, in five steps: mark stale, merge, drop, graft and promote.

DAYS_OF_USE = 3
_MOST_THREADS = 20


class CheckedWorktree(NamedTuple):
    """A worktree, and the means to check things in it."""

    root: Path
    thread: str
    citation_checker: CitationChecker
    receipt_checker: ReceiptChecker


class ScoredClaim(BaseModel):
    """A handoff's claim, and whether the night grafts it to the other threads."""

    id: str
    actor: str
    stated: float | None = None
    score: float | None = None
    """De-biased."""
    grafted: bool
    reason: str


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
    """The entries of observations that an earlier night dropped."""
    erased: int
    """How many observations that is."""
    calibration: list[Calibration]
    claims: dict[str, list[ScoredClaim]]
    """By thread."""


def plan(store: MemoryStore, trees: list[CheckedWorktree], now: float) -> NightPlan:
    """Runs the five steps. The first of `trees` is the main worktree."""
    journal, today = store.journal, day_of(now)
    validations: dict[str, list[Validation]] = defaultdict(list)
    for entry in journal.read(Validation):
        validations[entry.key].append(entry.record)
    stale, changes = _mark_stale(store, trees)
    validated = store.possible_invariants(validations)
    validation_counts = {
        note.id: count_validations(note.memory, validations[note.id], note.validated_words)
        for note in validated
        if note.memory
    }
    merges = list(_merge_duplicates(store, stale, validation_counts, now))
    drops = list(_drop_idle(store))
    leaving = {change.id for change in merges + drops}
    history = statement_histories(journal)
    calibration = calibrations(history)
    claims, grafts = _graft_claims(store, trees, history, {each.actor: each.bias for each in calibration}, leaving)
    changes += [*merges, *drops, *grafts, *_promote_invariants(store, stale, validation_counts, leaving)]
    dropped = [note for note in store.notes(source="hook", live=False) if "" < note.dropped < today.isoformat()]
    names = {note.id for note in dropped}
    expired = [note.seq for note in dropped] + [entry.seq for entry in journal.read(Sighting) if entry.key in names]
    return NightPlan(today, changes, expired, len(dropped), calibration, claims)


def carry_out(journal: Journal, planned: NightPlan) -> None:
    """Writes a plan to the journal, in one transaction."""
    if planned.changes or planned.expired:
        day = planned.day.isoformat()
        marking = Marking(cause="night", changes=tuple(planned.changes), day=day, erased=planned.erased)
        with journal.transaction():
            journal.erase(planned.expired, NIGHT, "decayed")
            journal.append(marking, NIGHT, key=day)


def undo_marking(store: MemoryStore) -> Marking:
    """The marking that takes back the last night. Raises if there is none, or if it was taken back already."""
    markings = [entry.record for entry in store.journal.read(Marking) if entry.record.cause in ("night", "undo")]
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
    """Each thread's change in entropy, with its claims.

    A branch is measured from where it left the main one, and that from the start of its last day of use.
    """
    main = trees[0]
    checked_out = {tree.thread: tree for tree in reversed(trees)}
    last_day = max((day for day in store.days_of_use() if day <= day_of(now)), default=day_of(now))
    threads = []
    for name in dict.fromkeys([*(tree.thread for tree in trees), *sorted(claims)]):
        tree = checked_out.get(name, main)
        tip = _ask_git(tree.root, "rev-parse", "HEAD") if name in checked_out else branch_tip(main.root, name)
        entropy = None
        if tip and len(threads) < _MOST_THREADS:
            base = "" if name == main.thread else _ask_git(main.root, "merge-base", "HEAD", tip)
            base = base or _ask_git(tree.root, "rev-list", "-1", f"--before=@{start_of(last_day):.0f} +0000", tip)
            base = base or _ask_git(tree.root, "rev-list", "-1", "--max-parents=0", tip)
            entropy = change_in_entropy(tree.receipt_checker.visible, base, None if name in checked_out else tip)
        threads.append(Thread(name=name, entropy=entropy, claims=claims.get(name, [])))
    return threads


def _ask_git(root: Path, *arguments: str) -> str:
    return (run_git(root, *arguments) or b"").decode().strip()


def worktree_for(trees: list[CheckedWorktree], thread: str) -> CheckedWorktree:
    """The worktree that has a thread checked out, or else the main one."""
    return next((tree for tree in trees if tree.thread == thread), trees[0])


def _mark_stale(store: MemoryStore, trees: list[CheckedWorktree]) -> tuple[set[str], list[Change]]:
    """Step 1: the ids of the stale memories, and the marks that change.

    Each memory is checked in the worktree that has its branch, else in the main one.
    """
    notes = store.live_with_citations()
    memories = [(note, note.memory) for note in notes if note.memory]
    for tree in trees:
        tree.citation_checker.prepare(memory for _, memory in memories if worktree_for(trees, memory.thread) is tree)
    stale, changes = set(), []
    for note, memory in memories:
        found = worktree_for(trees, memory.thread).citation_checker.recheck(memory)
        if states := sorted({each.state for each in found if each.stale}):
            stale.add(note.id)
        if bool(states) != note.stale:
            reason = f"the code that it cites is {' or '.join(states) or 'back'}"
            changes.append(Change(id=note.id, mark="stale", on=bool(states), reason=reason))
    return stale, changes


def _merge_duplicates(
    store: MemoryStore, stale: set[str], validation_counts: dict[str, int], now: float
) -> Iterator[Change]:
    """Step 2: merges each group of duplicates into its best member."""
    groups: dict[object, list[tuple[Note, Memory]]] = defaultdict(list)
    for note in store.live_repeated():
        if note.memory:
            groups[duplicate_key(note.memory)].append((note, note.memory))

    def merit(pair: tuple[Note, Memory]) -> tuple[object, ...]:
        note, memory = pair
        count = validation_counts.get(note.id, 0)
        earned = memory.is_typed_constraint or count >= VALIDATIONS_NEEDED
        overruled = any(rival.record.time > memory.time for rival in store.rivals(note, 1))
        return note.id not in stale, earned, not overruled, in_window(memory, now), count, memory.time, note.seq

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
        if idle_days >= DAYS_OF_USE:
            yield Change(id=note.id, mark="dropped", reason=f"not reinforced in {idle_days} days of use")


def _graft_claims(
    store: MemoryStore,
    trees: list[CheckedWorktree],
    history: list[StatementHistory],
    biases: dict[str, float],
    leaving: set[str],
) -> tuple[dict[str, list[ScoredClaim]], list[Change]]:
    """Step 4: scores each thread's claims, and grafts those that nothing speaks against."""
    by_seq = {each.entry.seq: each for each in history}
    latest = {
        (sameness(each.entry.record.text), each.entry.record.branch): each.latest
        for each in history
        if isinstance(each.entry.record, Claim)
    }
    disputed_texts = {same for (same, _), verdict in latest.items() if verdict in DISPUTED}
    on_a_branch = cache(lambda commit: is_on_a_branch(trees[0].root, commit))
    checkers = {tree.thread: tree.receipt_checker for tree in reversed(trees)}
    checkers = {f"heads/{thread}": each for thread, each in checkers.items()} | checkers  # see `LineOfWork`

    def objection(note: Note, statement: StatementHistory, claim: Claim, score: float | None) -> str:
        if score is None:
            return "it states no confidence"
        if score <= THRESHOLD:
            return f"its de-biased score is {score:.2f}"
        if note.injection:
            return "it may address a model"
        if statement.first in DISPUTED or statement.unparsed or note.disputed or note.sameness in disputed_texts:
            return "there is counter-evidence"
        if claim.branch in checkers and judge_claims(checkers[claim.branch], (claim,))[0].admission.f:
            return "there is counter-evidence"
        if statement.first is None:
            return "the journal has lost its verdict"
        if not on_a_branch(claim.commit):
            return "its commit is on no branch"
        if is_tree_bound(claim, trees[0].root, trees[0].thread):
            return "it holds only on its own branch's tree"
        return ""

    claims: dict[str, list[ScoredClaim]] = defaultdict(list)
    changes = []
    for note in store.notes(source="claim", live=True):
        statement = by_seq.get(note.seq)  # missing if its entry no longer matches its hash
        if note.id in leaving or statement is None or not isinstance(statement.entry.record, Claim):
            continue
        claim = statement.entry.record
        actor, stated = note.record.actor, claim.confidence
        score = None if stated is None else debiased(stated, biases.get(actor.casefold(), 0))
        against = objection(note, statement, claim, score)
        reason = against or f"its de-biased score is {score:.2f}, and nothing speaks against it"
        scored = ScoredClaim(id=note.id, actor=actor, stated=stated, score=score, grafted=not against, reason=reason)
        claims[claim.branch].append(scored)
        if scored.grafted != note.grafted:
            changes.append(Change(id=note.id, mark="grafted", on=scored.grafted, reason=reason))
    return claims, changes


def _promote_invariants(
    store: MemoryStore, stale: set[str], validation_counts: dict[str, int], leaving: set[str]
) -> Iterator[Change]:
    """Step 5: makes invariants of the memories that have earned it, and demotes those that no longer do."""
    enough = [name for name, count in validation_counts.items() if count >= VALIDATIONS_NEEDED]
    for note in store.possible_invariants(enough):
        memory, count = note.memory, validation_counts.get(note.id, 0)
        if memory is None or note.id in leaving:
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
