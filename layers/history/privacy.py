"""Holds commits to the tiers. A message may tell what a file says, so a commit is as private as its strictest file."""

import re
from contextlib import suppress

from ..parsing.front_matter import read_front_matter
from ..perimeter.admitted import Admitted, Skipped, read_admitted
from ..repositories import read_versions
from ..text.decoding import decode
from ..tiers import Tier, holds_secrets, is_shown, note_tier
from ..visible_files import VisibleFiles
from .commits import Commit

MAX_PATHS = 100
"""How many of a commit's files are named."""
_NOTE = re.compile(r"\.(?:md|markdown|mdx|rst|txt)$", re.IGNORECASE)
_PART_OF_A_PATH = re.compile(r"\w[./]\w")


def path_words(text: str) -> list[str]:
    """The words that may be paths. A plain word such as `notes` names no folder for certain."""
    return [word for word in dict.fromkeys(text.split()) if _PART_OF_A_PATH.search(word)]


class CommitGate:
    """Decides, for one request, which commits may be shown and which of their files named."""

    def __init__(self, visible: VisibleFiles, *, private: bool = False) -> None:
        self.visible = visible
        self._private = private
        self._tiers: dict[str, Tier] = {}

    def tier(self, commit: Commit) -> Tier:
        """The strictest tier that the commit's files have today.

        A file that is closed only for its name, such as `.env.example`, counts if the message names it. A first
        commit brings in the whole tree and tells of no one file, so it is as open as its most open.
        """
        tiers = []
        for path in commit.paths:
            if not holds_secrets(path) or path.rpartition("/")[2] in commit.message:
                tiers.append(self._tier_of(path))
            elif (by_rule := self.visible.rule_tier(path)) is not None:
                tiers.append(by_rule)
        if not tiers:
            return Tier.DO_NOT_EXTRACT if commit.paths else self.visible.perimeter.default_tier
        return max(tiers) if commit.parents else min(tiers)

    def shows(self, commit: Commit) -> bool:
        """Whether the commit may be shown. Its notes count as they were then too, since one may be deleted by now."""
        if not self.allows(self.tier(commit)) or not all(map(self.allows, self._tiers_then(commit))):
            return False
        return self._private or not self.visible.names_private(" ".join(path_words(commit.message)))

    def visible_paths(self, commit: Commit) -> list[str]:
        """The first of the commit's files that may be named."""
        return [path for path in commit.paths[:MAX_PATHS] if self.allows(self._tier_of(path))]

    def allows(self, tier: Tier) -> bool:
        """Whether this request may see a file of this tier."""
        return is_shown(tier, private=self._private, public=self.visible.public)

    def _tier_of(self, path: str) -> Tier:
        if path not in self._tiers:
            self._tiers[path] = self.visible.tier_by_name(path)
            if _NOTE.search(path) and not isinstance(admitted := self.visible.perimeter.admit(path), Skipped):
                with suppress(OSError):
                    self._tiers[path] = self._note_tier(admitted, read_admitted(self.visible.root, admitted))
        return self._tiers[path]

    def _note_tier(self, admitted: Admitted, data: bytes) -> Tier:
        fields = read_front_matter(decode(data) or "").fields
        return note_tier(admitted.rule_tier, self.visible.perimeter.default_tier, fields)

    def _tiers_then(self, commit: Commit) -> list[Tier]:
        """The tiers that the commit's notes gave themselves just before and after it."""
        if not commit.parents:
            return []
        notes = [path for path in commit.paths if _NOTE.search(path) and not holds_secrets(path)][:MAX_PATHS]
        wanted = [(revision, path) for path in notes for revision in (f"{commit.sha}^", commit.sha)]
        return [
            self._note_tier(Admitted(path, self.visible.rule_tier(path), 0, "", 0), data)
            for (_, path), data in zip(wanted, read_versions(self.visible.root, wanted), strict=True)
            if data is not None
        ]
