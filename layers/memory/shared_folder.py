"""The folder of a worktree's shared memories: reads the files that changed, writes one and removes one."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.git import Git, GitError
from ...vaults.home import SHARED_MEMORIES
from ...vaults.roots import file_stamp, head_files
from ...vaults.state import write_atomically
from ..perimeter.safe_lines import untrusted_line
from ..text.decoding import decode
from . import shared_file
from .records import LATEST_TIME, Citation, Memory

MAX_FILES = 5000
MAX_FILE_BYTES = 100_000
_CLOCK_TICK_SECONDS = 0.02
_HISTORY_SECONDS = 5
_MARKDOWN = (".md", ".markdown", ".mdown", ".mkd", ".mdx")


class SharedFiles(NamedTuple):
    """What the folder holds."""

    memories: dict[str, Memory]
    """By their paths in the folder."""
    skipped: list[str]
    """A sentence for each bad file."""
    passed_over: tuple[str, ...] = ()
    """READMEs and hidden files, which are meant as no memories."""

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
        self._dates: tuple[object, dict[str, float]] = None, {}
        self._deleted: tuple[object, set[str]] = None, set()

    def read(self) -> SharedFiles:
        """The memories that are there now. A file is parsed again only when it has changed."""
        if not os.path.lexists(self._folder):
            self._parsed = {}
            return SharedFiles({}, [])
        try:
            self._require_no_link()
            listed = sorted(_markdown_files(self._folder))
        except (OSError, RefusedError) as error:
            return SharedFiles({}, [f"{SHARED_MEMORIES} was skipped: {getattr(error, 'strerror', error)}"])
        names = list(filter(_is_meant_as_memory, listed))
        self._parsed = {name: self._parse(name) for name in names[:MAX_FILES]}
        found = SharedFiles({}, [], tuple(name for name in listed if not _is_meant_as_memory(name)))
        ids, dates = set(), self._dates_of_undated()
        for name, (_, result) in self._parsed.items():
            if isinstance(result, Memory) and result.id not in ids:
                found.memories[name] = result.model_copy(update={"time": dates[name]}) if name in dates else result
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
        """Writes a new memory's file, and returns its path. Raises if that cannot be done."""
        path, text = self.path_of(memory.id), shared_file.render(memory)
        try:
            if shared_file.parse(path, text).text != memory.text:
                raise BadInputError("its words would change")
        except BadInputError as error:
            raise RefusedError(
                f"its file could not be read back ({error}); `remember --replaces` it in other words"
            ) from error
        self._save(path, text.encode(), 0o666)
        return path

    def cite_anew(self, memory_id: str, cites: tuple[Citation, ...], commit: str) -> str:
        """Changes the citations in a memory's file and nothing else, and returns its path."""
        path = self.path_of(memory_id)
        data, mode = (self.root / path).read_bytes(), (self.root / path).stat().st_mode & 0o777
        text = (decode(data) or "") if b"\0" in data else data.decode("utf-8", "surrogateescape")  # every byte stays
        self._save(path, shared_file.with_citations(text, cites, commit).encode("utf-8", "surrogateescape"), mode)
        return path

    def _save(self, path: str, data: bytes, mode: int) -> None:
        self._require_no_link()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.root / path, data, mode)
        except OSError as error:
            raise RefusedError(f"{path} cannot be written: {error.strerror}") from error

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
        return bool(Git(self.root, or_nothing=True).ignored([path]))

    def checkout_state(self) -> object:
        """A value that changes with every checkout, merge and commit, and takes no run of git."""
        files = head_files(self.root)
        return [file_stamp(file) for file in (*files, *(head.with_name("index") for head in files[:1]))]

    def withdrawn(self, shared_here: Iterable[str]) -> list[str]:
        """Of these memories' ids, those whose files a commit that HEAD reaches has deleted.

        A file that is merely missing may be on another branch, or stashed, or cleaned away by accident.
        """
        missing = [memory_id for memory_id in shared_here if not self.has(memory_id)]
        if (state := (missing, self.checkout_state())) != self._deleted[0]:
            self._deleted = state, set()
            with suppress(GitError):
                once = self._ids_listed_by("log", "--format=", "--full-history", "--relative") if missing else set()
                if once.intersection(missing):
                    self._deleted = state, once - self._ids_listed_by("ls-tree", "-r")
        return [memory_id for memory_id in missing if memory_id in self._deleted[1]]

    def not_checked_out(self) -> list[str]:
        """The files that git has in the folder, but that a sparse checkout leaves off the disk."""
        listed = Git(self.root, or_nothing=True).not_checked_out(SHARED_MEMORIES)
        return [path for path in listed if not os.path.lexists(self.root / path)]

    def _ids_listed_by(self, *git_words: str) -> set[str]:
        listed = Git(self.root).fields(*git_words, "--name-only", "HEAD", "--", SHARED_MEMORIES)
        return {shared_file.id_of(path.strip().removeprefix(f"{SHARED_MEMORIES}/")) for path in listed}

    def _dates_of_undated(self) -> dict[str, float]:
        """When each file without a date was first committed, which every clone agrees on, or else last saved."""
        undated = {
            name: stamp for name, (stamp, each) in self._parsed.items() if isinstance(each, Memory) and not each.time
        }
        if undated != self._dates[0]:
            added = self._first_commits() if undated else {}
            saved = {name: (file_stamp(self._folder / name) or (0, 0))[1] / 1e9 for name in undated}
            self._dates = undated, {name: max(added.get(name, saved[name]), 0) for name in undated}
        return self._dates[1]

    def _first_commits(self) -> dict[str, float]:
        """The time of the commit that added each file, through renames. A later commit never has an earlier time."""
        options = "--reverse", "--format=%at", "--name-status", "-M", "--diff-filter=AR", "--relative"
        listed = Git(self.root, or_nothing=True, seconds=_HISTORY_SECONDS).fields(
            "log", *options, "--", SHARED_MEMORIES
        )
        fields, moment, added = iter(listed), 0.0, {}
        for field in map(str.strip, fields):
            if field.isdigit():
                moment = max(min(int(field), LATEST_TIME), moment + 1e-3)
            elif field.startswith(("A", "R")):
                first = added.pop(next(fields, ""), moment) if field.startswith("R") else moment
                added[next(fields, "")] = first
        return {path.removeprefix(f"{SHARED_MEMORIES}/"): first for path, first in added.items()}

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
        return stamp, memory


def _markdown_files(folder: Path, prefix: str = "") -> Iterator[str]:
    """The paths of the Markdown files below a folder, and of the links and closed folders that may hide some."""
    with os.scandir(folder / prefix) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK | os.X_OK):
                yield from _markdown_files(folder, f"{prefix}{entry.name}/")
            elif entry.name.lower().endswith(_MARKDOWN) or os.path.isdir(entry):
                yield prefix + entry.name


def _is_meant_as_memory(name: str) -> bool:
    """Not an editor's hidden copy, nor a folder's README."""
    parts = name.lower().split("/")
    return not any(part.startswith(".") for part in parts) and parts[-1].rpartition(".")[0] != "readme"
