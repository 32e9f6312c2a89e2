"""What each agent calls its files, events and tools, and what it asks of the user before it trusts them."""

import os
import sys
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...vaults.home import absolute, real_path
from ...vaults.roots import common_git_folder, git_folder_of, top_level
from ..hooks.translation import TOOL_PREFIXES
from ..mcp.tools import TOOLS
from .documents import Keys
from .files import mentions

SCOPES = ("user", "project", "local")
"""From the widest to the narrowest: you in all projects, everyone in this project, you in this project."""
_HOOK_SECONDS = 5
_SERVER_SECONDS = 60
"""`gemini mcp list` allows a server 5 s to start and Codex 10 s, which a busy machine can miss."""
_CLAUDE_TOOLS = "Read|Edit|MultiEdit|Write|NotebookEdit|Bash|PowerShell|TodoWrite|TaskCreate|ExitPlanMode"
_OUR_TOOLS_IN_CLAUDE = "|".join(prefix + name for prefix in TOOL_PREFIXES for name in TOOLS)
"""Only a hook can tell them which worktree a subagent calls from."""
_CODEX_TOOLS = "Bash|apply_patch|update_plan"
_GEMINI_TOOLS = (
    "^(read_file|replace|write_file|run_shell_command|write_todos|tracker_create_task|exit_plan_mode|invoke_agent)$"
)


@dataclass(frozen=True)
class Layout:
    """The files of one agent in one scope."""

    server: Path
    servers_key: Keys
    hooks: Path | None = None
    instructions: Path | None = None
    stale_instructions: Path | None = None
    """Where an earlier install may have put them."""
    instructions_listed_as: str = ""
    """For an agent that reads the instructions only if the `instructions` list beside the server names them."""


@dataclass(frozen=True)
class Agent:
    """What the installer must know of one agent."""

    name: str
    title: str
    usual_scope: str
    layout: Callable[[Path, str], Layout]
    trust: str
    programs: tuple[str, ...] = ()
    """Its programs, where `name` is not the only one."""
    server_fields: dict[str, Any] = field(default_factory=dict)
    command_is_list: bool = False
    """Whether `command` holds the arguments too."""
    environment_key: str = "env"
    heard_as: str = ""
    """A word in the name that it gives an MCP server, where `name` is not."""
    root_variable: str = ""
    """For an editor, which does not start a server in the project's folder."""
    users_root_variable: str = ""
    """The same in the user's own settings. VS Code refuses one there unless the window has exactly one folder."""
    events: dict[str, str | None] = field(default_factory=dict)
    """With the matcher of each."""
    hook_fields: dict[str, Any] = field(default_factory=dict)
    last_hook_fields: dict[str, Any] = field(default_factory=dict)
    """What differs for the hook at a conversation's end."""
    hook_trust: str = ""
    project_trust: str = ""
    hooks_off: tuple[tuple[Keys, bool], ...] = ()
    """Settings that switch every hook off."""
    reads_comments: bool = True
    plugins_key: str = ""
    """The table in its settings that says which plugins are on."""

    def root_argument(self, root: Path, scope: str) -> str | None:
        """The server's `--root`. None where it finds the root by itself, so that one entry serves every worktree."""
        if self.root_variable:
            return {"local": str(root), "project": self.root_variable}.get(scope, self.users_root_variable or None)
        return str(root) if scope == "local" and top_level(root) != root else None

    def trust_steps(self, scope: str) -> list[str]:
        """What the user must do before the agent starts a server that is installed in this scope."""
        is_in_project = scope == "project" or (scope == "local" and self.usual_scope == "user")
        return [self.trust, self.project_trust] if is_in_project and self.project_trust else [self.trust]


def _folder(variable: str, under_home: str = "") -> Path:
    """The folder that a variable names, or else its usual place."""
    chosen = os.environ.get(variable)
    return Path(absolute(chosen)) if chosen else Path.home() / under_home


def _claude(root: Path, scope: str) -> Layout:
    """The instructions are a rule, because a new CLAUDE.md would stop Claude Code from reading AGENTS.md."""
    state = _folder("CLAUDE_CONFIG_DIR") / ".claude.json"
    folder = _folder("CLAUDE_CONFIG_DIR", ".claude") if scope == "user" else root / ".claude"
    if scope == "local":
        repository = _repository(root).as_posix()
        composed = unicodedata.normalize("NFC", repository)  # as Claude Code writes it, where that is the same folder
        key = ("projects", composed if real_path(composed) == real_path(repository) else repository, "mcpServers")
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
    folder = _folder("CODEX_HOME", ".codex") if scope == "user" else root / ".codex"
    files = folder / "config.toml", ("mcp_servers",), folder / "hooks.json"
    if scope != "user":
        return Layout(*files, root / "AGENTS.md" if scope == "project" else None)
    usual, override = folder / "AGENTS.md", folder / "AGENTS.override.md"
    if override.is_file() and override.stat().st_size:  # Codex reads the override alone
        return Layout(*files, override, stale_instructions=usual)
    return Layout(*files, usual, stale_instructions=override)


def _gemini(root: Path, scope: str) -> Layout:
    folder = (_folder("GEMINI_CLI_HOME") if scope == "user" else root) / ".gemini"
    instructions = {"user": folder / "GEMINI.md", "project": root / "GEMINI.md"}.get(scope)
    return Layout(folder / "settings.json", ("mcpServers",), folder / "settings.json", instructions)


def _opencode(root: Path, scope: str) -> Layout:
    """The instructions are a file of their own, because a new AGENTS.md would stop OpenCode from reading CLAUDE.md."""
    if scope == "user":
        folder = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
        instructions = folder / "ridgeline.md"
        listed_as = str(instructions)
    else:
        folder, listed_as = root, ".agents/ridgeline.md"
        instructions = root / listed_as
    plain, commented = folder / "opencode.json", folder / "opencode.jsonc"
    settings = commented if os.path.isfile(commented) and not mentions(plain) else plain
    return Layout(settings, ("mcp",), instructions=instructions, instructions_listed_as=listed_as)


def _copilot(root: Path, scope: str) -> Layout:
    if scope == "user":
        folder = _folder("COPILOT_HOME", ".copilot")
        return Layout(folder / "mcp-config.json", ("mcpServers",), instructions=folder / "copilot-instructions.md")
    instructions = root / ".github" / "copilot-instructions.md" if scope == "project" else None
    return Layout(root / ".github" / "mcp.json", ("mcpServers",), instructions=instructions)


def _cursor(root: Path, scope: str) -> Layout:
    return Layout((Path.home() if scope == "user" else root) / ".cursor" / "mcp.json", ("mcpServers",))


def _vscode(root: Path, scope: str) -> Layout:
    if scope != "user":
        return Layout(root / ".vscode" / "mcp.json", ("servers",))
    if sys.platform == "darwin":
        base = Path.home() / "Library" / "Application Support"
    else:
        base = _folder("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME", ".config")
    return Layout(base / "Code" / "User" / "mcp.json", ("servers",))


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
            server_fields={"type": "stdio", "alwaysLoad": True},  # or the model must search for our tools
            events={
                "SessionStart": None,
                "UserPromptSubmit": None,
                "PreToolUse": f"{_CLAUDE_TOOLS}|Monitor|Agent|Task|{_OUR_TOOLS_IN_CLAUDE}",
                "PostToolUse": _CLAUDE_TOOLS,
                "PostToolUseFailure": "Read|Bash|PowerShell",
                "PreCompact": None,
                "Stop": None,
                "StopFailure": None,
                "SubagentStart": None,
                "SessionEnd": None,
            },
            hook_fields={"timeout": _HOOK_SECONDS},
            hook_trust="Claude Code runs hooks only in a folder that you trust; /hooks lists them.",
            hooks_off=((("disableAllHooks",), True),),
            plugins_key="enabledPlugins",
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
                "startup_timeout_sec": _SERVER_SECONDS,
                "omit_tools_from": ["deferred"],  # or the model must search for our tools before it sees them
            },
            events={
                "SessionStart": None,
                "UserPromptSubmit": None,
                "PreToolUse": f"^({_CODEX_TOOLS}|spawn_agent|collaborationspawn_agent)$",
                "PostToolUse": f"^({_CODEX_TOOLS})$",
                "PreCompact": None,
                "Stop": None,
                "SubagentStart": None,
                "SessionEnd": None,
            },
            hook_fields={"timeout": _HOOK_SECONDS},
            last_hook_fields={"timeout": 3},  # it warns of more
            hook_trust="Codex skips new or changed hooks until you review and trust them in /hooks.",
            hooks_off=((("features", "hooks"), False), (("features", "codex_hooks"), False)),
            plugins_key="plugins",
            reads_comments=False,
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            "user",
            _gemini,
            trust="Start `gemini` and trust the folder, or it disables every server; /mcp lists ridgeline.",
            server_fields={"timeout": _SERVER_SECONDS * 1000},
            events={
                "SessionStart": None,
                "BeforeAgent": None,
                "BeforeTool": _GEMINI_TOOLS,
                "AfterTool": _GEMINI_TOOLS,
                "AfterAgent": None,
                "PreCompress": "manual",  # any other fires before every request
                "SessionEnd": None,
            },
            hook_fields={"timeout": _HOOK_SECONDS * 1000, "name": "ridgeline"},
            hook_trust="Gemini CLI runs hooks only in a folder that you trust, and warns once of a project's new ones.",
            hooks_off=((("hooksConfig", "enabled"), False),),
        ),
        Agent(
            "opencode",
            "OpenCode",
            "user",
            _opencode,
            trust="Start `opencode`, which starts servers without asking for trust; `opencode mcp list` shows ours.",
            server_fields={"type": "local", "timeout": _SERVER_SECONDS * 1000},
            command_is_list=True,
            environment_key="environment",
        ),
        Agent(
            "copilot",
            "GitHub Copilot CLI",
            "user",
            _copilot,
            trust="Start `copilot`, and say yes if it asks whether you trust the folder; /mcp lists ridgeline.",
            project_trust="Copilot CLI reads a project's servers only in a folder that you trust.",
            server_fields={"type": "local", "tools": ["*"]},
            reads_comments=False,
        ),
        Agent(
            "cursor",
            "Cursor",
            "local",
            _cursor,
            trust="Open Cursor's MCP settings, and switch ridgeline on if it asks you to.",
            programs=("cursor", "cursor-agent"),
            users_root_variable="${workspaceFolder}",
            server_fields={"type": "stdio"},
            root_variable="${workspaceFolder}",
        ),
        Agent(
            "vscode",
            "VS Code",
            "local",
            _vscode,
            trust='In VS Code run "MCP: List Servers", start ridgeline, and say yes when it asks whether you trust it.',
            programs=("code",),
            heard_as="visualstudiocode",
            server_fields={"type": "stdio"},
            root_variable="${workspaceFolder}",
        ),
    )
}
