"""Finds the vault and the file that a written path means."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...layers.answers.definitions import count_shared_names
from ...layers.answers.misses import MOST_CHOICES, NoSuchFileError
from ...layers.perimeter.admitted import Skipped
from ...layers.perimeter.release import Released
from ...layers.reply import located
from ...layers.skip_causes import SkipCause
from ...layers.tiers import is_shown
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ..context import RequestContext
from ..project import MEMORY, NamedVault, Project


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
    if colon and not vault and prefix in (each.name for each in (*members, *project.attached())):
        vault, written = prefix, rest
    if vault == MEMORY or (colon and prefix == MEMORY):
        raise BadInputError(f"the vault {MEMORY} has no files; use `query`, `read {MEMORY}:ID` or `memory list`")
    bases = [member.vault.root for member in members if vault in (None, member.name)]
    if not bases:
        raise BadInputError(f"the folder of the vault {vault} is gone; `ridgeline vault list` says where it was")
    if cwd and not vault and cwd.is_relative_to(project.root):
        starts_with_dots = written.split("/")[0] in (".", "..")
        bases.insert(0 if starts_with_dots else 1, cwd)
    spellings = [written, os.path.expanduser(written)] if "\0" not in written else []
    paths = [Path(os.path.abspath(base / spelling)) for base in bases for spelling in spellings]
    if cwd and not vault and written.strip("./"):
        paths += [Path(os.path.abspath(cwd / spelling)) for spelling in spellings[:1]]
    places = [place for path in paths if (place := _innermost_place(members, path))]
    if not places:
        raise RefusedError(f"{written} is outside the project and its vaults; attach its folder with `vault add`")
    return next((place for place in places if os.path.lexists(place.on_disk)), places[0])


def _innermost_place(members: list[NamedVault], path: Path) -> VaultPath | None:
    """A path in its innermost vault. A link above a root is followed; the perimeter refuses one inside."""
    resolved = (Path(os.path.realpath(above)) / path.relative_to(above) for above in reversed([path, *path.parents]))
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
