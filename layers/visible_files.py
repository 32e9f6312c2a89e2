"""What a handoff may know of a project's files. A hidden path looks the same whether or not it exists."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from .indexing.blob_task import Blob
from .indexing.parse_cache import Opened, ParseCache
from .indexing.workers import Workers
from .parsing.documents import Document
from .parsing.front_matter import read_front_matter
from .perimeter.admission import MISSING, Perimeter
from .perimeter.admitted import Admitted, Skipped, read_admitted
from .perimeter.release import Released
from .text.decoding import decode
from .tiers import Tier, holds_secrets, note_tier
from .worktree import is_work

_NOT_TEXT = ("a binary format", "binary", "too large", "minified", "a folder")
_PATH_LIKE = re.compile(r"[^\0\s'\"`:;,=()<>\[\]{}|]+")
_MOST_PATHS_TRIED = 2000


class FileView(NamedTuple):
    state: Literal["hidden", "missing", "opaque", "text"]
    """`opaque` is a folder, or a file that is not read as text."""
    document: Document | None = None


class VisibleFiles:
    """Serves one request: each file is read once."""

    def __init__(
        self, perimeter: Perimeter, workers: Workers, *, public: bool = False, parsed: ParseCache | None = None
    ) -> None:
        self.root = perimeter.root
        self.perimeter = perimeter
        self.workers = workers
        self._parsed = parsed or ParseCache()
        self.ceiling = Tier.PUBLIC if public else Tier.SEMI_PRIVATE
        self._seen: dict[str, FileView] = {}

    def relative(self, written: str) -> str | None:
        """None for a path that leaves the root."""
        if "\0" in written or written.startswith("~/"):
            return None
        path = Path(os.path.normpath(self.root / written))
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def tier_by_name(self, path: str) -> Tier:
        if holds_secrets(f"{self.root.name}/{path}"):
            return Tier.DO_NOT_EXTRACT
        tier = self.rule_tier(path)
        return self.perimeter.default_tier if tier is None else tier

    def rule_tier(self, path: str) -> Tier | None:
        tiers = map(self.perimeter.rule_tier, (path, f"{path}/"))
        return max((tier for tier in tiers if tier is not None), default=None)

    def is_closed(self, file: Path) -> bool:
        path = self.relative(str(file))
        return path is not None and self.tier_by_name(path) is Tier.DO_NOT_EXTRACT

    def look(self, path: str) -> FileView:
        self.prepare([path])
        return self._seen[path]

    def prepare(self, paths: Iterable[str]) -> None:
        """Reads several files at the cost of one."""
        new = [path for path in dict.fromkeys(paths) if path not in self._seen]
        self._seen |= {path: FileView("hidden") for path in new}
        allowed = [path for path in new if self._allows(path)]
        verdicts = dict(zip(allowed, self.perimeter.examine(allowed), strict=True))
        blobs = {}
        for path, verdict in verdicts.items():
            with suppress(OSError):
                if isinstance(verdict, Admitted):
                    blobs[path] = Blob(verdict, read_admitted(self.root, verdict), self.perimeter.default_tier)
        opened = dict(zip(blobs, self.open(list(blobs.values())), strict=True))
        for path, verdict in verdicts.items():
            self._seen[path] = self._judge(path, opened.get(path, verdict))

    def open(self, blobs: list[Blob]) -> list[Opened]:
        return self._parsed.open(self.workers, blobs) if blobs else []

    def _is_private(self, path: str) -> bool:
        """By its name or its front matter. Nothing is parsed, so this is cheap."""
        if self.tier_by_name(path) > self.ceiling:
            return True
        admitted = self.perimeter.admit(path)
        if isinstance(admitted, Skipped):
            return False
        try:
            fields = read_front_matter(decode(read_admitted(self.root, admitted)) or "").fields
        except OSError:
            return True
        return note_tier(admitted.rule_tier, self.perimeter.default_tier, fields) > self.ceiling

    def names_private(self, text: str, folder: str = ".") -> bool:
        """Whether `text`, written in `folder`, names a private file or folder that exists."""
        for word in list(dict.fromkeys(_PATH_LIKE.findall(text)))[:_MOST_PATHS_TRIED]:
            for base in dict.fromkeys((folder, ".")):
                file = self.root / base / word.partition("#")[0].rstrip(".!?")
                path = self.relative(os.path.realpath(file)) if os.path.lexists(file) else None
                if path not in (None, ".") and self._holds_private(path):
                    return True
        return False

    def _holds_private(self, path: str) -> bool:
        if os.path.isdir(self.root / path):
            return self.tier_by_name(f"{path}/*") > max(self.ceiling, self.perimeter.default_tier)
        return self._is_private(path)

    def _allows(self, path: str) -> bool:
        reserved = ".git" in path.lower().split("/") or not is_work(self.root, path)
        return not reserved and self.tier_by_name(path) <= self.ceiling

    def _judge(self, path: str, opened: Released | Admitted | Skipped | None) -> FileView:
        if isinstance(opened, Released):
            return FileView("text", opened.document) if opened.tier <= self.ceiling else FileView("hidden")
        if isinstance(opened, Skipped) and opened.reason == MISSING:
            return FileView("missing")
        if isinstance(opened, Skipped) and opened.reason.startswith(_NOT_TEXT):
            return FileView("opaque" if os.path.lexists(self.root / path) else "missing")
        return FileView("hidden")
