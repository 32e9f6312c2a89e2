"""Keeps a sealed file out of every answer once it no longer matches its digest."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...layers.reply import located
from ...layers.retrieval.corpus import Corpus, File
from ...layers.retrieval.scope import Scope
from ...layers.seals.manifest import Breach, Seals, read_seals
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...vaults.errors import RefusedError
from ...vaults.roots import top_level
from ..context import RequestContext
from ..project import NamedVault

if TYPE_CHECKING:
    from .paths import VaultPath

_FileKey = tuple[str, str]
"""A vault's name and a path in it."""
_LONGEST_NAME = 80


class _SealedFile(NamedTuple):
    seals: Seals
    path: str
    """As the manifest has it."""


class SealGate:
    """Checks sealed files for one request. Nothing outlives it, so every digest was computed just now."""

    def __init__(self, context: RequestContext, members: list[NamedVault] | None = None) -> None:
        self.withheld: set[_FileKey] = set()
        self._first_withheld: _FileKey | None = None
        self._sealed: dict[_FileKey, _SealedFile] = {}
        seals_by_folder: dict[Path, Seals] = {}
        top = top_level(context.project.root)
        for member in members or context.project.members():
            root = member.vault.root
            # Naming a subfolder, as the root or as a vault, must not get around the seals above it.
            for folder in dict.fromkeys((top, context.project.root, root)):
                if folder is None or root.parts[: len(folder.parts)] != folder.parts:
                    continue
                if folder not in seals_by_folder:
                    seals_by_folder[folder] = read_seals(context.pool.home, folder)
                seals = seals_by_folder[folder]
                prefix = "".join(f"{name}/" for name in root.parts[len(folder.parts) :])
                for path in seals.manifest.files:
                    if path.startswith(prefix):
                        self._sealed[member.name, path.removeprefix(prefix)] = _SealedFile(seals, path)
        self._manifest_is_faulty = any(seals.fault for seals in seals_by_folder.values())

    @property
    def notes(self) -> list[str]:
        """What the asker should know of the manifest, and of the files withheld so far."""
        notes = []
        if self._manifest_is_faulty:
            notes.append("the seal manifest is not the accepted one; see `ridgeline seal --check`")
        if self._first_withheld:
            name = one_line(located(*self._first_withheld))
            if len(name) > _LONGEST_NAME:
                name = f"…{name[-_LONGEST_NAME:]}"
            if len(self.withheld) > 1:
                name += f" and {counted(len(self.withheld) - 1, 'other')}"
            notes.append(f"{name} withheld: the seal is broken; see `ridgeline seal --check`")
        return notes

    def flags(self, vault: str, path: str) -> list[str]:
        """The flag `sealed`, if the file is. It holds only if the file then passes `withholds` or `require_intact`."""
        sealed = self._sealed.get((vault, path))
        return ["sealed"] if sealed and not sealed.seals.fault else []

    def withholds(self, files: Iterable[File]) -> bool:
        """Whether any of `files` is broken. Every broken one is then in `withheld`: answer again without those."""
        keys = sorted(self._sealed.keys() & {(file.source.name, file.path) for file in files})
        if broken := next(filter(self._breach, keys), None):
            self._first_withheld = self._first_withheld or broken
            self.withheld |= {broken, *filter(self._breach, self._sealed)}
        return broken is not None

    def narrowed(self, scope: Scope, corpus: Corpus) -> Scope:
        """`scope` without the broken files, for an answer that may draw on any file."""
        if self._sealed:
            shown = scope.files(corpus)
            self.withholds(file for file in corpus.files if shown[file.number])
        return replace(scope, without={*scope.without, *self.withheld})

    def require_intact(self, place: "VaultPath") -> list[str]:
        """Raises RefusedError if the file's seal is broken, and otherwise returns its flags."""
        if breach := self._breach((place.member.name, place.path)):
            raise RefusedError(f"withheld: {breach}")
        return self.flags(place.member.name, place.path)

    def _breach(self, key: _FileKey) -> Breach | None:
        sealed = self._sealed.get(key)
        return sealed.seals.breach_of(sealed.path) if sealed else None
