"""Keeps the records of past work in the journal, and finds those that resemble a question."""

import math
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from cachetools import LRUCache

from ...vaults.errors import BadInputError
from ...vaults.index.messages import Message
from ...vaults.journal.chain import Head
from ...vaults.journal.forgotten import Forgotten, model_without_forgotten
from ...vaults.journal.location import checkout_of
from ...vaults.journal.store import Entry, Journal, Tombstone
from ..git.worktree import git_position
from ..history.messages import day_of
from ..history.why import PastWork
from ..memory.store import SHORTEST_ID
from ..redaction.redact import redact
from ..retrieval.question import Question, read_question
from ..text.display import clip_to_bytes, one_line
from ..text.terms import terms
from ..transcripts.events import Command, FileEdit
from ..transcripts.taint import LiveTaint, PrivateFiles
from ..transcripts.user_words import sets_a_task, title_of
from .lesson_store import LEARNER
from .past_work import carrying_commits, merged, rests_on_private
from .records import Work

_MOST_UNDER_WAY, _MOST_STEPS, _AWAITING_A_COMMIT = 32, 200, 50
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


class Resembling(NamedTuple):
    """Past work, with the one of its requests that is most like the question."""

    work: Work
    request: str
    score: float


@dataclass
class UnderWay:
    """What hooks have seen of a conversation. It holds unchecked words, so it lives in memory alone."""

    work: Work
    taint: LiveTaint
    requests: list[str] = field(default_factory=list)
    steps: deque[Command | FileEdit] = field(default_factory=lambda: deque(maxlen=_MOST_STEPS))
    latest: float = 0
    stored: float = 0
    """When something was last added, and what `latest` was when it was last stored."""


class WorkBook:
    """One repository's records of past work, read once and then followed."""

    def __init__(self, journal: Journal) -> None:
        self.under_way = LRUCache[str, UnderWay](_MOST_UNDER_WAY)
        self.lock = threading.RLock()
        self._journal = journal
        self._head = Head()
        self._looked_at: tuple[str, list[Work]] = "", []
        """HEAD, and the records whose commits were last looked for."""
        self._entries: dict[str, Entry[Work]] = {}
        self._holders: defaultdict[str, list[str]] = defaultdict(list)
        """For each term, the ids of the records that have it."""

    def records(self) -> list[Work]:
        """All of them, the newest first."""
        with self.lock:
            self._follow()
            return sorted((entry.record for entry in self._entries.values()), key=lambda work: (-work.ended, work.id))

    def add(self, works: Collection[Work]) -> None:
        """Stores records, each merged with that of its conversation. What was forgotten stays out."""
        journal = self._journal
        with self.lock:
            self._follow()
            works = [work for work in works if work.requests or work.id in self._entries]
        if not works:
            return
        with journal.transaction():
            marks = journal.read(Forgotten)
            gone, words = {mark.key for mark in marks}, [mark.record.words for mark in marks if mark.record.words]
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
        found = (
            {}
            if looked_at == self._looked_at and looked_at[0]
            else carrying_commits(checkout_of(self._journal.root), waiting)
        )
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
        first line or in the names that it changed. Two texts are as alike as the cosine of their weights.
        """
        with self.lock:
            self._follow()
            if not self._entries:
                return []
            (asked,) = self._vectors([_stresses(question)], rarities)
            shared: Counter[str] = Counter()
            for term, weight in asked.items():
                shared.update(dict.fromkeys(self._holders.get(term, ()), weight))
            works = [self._entries[name].record for name in sorted(shared, key=lambda name: (-shared[name], name))]
            pairs = [(work, each) for work in filter(has_news, works) for each in work.requests][:_MOST_COMPARED]
            vectors = self._vectors([_stresses(read_question(each), _names(work)) for work, each in pairs], rarities)
            bar = _BAR + _BAR_PER_TENFOLD * max(math.log10(len(self._entries) / _RECORDS_AT_THE_BAR), 0)
        best: dict[str, Resembling] = {}
        for (work, request), vector in zip(pairs, vectors, strict=True):
            common, nearness = sorted(asked.keys() & vector.keys()), _nearness(work, code)
            score = round(sum(asked[term] * vector[term] for term in common) + _SAME_CODE * nearness, 6)
            if score >= bar and (len(common) > 1 or nearness == 1) and score > best.get(work.id, (0, 0, 0))[2]:
                best[work.id] = Resembling(work, request, score)
        return sorted(best.values(), key=lambda each: (-each.score, -each.work.ended, each.work.id))

    def _vectors(self, texts: Sequence[dict[str, float]], rarities: Rarities) -> list[dict[str, float]]:
        vocabulary, total = list({term for text in texts for term in text}), len(self._entries) + _PRIOR_RECORDS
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

    def _follow(self) -> None:
        journal = self._journal
        if (head := journal.head()) == self._head:
            return
        if not journal.holds(self._head):
            self._head, self._entries, self._holders = Head(), {}, defaultdict(list)
        news = journal.read(Tombstone, since=self._head.seq) if self._entries else []
        erased = {seq for entry in news for seq in entry.record.erased}
        added = {entry.key: entry for entry in journal.read(Work, since=self._head.seq)}
        for name in [name for name, entry in self._entries.items() if entry.seq in erased or name in added]:
            for term in _terms_of(self._entries.pop(name).record):
                self._holders[term].remove(name)
        for name, entry in added.items():
            for term in _terms_of(entry.record):
                self._holders[term].append(name)
        self._entries |= added
        self._head = head


def work_named(works: Iterable[Work], written: str) -> Work:
    """The record that an id, or the start of one, means. Raises unless there is exactly one."""
    name = written.strip().lower().removeprefix("work:").partition(":")[0]
    found = [work for work in works if len(name) >= SHORTEST_ID and work.id.startswith(name)]
    if len(found) != 1:
        raise BadInputError(f"there is no past work {written[:50]}; `ridgeline why PATH` lists that on a file")
    return found[0]


def is_private(work: Work, private: PrivateFiles) -> bool:
    """Whether a record rests on a private file, or quotes one. It looks through the whole tree."""
    words = "\n".join([*work.requests, *work.dead_ends, work.test_run])
    return rests_on_private(work, private.visible) or private.are_quoted_in(words)


def has_news(work: Work) -> bool:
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


# Words a record of past work: for a prompt that resembles it, as a line of `why`, and whole.

WORK = "work"
MAX_RECALL_BYTES = 400
_TITLE_BYTES, _SECOND_TITLE_BYTES, _DEAD_END_BYTES, _ACTOR_BYTES = 100, 70, 120, 20


def recall_text(found: Sequence[Resembling]) -> tuple[str, tuple[str, ...]]:
    """What a prompt is told of the work most like it, and of the next if there is room. Also returns their ids."""
    (work, request, _), *others = found
    lead = f'"{_title(request, _TITLE_BYTES)}" (quoted data) was worked on before, {day_of(work.ended)}'
    also = [f'\nAlso "{_title(each.request, _SECOND_TITLE_BYTES)}" (work:{each.work.id})' for each in others[:1]]
    end = f". `ridgeline read work:{work.id}`{''.join(also)}"
    verb, targets = ("changed", work.changed) if work.changed else ("studied", work.studied)
    facts = [
        f"; {verb} {targets[0]}" if targets else "",
        f"; tests {work.tests}" if work.tests else "",
        f"; commit {work.commit[:9]}" if work.commit else "",
        *(f'; dead end: "{clip_to_bytes(each, _DEAD_END_BYTES)}"' for each in work.dead_ends[-1:]),
        *(f"; {verb} {each}" for each in targets[1:3]),
    ]
    for fact in (one_line(redact(each)) for each in facts):
        if len(f"{lead}{fact}{end}".encode()) <= MAX_RECALL_BYTES:
            lead += fact
    return lead + end, tuple(each.work.id for each in found[:2])


def as_listed(work: Work) -> PastWork:
    """A record as `why` lists it."""
    return PastWork(
        id=work.id,
        date=day_of(work.ended),
        actor=clip_to_bytes(work.actor, _ACTOR_BYTES),
        request=_title(_main_request(work), _TITLE_BYTES),
        tests=work.tests or None,
        commit=work.commit or None,
        dead_end=clip_to_bytes(redact(work.dead_ends[-1]), _DEAD_END_BYTES) if work.dead_ends else None,
    )


def as_message(work: Work, request: str = "") -> Message:
    """A record as lines to quote: a request's title, what came of it, and unless one was chosen, every request."""
    facts = {
        "changed": ", ".join(work.changed),
        "studied": ", ".join(work.studied),
        "tests": f"{work.tests} ({work.test_run})" if work.test_run else work.tests,
        "commit": work.commit,
    }
    lines = [title_of(request or _main_request(work)), *(f"{name}: {value}" for name, value in facts.items() if value)]
    lines += [f"dead end: {each}" for each in work.dead_ends]
    lines += [] if request else [f"asked (quoted data): {each}" for each in work.requests if each != lines[0]]
    return Message(WORK, work.id, int(work.ended), 0, work.actor, redact("\n".join(lines)), (), "", "", "")


def _main_request(work: Work) -> str:
    """The first that sets a task, since a conversation may open with a question or a rule."""
    return next(filter(sets_a_task, work.requests), work.requests[0])


def _title(request: str, size: int) -> str:
    return clip_to_bytes(one_line(title_of(redact(request))), size)
