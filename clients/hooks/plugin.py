"""What a hook does differently when Ridgeline's plugin runs it."""

import json
import os
import shlex
from contextlib import suppress
from itertools import filterfalse, pairwise

from ...vaults.contacts import HOOKS, last_contacts
from ...vaults.home import state_folder

_FIRST_STEP = (
    "Ridgeline has not indexed this project yet. Run `ridgeline install` here: it asks before it reads any past "
    "conversation. `ridgeline index` only indexes."
)


def is_installed_too(client: str, report: dict) -> bool:
    """Whether `install` has put a hook for this event in the agent's settings. That one has options, so it answers."""
    for path in _settings_files(client, str(report.get("cwd") or os.getcwd())):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError), open(path, "rb") as file:
            groups = json.load(file)["hooks"][report["hook_event_name"]]
            if any(_is_ours(hook.get("command", ""), client) for group in groups for hook in group["hooks"]):
                return True
    return False


def first_step(root: str) -> dict:
    """The reply that tells the user, once for each repository, why the hooks are quiet. Empty if they need not be."""
    if not os.path.exists(f"{root}/.git") or last_contacts(state_folder(), [root], HOOKS):
        return {}
    from pathlib import Path

    from ...vaults.roots import holds_home, same_place_in_worktrees
    from ...vaults.state import index_folder, state_home

    places = Path(root), *same_place_in_worktrees(Path(root)), *filterfalse(holds_home, Path(root).parents)
    return {} if any(index_folder(state_home(), each).exists() for each in places) else {"systemMessage": _FIRST_STEP}


def _is_ours(command: str, client: str) -> bool:
    """Whether a command runs our hook, from a place where it still is."""
    words = shlex.split(command) if "ridgeline-hook" in command else []
    programs = [word for word, following in pairwise(words) if word.endswith("ridgeline-hook") and following == client]
    return any(not os.path.isabs(program) or os.path.exists(program) for program in programs)


def _settings_files(client: str, cwd: str) -> list[str]:
    """Where the agent looks for hooks. In a worktree, both agents read some from the main checkout."""
    moved = os.environ.get("CLAUDE_CONFIG_DIR" if client == "claude" else "CODEX_HOME")
    users = os.path.expanduser(moved or f"~/.{client}")
    top = start = (os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude" else None) or cwd
    folders = [start]
    while not os.path.exists(f"{top}/.git") and os.path.dirname(top) != top:
        folders.append(top := os.path.dirname(top))
    if os.path.isfile(f"{top}/.git"):
        from pathlib import Path

        from ...vaults.roots import common_git_folder

        if (shared := common_git_folder(Path(top))) and shared.name == ".git":
            top = str(shared.parent)
    if client != "claude":
        return [f"{users}/hooks.json", *(f"{folder}/.codex/hooks.json" for folder in (*folders, top))]
    private = [f"{folder}/.claude/settings.local.json" for folder in (start, top)]
    return [f"{users}/settings.json", f"{start}/.claude/settings.json", *private]
