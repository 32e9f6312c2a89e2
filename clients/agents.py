"""What the clients tell the service about agents: the name to record, and where their files are."""

import os
from typing import Any

CLIENTS = ("claude", "codex", "gemini")

_HOME_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


def actor_of(client_name: str) -> str:
    """The name to record for a client, the same through MCP as through a hook.

    No client may pass for the person at the command line, who is `user`.
    """
    name = "".join(c for c in client_name.lower()[:40] if c.isalnum() or c in "-_.")
    for known in CLIENTS:
        if known in name:
            return known
    return "agent" if name in ("", "user") else name


def agent_homes() -> dict[str, Any]:
    """The request fields that say where this user's agents keep their files."""
    moved = {
        name: os.path.abspath(os.path.expanduser(os.environ[name])) for name in _HOME_VARIABLES if os.environ.get(name)
    }
    return {"user_home": os.path.expanduser("~"), "environment": moved}
