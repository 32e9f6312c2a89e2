"""An agent has one name, whether it comes through MCP or a hook."""

import os
from typing import Any

CLIENTS = ("claude", "codex", "gemini")

_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


def actor_of(client_name: str) -> str:
    """No client may pass for the person at the command line, who is `user`."""
    name = "".join(c for c in client_name.lower()[:40] if c.isalnum() or c in "-_.")
    return next((known for known in CLIENTS if known in name), "agent" if name in ("", "user") else name)


def agent_homes() -> dict[str, Any]:
    moved = {name: os.path.abspath(os.path.expanduser(os.environ[name])) for name in _VARIABLES if os.environ.get(name)}
    return {"user_home": os.path.expanduser("~"), "environment": moved}
