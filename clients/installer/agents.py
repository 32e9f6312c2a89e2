"""What each agent calls its files, events and tools, and what it asks of the user before it trusts them."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...vaults.roots import common_git_folder, git_folder_of, top_level
from .document import Keys

HOOK_SECONDS = 5
SERVER_SECONDS = 60
"""`gemini mcp list` allows a server 5 s to start and Codex 10 s, which a busy machine can miss."""


@dataclass(frozen=True)
class Layout:
    """The files of one agent in one scope."""

    server: Path
    servers_key: Keys
    hooks: Path | None = None
    instructions: Path | None = None
    stale_instructions: tuple[Path, ...] = ()
    """Where an earlier install may have put them."""


@dataclass(frozen=True)
class Agent:
    """What the installer must know of one agent."""

    name: str
    title: str
    usual_scope: str
    layout: Callable[[Path, str], Layout]
    trust: str
    server_fields: dict[str, Any] = field(default_factory=dict)
    root_variable: str = ""
    """For an editor, which does not start a server in the project's folder."""
    events: dict[str, str | None] = field(default_factory=dict)
    """With the matcher of each."""
    hook_fields: dict[str, Any] = field(default_factory=dict)
    hook_trust: str = ""
    project_trust: str = ""
    hooks_off: tuple[tuple[Keys, bool], ...] = ()
    """Settings that switch every hook off."""
    reads_comments: bool = True


def _folder_from_environment(variable: str) -> Path | None:
    chosen = os.environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else None


def _claude(root: Path, scope: str) -> Layout:
    """The instructions are a rule, because a new CLAUDE.md would stop Claude Code from reading AGENTS.md."""
    moved = _folder_from_environment("CLAUDE_CONFIG_DIR")
    state = (moved or Path.home()) / ".claude.json"
    folder = (moved or Path.home() / ".claude") if scope == "user" else root / ".claude"
    if scope == "local":
        key = ("projects", _repository(root).as_posix(), "mcpServers")
        return Layout(state, key, folder / "settings.local.json", folder / "rules" / "ridgeline.local.md")
    server = state if scope == "user" else root / ".mcp.json"
    return Layout(server, ("mcpServers",), folder / "settings.json", folder / "rules" / "ridgeline.md")


def _repository(root: Path) -> Path:
    """Claude Code files all worktrees and subfolders under the main checkout, or under the bare repository."""
    top = top_level(root)
    common = common_git_folder(root)
    if not top or not common or common == git_folder_of(top):
        return top or root
    return common.parent if common.name == ".git" else common


def _codex(root: Path, scope: str) -> Layout:
    folder = root / ".codex"
    instructions = root / "AGENTS.md" if scope == "project" else None
    stale = ()
    if scope == "user":
        folder = _folder_from_environment("CODEX_HOME") or Path.home() / ".codex"
        instructions, unread = folder / "AGENTS.md", folder / "AGENTS.override.md"
        if unread.is_file() and unread.stat().st_size:  # Codex reads the override alone
            instructions, unread = unread, instructions
        stale = (unread,)
    return Layout(folder / "config.toml", ("mcp_servers",), folder / "hooks.json", instructions, stale)


def _gemini(root: Path, scope: str) -> Layout:
    home = _folder_from_environment("GEMINI_CLI_HOME") or Path.home()
    folder = (home if scope == "user" else root) / ".gemini"
    instructions = {"user": folder / "GEMINI.md", "project": root / "GEMINI.md"}.get(scope)
    return Layout(folder / "settings.json", ("mcpServers",), folder / "settings.json", instructions)


def _cursor(root: Path, scope: str) -> Layout:
    return Layout((Path.home() if scope == "user" else root) / ".cursor" / "mcp.json", ("mcpServers",))


def _vscode(root: Path, scope: str) -> Layout:
    if scope != "user":
        return Layout(root / ".vscode" / "mcp.json", ("servers",))
    if sys.platform == "darwin":
        base = Path.home() / "Library" / "Application Support"
    else:
        base = (
            _folder_from_environment("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME")
            or Path.home() / ".config"
        )
    return Layout(base / "Code" / "User" / "mcp.json", ("servers",))


_CLAUDE_TOOLS = "Read|Edit|MultiEdit|Write|NotebookEdit|Bash|TodoWrite|TaskCreate|ExitPlanMode"
_CODEX_TOOLS = "^(Bash|apply_patch|update_plan)$"
_GEMINI_TOOLS = "^(read_file|replace|write_file|run_shell_command|write_todos|tracker_create_task|exit_plan_mode)$"

AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude",
            "Claude Code",
            "local",
            _claude,
            trust="Start `claude` here, and say yes if it asks whether you trust the folder; /mcp lists ridgeline.",
            project_trust="Claude Code asks each person once to approve the server in .mcp.json.",
            server_fields={"type": "stdio", "alwaysLoad": True},
            events={
                "SessionStart": None,
                "UserPromptSubmit": None,
                "PreToolUse": _CLAUDE_TOOLS,
                "PostToolUse": _CLAUDE_TOOLS,
                "PostToolUseFailure": "Bash",
                "PreCompact": None,
                "Stop": None,
                "StopFailure": None,
            },
            hook_fields={"timeout": HOOK_SECONDS},
            hook_trust="Claude Code runs hooks only in a folder that you trust; /hooks lists them.",
            hooks_off=((("disableAllHooks",), True),),
            reads_comments=False,
        ),
        Agent(
            "codex",
            "Codex",
            "user",
            _codex,
            trust="Start `codex`; /mcp lists ridgeline.",
            project_trust="Codex reads a project's .codex folder only after you say that you trust the project.",
            # Codex starts a server with almost no environment, and these decide which state folder it uses.
            server_fields={
                "env_vars": ["RIDGELINE_HOME", "RIDGELINE_NO_DAEMON", "XDG_CONFIG_HOME", "XDG_DATA_HOME"],
                "startup_timeout_sec": SERVER_SECONDS,
                "omit_tools_from": ["deferred"],  # or the model must search for our tools before it sees them
            },
            events={
                "SessionStart": None,
                "UserPromptSubmit": None,
                "PreToolUse": _CODEX_TOOLS,
                "PostToolUse": _CODEX_TOOLS,
                "PreCompact": None,
                "Stop": None,
            },
            hook_fields={"timeout": HOOK_SECONDS},
            hook_trust="Codex skips new or changed hooks until you review and trust them in /hooks.",
            hooks_off=((("features", "hooks"), False), (("features", "codex_hooks"), False)),
            reads_comments=False,
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            "user",
            _gemini,
            trust="Start `gemini` and trust the folder, or it disables every server; /mcp lists ridgeline.",
            server_fields={"timeout": SERVER_SECONDS * 1000},
            events={
                "SessionStart": None,
                "BeforeAgent": None,
                "BeforeTool": _GEMINI_TOOLS,
                "AfterTool": _GEMINI_TOOLS,
                "PreCompress": None,
                "AfterAgent": None,
            },
            hook_fields={"timeout": HOOK_SECONDS * 1000, "name": "ridgeline"},
            hook_trust="Gemini CLI runs hooks only in a folder that you trust, and warns once of a project's new ones.",
            hooks_off=((("hooksConfig", "enabled"), False),),
        ),
        Agent(
            "cursor",
            "Cursor",
            "local",
            _cursor,
            trust="Open Cursor's MCP settings, and switch ridgeline on if it asks you to.",
            server_fields={"type": "stdio"},
            root_variable="${workspaceFolder}",
        ),
        Agent(
            "vscode",
            "VS Code",
            "local",
            _vscode,
            trust='In VS Code run "MCP: List Servers", start ridgeline, and say yes when it asks whether you trust it.',
            server_fields={"type": "stdio"},
            root_variable="${workspaceFolder}",
        ),
    )
}
