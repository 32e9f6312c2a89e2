"""Keeps a sealed file out of every answer once it no longer matches its digest."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..layers.reply import located
from ..layers.retrieval.corpus import Corpus, File
from ..layers.retrieval.scope import Scope
from ..layers.seals.manifest import Breach, Seals, read_seals
from ..layers.text.escapes import one_line
from ..layers.text.phrases import counted
from ..vaults.errors import RefusedError
from ..vaults.roots import top_level
from .context import RequestContext
from .paths import VaultPath

_Key = tuple[str, str]
_LONGEST_NAME = 80


class SealGate:
    """For one request: nothing is remembered, so each digest that it vouches for was computed just now."""

    def __init__(self, context: RequestContext) -> None:
        self.withheld: set[_Key] = set()
        self._named: _Key | None = None
        self._sealed: dict[_Key, tuple[Seals, str]] = {}
        found: dict[Path, Seals] = {}
        top = top_level(context.project.root)
        for member in context.project.members():
            root = member.vault.root
            # Naming a subfolder, as the root or as a vault, must not get around the seals above it.
            for folder in filter(None, dict.fromkeys((top, context.project.root, root))):
                if root.is_relative_to(folder):
                    seals = found[folder] = found.get(folder) or read_seals(context.pool.home, folder)
                    way = "".join(f"{name}/" for name in root.parts[len(folder.parts) :])
                    inside = (path for path in seals.manifest.files if path.startswith(way))
                    self._sealed |= {(member.name, path.removeprefix(way)): (seals, path) for path in inside}
        self._faulty = any(seals.fault for seals in found.values())

    @property
    def notes(self) -> list[str]:
        notes = ["the seal manifest is not the accepted one; see `ridgeline seal --check`"] * self._faulty
        if self._named:
            name = one_line(located(*self._named))
            name = name if len(name) <= _LONGEST_NAME else f"…{name[-_LONGEST_NAME:]}"
            more = f" and {counted(len(self.withheld) - 1, 'other')}" * (len(self.withheld) > 1)
            notes.append(f"{name}{more} withheld: the seal is broken; see `ridgeline seal --check`")
        return notes

    def flags(self, vault: str, path: str) -> list[str]:
        """True only of a file that then gets past `withholds` or `require_intact`."""
        sealed = self._sealed.get((vault, path))
        return ["sealed"] if sealed and not sealed[0].fault else []

    def withholds(self, files: Iterable[File]) -> bool:
        """Whether any of `files` is broken. Every broken one is then in `withheld`: answer again without those."""
        keys = sorted(key for file in files if (key := (file.source.name, file.path)) in self._sealed)
        if broken := next(filter(self._breach, keys), None):
            self._named = self._named or broken
            self.withheld |= {broken, *filter(self._breach, self._sealed)}
        return broken is not None

    def narrowed(self, scope: Scope, corpus: Corpus) -> Scope:
        """`scope` without the broken files, for an answer that may draw on any file."""
        if self._sealed:
            shown = scope.files(corpus)
            self.withholds(file for file in corpus.files if shown[file.number])
        return replace(scope, without={*scope.without, *self.withheld})

    def require_intact(self, place: VaultPath) -> list[str]:
        """The file's flags. Raises RefusedError if its seal is broken."""
        if breach := self._breach((place.member.name, place.path)):
            raise RefusedError(f"withheld: {breach}")
        return self.flags(place.member.name, place.path)

    def _breach(self, key: _Key) -> Breach | None:
        sealed = self._sealed.get(key)
        return sealed[0].breach_of(sealed[1]) if sealed else None
