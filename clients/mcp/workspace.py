"""Decides which folder a tool call is about, from the server's arguments, the client's roots and the call's own."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from ...vaults.errors import RefusedError
from ...vaults.home import real_path
from ...vaults.roots import checkout_of, find_root, same_place_in_worktrees, top_level
from ..terminal import warn

_VARIABLE = re.compile(r"\$\{[^}]*\}")


class Workspace:
    """The folders that one client works in."""

    def __init__(self, given: str | None) -> None:
        """`given` is the value of `--root`."""
        if given and _VARIABLE.search(given) and not os.path.isdir(given):
            warn(f"the client did not expand {given}; using its roots, or else the current folder")
            given = None
        if not given:
            _leave_plugin_folder()
        self._is_pinned = bool(given)
        self._started_in = _client_folder()
        self.start = find_root(given) if given else self._started_in or find_root()
        """The project until the client names its roots."""
        self._roots: list[Path] = []
        self._folders: list[Path] = []
        """The roots as the client named them, which may lie below the top of a repository."""

    def following(self, listing: object) -> Self:
        """The workspace after the client's answer to `roots/list`. Roots that are no folders here are left out."""
        import copy  # listing the tools does not wait for it

        moved = copy.copy(self)
        match listing:
            case {"roots": list(roots)}:
                uris = (root.get("uri") for root in roots if isinstance(root, dict))
                moved._folders = list(filter(None, map(_folder_of, uris)))
                moved._roots = [checkout_of(folder) for folder in moved._folders]
        return moved

    def depends_on_roots(self) -> bool:
        """Whether the client's roots can change the project. With `--root`, only another worktree can."""
        return not self._is_pinned or (self._follows_into_worktrees() and any(same_place_in_worktrees(self.start)))

    def current_folder(self, root: Path) -> str:
        """Where the client stands within `root`, for paths that are relative to that."""
        started = [os.environ.get("CLAUDE_PROJECT_DIR", "."), *self._folders[:1]]
        with suppress(OSError):
            folders = (Path(real_path(folder)) for folder in reversed(started))
            return str(next((folder for folder in folders if folder.is_relative_to(root)), root))
        return str(root)

    def project(self) -> Path:
        """The project that the client works in now."""
        if not self._roots:
            return self.start
        first = self._roots[0]
        if self._follows_into_worktrees() and (moved := _place_in_checkout(self.start, first)):
            return moved
        if self._is_pinned or self.start in self._roots:
            return self.start
        return first

    def folder_for(self, named: str) -> Path:
        """The folder for a call whose `root` is `named`. A model chooses this, so it must not open other folders."""
        project = self.project()
        if not named:
            return project
        if "\0" not in named:
            folder = _folder_of(named) or Path(real_path(project / os.path.expanduser(named)))
            allowed = [project] if self._is_pinned else [project, *self._roots]
            for root in allowed:
                if place := _place_in_checkout(root, folder):
                    return place
        raise RefusedError(f"{named[:200]} is not a worktree of this repository; leave root out to use {project}")

    def _follows_into_worktrees(self) -> bool:
        """False if `--root` names another checkout than the client's own, which the user then chose on purpose."""
        return not self._is_pinned or self._started_in == top_level(self.start)


def _leave_plugin_folder() -> None:
    """Goes where the client is, since it starts a portable plugin's server in the plugin's own folder."""
    with suppress(KeyError, OSError):
        if os.path.samefile(os.environ["PLUGIN_ROOT"], "."):
            import psutil

            os.chdir(Path.home())  # which is refused as a project, if the client cannot be found
            with suppress(psutil.Error):
                folders = (each.cwd() for each in psutil.Process().parents())
                os.chdir(next((each for each in folders if not os.path.samefile(each, os.environ["PLUGIN_ROOT"])), "."))


def _client_folder() -> Path | None:
    """The project that the client started the server in, unless that folder is gone."""
    named = os.environ.get("CLAUDE_PROJECT_DIR", "")
    if os.path.isdir(named):
        return checkout_of(find_root(named))
    try:
        os.getcwd()
    except OSError:
        return None
    return find_root()


def _place_in_checkout(root: Path, folder: Path) -> Path | None:
    """`root` as it lies in the worktree that holds `folder`. None if that is no worktree of its repository."""
    top = top_level(folder) if os.path.isdir(folder) else None
    for place in (root, *same_place_in_worktrees(root)):
        if folder == place or (top and top == top_level(place)):
            return place
    return None


def _folder_of(uri: object) -> Path | None:
    """The folder that a `file:` address names on this machine."""
    if isinstance(uri, str) and uri.startswith(("file:///", "file://localhost/")):
        path = unquote(urlsplit(uri).path, errors="surrogateescape")
        if os.name == "nt":
            path = path.removeprefix("/")  # before the drive's letter
        if os.path.isdir(path):
            return Path(real_path(path))
    return None
