"""A project's files as one request may see them. A hidden path looks the same whether or not it exists."""

import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import apsw

from ...vaults.database import DAMAGE_ERRORS
from ...vaults.index.location import index_file
from ...vaults.index.reader import IndexReader
from ...vaults.index.skip_causes import SkipCause
from ...vaults.tiers import Tier, is_shown, note_tier, strictest_shown
from ..git.worktree import is_work
from ..parsing.languages import PACKED_ENDINGS, is_code_by_name
from ..parsing.markup import read_front_matter
from ..parsing.notebook import notebook_front_matter
from ..parsing.outline import Document
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Admitted, Skipped, read_admitted
from ..perimeter.release import Released
from ..text.decoding import decode
from .extract import LARGE_FILE_BYTES, Blob, Job, open_pdf_front_matter
from .workers import Opened, ParseCache, Workers

_PATH_LIKE = re.compile(r"[^\0\s'\"`:;,=()<>\[\]{}|]+")
_MOST_PATHS_TRIED = 2000
_TIERS: dict[int | None, Tier] = {int(tier): tier for tier in Tier}


class FileView(NamedTuple):
    """What a request may know of one path."""

    state: Literal["hidden", "missing", "opaque", "text"]
    """`opaque` is a folder, or a file that is not read as text."""
    document: Document | None = None


class VisibleFiles:
    """Reads a project's files under the tiers, for handoffs, receipts and memories.

    It serves one request, and reads each file once.
    """

    def __init__(
        self,
        perimeter: Perimeter,
        workers: Workers,
        *,
        public: bool = False,
        parsed: ParseCache | None = None,
        home: Path | None = None,
    ) -> None:
        self.home = home
        """The state folder, where what is slow to learn of these files may be kept. Without one, nothing is."""
        self.root = perimeter.root
        self.perimeter = perimeter
        self.workers = workers
        self._parse_cache = parsed or ParseCache()
        self.public = public
        self.ceiling = strictest_shown(public=public)
        self._views: dict[str, FileView] = {}

    def shows(self, tier: Tier) -> bool:
        """Whether this request may see a file of this tier."""
        return is_shown(tier, public=self.public)

    def relative(self, written: str) -> str | None:
        """A path as someone wrote it, made relative to the root. None if it leaves the root."""
        if "\0" in written or written.startswith("~/"):
            return None
        path = Path(os.path.normpath(self.root / written))
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def tier_by_name(self, path: str) -> Tier:
        """The tier of a file or folder as far as its path tells. Front matter is not read."""
        if self.perimeter.has_secret_name(path):
            return Tier.DO_NOT_EXTRACT
        tier = self.rule_tier(path)
        return self.perimeter.default_tier if tier is None else tier

    def rule_tier(self, path: str) -> Tier | None:
        """The strictest tier that the settings give this path, taken as a file or as a folder."""
        tiers = map(self.perimeter.rule_tier, (path, f"{path}/"))
        return max((tier for tier in tiers if tier is not None), default=None)

    def is_closed(self, file: Path) -> bool:
        """Whether this file's name makes it DO_NOT_EXTRACT, so that it must never be opened."""
        path = self.relative(str(file))
        return path is not None and self.tier_by_name(path) is Tier.DO_NOT_EXTRACT

    def view(self, path: str) -> FileView:
        """What may be known of the file at `path`."""
        self.prepare([path])
        return self._views[path]

    def prepare(self, paths: Iterable[str]) -> None:
        """Reads several files ahead of `view`, at about the cost of one."""
        unread = [path for path in dict.fromkeys(paths) if path not in self._views]
        self._views |= {path: FileView("hidden") for path in unread}
        allowed = [path for path in unread if self._may_read(path)]
        verdicts = dict(zip(allowed, self.perimeter.examine(allowed), strict=True))
        blobs = {}
        for path, verdict in verdicts.items():
            with suppress(OSError):
                if isinstance(verdict, Admitted):
                    blobs[path] = Blob(verdict, read_admitted(self.root, verdict), self.perimeter.default_tier)
        opened = dict(zip(blobs, self.open(list(blobs.values())), strict=True))
        for path, verdict in verdicts.items():
            self._views[path] = self._view_of(path, opened.get(path, verdict))

    def forget_views(self) -> None:
        """Lets go of the files that were read, in a request that reads very many."""
        self._views = {}

    def open(self, blobs: list[Blob]) -> list[Opened]:
        """Parses files' bytes in the workers, or takes the result from the cache."""
        return self._parse_cache.open(self.workers, blobs)

    def is_private(self, path: str) -> bool:
        """Whether a file's name or front matter hides it."""
        if not self.shows(self.tier_by_name(path)):
            return True
        admitted = self.perimeter.admit(path)
        return isinstance(admitted, Admitted) and not self.shows(self.tier_of(admitted))

    def tier_of(self, admitted: Admitted) -> Tier:
        """A file's tier by its path and its front matter, or the strictest if it cannot be read."""
        job = Job(self.root, admitted, self.perimeter.default_tier)
        if is_code_by_name(admitted.path):
            return note_tier(admitted.rule_tier, job.default_tier, {})
        if (indexed := self._indexed_tier(admitted, job.stamp)) is not None:
            return indexed
        try:
            data = read_admitted(self.root, admitted)
        except OSError:
            return Tier.DO_NOT_EXTRACT
        return self.declared_tier(admitted.path, data, admitted.rule_tier, job.default_tier)

    def past_version(self, path: str, data: bytes) -> Blob:
        """Bytes that git has of a file, under today's rules for its path."""
        admitted = self.perimeter.past_version(path, len(data), self.rule_tier(path))
        return Blob(admitted, data, self.perimeter.default_tier)

    def past_tier(self, path: str, data: bytes) -> Tier:
        """The tier of such a version of a note."""
        blob = self.past_version(path, data)
        if (indexed := self._indexed_tier(blob.admitted, blob.digest)) is not None:
            return indexed
        return self.declared_tier(path, data, blob.admitted.rule_tier, blob.default_tier)

    def declared_tier(self, path: str, data: bytes, by_rule: Tier | None, default: Tier) -> Tier:
        """The tier that a note's front matter gives it under a rule, or the strictest if that cannot be read."""
        fields = self._front_matter(path.lower(), data)
        return Tier.DO_NOT_EXTRACT if fields is None else note_tier(by_rule, default, fields)

    def names_private(self, text: str, folder: str = ".") -> bool:
        """Whether `text`, written in `folder`, names a private file or folder that exists."""
        for word in list(dict.fromkeys(_PATH_LIKE.findall(text)))[:_MOST_PATHS_TRIED]:
            for base in dict.fromkeys((folder, ".")):
                file = self.root / base / word.partition("#")[0].rstrip(".!?")
                path = self.relative(os.path.realpath(file)) if os.path.lexists(file) else None
                if path not in (None, ".") and self._is_private_path(path):
                    return True
        return False

    def _indexed_tier(self, admitted: Admitted, version: str | bytes) -> Tier | None:
        """What the index knows of a file that is slow to read, if it has this version of it."""
        is_slow = admitted.size >= LARGE_FILE_BYTES or admitted.path.lower().endswith(PACKED_ENDINGS)
        if is_slow and self.home:
            with suppress(apsw.Error, *DAMAGE_ERRORS), closing(IndexReader(index_file(self.home, self.root))) as reader:
                return _TIERS.get(reader.tier_of(admitted.path, version))
        return None

    def _front_matter(self, path: str, data: bytes) -> dict[str, str] | None:
        """A note's fields. None if it may have a tier that cannot be read."""
        if path.endswith(".pdf"):
            return self.workers.run(open_pdf_front_matter, [data])[0]
        text = decode(data) or ""
        try:
            return notebook_front_matter(text) if path.endswith(".ipynb") else read_front_matter(text).fields
        except ValueError:  # a broken notebook, as in the middle of a merge
            return None if "tier" in text.lower() else {}

    def _is_private_path(self, path: str) -> bool:
        if os.path.isdir(self.root / path):
            return self.tier_by_name(f"{path}/*") > max(self.ceiling, self.perimeter.default_tier)
        return self.is_private(path)

    def _may_read(self, path: str) -> bool:
        reserved = ".git" in path.lower().split("/") or not is_work(self.root, path)
        return not reserved and self.shows(self.tier_by_name(path))

    def _view_of(self, path: str, opened: Released | Admitted | Skipped | None) -> FileView:
        if isinstance(opened, Released):
            return FileView("text", opened.document) if self.shows(opened.tier) else FileView("hidden")
        if isinstance(opened, Skipped) and opened.cause is SkipCause.MISSING:
            return FileView("missing")
        if isinstance(opened, Skipped) and opened.cause.is_not_text:
            return FileView("opaque" if os.path.lexists(self.root / path) else "missing")
        return FileView("hidden")
