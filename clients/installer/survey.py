"""Finds the user's agents, which have Ridgeline in their settings, and what there keeps it from working."""

import os
import shutil
from pathlib import Path
from typing import Any

from ...vaults.contacts import HOOKS, last_contacts
from ...vaults.errors import BadInputError
from ...vaults.roots import same_place_in_worktrees
from ...vaults.state import state_home
from .agents import AGENTS, SCOPES, Agent
from .documents import Document, JsonText, document_for, dotted
from .entries import HOOK_PROGRAM, SERVER, Start, installed_hook, installed_server
from .files import File, mentions

_NO_SETTINGS, _UNREADABLE = JsonText(""), JsonText("")

Part = dict[str, str]
"""The fields of an `InstalledPart`: a server's entry, or hooks."""


def installed_agents(root: Path) -> list[dict[str, Any]]:
    """The `agents` field of a `status` request: the fields of an `InstalledAgent` for each."""
    return [found for agent in AGENTS.values() if (found := Survey(agent, root).installed())]


class Survey:
    """Reads what one agent's settings say of Ridgeline in a project. A file that does not parse says nothing."""

    def __init__(self, agent: Agent, root: Path) -> None:
        self.agent, self.root = agent, root
        self.layouts = {scope: agent.layout(root, scope) for scope in SCOPES}
        self.local_is_project = self.layouts["local"].server == self.layouts["project"].server
        """Whether the two scopes use the same files, as in most agents."""
        self._users_folder = (self.layouts["user"].hooks or self.layouts["user"].server).parent

    def is_present(self) -> bool:
        """Whether the agent's settings exist, its program is on the PATH, or it has Ridgeline already."""
        has_settings = os.path.isdir(self._users_folder) or os.path.isfile(self.layouts["user"].server)
        has_program = any(map(shutil.which, self.agent.programs or [self.agent.name]))
        return has_settings or has_program or bool(self.installed())

    def installed(self) -> dict[str, Any] | None:
        """The fields of an `InstalledAgent`. None if the agent does not have Ridgeline."""
        agent, scopes = self.agent, []
        server = hooks = None
        for scope in self._scopes_with_own_files():
            its_server, its_hooks = self._server_part(scope), self._hooks_part(scope)
            if its_server or its_hooks:
                scopes.append(scope)
            server, hooks = its_server or server, its_hooks or hooks
        if self.plugin():
            scopes.append("plugin")
            server = server or {"first_step": agent.trust, "fault": self._program_fault(Start(SERVER), "")}
            hooks = hooks or self._hooks_with(self._hook_fault(Start(HOOK_PROGRAM), ""))
        if not hooks and (elsewhere := self._hook_of_other_worktree()):
            scopes = scopes or ["local"]
            command = " ".join(["ridgeline install", agent.name, "--scope local", *(elsewhere.flags or ["--hooks"])])
            # Some agents read the main checkout's hooks.
            is_heard = agent.name in last_contacts(str(state_home()), [str(self.root)], HOOKS)
            fault = f"They are installed in another worktree; run `{command}` here."
            hooks = self._hooks_with("" if is_heard else fault)
        missing = f"Its settings lack Ridgeline's MCP server; run `ridgeline install {agent.name}`."
        server = server or {"first_step": "", "fault": missing}
        names = {"name": agent.name, "heard_as": agent.heard_as or agent.name}
        return {**names, "scopes": scopes, "server": server, "hooks": hooks} if scopes else None

    def earlier_install(self, scope: str | None) -> tuple[str, tuple[str, ...]]:
        """The scope to install in, and the options that the hooks have there. A second scope would run them twice."""
        found = [scope] if scope else (self.installed() or {}).get("scopes", [])
        scopes = [each for each in found if each in SCOPES] or [self.agent.usual_scope]
        for each in reversed(scopes):
            if hook := self.hook(each) or (each == "local" and self._hook_of_other_worktree()):
                return each, hook.flags
        return scopes[-1], ()

    def hook(self, scope: str) -> Start | None:
        """The first of our hooks in this scope."""
        return installed_hook(_settings(self.layouts[scope].hooks), self.agent)

    def plugin(self, scope: str = "local") -> str:
        """The id of our plugin, if it is switched on wherever an install in `scope` would reach. Else empty."""
        if not self.agent.plugins_key or scope == "project":  # teammates may not have it
            return ""
        switches: dict[str, Any] = {}
        for document in map(_settings, self._files(SCOPES[: SCOPES.index(scope) + 1])):
            if document.get(("features", "plugins")) is not False:
                switches |= document.table_at((self.agent.plugins_key,))
        for name, switch in switches.items():
            plugin, _, marketplace = name.partition("@")
            is_on = plugin == SERVER and (switch.get("enabled", True) if isinstance(switch, dict) else switch)
            # A project can ask for one that is not there.
            if is_on and os.path.isdir(self._users_folder / "plugins" / "cache" / marketplace / plugin):
                return name
        return ""

    def switches_off(self, *scopes: str) -> list[str]:
        """Names each setting in these scopes that switches all hooks off. A narrower scope overrules a wider."""
        found = []
        for keys, off in self.agent.hooks_off:
            values = [(path, _settings(path, str(keys[-1])).get(keys)) for path in self._files(scopes)]
            deciding = [(path, value) for path, value in values if value is not None][-1:]
            found += [f"`{dotted(keys)}` in {path} switches all hooks off" for path, value in deciding if value is off]
        return found

    def _files(self, scopes: tuple[str, ...]) -> list[Path]:
        return [path for scope in scopes for path in (self.layouts[scope].server, self.layouts[scope].hooks) if path]

    def _scopes_with_own_files(self) -> list[str]:
        """Where `project` and `local` share a file, only a `local` entry names our program by its path."""
        local = self.layouts["local"]
        start = self.local_is_project and installed_server(_settings(local.server), self.agent, local.servers_key)
        owners: dict[object, str] = {}
        for scope in ("user", "local") if start and os.path.isabs(start.program) else SCOPES:
            owners.setdefault((self.layouts[scope].server, self.layouts[scope].servers_key), scope)
        return list(owners.values())

    def _server_part(self, scope: str) -> Part | None:
        layout = self.layouts[scope]
        if (document := _settings(layout.server)) is _UNREADABLE:
            return self._unreadable(layout.server, scope)
        if not (start := installed_server(document, self.agent, layout.servers_key)):
            return None
        fault = self._program_fault(start, scope)
        if document.get(switch := (*layout.servers_key, SERVER, "enabled")) is False:
            fault = f"`{dotted(switch)}` in {layout.server} switches it off; remove that setting."
        return {"first_step": " ".join(self.agent.trust_steps(scope)), "fault": fault}

    def _hooks_part(self, scope: str) -> Part | None:
        if (document := _settings(path := self.layouts[scope].hooks)) is _UNREADABLE:
            return self._unreadable(path, scope)
        start = installed_hook(document, self.agent)
        return self._hooks_with(self._hook_fault(start, scope)) if start else None

    def _hooks_with(self, fault: str) -> Part:
        first_step = f"Start `{self.agent.name}` here and send a prompt. {self.agent.hook_trust}"
        return {"first_step": first_step, "fault": fault}

    def _hook_of_other_worktree(self) -> Start | None:
        """A `local` install is in files that git does not bring along to a new worktree."""
        for other in same_place_in_worktrees(self.root):
            hook = installed_hook(_settings(self.agent.layout(other, "local").hooks), self.agent)
            if hook and os.path.isabs(hook.program):
                return hook
        return None

    def _unreadable(self, path: Path | None, scope: str) -> Part:
        return {"first_step": "", "fault": f"{path} cannot be read; {self._install_command(scope)} says why."}

    def _hook_fault(self, start: Start, scope: str) -> str:
        switch = next((f"{each}; change it." for each in self.switches_off(*SCOPES)), "")
        return self._program_fault(start, scope) or switch

    def _program_fault(self, start: Start, scope: str) -> str:
        """Why the program that an entry starts cannot reach this state folder. Empty if it can."""
        if not shutil.which(start.program):
            if not os.path.isabs(start.program):
                return f"`{start.program}` is not on the PATH; add its folder there."
            return f"{start.program} is gone; run {self._install_command(scope)} again."
        if start.home is not None and os.path.realpath(start.home) != os.path.realpath(state_home()):
            return f"It uses another state folder, {start.home}; run {self._install_command(scope)} to use this one."
        return ""

    def _install_command(self, scope: str) -> str:
        return f"`ridgeline install {self.agent.name} --scope {scope}`"


def _settings(path: Path | None, word: str = SERVER) -> Document:
    """A file's settings, parsed only if it has the word. Otherwise, or if that fails, one of the two empty ones."""
    try:
        return document_for(path, File(path).before or "") if path and mentions(path, word) else _NO_SETTINGS
    except (BadInputError, ValueError, RecursionError):
        return _UNREADABLE
