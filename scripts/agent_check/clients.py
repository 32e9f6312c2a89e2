"""Each real client: how it is pointed at the scripted model and kept quiet, and what it calls its tools."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .steps import Call, Create, Delegate, Edit, Mcp, Read, Shell, Step

KEY_ENDING = "made-up-for-this-check"
"""Ends every agent's key. Claude Code remembers an approved key by its last 20 characters."""


class Client(ABC):
    """One agent program."""

    name: str
    package: str
    program: str
    """A glob under `node_modules`."""
    hook_events: tuple[str, ...] = ()
    transcripts = ""
    """A glob under the home folder."""

    @abstractmethod
    def files(self, url: str, project: Path, hooks: dict[str, Any]) -> dict[str, Any]:
        """Its settings by their paths under the home folder, as text or as JSON."""

    @abstractmethod
    def environment(self, url: str, key: str) -> dict[str, str]:
        """The variables that it is started with."""

    @abstractmethod
    def command(self, prompt: str) -> list[str]:
        """Runs one conversation without a terminal, and without asking for approval."""

    @abstractmethod
    def turns(self, step: Step, folder: Path) -> list[Call | str]:
        """The model's turns for a step. Those of a `Delegate` are followed by the turn that ends the subagent."""

    def _cannot(self, step: Step) -> NotImplementedError:
        return NotImplementedError(f"{self.name} has no translation of {step}")


class Claude(Client):
    name, package, program = "claude", "@anthropic-ai/claude-code", "@anthropic-ai/claude-code-linux-*/claude"
    hook_events = (
        *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
        *("SubagentStart", "Stop", "SessionEnd"),
    )
    transcripts = ".claude/projects/**/*.jsonl"

    def files(self, url: str, project: Path, hooks: dict[str, Any]) -> dict[str, Any]:
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY_ENDING[-20:]]},
            "projects": {str(project): {"hasTrustDialogAccepted": True}},
        }
        return {".claude.json": state, ".claude/settings.json": {"hooks": hooks}}

    def environment(self, url: str, key: str) -> dict[str, str]:
        switched_off = (
            *("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"),
            *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"),
        )
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key} | dict.fromkeys(switched_off, "1")

    def command(self, prompt: str) -> list[str]:
        allowed = "Bash,EnterWorktree,Skill,mcp__ridgeline,mcp__plugin_ridgeline_ridgeline"
        return ["claude", "-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", allowed]

    def turns(self, step: Step, folder: Path) -> list[Call | str]:
        match step:
            case Mcp(tool, arguments):
                return [Call(f"mcp__ridgeline__{tool}", arguments)]
            case Shell(command):
                return [Call("Bash", {"command": command})]
            case Read(path, None):
                return [Call("Read", {"file_path": str(folder / path)})]
            case Read(path, (first, last)):
                return [Call("Read", {"file_path": str(folder / path), "offset": first, "limit": last - first + 1})]
            case Edit(path, old, new):
                return [Call("Edit", {"file_path": str(folder / path), "old_string": old, "new_string": new})]
            case Create(path, line):
                return [Call("Write", {"file_path": str(folder / path), "content": f"{line}\n"})]
            case Delegate():
                task = {"description": "Look", "prompt": step.task, "subagent_type": "general-purpose"}
                task |= {"isolation": "worktree"} if step.own_worktree else {}
                return [Call("Agent", {**task, "run_in_background": False}), "I looked."]
        raise self._cannot(step)


_CODEX_SETTINGS = """\
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics = {{ enabled = false }}
feedback = {{ enabled = false }}
otel = {{ exporter = "none", metrics_exporter = "none" }}
features = {{ plugins = false, apps = false }}
# A user's state folder is outside the sandbox, so this one must be, even under /tmp.
sandbox_workspace_write = {{ exclude_slash_tmp = true }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_MODEL_KEY"
wire_api = "responses"

[projects.{project}]
trust_level = "trusted"
"""


class Codex(Client):
    name, package, program = "codex", "@openai/codex", "@openai/codex/bin/codex.js"
    hook_events = (
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "SubagentStart",
        "Stop",
        "SessionEnd",
    )
    transcripts = ".codex/sessions/**/*.jsonl"

    def files(self, url: str, project: Path, hooks: dict[str, Any]) -> dict[str, Any]:
        return {
            ".codex/config.toml": _CODEX_SETTINGS.format(url=url, project=json.dumps(str(project))),
            ".codex/hooks.json": {"hooks": hooks},
            ".codex/app-server-daemon/settings.json": {"updater": {"autoUpdateEnabled": False}},
        }

    def environment(self, url: str, key: str) -> dict[str, str]:
        return {"SCRIPTED_MODEL_KEY": key}

    def command(self, prompt: str) -> list[str]:
        return ["codex", "exec", "--dangerously-bypass-hook-trust", "--sandbox", "workspace-write", prompt]

    def turns(self, step: Step, folder: Path) -> list[Call | str]:
        match step:
            case Mcp(tool, arguments):
                return self._script(f"mcp__ridgeline__{tool}", arguments)
            case Shell(command):  # a login shell would reset the PATH
                return self._script("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})
            case Read(path, None):
                return self.turns(Shell(f"cat {path}"), folder)
            case Read(path, (first, last)):
                return self.turns(Shell(f"sed -n '{first},{last}p' {path}"), folder)
            case Edit(path, old, new):
                return self._patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}")
            case Create(path, line):
                return self._patch(f"*** Add File: {path}\n+{line}")
            case Delegate():
                start = Call("spawn_agent", {"task_name": "look", "message": step.task}, "collaboration")
                return [start, Call("wait_agent", {"timeout_ms": 60_000}, "collaboration"), "I looked."]
        raise self._cannot(step)

    def _patch(self, change: str) -> list[Call | str]:
        return self._script("apply_patch", f"*** Begin Patch\n{change}\n*** End Patch\n")

    def _script(self, tool: str, given: Any) -> list[Call | str]:
        """Codex's models call their tools from JavaScript."""
        return [Call("exec", f"text(await tools.{tool}({json.dumps(given)}))", "functions")]


class Gemini(Client):
    name, package, program = "gemini", "@google/gemini-cli", "@google/gemini-cli/bundle/gemini.js"
    hook_events = ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd")
    transcripts = ".gemini/tmp/*/chats/**/*.jsonl"

    def files(self, url: str, project: Path, hooks: dict[str, Any]) -> dict[str, Any]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},  # which it would download
            "hooks": hooks,
        }
        return {".gemini/settings.json": settings}

    def environment(self, url: str, key: str) -> dict[str, str]:
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": key, "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def command(self, prompt: str) -> list[str]:
        return ["gemini", "-p", prompt, "--approval-mode", "yolo"]

    def turns(self, step: Step, folder: Path) -> list[Call | str]:
        match step:
            case Mcp(tool, arguments):
                return [Call(f"mcp_ridgeline_{tool}", arguments)]
            case Shell(command):
                return [Call("run_shell_command", {"command": command})]
            case Read(path, None):
                return [Call("read_file", {"file_path": str(folder / path)})]
            case Read(path, (first, last)):
                return [Call("read_file", {"file_path": str(folder / path), "start_line": first, "end_line": last})]
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new, "instruction": "Replace the line."}
                return [Call("replace", {"file_path": str(folder / path), **change})]
            case Create(path, line):
                return [Call("write_file", {"file_path": str(folder / path), "content": f"{line}\n"})]
            case Delegate():
                start = Call("invoke_agent", {"agent_name": "generalist", "prompt": step.task})
                return [start, Call("complete_task", {"result": {"response": "I looked."}})]
        raise self._cannot(step)


class OpenCode(Client):
    name, package, program = "opencode", "opencode-ai", "opencode-linux-*/bin/opencode"

    def files(self, url: str, project: Path, hooks: dict[str, Any]) -> dict[str, Any]:
        options = {"baseURL": f"{url}/v1", "apiKey": "{env:SCRIPTED_MODEL_KEY}"}
        settings = {
            "provider": {"scripted": {"npm": "@ai-sdk/anthropic", "options": options, "models": {"model": {}}}},
            "enabled_providers": ["scripted"],
            "model": "scripted/model",
            "autoupdate": False,
            "share": "disabled",
        }
        return {".config/opencode/opencode.json": settings}

    def environment(self, url: str, key: str) -> dict[str, str]:
        parts = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        switched_off = {f"OPENCODE_DISABLE_{part}": "1" for part in parts}
        return {"SCRIPTED_MODEL_KEY": key, "npm_config_offline": "true"} | switched_off

    def command(self, prompt: str) -> list[str]:
        return ["opencode", "run", prompt]

    def turns(self, step: Step, folder: Path) -> list[Call | str]:
        match step:
            case Mcp(tool, arguments):
                return [Call(f"ridgeline_{tool}", arguments)]
            case Shell(command):
                return [Call("bash", {"command": command, "description": "Run it"})]
            case Delegate():
                task = {"description": "Look", "prompt": step.task, "subagent_type": "general"}
                return [Call("task", task), "I looked."]
        raise self._cannot(step)


class Copilot(Client):
    name, package, program = "copilot", "@github/copilot", "@github/copilot-linux-*/copilot"

    def files(self, url: str, project: Path, hooks: dict[str, Any]) -> dict[str, Any]:
        return {".copilot/config.json": {"trustedFolders": [str(project)]}}

    def environment(self, url: str, key: str) -> dict[str, str]:
        return {
            "COPILOT_OFFLINE": "true",  # no login, no telemetry and none of GitHub's own servers
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": key,
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }

    def command(self, prompt: str) -> list[str]:
        return ["copilot", "-p", prompt, "--allow-all-tools"]

    def turns(self, step: Step, folder: Path) -> list[Call | str]:
        match step:
            case Mcp(tool, arguments):
                return [Call(f"ridgeline-{tool}", arguments)]
            case Shell(command):
                return [Call("bash", {"command": command, "description": "Run it"})]
            case Delegate():
                task = {"name": "look", "description": "Look", "prompt": step.task, "agent_type": "general-purpose"}
                return [Call("task", {**task, "mode": "sync"}), "I looked."]
        raise self._cannot(step)


CLIENTS = {client.name: client for client in (Claude(), Codex(), Gemini(), OpenCode(), Copilot())}
WITH_HOOKS = tuple(name for name, client in CLIENTS.items() if client.hook_events)
