"""Finds the user's agents, which have Ridgeline in their settings, and what there keeps it from working."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...vaults.errors import BadInputError
from ...vaults.state import state_home
from . import entries
from .agents import AGENTS, SCOPES, Agent
from .document import Document, dotted
from .files import mentions, read_file
from .formats import document_for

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
    scopes = [scope] if scope else (_survey(agent, root) or {}).get("scopes", [agent.usual_scope])
    for each in reversed(scopes):
        with suppress(*_UNREADABLE):
            if hook := _installed_hook(agent, root, each):
                return each, hook.flags
    return scopes[-1], ()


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
    fault = _program_fault(agent, scope, hook.program, hook.home) or _switch_fault(agent, root)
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
