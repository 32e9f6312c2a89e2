"""Knows what an answer must leave out or may lack, and says so: broken seals, skipped files, an unfinished index."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...layers.perimeter.admitted import Admitted, Skipped, is_source, read_admitted
from ...layers.reply import located
from ...layers.retrieval.corpus import Corpus, File, Scope, Source
from ...layers.seals.manifest import Breach, Seals, read_seals
from ...layers.text.decoding import decode
from ...layers.text.display import counted, one_line
from ...vaults.errors import RefusedError
from ...vaults.index.reader import FileFacts
from ...vaults.roots import top_level
from ...vaults.tiers import is_shown
from ..context import RequestContext
from ..project import IndexState, NamedVault

_MOST_NAMED = 3
_LONGEST_PATH, _LONGEST_WITHHELD = 60, 80
_LONGEST_REASON = 40
_FACTS: WeakKeyDictionary[Source, tuple[object, list[FileFacts]]] = WeakKeyDictionary()
"""For each loaded index, its state and the files that had no outline then. Finding them reads a whole table."""
_PARTIAL = "the index is partial: it is still being built; ask again shortly"

_FileKey = tuple[str, str]
"""A vault's name and a path in it."""


class _SealedFile(NamedTuple):
    seals: Seals
    path: str
    """As the manifest has it."""


class SealGate:
    """Keeps a sealed file out of one request's answer if it no longer matches. Every digest is computed anew."""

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
            name = _ending(one_line(located(*self._first_withheld)), _LONGEST_WITHHELD)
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
            self.withholds(scope.listed(corpus))
        return replace(scope, without={*scope.without, *self.withheld})

    def require_intact(self, vault: str, path: str) -> list[str]:
        """Raises RefusedError if the file's seal is broken, and otherwise returns its flags."""
        if breach := self._breach((vault, path)):
            raise RefusedError(f"withheld: {breach}")
        return self.flags(vault, path)

    def _breach(self, key: _FileKey) -> Breach | None:
        sealed = self._sealed.get(key)
        return sealed.seals.breach_of(sealed.path) if sealed else None


def state_notes(corpus: Corpus, scope: Scope, state: IndexState) -> list[str]:
    """What the asker should know about the index, led by the likeliest reason for a poor answer."""
    notes = index_notes(state)
    if not state.partial:
        if not all(source.complete for source in corpus.sources):
            return [_PARTIAL, *notes]
        if not corpus.count:
            return ["no file is indexed; status says what was skipped and why", *notes]
    if scope.paths and not replace(scope, dreams=True).files(corpus).any():
        return ["no indexed file matches --path", *notes]
    if not scope.dreams and any(source.dream and source.name in scope.vaults for source in corpus.sources):
        return ["that vault holds dreams; add --dreams", *notes]
    return notes


def index_notes(state: IndexState) -> list[str]:
    """The state of a project's indexes in words."""
    notes = [f"the vault {name} was not searched: its folder is gone" for name in state.missing_vaults]
    if state.partial:
        notes.append(_PARTIAL)
    return notes


def miss_notes(context: RequestContext, corpus: Corpus, scope: Scope, *, with_busy: bool = False) -> list[str]:
    """Names the files in scope that could hold an answer and were not searched, source code first.

    Only a query needs `with_busy`: the others have the files that keep changing indexed first.
    """
    in_paths = scope.path_filter()
    found = []
    for member, source in _members_in_scope(context, corpus, scope):
        stored = (Skipped.from_stored(each.path, each.skipped) for each in _without_outline(source) if each.skipped)
        skipped = [*member.vault.oversized.values(), *stored]
        reasons = {each.path: each.short_reason for each in skipped if each.cause.hides_text}
        if with_busy:
            busy = member.refresher.busy.held() - reasons.keys()
            shown = scope.files(corpus) if busy else ()
            busy = {path for path in busy if path in source.files and shown[source.files[path].number]}
            reasons |= dict.fromkeys(busy, "its latest changes")
        for path, reason in reasons.items():
            is_visible = is_shown(member.vault.perimeter.tier_by_name(path), private=scope.private)
            if is_visible and not path.startswith(source.shadowed) and (in_paths is None or in_paths(path)):
                found.append((not is_source(path), located(member.name, path), reason))
    if not found:
        return []
    named = [f"{_ending(path)} ({reason[:_LONGEST_REASON]})" for _, path, reason in sorted(found)[:_MOST_NAMED]]
    if len(found) > len(named):
        named.append(f"{counted(len(found) - len(named), 'other')} that status --skipped names")
    return [one_line(f"not searched: {', '.join(named)}")]


def files_by_lines(corpus: Corpus, scope: Scope) -> list[File]:
    """The files in scope that are indexed by lines alone, since parsing them failed."""
    shown = scope.files(corpus)
    files = (source.files[each.path] for source in corpus.sources for each in _without_outline(source) if each.problem)
    return [file for file in files if shown[file.number]]


def index_busy_files(context: RequestContext, could_match: Callable[[str], bool]) -> set[tuple[str, str]]:
    """Indexes the held-back files whose present text passes the test. Returns the others, each as its vault and path.

    Reading a file takes a thousandth of the time of indexing it, so only a question about it pays for that.
    """
    others = set()
    for member in context.project.members():
        refresher = member.refresher
        for admitted in member.vault.perimeter.admit_all(refresher.busy.held()):
            text = None
            if isinstance(admitted, Admitted):
                with suppress(OSError):
                    text = decode(read_admitted(member.vault.root, admitted)) or ""
            if text is None or could_match(text):
                refresher.reindex([admitted.path])
            else:
                others.add((member.name, admitted.path))
    return others


def _members_in_scope(context: RequestContext, corpus: Corpus, scope: Scope) -> Iterator[tuple[NamedVault, Source]]:
    sources = {source.name: source for source in corpus.sources}
    for member in context.project.members():
        is_wanted = member.name in (scope.vaults or sources) and (scope.dreams or not member.dream)
        if is_wanted and member.name in sources:
            yield member, sources[member.name]


def _without_outline(source: Source) -> list[FileFacts]:
    if source not in _FACTS or _FACTS[source][0] != source.state:
        _FACTS[source] = source.state, source.reader.without_outline()
    return _FACTS[source][1]


def _ending(path: str, most: int = _LONGEST_PATH) -> str:
    return path if len(path) <= most else f"…{path[-most:]}"
