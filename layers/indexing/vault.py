"""Keeps one folder's index in step with the disk."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ...vaults.errors import BadInputError
from ...vaults.index.reader import DAMAGE, IndexedState, IndexReader
from ...vaults.index.schema import FileRecord, StoredFile
from ...vaults.index.writer import IndexWriter
from ...vaults.limits import SWEEP_WAIT_SECONDS
from ...vaults.roots import file_stamp, head_files
from ...vaults.settings import Settings, load_settings, settings_stamp
from ...vaults.state import locked
from ..parsing.languages import LANGUAGES
from ..perimeter.admission import MISSING, Perimeter, Scan
from ..perimeter.admitted import Admitted, Skipped
from ..perimeter.release import Released
from .extract import Job, extract, open_released, rehearse
from .workers import Workers

Progress = Callable[[int, int], None]
"""Told how many of how many files have been read."""

_BATCH_BYTES = 200_000
_BATCH_FILES = 50
_CHUNKS_PER_TRANSACTION = 2000
_REHEARSED_LANGUAGES = 3
_CRASHED = "reading it crashed the parser"


@dataclass(slots=True)
class SweepCounts:
    indexed: int = 0
    removed: int = 0

    def __bool__(self) -> bool:
        return bool(self.indexed or self.removed)


class Vault:
    """Safe to share between threads, and beside other processes that work on the same index."""

    def __init__(
        self, root: Path, file: Path, workers: Workers, prepare: "Callable[[Vault, int], None] | None" = None
    ) -> None:
        """`prepare` is told the bytes to be read before a first index. It may refuse, or fill the index."""
        self._prepare = prepare
        self.root = root
        self.file = file
        self.writer = IndexWriter(file)
        self.temporary = False
        """The state folder cannot be written, so this index goes with the process."""
        self._inode = 0
        self._workers = workers
        self._rules: tuple[object, Settings, Perimeter] | None = None
        self._head = head_files(root)
        self._swept_under: object = None

    @property
    def settings(self) -> Settings:
        return self._current_rules()[1]

    @property
    def perimeter(self) -> Perimeter:
        return self._current_rules()[2]

    @property
    def needs_sweep(self) -> bool:
        """Whether this process has yet to compare the whole folder with the index under today's settings and HEAD."""
        return self._swept_under != self._circumstances()

    def forget_sweep(self) -> None:
        self._swept_under = None

    def is_intact(self) -> bool:
        """False once the file that we opened was deleted or replaced, as when someone clears the state folder."""
        return not self._inode or self._inode == (file_stamp(self.file) or (0,))[-1]

    def reader(self) -> IndexReader:
        self.writer.create()
        self._inode = self._inode or self.file.stat().st_ino
        return IndexReader(self.file)

    def sweep(
        self,
        *,
        wait: float,
        force: bool = False,
        progress: Progress | None = None,
        scanned: Callable[[Scan], None] | None = None,
    ) -> SweepCounts | None:
        """Indexes whatever is new or changed. None if another sweep was still running after `wait` seconds."""
        with locked(self.file.with_name("sweep.lock"), wait) as held:
            if not held:
                return None
            circumstances, perimeter = self._circumstances(), self.perimeter
            with closing(self.reader()) as reader, reader.frozen():
                meta, known = reader.meta(), reader.known()
                reader.probe()
            scan = perimeter.scan(force=force or bool(meta["forced"]))
            if scanned:
                scanned(scan)
            if self._prepare and not known and not meta["complete"]:
                self._prepare(self, sum(each.size for each in scan.admitted.values()))
                with closing(self.reader()) as reader:
                    known = reader.known()
            if force and not meta["forced"]:
                self.writer.set("forced", 1)
            changes = self._update(perimeter, scan.admitted.values(), known, progress)
            if not meta["complete"]:
                self.writer.complete()
            self._swept_under = circumstances
            return changes

    def repair(self, *, regardless: bool = False) -> bool:
        """Empties the index if it is damaged, and says whether it was. The next sweep fills it again."""
        with locked(self.file.with_name("sweep.lock"), SWEEP_WAIT_SECONDS):
            self.forget_sweep()
            self.writer.close()
            try:
                self.writer.check()
            except DAMAGE:
                regardless = True
            if regardless:
                self.writer.reset()
            return regardless

    def recheck(self, files: Iterable[StoredFile], reader: IndexReader) -> list[str]:
        """Which of some files differ on disk from what was read of them. They are indexed again."""
        perimeter, held = self.perimeter, {file.path: file for file in files}
        for each in _admitted(perimeter.admit_all(held)):
            if Job(self.root, each, perimeter.default_tier).stamp == held[each.path].stamp:
                del held[each.path]
        if not held:
            return []
        known = reader.known(held)
        if self._update(perimeter, _admitted(perimeter.admit_all(known)), known):
            known = reader.known(held)
        return [path for path, file in held.items() if path not in known or known[path].id != file.id]

    def notice(self, paths: list[str]) -> SweepCounts:
        """Brings any files up to date, new ones too."""
        return self._update(self.perimeter, *self._looked_at(paths))

    def pending(self, scan: Scan, known: dict[str, IndexedState]) -> int:
        """How many files a sweep would read or remove."""
        default = self.perimeter.default_tier
        changed, _ = _changed((Job(self.root, each, default) for each in scan.admitted.values()), known)
        return len(changed) + len(known.keys() - scan.admitted.keys())

    def open(self, path: str) -> Released | Skipped:
        """A file as it is now, read from the disk rather than the index."""
        perimeter = self.perimeter
        (verdict,) = perimeter.examine([path])
        if isinstance(verdict, Skipped):
            return verdict
        (opened,) = self._workers.run(open_released, [Job(self.root, verdict, perimeter.default_tier)])
        return opened or Skipped(verdict.path, _CRASHED)

    def ready_a_parser(self) -> None:
        """Starts one for the commonest languages here, which would else take the first save ten times as long."""
        with closing(self.reader()) as reader:
            code = [facts for facts in reader.facts() if facts.kind in LANGUAGES]
        examples = {facts.kind: facts.path for facts in code}
        commonest = Counter(facts.kind for facts in code).most_common(_REHEARSED_LANGUAGES)
        self._workers.run(rehearse, [examples[kind] for kind, _ in commonest])

    def _looked_at(self, paths: list[str]) -> tuple[list[Admitted], dict[str, IndexedState]]:
        with closing(self.reader()) as reader:
            known = reader.known(paths)
        new = (path for path in paths if path not in known)
        return _admitted(self.perimeter.admit_all(known) + self.perimeter.examine(new)), known

    def _update(
        self,
        perimeter: Perimeter,
        admitted: Iterable[Admitted],
        known: dict[str, IndexedState],
        progress: Progress | None = None,
    ) -> SweepCounts:
        """Makes the index hold `admitted` in place of `known`.

        A file that another writer stored meanwhile is read again. Once is enough: whoever overtakes that attempt too
        has read the file since this call began.
        """
        changes, overtaken = self._replace(perimeter, admitted, known, progress)
        if overtaken:
            self._replace(perimeter, *self._looked_at(sorted(overtaken)), None)
        return changes

    def _replace(
        self,
        perimeter: Perimeter,
        admitted: Iterable[Admitted],
        known: dict[str, IndexedState],
        progress: Progress | None,
    ) -> tuple[SweepCounts, set[str]]:
        jobs = {each.path: Job(self.root, each, perimeter.default_tier) for each in admitted}
        changed, touched = _changed(jobs.values(), known)
        if touched:
            self.writer.restamp(touched)
        gone = [path for path in known if path not in jobs]
        # Text that was put out of bounds, unlike text that was deleted, must not linger in free pages.
        withheld = any(isinstance(v := perimeter.admit(path), Admitted) or v.reason != MISSING for path in gone)
        ids = {path: known[path].id for path in (*gone, *(job.admitted.path for job in changed)) if path in known}
        overtaken = self.writer.remove(gone, ids) if gone else set()
        for records in self._extracted(changed, progress):
            withheld |= any(r.skipped and r.path in known and not known[r.path].skipped for r in records)
            overtaken |= self.writer.store(records, ids)
        if withheld:
            self.writer.scrub()
        return SweepCounts(len(changed), len(gone)), overtaken

    def _extracted(self, jobs: list[Job], progress: Progress | None) -> Iterator[list[FileRecord]]:
        """The jobs' records, a transaction's worth at a time."""
        if not jobs:
            return
        batches = list(_batches(jobs))
        run = self._workers
        results = run.run_batches(extract, batches) if len(batches) > 1 else [run.run(extract, jobs)]
        held: list[FileRecord] = []
        done = chunks = 0
        for batch, records in zip(batches, results, strict=True):
            for job, record in zip(batch, records, strict=True):
                held.append(record or job.read()[0]._replace(skipped=_CRASHED))
                chunks += held[-1].chunks + 1
            done += len(batch)
            if chunks >= _CHUNKS_PER_TRANSACTION or done == len(jobs):
                yield held
                held, chunks = [], 0
            if progress:
                progress(done, len(jobs))

    def _circumstances(self) -> object:
        return self.perimeter, *map(file_stamp, self._head)

    def _current_rules(self) -> tuple[object, Settings, Perimeter]:
        stamp = settings_stamp(self.root)
        if self._rules is None or self._rules[0] != stamp:
            if not os.path.isdir(self.root):
                raise BadInputError(f"{self.root} is not a folder; name one with --root")
            settings = load_settings(self.root)
            self._rules = stamp, settings, Perimeter(self.root, settings)
        return self._rules


def _admitted(verdicts: list[Admitted | Skipped]) -> list[Admitted]:
    return [each for each in verdicts if isinstance(each, Admitted)]


def _changed(jobs: Iterable[Job], known: dict[str, IndexedState]) -> tuple[list[Job], list[FileRecord]]:
    """Those that must be parsed; and those that were only touched, or checked out again, with their new stamps."""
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
    yield batch
