"""A vault: one folder with its settings and its index, and the sweep that compares the two."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...vaults.database import DAMAGE_ERRORS
from ...vaults.errors import BadInputError
from ...vaults.index.reader import IndexedState, IndexReader
from ...vaults.index.schema import FileRecord, Role, StoredFile
from ...vaults.index.skip_causes import SkipCause
from ...vaults.index.writer import IndexWriter
from ...vaults.limits import SWEEP_WAIT_SECONDS
from ...vaults.roots import file_stamp, head_files
from ...vaults.settings import Settings, load_settings, settings_stamp
from ...vaults.state import locked
from ..parsing.languages import LANGUAGES
from ..perimeter.admission import Perimeter, Scan, stamp_of
from ..perimeter.admitted import Admitted, Skipped, read_admitted
from ..perimeter.release import Released
from .extract import Blob, Job, extract, load_parser, open_blob, open_released
from .large_files import LARGE_FILE_BYTES, RecentFiles, unpack
from .roles import likely_role
from .workers import Workers

# Indexes files again after they were saved, added or deleted.
#
# `daemon/freshness/refresher.py` decides when. A sweep, the watcher and the check before a reply all end up here.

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
    ) -> IndexChanges:
        """Makes the index hold `admitted` in place of `known`.

        `nearly_done` is called once source, tests and prose are stored.

        A file that another writer stored meanwhile is read again. Once is enough: whoever overtakes that attempt too
        has read the file since this call began.
        """
        changes, overtaken = self._update_once(perimeter, admitted, known, progress, nearly_done)
        if overtaken:
            verdicts, known = self._look_up(perimeter, sorted(overtaken))
            self._update_once(perimeter, only_admitted(verdicts), known, None, None)
        return changes

    def _update_once(
        self,
        perimeter: Perimeter,
        admitted: Iterable[Admitted],
        known: dict[str, IndexedState],
        progress: Progress | None,
        nearly_done: Callable[[], None] | None,
    ) -> tuple[IndexChanges, set[str]]:
        """Returns the counts, and the paths that another writer stored meanwhile."""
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
        sizes = {job.admitted.path: job.admitted.size for job in changed}
        return IndexChanges(len(changed), len(gone), sizes), overtaken

    def _parse(self, jobs: list[Job], roles: dict[str, Role], progress: Progress | None) -> Iterator[list[FileRecord]]:
        """Has the files parsed, and yields their records a transaction at a time. No role waits for the next."""
        if not jobs:
            return
        batches = list(_batches(jobs))
        if len(batches) > 1:
            results = self._workers.run_batches(extract, batches)
        else:
            results = [self._workers.run(extract, jobs)]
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
    yield batch


# A vault: one folder with its settings and its index, and the sweep that compares the two.

_REHEARSED_LANGUAGES = 3
_MANY_FILES = 1000
"""A first index of more leaves the parser processes large. They are ended, to make room for its last merge."""


class _Rules(NamedTuple):
    settings_stamp: object
    settings: Settings
    perimeter: Perimeter


class Unchanged(NamedTuple):
    """What a sweep learns even if it finds nothing to index."""

    oversized: dict[str, Skipped]
    inner_folders: list[str] | None


class Vault:
    """One folder and its index. Threads may share it, and other processes may work on the same index."""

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
        self.oversized: dict[str, Skipped] = {}
        """The files that only their size keeps out. It is replaced, never changed, so any thread may read it."""
        self._inode = 0
        self._workers = workers
        self._reindexer = Reindexer(root, self.writer, self.reader, workers)
        self._recent = RecentFiles()
        self._rules: _Rules | None = None
        self._head_files = head_files(root)
        self._swept_under: object = None

    @property
    def settings(self) -> Settings:
        """The folder's settings as they are on disk now."""
        return self._current_rules().settings

    @property
    def perimeter(self) -> Perimeter:
        """The rules for which files are in, under the present settings."""
        return self._current_rules().perimeter

    @property
    def needs_sweep(self) -> bool:
        """Whether this process has yet to compare the whole folder with the index under today's settings and HEAD."""
        return self._swept_under != self._sweep_conditions()

    def forget_sweep(self) -> None:
        """Makes the next request sweep."""
        self._swept_under = None

    def is_intact(self) -> bool:
        """Whether the index file is still the one that we opened. Someone may have cleared the state folder."""
        if not self._inode:
            return True
        stamp = file_stamp(self.file)
        return stamp is not None and stamp[-1] == self._inode

    def reader(self) -> IndexReader:
        """Opens a new read-only connection to the index, which is created if need be."""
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
        nearly_done: Callable[[], None] | None = None,
        spare: Collection[str] = (),
    ) -> IndexChanges | None:
        """Indexes whatever is new or changed. None if another sweep was still running after `wait` seconds.

        The files in `spare` stay as they were indexed, unless they must leave or the settings or HEAD have changed.
        """
        with locked(self.file.with_name("sweep.lock"), wait) as acquired:
            if not acquired:
                return None
            conditions, perimeter = self._sweep_conditions(), self.perimeter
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
            self.oversized = _too_large(scan.skipped)
            admitted = dict(scan.admitted)
            for path in spare if conditions == self._swept_under else ():
                if path in admitted and path in known:
                    del admitted[path], known[path]
            changes = self._reindexer.update(perimeter, admitted.values(), known, progress, nearly_done)
            if not meta["complete"] and changes.indexed > _MANY_FILES:
                self._workers.rest()
            self.writer.compact()
            if not meta["complete"]:
                self.writer.set("complete", 1)
                self.writer.checkpoint()
            self._swept_under = conditions
            return changes

    def survey(self) -> Unchanged | None:
        """Compares the folder with the index, and changes neither. None if a sweep would have anything to do."""
        with closing(IndexReader(self.file)) as reader, reader.frozen():
            meta, known = reader.meta(), reader.known()
            reader.probe()
        perimeter = self.perimeter
        scan = perimeter.scan(force=bool(meta["forced"]))
        stamps = {path: Job(self.root, each, perimeter.default_tier).stamp for path, each in scan.admitted.items()}
        if meta["complete"] and stamps == {path: each.stamp for path, each in known.items()}:
            return Unchanged(_too_large(scan.skipped), perimeter.inner_folders)
        return None

    def sweep_by(self, survey: Callable[[], Unchanged | None]) -> None:
        """Counts a survey as a sweep, if it found no change. It may be made in another process."""
        conditions, perimeter = self._sweep_conditions(), self.perimeter
        if found := survey():
            self.oversized, perimeter.inner_folders = found
            self._swept_under = conditions

    def repair(self, *, regardless: bool = False) -> bool:
        """Empties the index if it is damaged, and says whether it was. The next sweep fills it again."""
        with locked(self.file.with_name("sweep.lock"), SWEEP_WAIT_SECONDS):
            self.forget_sweep()
            self.writer.close()
            try:
                self.writer.check()
            except DAMAGE_ERRORS:
                regardless = True
            if regardless:
                self.writer.reset()
            return regardless

    def recheck(self, files: Iterable[StoredFile]) -> list[str]:
        """Which of some files differ on disk from what was read of them. They are indexed again."""
        perimeter, suspects = self.perimeter, {file.path: file for file in files}
        for each in only_admitted(perimeter.admit_all(suspects)):
            if Job(self.root, each, perimeter.default_tier).stamp == suspects[each.path].stamp:
                del suspects[each.path]
        if not suspects:
            return []
        self.reindex(sorted(suspects))
        with closing(self.reader()) as reader:
            known = reader.known(suspects)
        return [path for path, file in suspects.items() if path not in known or known[path].id != file.id]

    def reindex(self, paths: list[str]) -> IndexChanges:
        """Indexes the named files again, whether they are new, changed or gone."""
        perimeter = self.perimeter
        verdicts = perimeter.admit_all(self.oversized.keys() & paths)
        still_too_large = _too_large(each for each in verdicts if isinstance(each, Skipped))  # spares a call of git
        named = [path for path in paths if path not in still_too_large]
        changes = self._reindexer.update_paths(perimeter, named) if named else IndexChanges()
        others = {path: each for path, each in self.oversized.items() if path not in named}
        self.oversized = others | _too_large(changes.left_out)
        return changes

    def restamped(self, files: Iterable[StoredFile]) -> list[StoredFile]:
        """Those of `files` whose stamps have changed. It is quick enough to ask of every file."""
        base, found = os.path.join(self.root, ""), []
        for file in files:
            try:
                is_same = file.stamp.startswith(f"{stamp_of(os.lstat(base + file.path))}:")
            except OSError:
                is_same = False
            if not is_same:
                found.append(file)
        return found

    def has_only_grown(self, file: StoredFile) -> bool:
        """Whether a file still begins with all that was indexed of it, so that every stored line is true."""
        perimeter = self.perimeter
        admitted = perimeter.admit(file.path)
        with closing(self.reader()) as reader:
            size, digest = reader.size_and_digest(file.id)
        if not isinstance(admitted, Admitted) or not digest:
            return False
        job = Job(self.root, admitted, perimeter.default_tier)
        try:
            return job.digest(read_admitted(self.root, admitted)[:size]) == digest
        except OSError:
            return False

    def pending(self, scan: Scan, known: dict[str, IndexedState]) -> int:
        """How many files a sweep would read or remove."""
        default = self.perimeter.default_tier
        changed, _ = compare_with_index((Job(self.root, each, default) for each in scan.admitted.values()), known)
        return len(changed) + len(known.keys() - scan.admitted.keys())

    def open(self, path: str) -> Released | Skipped:
        """A file as it is on the disk now."""
        perimeter = self.perimeter
        (verdict,) = perimeter.examine([path])
        if isinstance(verdict, Skipped):
            return verdict
        job = Job(self.root, verdict, perimeter.default_tier)
        opened = (
            self._open_large(job) if verdict.size >= LARGE_FILE_BYTES else self._workers.run(open_released, [job])[0]
        )
        return opened or Skipped(verdict.path, SkipCause.PARSER_CRASHED)

    def start_parser(self) -> None:
        """Starts a parser process for the commonest languages here. A first save would else take ten times as long."""
        with closing(self.reader()) as reader:
            code = [facts for facts in reader.facts() if facts.kind in LANGUAGES]
        examples = {facts.kind: facts.path for facts in code}
        commonest = Counter(facts.kind for facts in code).most_common(_REHEARSED_LANGUAGES)
        self._workers.run(load_parser, [examples[kind] for kind, _ in commonest])

    def _open_large(self, job: Job) -> Released | Skipped | None:
        """Opens a large file. It is parsed only if neither memory nor the index has this version of it."""
        record, data = job.read()
        if record.skipped:
            return Skipped.from_stored(record.path, record.skipped)
        opened = self._recent.get(record.path, record.digest) or self._stored(record)
        if opened is None:
            (opened,) = self._workers.run(open_blob, [Blob(job.admitted, data, job.default_tier)])
        if isinstance(opened, Released):
            self._recent.keep(record.path, record.digest, opened)
        return opened

    def _stored(self, record: FileRecord) -> Released | None:
        if not self.file.exists():  # reading a file starts no index
            return None
        with closing(self.reader()) as reader:
            packed = reader.parsed_file(record.path, record.digest)
        return unpack(packed) if packed else None

    def _sweep_conditions(self) -> object:
        return self.perimeter, *map(file_stamp, self._head_files)

    def _current_rules(self) -> _Rules:
        stamp = settings_stamp(self.root)
        if self._rules is None or self._rules.settings_stamp != stamp:
            if not os.path.isdir(self.root):
                raise BadInputError(f"{self.root} is not a folder; name one with --root")
            settings = load_settings(self.root)
            self._rules = _Rules(stamp, settings, Perimeter(self.root, settings))
        return self._rules


def _too_large(skipped: Iterable[Skipped]) -> dict[str, Skipped]:
    return {each.path: each for each in skipped if each.cause is SkipCause.TOO_LARGE}
