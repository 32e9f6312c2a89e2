"""An agent has one name, whether it comes through MCP or a hook."""

CLIENTS = ("claude", "codex", "gemini")


def actor_of(client_name: str) -> str:
    """No client may pass for the person at the command line, who is `user`."""
    name = "".join(c for c in client_name.lower()[:40] if c.isalnum() or c in "-_.")
    return next((known for known in CLIENTS if known in name), "agent" if name in ("", "user") else name)
