"""What admission decides, and how an admitted file is read. Workers import this, so it stays light."""

import errno
import json
import os
import stat
from pathlib import Path
from typing import NamedTuple

from ...vaults.index.skip_causes import SkipCause
from ...vaults.limits import MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, MAX_SOURCE_BYTES
from ...vaults.tiers import Tier
from ..parsing.languages import PACKED_ENDINGS, outlined_as

_SHORT_REASONS = {SkipCause.TOO_LARGE: "too large", SkipCause.MINIFIED: "minified", SkipCause.LINK: "a link"}
_MOSTLY_DATA = (None, "html", "json", "sql", "toml", "yaml")


class Admitted(NamedTuple):
    """A file that may be read."""

    path: str
    rule_tier: Tier | None
    """The strictest tier whose glob matches, if any does."""
    size: int
    stamp: str
    """Changes when the file does, even if its size and modification time were put back."""
    changed_ns: int
    links: int = 1
    """How many hard links it has."""
    language: str | None = None
    """The one that the settings give it, if any."""
    may_give_orders: bool = False
    """Whether the user's settings exempt it from the `injection` flag."""

    @property
    def rules(self) -> str:
        """All that the settings say of how it is read. What was read under other rules must be read again."""
        return f"{self.rule_tier}:{self.language}:{self.may_give_orders}"


class Skipped(NamedTuple):
    """A path that stays out. One that ends in a slash stands for a whole folder."""

    path: str
    cause: SkipCause
    details: tuple[str, ...] = ()
    """What fills the gaps in the cause's wording."""

    @property
    def reason(self) -> str:
        """The cause and its details, in words."""
        return self.cause.format(*self.details)

    @property
    def short_reason(self) -> str:
        """The reason without one file's size or link target, for counting like files together."""
        return _SHORT_REASONS.get(self.cause, self.reason)

    def stored(self) -> str:
        """The cause and its details as the index stores them."""
        return json.dumps([self.cause.name, *self.details])

    @classmethod
    def from_stored(cls, path: str, stored: str) -> "Skipped":
        """The reverse of `stored`."""
        name, *details = json.loads(stored)
        return cls(path, SkipCause[name], tuple(details))

    @classmethod
    def from_error(cls, path: str, error: OSError) -> "Skipped":
        """A path that the system would not let us read."""
        return cls(path, SkipCause.CANNOT_READ, (str(error.strerror),))


def size_limit(path: str) -> int:
    """The most bytes that a file with this name may have."""
    if path.lower().endswith(PACKED_ENDINGS):
        return MAX_DOCUMENT_BYTES
    return MAX_SOURCE_BYTES if is_source(path) else MAX_FILE_BYTES


def is_source(path: str) -> bool:
    """Whether the name is that of a program's source, in a language that we know."""
    return outlined_as(path, "") not in _MOSTLY_DATA


def read_admitted(root: Path, admitted: Admitted) -> bytes:
    """The file's bytes. Raises OSError if, since admission, it went, grew too large or became a link or a pipe."""
    limit = size_limit(admitted.path)
    descriptor = _open_without_links(root, admitted.path)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file", admitted.path)
        with open(descriptor, "rb", closefd=False) as file:
            data = file.read(min(status.st_size, limit) + 1)
            if len(data) > status.st_size:
                data += file.read(limit + 1 - len(data))
    finally:
        os.close(descriptor)
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"over {limit:,} bytes", admitted.path)
    return data


def _open_without_links(root: Path, path: str) -> int:
    """Goes down one folder at a time, since O_NOFOLLOW guards only a path's last name."""
    if os.name == "nt":
        if (root / path).resolve() != root.resolve() / path:
            raise OSError(errno.ELOOP, "a link", path)
        return os.open(root / path, os.O_RDONLY | os.O_BINARY)
    *folders, name = path.split("/")
    parent = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            above, parent = parent, os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            os.close(above)
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    finally:
        os.close(parent)
