"""Holds commits to the tiers. A message may tell what a file says, so a commit is as private as its strictest file.

A file counts under the name that it had then, and under every name that it has had since. Where a clone lacks what a
commit changed, it may have changed any file. Where it is not known yet where the files went, the commit is not shown.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from pathlib import PurePosixPath

from ...vaults.git import Git, GitError
from ...vaults.limits import MAX_DOCUMENT_BYTES
from ...vaults.roots import checkout_of
from ...vaults.settings import SETTINGS_NAME, folder_settings, load_settings
from ...vaults.tiers import Tier, holds_secrets, is_shown
from ..git.repositories import Repository
from ..indexing.visible_files import VisibleFiles
from ..parsing.languages import is_code_by_name
from ..perimeter.admission import Perimeter, tier_under
from ..perimeter.admitted import Skipped
from .commits import Commit
from .moves import NOTE, LooseMoves, Moves

_MOST_PATHS = 100
"""How many of a commit's files are named."""
_MOVES_SECONDS = 10
_PART_OF_A_PATH = re.compile(r"\w[./]\w")


def path_words(text: str) -> list[str]:
    """The words that may be paths. A plain word such as `notes` names no folder for certain."""
    return [word for word in dict.fromkeys(text.split()) if _PART_OF_A_PATH.search(word)]


class CommitGate:
    """Decides, for one request, which commits may be shown and which of their files named."""

    def __init__(self, visible: VisibleFiles, *, private: bool = False, deadline: float | None = None) -> None:
        """`deadline`, on the monotonic clock, ends the search for renames."""
        self.visible = visible
        self.undecided = 0
        """How many commits were not shown since that search is unfinished, or failed."""
        self.failure: GitError | None = None
        self._private = private
        self._deadline = deadline
        self._tiers: dict[str, Tier] = {}
        self._tree_tiers: dict[tuple[str, ...], Tier] = {}
        self._moves: dict[str, Moves] = {}
        self._loose_moves: dict[str, LooseMoves] = {}

    def tier(self, commit: Commit) -> Tier:
        """The strictest tier that the commit's files have today, wherever commits have moved them.

        A file that is closed only for its name, such as `.env.example`, counts if the message names it.
        """
        paths = commit.paths + commit.unnamed
        if commit.is_cut:  # there may be thousands with the same tree
            if paths not in self._tree_tiers:
                self._tree_tiers[paths] = self._cut_tier(commit, paths)
            return self._tree_tiers[paths]
        if not paths:
            return (
                self.visible.tier_by_name(f"{commit.prefix}*") if commit.prefix else self.visible.perimeter.default_tier
            )
        return max(self._file_tiers(commit, paths), default=Tier.DO_NOT_EXTRACT)

    def shows(self, commit: Commit) -> bool:
        """Whether the commit may be shown. Not while it is unknown where its files went."""
        try:
            return self._may_show(commit)
        except GitError as error:
            self.undecided, self.failure = self.undecided + 1, error
            return False

    def visible_paths(self, commit: Commit) -> list[str]:
        """The first of the commit's files that may be named."""
        return [path for path in commit.paths[:_MOST_PATHS] if self.allows(self._followed_tier(commit, path))]

    def allows(self, tier: Tier) -> bool:
        """Whether this request may see a file of this tier."""
        return is_shown(tier, private=self._private, public=self.visible.public)

    def moves_in(self, prefix: str) -> Moves:
        """Where the files of one of the project's repositories went."""
        if prefix not in self._moves:
            self._deadline = self._deadline or time.monotonic() + _MOVES_SECONDS
            self._moves[prefix] = Moves(self.visible, prefix, self._is_private, self._deadline)
        return self._moves[prefix]

    def moved_to_private(self, prefix: str) -> list[str]:
        """The moves to where the settings make files private. When these change, so do old commits' tiers."""
        moves = self.moves_in(prefix)
        found = [" ".join(move) for each in moves.by_old_name.values() for move in each if self._is_private(move.new)]
        return sorted([*found, *moves.last_tiers])

    def _may_show(self, commit: Commit) -> bool:
        paths = commit.paths + commit.unnamed
        if not self.allows(self.tier(commit)):
            return False
        moves = self.moves_in(commit.prefix)
        if moves.unsought or commit.sha in moves.pending or (moves.pending and not all(map(self._exists, paths))):
            self.undecided += 1
            return False
        if not all(self._is_still_open(commit, path) for path in paths):
            return False
        if not commit.is_cut and not all(map(self.allows, self._tiers_then(commit) + self._last_tiers(commit))):
            return False
        return self._private or not self._names_private(commit)

    def _cut_tier(self, commit: Commit, tree: tuple[str, ...]) -> Tier:
        """It may have changed any file of the tree, or deleted one that the settings name."""
        tier = max(self._file_tiers(commit, tree), default=Tier.DO_NOT_EXTRACT)
        if tier is Tier.DO_NOT_EXTRACT:
            return tier
        settings = load_settings(self.visible.root / commit.prefix)
        rules = [settings.tiers, *settings.outer_tiers.values()]
        inner = (self.visible.root / path for path in tree if path.endswith(f"/{SETTINGS_NAME}"))
        rules += [folder_settings(file.parent).tiers for file in inner]
        if any(each.do_not_extract or each.private_sensitive for each in rules):
            return max(tier, Tier.PRIVATE_SENSITIVE)
        return tier

    def _file_tiers(self, commit: Commit, paths: Iterable[str]) -> list[Tier]:
        tiers = []
        for path in paths:
            if not holds_secrets(path) or path.rpartition("/")[2] in commit.message:
                tiers.append(self._followed_tier(commit, path))
            elif (by_rule := self._rule_tier(path)) is not None:
                tiers.append(by_rule)
        return tiers

    def _followed_tier(self, commit: Commit, path: str) -> Tier:
        last_tiers = self.moves_in(commit.prefix).last_tiers
        if path not in self.moves_in(commit.prefix).by_old_name and path not in last_tiers:
            return self._tier_of(path)

        def strictest(names: set[str]) -> Tier:
            later = (self._tier_of(name) for name in names if not holds_secrets(name) or self._is_private(name))
            declared = (last_tiers[name] for name in names if name in last_tiers and not self._exists(name))
            return max((self._tier_of(path), *later, *declared))

        if strictest(self._later_names(commit, path, exactly=False)) == self._tier_of(path):
            return self._tier_of(path)
        return strictest(self._later_names(commit, path, exactly=True))

    def _later_names(self, commit: Commit, path: str, *, exactly: bool) -> set[str]:
        """A file's names from this commit on. `exactly` asks git whether a name was by then another file's."""
        moves, names, unfollowed = self.moves_in(commit.prefix), {path}, [path]
        while unfollowed:
            for move in moves.by_old_name.get(unfollowed.pop(), ()):
                if move.new not in names and not (
                    exactly and self._exists(move.old) and moves.came_after(commit.sha, move)
                ):
                    names.add(move.new)
                    unfollowed.append(move.new)
        return names

    def _is_still_open(self, commit: Commit, path: str) -> bool:
        """Whether a file has not gone to a private place without a commit that says so."""
        for name in self._later_names(commit, path, exactly=False):
            if not self._exists(name):
                if commit.prefix not in self._loose_moves:
                    repository = Repository(self.visible.root / commit.prefix, commit.prefix)
                    self._loose_moves[commit.prefix] = LooseMoves(repository, self._is_private)
                is_traced = name in self.moves_in(commit.prefix).by_old_name
                places = [new for new in self._loose_moves[commit.prefix].of(name, is_traced) if not holds_secrets(new)]
                if any(
                    self._tier_of(new) > self._tier_of(name) and not self.allows(self._tier_of(new)) for new in places
                ):
                    return False
        return True

    def _tiers_then(self, commit: Commit) -> list[Tier]:
        """The tiers that the commit's notes gave themselves just before and after it.

        A partial clone may lack both versions. The note then counts as private, unless it is still there to ask.
        """
        paths = filterfalse(holds_secrets, commit.paths + commit.unnamed)
        notes = list(filter(NOTE.search, paths))
        names = [f"{commit.sha}{up}:./{path.removeprefix(commit.prefix)}" for path in notes for up in ("^", "")]
        versions: list[bytes | None] = [None] * len(names)
        with suppress(GitError):
            versions = Git(self.visible.root / commit.prefix).blobs(names)
        tiers = []
        for path, *pair in zip(notes, versions[::2], versions[1::2], strict=True):
            files, inside = self._judged_by(path)
            tiers += [
                files.past_tier(inside, data) for data in pair if data is not None and len(data) <= MAX_DOCUMENT_BYTES
            ]
            if pair == [None, None] and not any(map(self._exists, self._later_names(commit, path, exactly=False))):
                tiers.append(Tier.PRIVATE_SENSITIVE)
        return tiers

    def _last_tiers(self, commit: Commit) -> list[Tier]:
        """The tiers that the commit's files had by settings that have since gone with them."""
        moves, below = self.moves_in(commit.prefix), defaultdict[str, list[str]](list)
        for path in filterfalse(self._exists, commit.paths + commit.unnamed):
            for folder in PurePosixPath(path).parents:
                file = str(folder / SETTINGS_NAME)
                for revision in () if self._exists(file) else ("HEAD", *(f"{each}^" for each in moves.removers(file))):
                    below[f"{revision}:./{file.removeprefix(commit.prefix)}"].append(os.path.relpath(path, folder))
        versions = Git(self.visible.root / commit.prefix).blobs(list(below))
        pairs = zip(versions, below.values(), strict=True)
        return [tier for data, paths in pairs if data for path in paths if (tier := tier_under(data, path))]

    def _names_private(self, commit: Commit) -> bool:
        """Whether the message names a private file, even one that is gone."""
        words = path_words(commit.message)
        written = [word.strip("\"'`()[]<>,;:!?").rstrip(".") for word in words if "/" in word and "://" not in word]
        paths = filter(None, (self.visible.relative(commit.prefix + each) for each in written))
        return any(map(self._is_private, paths)) or self.visible.names_private(" ".join(words), commit.prefix or ".")

    def _tier_of(self, path: str) -> Tier:
        """A path's tier today, by the settings and by the front matter of what lies there."""
        if path not in self._tiers:
            files, inside = self._judged_by(path)
            self._tiers[path] = files.tier_by_name(inside)
            if not is_code_by_name(path) and not isinstance(admitted := files.perimeter.admit(inside), Skipped):
                self._tiers[path] = files.tier_of(admitted)
        return self._tiers[path]

    def _rule_tier(self, path: str) -> Tier | None:
        files, inside = self._judged_by(path)
        return files.rule_tier(inside)

    def _is_private(self, path: str) -> bool:
        """Whether a rule of the settings makes the path private."""
        return (self._rule_tier(path) or Tier.PUBLIC) > Tier.SEMI_PRIVATE

    def _exists(self, path: str) -> bool:
        return os.path.lexists(f"{self.visible.root}/{path}")

    def _judged_by(self, path: str) -> tuple[VisibleFiles, str]:
        """A file above the root has the tier that it would have in a project at the top of the repository."""
        if not path.startswith("../"):
            return self.visible, path
        return self._whole_checkout, self._whole_checkout.relative(f"{self.visible.root}/{path}") or path

    @cached_property
    def _whole_checkout(self) -> VisibleFiles:
        top = checkout_of(self.visible.root)
        return VisibleFiles(Perimeter(top, load_settings(top)), self.visible.workers)
