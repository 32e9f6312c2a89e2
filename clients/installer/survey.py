"""Finds the user's agents, which have Ridgeline in their settings, and what there keeps it from working."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...vaults.contacts import HOOKS, last_contacts
from ...vaults.errors import BadInputError
from ...vaults.roots import same_place_in_worktrees
from ...vaults.state import state_home
from . import entries
from .agents import AGENTS, HOOK_PROGRAM, SCOPES, SERVER_PROGRAM, Agent
from .document import Document, dotted
from .files import document_for, mentions, read_file

_UNREADABLE = (BadInputError, ValueError, RecursionError)


def found_agents(root: Path) -> list[Agent]:
    """The agents whose program is on the PATH, whose settings exist, or that have Ridgeline already."""
    found = []
    for agent in AGENTS.values():
        layout = agent.layout(root, "user")
        has_settings = os.path.isdir((layout.hooks or layout.server).parent) or os.path.isfile(layout.server)
        if has_settings or any(map(shutil.which, agent.programs or [agent.name])) or _survey(agent, root):
            found.append(agent)
    return found


def earlier_install(agent: Agent, root: Path, scope: str | None) -> tuple[str, tuple[str, ...]]:
    """The scope to install in, and the options that the hooks have there. A second scope would run them twice."""
    found = [scope] if scope else (_survey(agent, root) or {}).get("scopes", [])
    scopes = [each for each in found if each in SCOPES] or [agent.usual_scope]
    for each in reversed(scopes):
        with suppress(*_UNREADABLE):
            if hook := _installed_hook(agent, root, each):
                return each, hook.flags
            if each == "local" and (hook := _hook_of_other_worktree(agent, root)):
                return each, hook.flags
    return scopes[-1], ()


def plugin_of(agent: Agent, root: Path, scope: str = "local") -> str:
    """The id of our plugin, if the agent has it switched on wherever an install in `scope` would reach. Else empty."""
    if not agent.plugins_key or scope == "project":  # teammates may not have it
        return ""
    switches: dict[str, Any] = {}
    for each in SCOPES[: SCOPES.index(scope) + 1]:
        layout = agent.layout(root, each)
        for path in filter(None, (layout.server, layout.hooks)):
            with suppress(*_UNREADABLE):
                document = _settings_that_name_us(path)
                if document and isinstance(plugins := document.get((agent.plugins_key,)), dict):
                    switches |= {} if document.get(("features", "plugins")) is False else plugins
    for name, switch in switches.items():
        plugin, _, marketplace = name.partition("@")
        if plugin == entries.SERVER and (switch.get("enabled", True) if isinstance(switch, dict) else switch):
            folder = (agent.layout(root, "user").hooks or root).parent  # a project can ask for one that is not there
            if os.path.isdir(folder / "plugins" / "cache" / marketplace / plugin):
                return name
    return ""


def installed_agents(root: Path) -> list[dict[str, Any]]:
    """The `agents` field of a `status` request: the fields of an `InstalledAgent` for each. Nothing is written."""
    found = (_survey(agent, root) for agent in AGENTS.values())
    return [each for each in found if each]


def _survey(agent: Agent, root: Path) -> dict[str, Any] | None:
    scopes: list[str] = []
    server = hooks = None
    seen = set()
    for scope in SCOPES:
        layout = agent.layout(root, scope)
        if (layout.server, layout.servers_key) in seen:  # most agents use the same files for two scopes
            continue
        if scope == "project" and _is_really_local(agent, root):
            continue
        seen.add((layout.server, layout.servers_key))
        its_server, its_hooks = _server(agent, root, scope), _hooks(agent, root, scope)
        if its_server or its_hooks:
            scopes.append(scope)
        server, hooks = its_server or server, its_hooks or hooks
    if plugin_of(agent, root):
        scopes.append("plugin")
        server = server or {"first_step": agent.trust, "fault": _program_fault(agent, "", SERVER_PROGRAM, None)}
        hooks = hooks or _hooks_part(agent, _program_fault(agent, "", HOOK_PROGRAM, None) or _switch_fault(agent, root))
    if not hooks and (elsewhere := _hook_of_other_worktree(agent, root)):
        scopes = scopes or ["local"]
        command = " ".join(["ridgeline install", agent.name, "--scope local", *(elsewhere.flags or ["--hooks"])])
        is_heard = agent.name in last_contacts(str(state_home()), [str(root)], HOOKS)  # some read the main checkout's
        hooks = _hooks_part(agent, "" if is_heard else f"They are installed in another worktree; run `{command}` here.")
    if not scopes:
        return None
    no_entry = {"first_step": "", "fault": f"It has no entry; run `ridgeline install {agent.name}`."}
    return {
        "name": agent.name,
        "heard_as": agent.heard_as or agent.name,
        "scopes": scopes,
        "server": server or no_entry,
        "hooks": hooks,
    }


def _is_really_local(agent: Agent, root: Path) -> bool:
    """Where `project` and `local` share a file, only a `local` entry names our program by its path."""
    shared, local = agent.layout(root, "project"), agent.layout(root, "local")
    with suppress(*_UNREADABLE):
        if shared.server == local.server and (document := _settings_that_name_us(local.server)):
            return os.path.isabs(entries.server_program(document, local.servers_key))
    return False


def _server(agent: Agent, root: Path, scope: str) -> dict[str, str] | None:
    layout = agent.layout(root, scope)
    try:
        document = _settings_that_name_us(layout.server)
        if not document or not entries.has_server(document, layout.servers_key):
            return None
    except _UNREADABLE:
        return _unreadable(agent, layout.server, scope)
    entry = (*layout.servers_key, entries.SERVER)
    program = entries.server_program(document, layout.servers_key)
    fault = _program_fault(agent, scope, program, document.get((*entry, agent.environment_key, "RIDGELINE_HOME")))
    if document.get((*entry, "enabled")) is False:
        fault = f"`{dotted((*entry, 'enabled'))}` in {layout.server} switches it off; remove that setting."
    steps = [agent.trust, agent.project_trust] if agent.asks_project_trust(scope) else [agent.trust]
    return {"first_step": " ".join(steps), "fault": fault}


def _installed_hook(agent: Agent, root: Path, scope: str) -> entries.InstalledHook | None:
    path = agent.layout(root, scope).hooks
    document = _settings_that_name_us(path) if path else None
    return entries.installed_hook(document, agent) if document else None


def _hooks(agent: Agent, root: Path, scope: str) -> dict[str, str] | None:
    try:
        hook = _installed_hook(agent, root, scope)
    except _UNREADABLE:
        return _unreadable(agent, agent.layout(root, scope).hooks or root, scope)
    if not hook:
        return None
    return _hooks_part(agent, _program_fault(agent, scope, hook.program, hook.home) or _switch_fault(agent, root))


def _hook_of_other_worktree(agent: Agent, root: Path) -> entries.InstalledHook | None:
    """A `local` install is in files that git does not bring along to a new worktree."""
    for other in same_place_in_worktrees(root):
        with suppress(*_UNREADABLE):
            if (hook := _installed_hook(agent, other, "local")) and os.path.isabs(hook.program):
                return hook
    return None


def _hooks_part(agent: Agent, fault: str) -> dict[str, str]:
    return {"first_step": f"Start `{agent.name}` here and send a prompt. {agent.hook_trust}", "fault": fault}


def _settings_that_name_us(path: Path) -> Document | None:
    if not mentions(path, entries.SERVER):
        return None
    return document_for(path, read_file(path).before or "")


def _unreadable(agent: Agent, path: Path, scope: str) -> dict[str, str]:
    return {"first_step": "", "fault": f"{path} cannot be read; {_install_command(agent, scope)} says why."}


def _program_fault(agent: Agent, scope: str, program: str, home: object) -> str:
    """Why the program that an entry starts cannot reach this state folder. Empty if it can."""
    if not shutil.which(program):
        if not os.path.isabs(program):
            return f"`{program}` is not on the PATH; add its folder there."
        return f"{program} is gone; run {_install_command(agent, scope)} again."
    if isinstance(home, str) and os.path.realpath(home) != os.path.realpath(state_home()):
        return f"It uses another state folder, {home}; run {_install_command(agent, scope)} to use this one."
    return ""


def _switch_fault(agent: Agent, root: Path) -> str:
    """The setting that switches all the agent's hooks off, if there is one. A narrower scope overrules a wider."""
    for keys, off in agent.hooks_off:
        deciding = None
        for scope in SCOPES:
            layout = agent.layout(root, scope)
            for path in filter(None, (layout.server, layout.hooks)):
                with suppress(*_UNREADABLE):
                    value = document_for(path, read_file(path).before or "").get(keys)
                    if value is not None:
                        deciding = path if value is off else None
        if deciding:
            return f"`{dotted(keys)}` in {deciding} switches all hooks off; change it."
    return ""


def _install_command(agent: Agent, scope: str) -> str:
    return f"`ridgeline install {agent.name} --scope {scope}`"
