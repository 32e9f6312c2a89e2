"""A vault: one folder with its settings and its index, and the sweep that compares the two."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...vaults.database import DAMAGE_ERRORS
from ...vaults.errors import BadInputError
from ...vaults.index.reader import IndexedState, IndexReader
from ...vaults.index.schema import StoredFile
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
from .extract import LARGE_FILE_BYTES, Blob, Job, load_parser
from .reindex import IndexChanges, Progress, Reindexer, compare_with_index, only_admitted
from .workers import ParseCache, Workers

_CACHED_CHARS = 10_000_000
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
        self.workers = workers
        self._reindexer = Reindexer(root, self.writer, self.reader, workers)
        self._opened = ParseCache(_CACHED_CHARS, self._stored)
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
                self.workers.rest()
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
        try:
            return Blob(admitted, read_admitted(self.root, admitted)[:size], perimeter.default_tier).digest == digest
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
        try:
            blob = Blob(verdict, read_admitted(self.root, verdict), perimeter.default_tier)
        except OSError as error:
            return Skipped.from_error(verdict.path, error)
        (opened,) = self._opened.open(self.workers, [blob])
        return opened or Skipped(verdict.path, SkipCause.PARSER_CRASHED)

    def start_parser(self) -> None:
        """Starts a parser process for the commonest languages here. A first save would else take ten times as long."""
        with closing(self.reader()) as reader:
            code = [facts for facts in reader.facts() if facts.kind in LANGUAGES]
        examples = {facts.kind: facts.path for facts in code}
        commonest = Counter(facts.kind for facts in code).most_common(_REHEARSED_LANGUAGES)
        self.workers.run(load_parser, [examples[kind] for kind, _ in commonest])

    def _stored(self, blob: Blob) -> Released | None:
        """The index's parsed form of this version of a large file. Reading a file starts no index."""
        if len(blob.data) < LARGE_FILE_BYTES or not self.file.exists():
            return None
        with closing(self.reader()) as reader:
            stored = reader.parsed_file(blob.admitted.path, blob.digest)
        return Released.from_stored(stored) if stored else None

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
