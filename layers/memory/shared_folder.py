"""The folder of a worktree's shared memories: reads the files that changed, writes one and removes one."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import run_git
from ...vaults.roots import file_stamp, git_folder_of, top_level
from ...vaults.state import write_atomically
from ..perimeter.safe_lines import untrusted_line
from ..text.decoding import decode
from ..worktree import current_branch, list_worktrees
from . import shared_file
from .location import SHARED_MEMORIES
from .records import Memory, Sharing

MAX_FILES = 5000
MAX_FILE_BYTES = 100_000
_CLOCK_TICK_SECONDS = 0.02
_UNTRACKED_IN_STASH = "refs/stash^3"


class SharedFiles(NamedTuple):
    """What the folder holds."""

    memories: dict[str, Memory]
    """By file name."""
    skipped: list[str]
    """A sentence for each bad file."""

    def warnings(self, most: int = 20) -> list[str]:
        """The first few of those sentences, and how many more there are."""
        more = len(self.skipped) - most
        return self.skipped[:most] + ([f"{more:,} more in {SHARED_MEMORIES} were skipped"] if more > 0 else [])


class SharedFolder:
    """`.ridgeline/memories/` in one worktree. Links are never followed, since a clone may bring any."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folder = root / SHARED_MEMORIES
        self._parsed: dict[str, tuple[object, Memory | str]] = {}

    def read(self) -> SharedFiles:
        """The memories that are there now. A file is parsed again only when it has changed."""
        if not os.path.lexists(self._folder):
            return SharedFiles({}, [])
        try:
            self._require_no_link()
            names = sorted(name for name in os.listdir(self._folder) if _is_memory_file(name))
        except (OSError, RefusedError) as error:
            return SharedFiles({}, [f"{SHARED_MEMORIES} was skipped: {getattr(error, 'strerror', error)}"])
        self._parsed = {name: self._parse(name) for name in names[:MAX_FILES]}
        found = SharedFiles({}, [])
        ids = set()
        for name, (_, result) in self._parsed.items():
            if isinstance(result, Memory) and result.id not in ids:
                found.memories[name] = result
                ids.add(result.id)
            else:
                cause = result if isinstance(result, str) else "another file has its id"
                found.skipped.append(untrusted_line(f"{SHARED_MEMORIES}/{name} was skipped: {cause}"))
        if len(names) > MAX_FILES:
            found.skipped.append(f"{SHARED_MEMORIES} has {len(names):,} files; only {MAX_FILES:,} are read")
        return found

    def path_of(self, memory_id: str) -> str:
        """The file that holds this memory, or would, from the project's root."""
        name = next((name for name in self._parsed if shared_file.id_of(name) == memory_id), f"{memory_id}.md")
        return f"{SHARED_MEMORIES}/{name}"

    def has(self, memory_id: str) -> bool:
        """Whether this memory has a file, good or bad."""
        return os.path.lexists(self.root / self.path_of(memory_id))

    def write(self, memory: Memory) -> str:
        """Writes a memory's file, and returns its path. Raises if that cannot be done."""
        self._require_no_link()
        path = self.path_of(memory.id)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.root / path, shared_file.render(memory).encode(), 0o666)
        except OSError as error:
            raise RefusedError(f"{path} cannot be written: {error.strerror}") from error
        return path

    def remove(self, memory_id: str) -> str | None:
        """Deletes a memory's file, and returns its path. None if there is none, or it cannot be deleted."""
        path = self.path_of(memory_id)
        with suppress(OSError, RefusedError):
            self._require_no_link()
            (self.root / path).unlink()
            return path
        return None

    def is_ignored(self, path: str) -> bool:
        """Whether git would leave this file out of a commit."""
        return run_git(self.root, "check-ignore", "-q", "--", path) is not None

    def checkout_state(self) -> object:
        """A value that changes with every checkout, merge and commit, and takes no run of git."""
        top = top_level(self.root)
        records = git_folder_of(top) if top else None
        return records and (file_stamp(records / "HEAD"), file_stamp(records / "index"))

    def withdrawn(self, shared_here: list[Sharing]) -> list[str]:
        """The ids of those memories, shared from this repository, whose files were deleted.

        A file is not deleted if it has yet to reach this branch from another one, another worktree or the stash.
        """
        missing = {each.id: each.thread for each in shared_here if not self.has(each.id)}
        if not missing:
            return []
        branches = {f"refs/heads/{thread}" for thread in missing.values() if thread != current_branch(self.root)}
        elsewhere: set[str] = set()
        for revision in (*branches, "refs/stash", _UNTRACKED_IN_STASH):
            elsewhere |= self._ids_listed_by("ls-tree", "-r", "--name-only", revision)
        for worktree in list_worktrees(self.root):
            elsewhere.update(filter(SharedFolder(worktree.root).has, missing))
        if elsewhere.intersection(missing):
            elsewhere -= self._ids_listed_by("log", "--format=", "--name-only", "--full-history", "HEAD")
        return [memory_id for memory_id in missing if memory_id not in elsewhere]

    def _ids_listed_by(self, *git_words: str) -> set[str]:
        listed = run_git(self.root, *git_words, "--", SHARED_MEMORIES) or b""
        return {shared_file.id_of(path.rpartition("/")[2]) for path in os.fsdecode(listed).split()}

    def _require_no_link(self) -> None:
        if self._folder.is_symlink() or self._folder.parent.is_symlink():
            raise RefusedError(f"{SHARED_MEMORIES} is behind a link, which is not followed")

    def _parse(self, name: str) -> tuple[object, Memory | str]:
        """A file's stamp, and its memory or what is wrong with it."""
        file = self._folder / name
        stamp = file_stamp(file)
        if stamp and name in self._parsed and self._parsed[name][0] == stamp:
            return self._parsed[name]
        try:
            if file.is_symlink() or not file.is_file():
                return None, "it is not a regular file"
            status = file.stat()
            if abs(time.time() - status.st_ctime) < _CLOCK_TICK_SECONDS:  # it may change again under the same stamp
                stamp = None
            if status.st_size > MAX_FILE_BYTES:
                return stamp, f"it has over {MAX_FILE_BYTES:,} bytes"
            text = decode(file.read_bytes())
            if text is None:
                return stamp, "it is not text"
            memory = shared_file.parse(name, text)
        except OSError as error:
            return None, f"it cannot be read ({error.strerror})"
        except BadInputError as error:
            return stamp, str(error)
        return stamp, memory if memory.time else memory.model_copy(update={"time": max(status.st_mtime, 0)})


def _is_memory_file(name: str) -> bool:
    """Not an editor's hidden copy, nor the folder's README."""
    return name.lower().endswith(".md") and not name.startswith(".") and name.lower() != "readme.md"
