"""When each agent last reached Ridgeline in a project, through its MCP server or through a hook.

A contact is an empty file in the state folder, and its time is the file's. Every hook notes one, so this module imports
next to nothing.
"""

import os
import zlib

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
    keys = {_project_key(root) for root in roots or ()}
    latest: dict[str, float] = {}
    try:
        with os.scandir(os.path.join(home, _FOLDER)) as files:
            times = {file.name: file.stat().st_mtime for file in files}
    except OSError:
        return latest
    for name, time in times.items():
        noted_part, _, rest = name.partition("-")
        key, _, actor = rest.partition("-")
        if noted_part == part and (roots is None or key in keys):
            latest[actor] = max(time, latest.get(actor, 0))
    return latest


def _project_key(root: str) -> str:
    return f"{zlib.crc32(os.fsencode(os.path.realpath(root))):08x}"
