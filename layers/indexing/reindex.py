"""Indexes files again after they were saved, added or deleted.

`daemon/freshness/refresher.py` decides when. A sweep, the watcher and the check before a reply all end up here.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ...vaults.index.reader import IndexedState, IndexReader
from ...vaults.index.schema import FileRecord, Role
from ...vaults.index.skip_causes import SkipCause
from ...vaults.index.writer import IndexWriter
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Admitted, Skipped
from .extract import Job, extract
from .roles import likely_role
from .workers import Workers

Progress = Callable[[int, int], None]
"""Told how many of how many files have been read."""

_BATCH_BYTES = 200_000
_BATCH_FILES = 50
_CHUNKS_PER_TRANSACTION = 2000


@dataclass(slots=True)
class IndexChanges:
    """How many files were indexed and removed. It is false if nothing changed."""

    indexed: int = 0
    removed: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes of each file that was indexed."""
    left_out: list[Skipped] = field(default_factory=list)
    """Where files were named, those that do not belong in the index."""

    def __bool__(self) -> bool:
        return bool(self.indexed or self.removed)


class Reindexer:
    """Compares files with one index, has the changed ones parsed, and stores the result."""

    def __init__(
        self, root: Path, writer: IndexWriter, open_reader: Callable[[], IndexReader], workers: Workers
    ) -> None:
        self._root = root
        self._writer = writer
        self._open_reader = open_reader
        self._workers = workers

    def update_paths(self, perimeter: Perimeter, paths: list[str]) -> IndexChanges:
        """Brings the named files up to date, whether they are new, changed or gone."""
        verdicts, known = self._look_up(perimeter, paths)
        changes = self.update(perimeter, only_admitted(verdicts), known)
        changes.left_out = [each for each in verdicts if isinstance(each, Skipped)]
        return changes

    def _look_up(
        self, perimeter: Perimeter, paths: list[str]
    ) -> tuple[list[Admitted | Skipped], dict[str, IndexedState]]:
        """Whether each of `paths` belongs in the index, and those that are in it."""
        with closing(self._open_reader()) as reader:
            known = reader.known(paths)
        new = (path for path in paths if path not in known)
        return perimeter.admit_all(known) + perimeter.examine(new), known

    def update(
        self,
        perimeter: Perimeter,
        admitted: Iterable[Admitted],
        known: dict[str, IndexedState],
        progress: Progress | None = None,
        nearly_done: Callable[[], None] | None = None,
        *,
        retry: bool = True,
    ) -> IndexChanges:
        """Makes the index hold `admitted` in place of `known`.

        `nearly_done` is called once source, tests and prose are stored.

        A file that another writer stored meanwhile is read again. Once is enough: whoever overtakes that attempt too
        has read the file since this call began.
        """
        jobs = {each.path: Job(self._root, each, perimeter.default_tier) for each in admitted}
        changed, touched = compare_with_index(jobs.values(), known)
        if touched:
            self._writer.restamp(touched)
        gone = [path for path in known if path not in jobs]
        # Text that was put out of bounds, unlike text that was deleted, must not linger in free pages.
        withheld = not all(_was_deleted(perimeter, path) for path in gone)
        replaced = gone + [job.admitted.path for job in changed]
        ids = {path: known[path].id for path in replaced if path in known}
        overtaken = self._writer.remove(gone, ids) if gone else set()
        # Source goes first, and data and translations last, so that a partial index already gives good answers.
        roles = {job.admitted.path: likely_role(job.admitted.path) for job in changed}
        changed.sort(key=lambda job: roles[job.admitted.path])
        for records in self._parse(changed, roles, progress):
            withheld |= any(_is_newly_skipped(record, known) for record in records)
            overtaken |= self._writer.store(records, ids)
            if nearly_done and roles[records[-1].path] > Role.PROSE:
                nearly_done()
        if withheld:
            self._writer.scrub()
        if overtaken and retry:
            verdicts, known = self._look_up(perimeter, sorted(overtaken))
            self.update(perimeter, only_admitted(verdicts), known, retry=False)
        sizes = {job.admitted.path: job.admitted.size for job in changed}
        return IndexChanges(len(changed), len(gone), sizes)

    def _parse(self, jobs: list[Job], roles: dict[str, Role], progress: Progress | None) -> Iterator[list[FileRecord]]:
        """Has the files parsed, and yields their records a transaction at a time. No role waits for the next."""
        batches = list(_batches(jobs))
        results = self._workers.run_batches(extract, batches)
        transaction: list[FileRecord] = []
        done = chunks = 0
        for batch, records in zip(batches, results, strict=True):
            for job, record in zip(batch, records, strict=True):
                transaction.append(record or _crash_record(job))
                chunks += transaction[-1].chunks + 1
            done += len(batch)
            ends_role = roles[transaction[0].path] != roles[transaction[-1].path]
            if chunks >= _CHUNKS_PER_TRANSACTION or ends_role or done == len(jobs):
                yield transaction
                transaction, chunks = [], 0
            if progress:
                progress(done, len(jobs))


def only_admitted(verdicts: list[Admitted | Skipped]) -> list[Admitted]:
    """The admitted files among some verdicts."""
    return [each for each in verdicts if isinstance(each, Admitted)]


def _crash_record(job: Job) -> FileRecord:
    record, _ = job.read()
    return record._replace(skipped=Skipped(record.path, SkipCause.PARSER_CRASHED).stored())


def _was_deleted(perimeter: Perimeter, path: str) -> bool:
    verdict = perimeter.admit(path)
    return isinstance(verdict, Skipped) and verdict.cause is SkipCause.MISSING


def _is_newly_skipped(record: FileRecord, known: dict[str, IndexedState]) -> bool:
    return bool(record.skipped) and record.path in known and not known[record.path].skipped


def compare_with_index(jobs: Iterable[Job], known: dict[str, IndexedState]) -> tuple[list[Job], list[FileRecord]]:
    """Finds the files that must be parsed, and the new stamps of those that were only touched or checked out again."""
    changed, touched = [], []
    for job in jobs:
        before = known.get(job.admitted.path)
        if before and before.stamp == job.stamp:
            continue
        if before is None:
            changed.append(job)
            continue
        now, _ = job.read()
        if now.digest != before.digest or (not now.digest and now.skipped != before.skipped):
            changed.append(job)
        elif now.stamp:
            touched.append(now)
    return changed, touched


def _batches(jobs: list[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    size = 0
    for job in jobs:
        if batch and (size + job.admitted.size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(job)
        size += job.admitted.size
    if batch:
        yield batch
