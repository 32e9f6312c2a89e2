"""Finds the vault and the file that a written path means."""

import os
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ..project import MEMORY, Member, Project


class Place(NamedTuple):
    member: Member
    path: str
    """Relative to the vault; empty for its root."""

    @property
    def on_disk(self) -> Path:
        return self.member.vault.root / self.path

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.on_disk) and not os.path.islink(self.on_disk)


def place_of(project: Project, written: str, vault: str | None, cwd: Path | None) -> Place:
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


def _inside(members: list[Member], path: Path) -> Place | None:
    """In the innermost vault. A link above a root is followed; one inside it is left for the perimeter to refuse."""
    for spelling in (
        path,
        *(Path(os.path.realpath(above)) / path.relative_to(above) for above in [path, *path.parents][::-1]),
    ):
        if holding := [member for member in members if spelling.is_relative_to(member.vault.root)]:
            member = max(holding, key=lambda each: len(each.vault.root.parts))
            return Place(member, "/".join(spelling.relative_to(member.vault.root).parts))
    return None
