"""Finds the vault and the file that a written path means."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..layers.answers.definitions import MOST_CHOICES, count_shared_names
from ..layers.perimeter.admission import MISSING
from ..layers.perimeter.admitted import Skipped
from ..layers.perimeter.release import Released
from ..layers.reply import located
from ..layers.tiers import strictest_shown
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from .context import RequestContext
from .project import MEMORY, NamedVault, Project


class VaultPath(NamedTuple):
    member: NamedVault
    path: str
    """Relative to the vault; empty for its root."""

    @property
    def on_disk(self) -> Path:
        return self.member.vault.root / self.path

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.on_disk) and not os.path.islink(self.on_disk)


def resolve_path(project: Project, written: str, vault: str | None, cwd: Path | None) -> VaultPath:
    """`NAME:PATH` is in that vault. Any other path is tried from the root, the current folder, then each vault."""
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
        bases.insert(0 if written.split("/")[0] in (".", "..") else 1, cwd)
    spellings = [written, os.path.expanduser(written)] if "\0" not in written else []
    paths = [Path(os.path.abspath(base / spelling)) for base in bases for spelling in spellings]
    if cwd and not vault and written.strip("./"):
        paths += [Path(os.path.abspath(cwd / spelling)) for spelling in spellings[:1]]
    places = [place for path in paths if (place := _inside(members, path))]
    if not places:
        raise RefusedError(f"{written} is outside the project and its vaults; attach its folder with `vault add`")
    return next((place for place in places if os.path.lexists(place.on_disk)), places[0])


def _inside(members: list[NamedVault], path: Path) -> VaultPath | None:
    """In the innermost vault. A link above a root is followed; one inside it is left for the perimeter to refuse."""
    for spelling in (
        path,
        *(Path(os.path.realpath(above)) / path.relative_to(above) for above in [path, *path.parents][::-1]),
    ):
        if holding := [member for member in members if spelling.is_relative_to(member.vault.root)]:
            member = max(holding, key=lambda each: len(each.vault.root.parts))
            return VaultPath(member, "/".join(spelling.relative_to(member.vault.root).parts))
    return None


def released_at(place: VaultPath, private: bool) -> Released:
    """Raises unless the asker may see the file."""
    where = located(place.member.name, place.path or ".")
    if place.is_folder:
        raise BadInputError(f"{where} is a folder; fold gives a map of it")
    opened = place.member.vault.open(place.path)
    if isinstance(opened, Skipped):
        if opened.reason == MISSING:
            raise BadInputError(f"{where}: no such file in {place.member.vault.root}")
        raise RefusedError(f"{where} is not shown: {opened.reason}")
    if opened.tier > strictest_shown(private):
        raise RefusedError(f"{where} is {opened.tier.name}; a person can see it with --private, at a terminal")
    return opened


def open_or_suggest(context: RequestContext, place: VaultPath, private: bool, name: str = "") -> Released:
    """A path that is not there is often right but for its folder, so files of that name are offered.

    `name` is what was written, where that may as well have meant a symbol.
    """
    if not os.path.lexists(place.on_disk):
        if namesakes := _namesakes(context, place, private):
            raise BadInputError(f"{located(place.member.name, place.path)}: no such file; did you mean {namesakes}?")
        if name:
            raise BadInputError(f"no file or symbol has the name {name}; query finds what is only similar")
    return released_at(place, private)


def _namesakes(context: RequestContext, place: VaultPath, private: bool) -> str:
    """From the index as it stands, since a slip must not start a first one. Each is then checked on the disk."""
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
