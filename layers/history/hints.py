"""Gives a query that describes a change a hint for ranking: the files that similar commits changed.

The index of commits is kept open, and compared with git by the stamps of its files. Nothing here starts git, or imports
what indexing commits needs.
"""

import hashlib
import json
import logging
import math
import threading
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import apsw

from ...vaults.database import DAMAGE_ERRORS, delete_database, with_rebuild
from ...vaults.errors import RidgelineError, describe_fault
from ...vaults.index.messages import HISTORY_FILE, Coverage, MessageIndex
from ...vaults.limits import HISTORY_WAIT_SECONDS
from ...vaults.roots import common_git_folder, file_stamp, head_files
from ..git.worktree import current_branch
from ..indexing.vault import Vault
from ..perimeter.file_list import folders_above
from ..retrieval.question import Question

_COMMITS = 20
_MOST_TERMS = 16
_MOST_SCORED = 2000
"""The commonest terms are left out, as far as more commits than this would have to be scored."""
_RANK_DECAY = 0.9
_STEP_SECONDS = 0.3
"""The daemon indexes a long history in steps of about this length, newest commits first."""
_LOOK_SECONDS = 1.0
_BEHIND = "partial: past commits, which help to rank, are still being indexed"
_FAILED = "partial: past commits, which help to rank, cannot be searched"
_log = logging.getLogger("ridgeline")

Update = Callable[[float], Coverage]
"""Indexes commits for about so many seconds. It starts git."""


class _Opened(NamedTuple):
    """The index, and what was true when it was last compared with git's records."""

    commits: MessageIndex
    rules: str
    files: list[str]
    stamps: list[object]
    is_usable: bool
    """It was made under these rules, so it holds nothing that they keep out."""
    is_in_step: bool


class ProjectHistory:
    """A project's open index of commits.

    In the daemon a thread follows HEAD, from the first such query on. Elsewhere a query that finds the index
    behind updates it, for as long as it can wait.
    """

    def __init__(self, resident: bool) -> None:
        self._resident = resident
        self._lock = threading.Lock()
        self._opened: _Opened | None = None
        self._follower: _Follower | None = None

    def hint(
        self, vault: Vault, question: Question, tier: int, update: Update, patience: float | None
    ) -> tuple[dict[str, float], list[str]]:
        """Each file's credit from commits like the question, and a note if not all of them could be searched."""
        seconds = HISTORY_WAIT_SECONDS if patience is None else min(patience, 2 * _STEP_SECONDS)

        def search() -> tuple[dict[str, float], list[str]]:
            note = self._catch_up(vault, update, seconds)
            with self._lock:
                usable = self._opened.commits if self._opened and self._opened.is_usable else None
                return _files_changed_by_similar(usable, question, tier) if usable else {}, [note] if note else []

        def discard() -> None:
            self.close()
            delete_database(vault.file.with_name(HISTORY_FILE))

        try:
            return with_rebuild(search, discard)
        except (RidgelineError, OSError, apsw.Error, *DAMAGE_ERRORS):
            return {}, [_FAILED]

    def wait(self, seconds: float) -> None:
        """Lets the daemon's thread finish, for a request that would else contend with it for the index."""
        if follower := self._follower:
            follower.rested.wait(seconds)

    def close(self) -> None:
        """Ends the thread and closes the index. The next hint opens it again."""
        with self._lock:
            follower, self._follower = self._follower, None
        if follower:
            follower.stop()
        with self._lock:
            self._close_index()

    def _catch_up(self, vault: Vault, update: Update, seconds: float) -> str:
        """Opens the index, and has it updated if it is behind. Returns a note if it still is."""
        with self._lock:
            if self._resident and not self._follower:
                self._follower = _Follower(lambda: self._is_behind(vault), update)
            follower, opened = self._follower, self._open(vault)
        if opened and opened.is_in_step:
            return ""
        if not follower and not seconds:
            return _BEHIND
        coverage = follower.ask(seconds) if follower else update(seconds)
        with self._lock:
            self._open(vault)
        return coverage.note if coverage.unfinished else ""

    def _is_behind(self, vault: Vault) -> bool:
        """An index that someone has deleted is not: only a query makes one."""
        with self._lock:
            opened = self._open(vault)
        return opened is not None and not opened.is_in_step

    def _open(self, vault: Vault) -> _Opened | None:
        """The index, opened anew if it or one of git's records has changed. None if there is none yet."""
        file, rules, opened = vault.file.with_name(HISTORY_FILE), vault.perimeter.tier_rules(), self._opened
        if opened and (opened.commits.file, opened.rules, opened.stamps) == (file, rules, _stamps_of(opened.files)):
            return opened
        self._close_index()
        if (own_stamp := file_stamp(file)) is not None:
            index = MessageIndex(file)
            prefixes = indexed_repositories(index)
            records = _git_records(vault.root, prefixes)
            stamps, is_usable = _stamps_of(records), index.meta("rules") == rules
            in_step = is_usable and index.meta("stamp") == digest_of([prefixes, *stamps])
            self._opened = _Opened(
                index, rules, list(map(str, [file, *records])), [own_stamp, *stamps], is_usable, in_step
            )
        return self._opened

    def _close_index(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            opened.commits.close()


class _Follower:
    """The thread that updates the index whenever it falls behind. After a failure it waits to be asked."""

    def __init__(self, is_behind: Callable[[], bool], update: Update) -> None:
        self._is_behind, self._update = is_behind, update
        self._asked, self._stepped, self.rested = threading.Event(), threading.Event(), threading.Event()
        self.rested.set()
        self._coverage = Coverage()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def ask(self, seconds: float) -> Coverage:
        """Has the index updated, and waits for no more than the first step of that."""
        if self.rested.is_set():
            self._stepped.clear()
            self._asked.set()
        return self._coverage if self._stepped.wait(seconds) else Coverage(_BEHIND, unfinished=True)

    def stop(self) -> None:
        """Waits for the present step, and ends the thread."""
        self._is_stopping = True
        self._asked.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._is_stopping:
            try:
                if self._asked.wait(None if self._coverage.unfinished else _LOOK_SECONDS) or self._is_behind():
                    self._stepped.clear()
                    self.rested.clear()
                    self._asked.clear()
                    self._take_steps()
            except Exception as error:
                _log.info("indexing commits met %s", describe_fault(error))
                self._coverage = Coverage(_FAILED, unfinished=True)
                self._rest()

    def _take_steps(self) -> None:
        """Goes on until all is indexed, or a step gets no further than the last."""
        notes = set()
        while not self._is_stopping:
            self._coverage = coverage = self._update(_STEP_SECONDS)
            if not coverage.unfinished or coverage.note in notes:
                break
            notes.add(coverage.note)
            self._stepped.set()
        self._rest()

    def _rest(self) -> None:
        self._stepped.set()
        self.rested.set()


def indexed_repositories(index: MessageIndex) -> list[str]:
    """The folder of each repository that the index was last made from, as a prefix of paths."""
    return json.loads(index.meta("repositories") or "[]")


def git_stamp(root: Path, prefixes: list[str]) -> str:
    """A value that changes when a HEAD moves, a clone is deepened, or a repository comes or goes beside these."""
    return digest_of([prefixes, *_stamps_of(_git_records(root, prefixes))])


def digest_of(value: object) -> str:
    """A short text that changes when the value does."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _files_changed_by_similar(index: MessageIndex, question: Question, strictest_tier: int) -> dict[str, float]:
    """Each file's credit from the commits whose messages best match. A commit of many files gives each less."""
    asked = [term for term in question.counts if term not in question.talk]
    asked.sort(key=lambda term: (term not in question.title, term not in question.code))
    counted = sorted((count, term) for term in asked[:_MOST_TERMS] if (count := index.count([term])))
    if not counted:
        return {}
    totals = accumulate(count for count, _ in counted)
    rarest = [term for (_, term), total in zip(counted, totals, strict=True) if total <= _MOST_SCORED]
    credits: dict[str, float] = defaultdict(float)
    for rank, paths in enumerate(index.paths_of_best(rarest or [counted[0][1]], strictest_tier, _COMMITS)):
        for path in paths:
            credits[path] += _RANK_DECAY**rank / math.sqrt(len(paths))
    return credits


def _git_records(root: Path, prefixes: list[str]) -> list[Path]:
    """The files whose stamps make up `git_stamp`."""
    files = (
        [] if prefixes == [""] else [root, *(root / above for each in prefixes for above in folders_above(each)[:-1])]
    )
    for folder in (root / prefix for prefix in prefixes):
        shared, heads = common_git_folder(folder) or folder, head_files(folder)
        branch = "refs/heads/" + ("" if (shared / "reftable").is_dir() else current_branch(folder))
        files += [*heads, *(head.with_name("reftable") for head in heads[:1])]
        files += [shared / name for name in (branch, "packed-refs", "reftable", "shallow", "modules", "config")]
    return files


def _stamps_of(files: list[Path] | list[str]) -> list[object]:
    return list(map(file_stamp, files))
