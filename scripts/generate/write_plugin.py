"""Writes the skill and the plugin's manifests from what the installer knows. A test keeps them equal to this.

    python scripts/generate/write_plugin.py

The Agent Plugins form lies one folder down. Where Codex finds that manifest, it loads no hooks, and starts the server
outside the project.
"""

import json
from pathlib import Path
from typing import Any

from ridgeline.clients.installer.agents import AGENTS, Agent
from ridgeline.clients.installer.entries import HOOK_PROGRAM, IGNORE_FAILURE, INSTRUCTIONS, SERVER, hook_entry
from ridgeline.vaults.home import VERSION

TOP = Path(__file__).resolve().parents[2]
PLUGIN = "clients/plugin"
SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"
ABOUT = {
    "name": SERVER,
    "version": VERSION,
    "description": "Local memory for coding agents: pointers to the code with each prompt, and what worked before.",
    "author": {"name": "Ridgeline"},
    "license": "MIT",
}
WHEN = (
    "Read several symbols in one call, find the uses of a name or code whose name you do not know, and keep decisions "
    "or unfinished work for later conversations. Use when exploring or changing a project, or handing work over."
)
MISSING = "Ridgeline is not on the PATH. To install it, run `uv tool install .` in a clone of its repository."


def skill() -> str:
    head = ["---", f"name: {SERVER}", f"description: {WHEN}", "---", ""]
    return "\n".join([*head, *INSTRUCTIONS, "", f"If the command is not found, tell the user: {MISSING}", ""])


def hooks(agent: Agent) -> dict[str, Any]:
    """The hook's program always exits 0, so a failure at a conversation's start means that it is missing."""
    events = {}
    for event, matcher in agent.events.items():
        or_say_so = f" 2>/dev/null || echo '{json.dumps({'systemMessage': MISSING})}'"
        command = f"{HOOK_PROGRAM} {agent.name} --plugin{or_say_so if event == 'SessionStart' else IGNORE_FAILURE}"
        events[event] = [({"matcher": matcher} if matcher else {}) | {"hooks": [hook_entry(agent, event, command)]}]
    return {"hooks": events}


def files() -> dict[str, str]:
    """The text of each file, by its path."""
    server = {"command": SERVER, "args": ["mcp"]}
    codex_entry = {
        "name": SERVER,
        "source": {"source": "local", "path": f"./{PLUGIN}"},
        "policy": {"installation": "AVAILABLE", "authentication": "ON_INSTALL"},
        "category": "Productivity",
    }
    data: dict[str, Any] = {
        ".claude-plugin/marketplace.json": {
            "name": SERVER,
            "description": ABOUT["description"],
            "owner": ABOUT["author"],
            "plugins": [{"name": SERVER, "source": f"./{PLUGIN}"}],
        },
        ".agents/plugins/marketplace.json": {"name": SERVER, "plugins": [codex_entry]},
        f"{PLUGIN}/portable/plugin.json": {"$schema": f"{SCHEMAS}/plugin.schema.json", **ABOUT},
        f"{PLUGIN}/portable/mcp.json": {
            "$schema": f"{SCHEMAS}/mcp.schema.json",
            "mcpServers": {SERVER: {"type": "stdio", **server}},
        },
    }
    for name in ("claude", "codex"):
        parts = {"skills": "./portable/skills/", "mcpServers": f"./{name}/mcp.json", "hooks": f"./{name}/hooks.json"}
        data[f"{PLUGIN}/.{name}-plugin/plugin.json"] = ABOUT | parts
        data[f"{PLUGIN}/{name}/mcp.json"] = {"mcpServers": {SERVER: server | AGENTS[name].server_fields}}
        data[f"{PLUGIN}/{name}/hooks.json"] = hooks(AGENTS[name])
    texts = {path: json.dumps(value, indent=2) + "\n" for path, value in data.items()}
    return texts | {f"{PLUGIN}/portable/skills/{SERVER}/SKILL.md": skill()}


if __name__ == "__main__":
    for path, text in files().items():
        (TOP / path).parent.mkdir(parents=True, exist_ok=True)
        (TOP / path).write_text(text, "utf-8")
