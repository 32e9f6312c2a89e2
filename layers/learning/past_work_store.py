"""Keeps the records of past work in the journal, and finds those that resemble a question."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import PurePosixPath

from ...vaults.journal.forgotten import Forgotten, model_without_forgotten
from ...vaults.journal.store import Journal
from ...vaults.registry import forgotten_in
from ...vaults.roots import checkout_of
from ..git.worktree import git_position
from ..retrieval.question import Question, read_question
from ..text.terms import terms
from ..transcripts.taint import PrivateFiles
from .past_work import Resembling, carrying_commits, is_private, merged
from .records import LEARNER, Followed, Work

_AWAITING_A_COMMIT = 50
_MOST_TERMS, _MOST_COMPARED = 30, 40
_TITLE_STRESS, _NAME_STRESS = 3, 2
_SAME_CODE = 0.15
"""What it adds that the question points at a symbol which the work changed. Its file adds half."""
_BAR, _RECORDS_AT_THE_BAR, _BAR_PER_TENFOLD = 0.25, 100, 0.08
"""The best match by chance grows with the number of records, and so does the resemblance that is asked for."""
_PRIOR_RECORDS = 500
"""A few records do not tell how common a word is, so they are counted among this many more."""

Rarities = Callable[[list[str]], list[float]]
"""How rare each of some terms is in the project's files, from 0 to 1."""


class WorkStore:
    """One repository's records of past work, read once and then followed."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._entries = Followed(journal, Work).entries
        self._looked_at: tuple[str, list[Work]] = "", []
        """HEAD, and the records whose commits were last looked for."""
        self._lock = threading.Lock()
        self._indexed: dict[str, Work] = {}
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        """For each term, the ids of the indexed records that have it."""

    def records(self) -> list[Work]:
        """All of them, the newest first."""
        return sorted(self._by_id().values(), key=lambda work: (-work.ended, work.id))

    def add(self, works: Collection[Work]) -> None:
        """Stores records, each merged with that of its conversation. What was forgotten stays out."""
        journal, stored = self._journal, self._by_id()
        works = [work for work in works if work.requests or work.id in stored]
        if not works:
            return
        with journal.transaction():
            gone, words = {mark.key for mark in journal.read(Forgotten)}, forgotten_in(journal)
            for work in (model_without_forgotten(work, words) for work in works if work.id not in gone):
                older = journal.read(Work, key=work.id)
                work = merged(older[-1].record, work) if older else work
                if work.requests and [entry.record for entry in older] != [work]:
                    journal.erase([entry.seq for entry in older], LEARNER, "revised")
                    journal.append(work, work.actor, key=work.id)

    def note_commits(self) -> None:
        """Gives the latest records that have no commit the one that has carried their edits since."""
        waiting = [work for work in self.records()[:_AWAITING_A_COMMIT] if work.marks and not work.commit]
        if not waiting:
            return
        looked_at, self._looked_at = self._looked_at, (git_position(self._journal.root).commit, waiting)
        if looked_at != self._looked_at or not looked_at[0]:
            found = carrying_commits(checkout_of(self._journal.root), waiting)
            self.add([work.model_copy(update={"commit": found[work.id]}) for work in waiting if work.id in found])

    def forget(self, work: Work, actor: str) -> None:
        """Erases a record, and keeps its transcript from bringing it back."""
        with self._journal.transaction():
            self._erase([work], actor, "forgotten")
            self._journal.append(Forgotten(), actor, key=work.id)

    def erase_private(self, private: PrivateFiles) -> None:
        """Erases the records that rest on, or quote, a file which has been made private since."""
        if (works := self.records()) and private.exist:
            self._erase([work for work in works if is_private(work, private)], LEARNER, "private")

    def resembling(self, question: Question, code: Collection[str], rarities: Rarities) -> list[Resembling]:
        """The work that is like a question, the most alike first. `code` is what that points at, as `path#Symbol`.

        A text is its weightiest terms: those that are rare both in the files and among the records, the more so in its
        first line or in the names that it changed. Two texts are as alike as the cosine of their weights, so a
        paraphrase is not seen.
        """
        with self._lock:
            self._index()
            if not self._indexed:
                return []
            (asked,) = self._vectors([_stresses(question)], rarities)
            shared: Counter[str] = Counter()
            for term, weight in asked.items():
                shared.update(dict.fromkeys(self._holders.get(term, ()), weight))
            works = [self._indexed[name] for name in sorted(shared, key=lambda name: (-shared[name], name))]
            pairs = [(work, each) for work in filter(_has_news, works) for each in work.requests][:_MOST_COMPARED]
            vectors = self._vectors([_stresses(read_question(each), _names(work)) for work, each in pairs], rarities)
            bar = _BAR + _BAR_PER_TENFOLD * max(math.log10(len(self._indexed) / _RECORDS_AT_THE_BAR), 0)
        best: dict[str, Resembling] = {}
        for (work, request), vector in zip(pairs, vectors, strict=True):
            common, nearness = sorted(asked.keys() & vector.keys()), _nearness(work, code)
            score = round(sum(asked[term] * vector[term] for term in common) + _SAME_CODE * nearness, 6)
            if score >= bar and (len(common) > 1 or nearness == 1) and score > best.get(work.id, (0, 0, 0))[2]:
                best[work.id] = Resembling(work, request, score)
        return sorted(best.values(), key=lambda each: (-each.score, -each.work.ended, each.work.id))

    def _vectors(self, texts: Sequence[dict[str, float]], rarities: Rarities) -> list[dict[str, float]]:
        vocabulary, total = list({term for text in texts for term in text}), len(self._indexed) + _PRIOR_RECORDS
        weights = {
            term: in_files * math.log(total / (len(self._holders.get(term, ())) or 1))
            for term, in_files in zip(vocabulary, rarities(vocabulary), strict=True)
        }
        vectors = []
        for text in texts:
            weighed = Counter({term: stress * weights[term] for term, stress in text.items()}).most_common(_MOST_TERMS)
            length = math.hypot(*(weight for _, weight in weighed)) or 1
            vectors.append({term: weight / length for term, weight in weighed})
        return vectors

    def _erase(self, works: Iterable[Work], actor: str, reason: str) -> None:
        if seqs := [entry.seq for work in works for entry in self._journal.read(Work, key=work.id)]:
            self._journal.erase(seqs, actor, reason)

    def _by_id(self) -> dict[str, Work]:
        return {entry.key: entry.record for entry in self._entries()}

    def _index(self) -> None:
        """Brings the terms' holders in step with the journal."""
        before, self._indexed = self._indexed, self._by_id()
        for name, work in before.items():
            for term in _terms_of(work) if self._indexed.get(name) is not work else ():
                self._holders[term].remove(name)
        for name, work in self._indexed.items():
            for term in _terms_of(work) if before.get(name) is not work else ():
                self._holders[term].append(name)


def _has_news(work: Work) -> bool:
    """Whether it tells of more than the request."""
    return bool(work.changed or work.studied or work.dead_ends)


def _names(work: Work) -> str:
    """Those of the files and symbols that it worked on, but for tests, whose names only retell the request."""
    targets = [each.partition("#") for each in (*work.changed, *work.studied) if "test" not in each.lower()]
    return " ".join(f"{PurePosixPath(path).stem} {symbol}" for path, _, symbol in targets)


def _terms_of(work: Work) -> set[str]:
    return set(terms(" ".join([*work.requests, _names(work)])))


def _stresses(question: Question, names: str = "") -> dict[str, float]:
    stresses = {
        term: stress * (_TITLE_STRESS if term in question.title else 1) for term, stress in question.stresses.items()
    }
    for term in read_question(names).counts if names else ():
        stresses[term] = stresses.get(term, 0) + _NAME_STRESS
    return {term: stress for term, stress in stresses.items() if not term.isdigit()}


def _nearness(work: Work, code: Collection[str]) -> float:
    """1 if the work was on one of these symbols, and a half if it was in one of their files."""
    targets = {*work.changed, *work.studied}
    if any(each in targets for each in code if "#" in each):
        return 1
    return 0.5 * bool({each.partition("#")[0] for each in targets} & {each.partition("#")[0] for each in code})
