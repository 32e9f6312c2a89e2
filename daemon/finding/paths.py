"""Finds the files that a path or a glob means, in any of the ways that people and models write one."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from pydantic import Field

from ...layers.reply import located
from ...layers.request import Name, TextRequest
from ...layers.retrieval.corpus import Scope
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.home import real_path
from ..context import RequestContext
from ..project import MEMORY, NamedVault, Project

_FILE_URI = re.compile(r"file:(?://(?:localhost)?)?(?:/(?=[A-Za-z]:))?")
_GLOB_SEPARATOR = re.compile(r"\s*,\s*(?![^{]*\})|\s+(?=[*!]|\S*/)")
_WILDCARD = re.compile(r"[*?{]")


class SearchRequest(TextRequest):
    """A request that searches the index, and may be narrowed to some vaults and paths."""

    vaults: list[Name] = Field([])
    paths: list[Name] = Field([], max_length=100)
    dreams: bool = False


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
    def location(self) -> str:
        """As `read` takes it."""
        return located(self.member.name, self.path or ".")

    @property
    def exists(self) -> bool:
        """Whether anything is there, if only a link."""
        return os.path.lexists(self.on_disk)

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
    return next((place for place in places if place.exists), places[0])


def scope_of(context: RequestContext, request: SearchRequest) -> Scope:
    """The files that a request wants searched."""
    if request.vaults:
        context.project.members(request.vaults)  # raises for an unknown vault
    paths = _resolve_globs(context.project, request.paths, request.cwd)
    return Scope(request.vaults, paths, request.dreams, request.private)


def _resolve_globs(project: Project, written: Iterable[str], cwd: Path | None) -> list[str]:
    """Rewrites the globs of a filter to hold from a vault's root.

    Commas join several. One that starts with dots is from the current folder; any other may be, or from the root,
    and failing both it is the end of a path. One that starts with `!` leaves files out.
    """
    here = cwd if cwd and cwd.is_relative_to(project.root) else project.root
    globs = []
    for glob in (part for each in written for part in _globs_in(each)):
        if glob.startswith("!"):
            globs += [f"!{each}" for each in _resolve_globs(project, [glob.lstrip("!")], cwd)]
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
