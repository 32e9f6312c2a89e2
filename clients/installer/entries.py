"""Our entries in an agent's settings: what they say, how they are told from the user's, and how they come and go."""

import os
import re
import shlex
import shutil
import sysconfig
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ...vaults.errors import RefusedError
from ...vaults.state import state_home
from .agents import Agent, Layout
from .documents import Document, Keys, document_for, dotted

SERVER = "ridgeline"
"""The name of the server's entry, of its program and of our plugin."""
HOOK_PROGRAM = "ridgeline-hook"
MARKERS = "<!-- ridgeline:start -->", "<!-- ridgeline:end -->"
INSTRUCTIONS = [
    "## Ridgeline",
    "",
    "Ridgeline indexes this project and remembers what earlier conversations learnt. Where its hooks run, pointers to",
    "the likely code come with the prompt, at no call's cost: start from them, and do not query for the same again.",
    "Grep and your own tools are fine. Use these, as MCP tools or in a shell, where one call does the work of several:",
    "",
    "- `read`, or `ridgeline read PATH#Name PATH#Other PATH:START-END`: several whole symbols or ranges at once. It",
    "  takes the names on a `near:` line as they stand. `ridgeline fold PATH` outlines a long file or a folder.",
    "- `refs`, or `ridgeline refs NAME OTHER -C 3`: definitions and uses, each with its function and lines around it.",
    '- `query`, or `ridgeline query "TEXT"`: for when you know no name to search for. Describe the behaviour.',
    '- `remember`, or `ridgeline remember "TEXT"`: keeps a decision or a trap for later conversations.',
    "- `handoff`, or `ridgeline handoff write`: passes unfinished work to another agent.",
]

IGNORE_FAILURE = " 2>/dev/null; exit 0"
"""Gemini CLI and Copilot CLI take a missing program for a refusal. Unlike `|| true`, this holds in PowerShell."""
_ENDING = re.compile(r" 2>/dev/null(; exit 0| \|\| true)\Z")
HOOK_FLAGS = "--resume", "--enforce", "--ridges"
_HOME = "RIDGELINE_HOME"
_INSTRUCTIONS_KEY = ("instructions",)
_OTHER_CLIENT = Agent("other", "an MCP client", "user", lambda *_: Layout(Path("mcp.json"), ("mcpServers",)), trust="")


class Start(NamedTuple):
    """How an entry starts one of our programs."""

    program: str
    home: str | None = None
    """The state folder, if the entry names one."""
    flags: tuple[str, ...] = ()
    """A hook's options."""


def start_of(program: str, scope: str, flags: tuple[str, ...] = ()) -> Start:
    """Names a program bare in files that teammates share, and else by its absolute path.

    An editor's PATH is not a shell's. Links stay unresolved, to outlast upgrades.
    """
    if scope == "project":
        return Start(program, None, flags)
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    folders = os.pathsep.join([*(sysconfig.get_path("scripts", each) for each in schemes), *os.get_exec_path()])
    found = {name: path for name in (SERVER, HOOK_PROGRAM) if (path := shutil.which(name, path=folders))}
    if len(found) < 2:
        raise RefusedError("the programs ridgeline and ridgeline-hook are not both installed; install Ridgeline again")
    return Start(os.path.abspath(found[program]), str(state_home()) if os.environ.get(_HOME) else None, flags)


def installed_server(document: Document, agent: Agent, servers: Keys) -> Start | None:
    """The entry under our name. None if there is none, or if it starts another program."""
    program = document.get((*servers, SERVER, "command", 0)) or document.get((*servers, SERVER, "command"))
    if not isinstance(program, str) or not _is_program(program, SERVER):
        return None
    home = document.get((*servers, SERVER, agent.environment_key, _HOME))
    return Start(program, home if isinstance(home, str) else None)


def put_server(document: Document, agent: Agent, servers: Keys, start: Start, root: str | None) -> None:
    """Adds or updates our MCP server's entry. Fields that the user added to it stay."""
    keys, environment = (*servers, SERVER), (*servers, SERVER, agent.environment_key)
    arguments = ["mcp", "--root", root] if root else ["mcp"]
    entry: dict[str, Any] = {"command": start.program, "args": arguments}
    if agent.command_is_list:
        entry = {"command": [start.program, *arguments]}
    if document.get(keys) is None:
        home = {agent.environment_key: {_HOME: start.home}} if start.home else {}
        document.put(keys, entry | agent.server_fields | home)
        return
    if not installed_server(document, agent, servers):
        raise ValueError(f"`{dotted(keys)}` starts another program; rename that entry or remove it")
    for name, value in (agent.server_fields | document.get(keys) | entry).items():
        document.put((*keys, name), value)
    if start.home:
        document.put((*environment, _HOME), start.home)
    elif document.get((*environment, _HOME)) is not None:
        document.remove((*environment, _HOME) if len(document.get(environment)) > 1 else environment)


def printed_entry(agent: Agent | None, root: Path, scope: str | None, *, pin_root: bool) -> Document:
    """Our server's entry alone, to paste by hand: as `agent` reads it, or with None as most MCP clients do."""
    agent = agent or _OTHER_CLIENT
    scope = scope or agent.usual_scope
    layout = agent.layout(root, scope)
    document = document_for(layout.server, "")
    root_argument = str(root) if pin_root else agent.root_argument(root, scope)
    put_server(document, agent, layout.servers_key, start_of(SERVER, scope), root_argument)
    return document


def list_instructions(document: Document, name: str, *, wanted: bool) -> None:
    """Names our file of instructions in the agent's list of such files, or takes it out."""
    listed = document.list_at(_INSTRUCTIONS_KEY)
    if wanted and name not in listed:
        document.put((*_INSTRUCTIONS_KEY, len(listed)), name)
    elif not wanted and name in listed:
        document.remove((*_INSTRUCTIONS_KEY, listed.index(name)))


def installed_hook(document: Document, agent: Agent) -> Start | None:
    """The first of our hooks in these settings. None if there are none."""
    found = [keys for event in document.table_at(("hooks",)) for keys in _our_hooks(document, agent, event)]
    return _read_hook(document.get(found[0]), agent) if found else None


def put_hooks(document: Document, agent: Agent, start: Start | None) -> None:
    """Adds or updates our hooks, or with None takes them out.

    A hook is updated where it stands, since Codex remembers by position which ones the user trusts.
    """
    for event in document.table_at(("hooks",)):
        ours = _our_hooks(document, agent, event)
        for keys in reversed(ours[1:] if start and event in agent.events else ours):
            alone_in_group = len(document.get(keys[:-1])) == 1
            document.remove(keys[:3] if alone_in_group else keys)
    if not start:
        return
    home = f"{_HOME}={shlex.quote(start.home)} " if start.home else ""
    command = home + shlex.join([start.program, agent.name, *start.flags]) + IGNORE_FAILURE
    for event, matcher in agent.events.items():
        hook = hook_entry(agent, event, command)
        if ours := _our_hooks(document, agent, event):
            for name, value in hook.items():
                document.put((*ours[0], name), value)
            if matcher and len(document.get(ours[0][:-1])) == 1:
                document.put((*ours[0][:3], "matcher"), matcher)
        else:
            group = {"matcher": matcher} if matcher else {}
            document.put(("hooks", event, len(document.list_at(("hooks", event)))), group | {"hooks": [hook]})


def hook_entry(agent: Agent, event: str, command: str) -> dict[str, Any]:
    """The entry that runs `command` at this event."""
    fields = agent.hook_fields | (agent.last_hook_fields if event == "SessionEnd" else {})
    return {"type": "command", "command": command, **fields}


def _our_hooks(document: Document, agent: Agent, event: str) -> list[Keys]:
    return [
        ("hooks", event, group, "hooks", number)
        for group in range(len(document.list_at(("hooks", event))))
        for number, hook in enumerate(document.list_at(("hooks", event, group, "hooks")))
        if _read_hook(hook, agent)
    ]


def _read_hook(hook: Any, agent: Agent) -> Start | None:
    """What a hook's command says, or None unless it runs our program and nothing else."""
    command = hook.get("command") if isinstance(hook, dict) else None
    if not isinstance(command, str) or HOOK_PROGRAM not in command:
        return None
    try:
        words = shlex.split(_ENDING.sub("", command.strip()))
    except ValueError:
        return None
    home = words.pop(0).partition("=")[2] if words[0].startswith(f"{_HOME}=") else None
    ours = words[1:2] == [agent.name] and _is_program(words[0], HOOK_PROGRAM) and set(words[2:]) <= set(HOOK_FLAGS)
    return Start(words[0], home, tuple(words[2:])) if ours else None


def _is_program(path: str, name: str) -> bool:
    return re.sub(r"(?i)\.exe\Z", "", PureWindowsPath(path).name) == name
