"""Finds the files that a request names, and keeps a sealed one out of answers once it no longer matches."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ...layers.answers.names import MOST_CHOICES, NoSuchFileError, count_shared_names
from ...layers.perimeter.admitted import Skipped
from ...layers.perimeter.release import Released
from ...layers.reply import located
from ...layers.retrieval.corpus import Corpus, File, Scope
from ...layers.seals.manifest import Breach, Seals, read_seals
from ...layers.text.display import counted, one_line
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.home import real_path
from ...vaults.index.skip_causes import SkipCause
from ...vaults.roots import top_level
from ...vaults.tiers import is_shown
from ..actions import RequestContext
from ..project import MEMORY, NamedVault, Project

# Finds the files that a path or a glob means, in any of the ways that people and models write one.

_FILE_URI = re.compile(r"file:(?://(?:localhost)?)?(?:/(?=[A-Za-z]:))?")
_GLOB_SEPARATOR = re.compile(r"\s*,\s*(?![^{]*\})|\s+(?=[*!]|\S*/)")
_WILDCARD = re.compile(r"[*?{]")


class VaultPath(NamedTuple):
    """A file or folder, as a vault and a path in it."""

    member: NamedVault
    path: str
    """Relative to the vault; empty for its root."""

    @property
    def on_disk(self) -> Path:
        """Its absolute path."""
        return self.member.vault.root / self.path

    @property
    def is_folder(self) -> bool:
        """Whether it is a real folder, and not a link to one."""
        return os.path.isdir(self.on_disk) and not os.path.islink(self.on_disk)


def resolve_path(project: Project, written: str, vault: str | None, cwd: Path | None) -> VaultPath:
    """Finds the place that a written path means.

    `NAME:PATH` is in that vault. Any other path is tried from the root, the current folder, then each vault.
    """
    members = project.members([vault] if vault else ())
    prefix, colon, rest = written.partition(":")
    if colon and vault in (None, prefix) and prefix in (each.name for each in (*members, *project.attached())):
        vault, written = prefix, rest
    if vault == MEMORY or (colon and prefix == MEMORY):
        raise BadInputError(f"the vault {MEMORY} has no files; use `query`, `read {MEMORY}:ID` or `memory list`")
    bases = [member.vault.root for member in members if vault in (None, member.name)]
    if not bases:
        raise BadInputError(f"the folder of the vault {vault} is gone; `ridgeline vault list` says where it was")
    if cwd and not vault and cwd.is_relative_to(project.root):
        bases.insert(0 if _starts_with_dots(written) else 1, cwd)
    spellings = _spellings(written)
    paths = [Path(os.path.abspath(base / spelling)) for base in bases for spelling in spellings]
    if cwd and not vault and written.strip("./"):
        paths += [Path(os.path.abspath(cwd / spelling)) for spelling in spellings[:1]]
    places = [place for path in paths if (place := _innermost_place(members, path))]
    if not places:
        raise RefusedError(f"{written} is outside the project and its vaults; attach its folder with `vault add`")
    return next((place for place in places if os.path.lexists(place.on_disk)), places[0])


def complete_path(context: RequestContext, place: VaultPath, private: bool) -> VaultPath:
    """For a path that is not there, the one visible file whose path ends in it, if just one does."""
    if os.path.lexists(place.on_disk):
        return place
    with suppress(RefusedError):  # a tree that is never indexed unasked
        context.refresh()
    with context.project.searching() as searcher:
        visible = Scope([place.member.name], dreams=True, private=private).files(searcher.corpus)
        files = [] if searcher.corpus.definitions(place.path) else searcher.corpus.files  # a symbol's name comes first
        found = [file.path for file in files if file.path.endswith(f"/{place.path}") and visible[file.number]]
    return place._replace(path=found[0]) if len(found) == 1 else place


def resolve_globs(project: Project, written: Iterable[str], cwd: Path | None) -> list[str]:
    """Rewrites the globs of a filter to hold from a vault's root.

    Commas join several. One that starts with dots is from the current folder; any other may be, or from the root,
    and failing both it is the end of a path. One that starts with `!` leaves files out.
    """
    here = cwd if cwd and cwd.is_relative_to(project.root) else project.root
    globs = []
    for glob in (part for each in written for part in _globs_in(each)):
        if glob.startswith("!"):
            globs += [f"!{each}" for each in resolve_globs(project, [glob.lstrip("!")], cwd)]
            continue
        glob = _spellings(glob)[0] if _FILE_URI.match(glob) else os.path.expanduser(glob.replace("\0", "?"))
        path = Path(os.path.abspath(here / glob.replace("\\", "/")))
        place = _innermost_place(project.members(), path)
        is_there = place and os.path.lexists(os.path.dirname(_WILDCARD.split(f"{path}/")[0]))
        if place and (is_there or os.path.isabs(glob)) and ("/" in glob.rstrip("/") or _starts_with_dots(glob)):
            globs.append(f"/{place.path or '**'}")
            if _starts_with_dots(glob) or os.path.isabs(glob):
                continue
        globs.append(glob)
        top = _WILDCARD.split(glob)[0].partition("/")[0]
        roots = [here, *(member.vault.root for member in project.members())]
        if top and "/" in glob.rstrip("/") and not any(os.path.lexists(root / top) for root in roots):
            globs.append(f"**/{glob}")
    return globs


def _globs_in(written: str) -> list[str]:
    """The globs of a list, and the text itself, since a file's name may hold a comma or a space."""
    parts = [part for part in _GLOB_SEPARATOR.split(written) if part]
    return list(dict.fromkeys(parts if written.startswith("!") or not written else [written, *parts]))


def _starts_with_dots(written: str) -> bool:
    return written.replace("\\", "/").split("/")[0] in (".", "..")


def _spellings(written: str) -> list[str]:
    """The paths that a text may stand for: itself, a `file:` address, `~/`, a chat's `@`, quotes or backslashes."""
    if uri := _FILE_URI.match(written):
        found = [unquote(written[uri.end() :]), written[uri.end() :]]
    else:
        found = [
            written,
            os.path.expanduser(written.replace("\0", "?")),
            written.strip("'\"` ").removeprefix("@").replace("\\", "/"),
        ]
    return [each for each in dict.fromkeys(found) if each and "\0" not in each] or [written.replace("\0", "?")]


def _innermost_place(members: list[NamedVault], path: Path) -> VaultPath | None:
    """A path in its innermost vault. A link above a root is followed; the perimeter refuses one inside."""
    resolved = (Path(real_path(above)) / path.relative_to(above) for above in reversed([path, *path.parents]))
    for spelling in (path, *resolved):
        containing = [member for member in members if spelling.is_relative_to(member.vault.root)]
        if containing:
            member = max(containing, key=lambda each: len(each.vault.root.parts))
            return VaultPath(member, "/".join(spelling.relative_to(member.vault.root).parts))
    return None


def released_at(place: VaultPath, private: bool) -> Released:
    """Opens a file through its vault's perimeter. Raises unless the asker may see it."""
    where = located(place.member.name, place.path or ".")
    if place.is_folder:
        raise BadInputError(f"{where} is a folder; fold gives a map of it")
    opened = place.member.vault.open(place.path)
    if isinstance(opened, Skipped):
        if opened.cause is SkipCause.MISSING:
            raise _missing(place, f"{where}: no such file in {place.member.vault.root}")
        raise RefusedError(f"{where} is not shown: {opened.reason}")
    if not is_shown(opened.tier, private=private):
        raise RefusedError(f"{where} is {opened.tier.name}; a person can see it with --private, at a terminal")
    return opened


def open_or_suggest(context: RequestContext, place: VaultPath, private: bool, name: str = "") -> Released:
    """Opens a file, or raises an error that suggests what may have been meant.

    A path that is not there is often right but for its folder, so files of that name are offered.

    `name` is what was written, where that may as well have meant a symbol.
    """
    if not os.path.lexists(place.on_disk):
        if suggestions := _similar_paths(context, place, private):
            where = located(place.member.name, place.path)
            raise _missing(place, f"{where}: no such file", f"did you mean {suggestions}?")
        if name:
            raise _missing(place, f"no file or symbol has the name {name}", "query finds what is only similar")
    return released_at(place, private)


def _missing(place: VaultPath, cause: str, remedy: str = "") -> NoSuchFileError:
    return NoSuchFileError(place.member.name, place.path, cause, remedy)


def _similar_paths(context: RequestContext, place: VaultPath, private: bool) -> str:
    """Lists the visible files that have the same name as a missing one.

    From the index as it stands, since a slip must not start a first one. Each is then checked on the disk.
    """
    members = {member.name: member for member in context.project.members()}
    ending = f"/{place.on_disk.name.lower()}"
    with context.project.searching() as searcher:
        files = [file for file in searcher.corpus.files if file.alive and f"/{file.path.lower()}".endswith(ending)]
    files.sort(key=lambda file: (-count_shared_names(place.path.split("/"), file), file.stored.role, file.path))
    found = []
    for file in files[:MOST_CHOICES]:
        with suppress(RidgelineError):
            released_at(VaultPath(members[file.source.name], file.path), private)
            found.append(located(file.source.name, file.path))
    return ", ".join(found)


# Keeps a sealed file out of every answer once it no longer matches its digest.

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
