"""When each agent last reached Ridgeline in a project, through its MCP server or through a hook.

A contact is an empty file in the state folder, and its time is the file's. Every hook notes one, so this module imports
next to nothing.
"""

import os
import zlib

from .home import real_path

SERVER = "server"
HOOKS = "hooks"

_FOLDER = "contacts"


def note_contact(home: str, root: str, actor: str, part: str) -> None:
    """Notes that `part`, SERVER or HOOKS, has just heard from an agent.

    Where the state folder is missing or read-only nothing is noted, and the caller's work goes on.
    """
    folder = os.path.join(home, _FOLDER)
    name = "".join(letter for letter in actor[:40] if letter.isalnum())
    try:
        if not os.path.isdir(folder):
            os.mkdir(folder, 0o700)
        path = os.path.join(folder, f"{part}-{_project_key(root)}-{name}")
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        os.utime(path)
    except (OSError, ValueError):
        return


def last_contacts(home: str, roots: list[str] | None, part: str) -> dict[str, float]:
    """When `part` last heard from each agent in any of `roots`, or with None in any project."""
    latest: dict[str, float] = {}
    for path, actor in _contact_files(home, roots, part):
        try:
            latest[actor] = max(os.stat(path).st_mtime, latest.get(actor, 0))
        except OSError:
            continue
    return latest


def forget_contacts(home: str, root: str | None, heard_as: str, part: str) -> None:
    """Drops the contacts of agents with `heard_as` in their name, in one project or with None in all."""
    for path, actor in _contact_files(home, [root] if root else None, part):
        if heard_as in actor:
            os.unlink(path)


def _contact_files(home: str, roots: list[str] | None, part: str) -> list[tuple[str, str]]:
    """The path and the agent of each contact."""
    folder = os.path.join(home, _FOLDER)
    keys = {_project_key(root) for root in roots or ()}
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    found = []
    for name in names:
        noted_part, _, rest = name.partition("-")
        key, _, actor = rest.partition("-")
        if noted_part == part and (roots is None or key in keys):
            found.append((os.path.join(folder, name), actor))
    return found


def _project_key(root: str) -> str:
    return f"{zlib.crc32(os.fsencode(real_path(root))):08x}"
