"""The projects inside and around a project that know something of its files: clones, submodules and outer folders.

They are found from the disk alone. An ordinary project has none, and pays a look at a few stamps for knowing so.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..layers.perimeter.admission import Perimeter
from ..layers.perimeter.file_list import folders_above
from ..layers.text.decoding import storable
from ..vaults.errors import RidgelineError
from ..vaults.home import SHARED_MEMORIES
from ..vaults.journal.location import find_folder, places_below
from ..vaults.roots import checkout_of, common_git_folder, file_stamp, git_folder_of, holds_home, top_level
from ..vaults.settings import load_settings, settings_stamp
from ..vaults.tiers import is_shown

_SUBMODULE = re.compile(rb'^\s*path\s*=\s*"?([^"\r\n\0]+?)"?\s*$', re.MULTILINE)
_PLAIN_LEVELS, _MOST_ENTRIES, _MOST_FOLDERS = 3, 1000, 300
_TRUSTED_SECONDS = 10
"""A clone that comes deep in the tree changes no stamp."""


class Neighbours:
    """Finds one project's neighbours, and keeps what it found while nothing says otherwise."""

    def __init__(self, home: Path, root: Path) -> None:
        self._home, self._root = home, root
        self._found: tuple[object, float, list[Path]] = None, 0, []
        self._rules: tuple[object, Perimeter] | None = None

    def folders(self, *, worktrees: bool = False) -> list[Path]:
        """The roots of those that have a journal or shared memories: the inner ones, then the outer, nearest first.

        A worktree whose main checkout is among them has the same memories, so it comes only with `worktrees`.
        """
        root, (known, until, found) = self._root, self._found
        stamps = file_stamp(self._home / "journals"), file_stamp(root)
        if stamps != known or time.monotonic() > until:
            inner = () if holds_home(root) else {*_checkouts_in(root), *places_below(self._home, root)}
            found = list(filter(self._is_no_twin, [*sorted(inner), *filter(self.has_memories, root.parents)]))
            self._found = stamps, time.monotonic() + _TRUSTED_SECONDS, found
        found = [each for each in found if self.has_memories(each) and self.is_open(each)]
        records = {each: git_folder_of(checkout_of(each)) for each in found}
        mains = set(filter(None, records.values()))
        return [each for each in found if worktrees or common_git_folder(each) not in mains - {records[each]}]

    def holds_checkouts(self) -> bool:
        """Whether there is a clone or a submodule inside, with memories or without."""
        return not holds_home(self._root) and any(_checkouts_in(self._root))

    def has_memories(self, folder: Path) -> bool:
        """Whether a folder has a journal or shared memories."""
        with suppress(RidgelineError, OSError):  # whoever reads the memories meets the same error
            return os.path.isdir(folder / SHARED_MEMORIES) or bool(
                os.path.isdir(folder) and find_folder(self._home, folder)
            )
        return True

    def is_open(self, folder: Path) -> bool:
        """Whether a folder is neither left out of the project nor private, and is reached through no link."""
        if not folder.is_relative_to(self._root) or folder == self._root:
            return True
        stamp, path = settings_stamp(self._root), f"{folder.relative_to(self._root).as_posix()}/*"
        if self._rules is None or self._rules[0] != stamp:
            self._rules = stamp, Perimeter(self._root, load_settings(self._root))
        perimeter = self._rules[1]
        is_in = path == storable(path) and all(map(perimeter.may_enter, folders_above(path)))
        return is_in and is_shown(perimeter.tier_by_name(path))

    def _is_no_twin(self, folder: Path) -> bool:
        """Another worktree of the project's own repository knows nothing more."""
        own = common_git_folder(self._root)
        return own is None or own != common_git_folder(folder) or top_level(folder) == top_level(self._root)


def _checkouts_in(root: Path) -> Iterator[Path]:
    """The submodules, the clones right inside a repository, and those a few levels down a plain folder."""
    pending = [(str(root), 1 if top_level(root) else _PLAIN_LEVELS)]  # as text: making paths would cost the most
    for folder, levels in islice(pending, _MOST_FOLDERS):
        inner: list[str] = []
        with suppress(OSError), os.scandir(folder) as entries:
            inner += (each.path for each in islice(entries, _MOST_ENTRIES) if each.is_dir(follow_symlinks=False))
            if os.path.isfile(listed := f"{folder}/.gitmodules"):
                names = map(os.fsdecode, _SUBMODULE.findall(Path(listed).read_bytes()))
                inner += (str(Path(folder, name)) for name in names if name[0] != "/" and ".." not in name.split("/"))
        for each in sorted(set(inner) - {folder}):
            if os.access(f"{each}/.git", os.F_OK) and git_folder_of(Path(each)):
                yield Path(each)
                pending.append((each, 1))
            elif levels > 1 and (name := os.path.basename(each))[0] != "." and name != "node_modules":
                pending.append((each, levels - 1))
