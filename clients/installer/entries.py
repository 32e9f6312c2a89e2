"""Our entries in an agent's settings: what they say, how they are told from the user's, and how they come and go."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from .agents import HOOK_PROGRAM, OTHER_CLIENT, SERVER_PROGRAM, Agent, Programs, programs_for
from .document import Document, Keys, dotted
from .files import document_for

SERVER = "ridgeline"
MARKERS = "<!-- ridgeline:start -->", "<!-- ridgeline:end -->"
INSTRUCTIONS_KEY = ("instructions",)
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
_HOOK_FLAGS = {"--resume", "--enforce", "--ridges"}


@dataclass(frozen=True)
class InstalledHook:
    """What the command of one of our hooks says."""

    program: str
    flags: tuple[str, ...]
    home: str | None
    """The state folder, if the command names one."""


def put_server(document: Document, servers: Keys, agent: Agent, programs: Programs, root: str | None) -> None:
    """Adds or updates our MCP server's entry. Fields that the user added to it stay."""
    keys = (*servers, SERVER)
    arguments = ["mcp", "--root", root] if root else ["mcp"]
    entry: dict[str, Any] = {"command": programs.server, "args": arguments}
    if agent.command_is_list:
        entry = {"command": [programs.server, *arguments]}
    if document.get(keys) is None:
        environment = {agent.environment_key: programs.environment} if programs.environment else {}
        document.put(keys, entry | agent.server_fields | environment)
        return
    if not has_server(document, servers):
        raise ValueError(f"`{dotted(keys)}` starts another program; rename that entry or remove it")
    for name, value in (agent.server_fields | document.get(keys) | entry).items():
        document.put((*keys, name), value)
    if programs.environment:
        for name, value in programs.environment.items():
            document.put((*keys, agent.environment_key, name), value)
    elif document.get(pinned := (*keys, agent.environment_key, "RIDGELINE_HOME")) is not None:
        document.remove(pinned if len(document.get(pinned[:-1])) > 1 else pinned[:-1])


def has_server(document: Document, servers: Keys) -> bool:
    """Whether the entry under our name starts our program."""
    return _is_program(server_program(document, servers), SERVER_PROGRAM)


def server_program(document: Document, servers: Keys) -> str:
    """The program that the entry under our name starts. Empty if it names none."""
    keys = (*servers, SERVER, "command")
    program = document.get((*keys, 0)) or document.get(keys)
    return program if isinstance(program, str) else ""


def list_instructions(document: Document, name: str, *, wanted: bool) -> None:
    """Names our file of instructions in the agent's list of such files, or takes it out."""
    listed = _list_at(document, INSTRUCTIONS_KEY)
    if wanted and name not in listed:
        document.put((*INSTRUCTIONS_KEY, len(listed)), name)
    elif not wanted and name in listed:
        document.remove((*INSTRUCTIONS_KEY, listed.index(name)))


def installed_hook(document: Document, agent: Agent) -> InstalledHook | None:
    """The first of our hooks in these settings. None if there are none."""
    found = [keys for event in _events(document) for keys in _our_hooks(document, agent, event)]
    return _read_hook(document.get(found[0]), agent) if found else None


def put_hooks(document: Document, agent: Agent, programs: Programs, flags: tuple[str, ...] | None) -> list[Keys]:
    """Adds or updates our hooks, or with `flags` None takes them out. Returns the lists of hooks that lost one.

    A hook is updated where it stands, since Codex remembers by position which ones the user trusts.
    """
    wanted = {} if flags is None else agent.events
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in programs.environment.items())
    command = variables + shlex.join([programs.hook, agent.name, *(flags or ())]) + IGNORE_FAILURE
    shortened = []
    for event in _events(document):
        ours = _our_hooks(document, agent, event)
        surplus = ours[1:] if event in wanted else ours
        for keys in reversed(surplus):
            alone_in_group = len(document.get(keys[:-1])) == 1
            document.remove(keys[:3] if alone_in_group else keys)
            shortened.append(keys[:2])
    for event, matcher in wanted.items():
        group = {"matcher": matcher} if matcher else {}
        hook = agent.hook(event, command)
        if ours := _our_hooks(document, agent, event):
            for name, value in hook.items():
                document.put((*ours[0], name), value)
            if matcher and len(document.get(ours[0][:-1])) == 1:
                document.put((*ours[0][:3], "matcher"), matcher)
        else:
            document.put(("hooks", event, len(_list_at(document, ("hooks", event)))), group | {"hooks": [hook]})
    return shortened


def _events(document: Document) -> list[str]:
    events = document.get(("hooks",))
    return list(events) if isinstance(events, dict) else []


def _list_at(document: Document, keys: Keys) -> list[Any]:
    value = document.get(keys)
    return value if isinstance(value, list) else []


def _our_hooks(document: Document, agent: Agent, event: str) -> list[Keys]:
    return [
        ("hooks", event, group, "hooks", number)
        for group in range(len(_list_at(document, ("hooks", event))))
        for number, hook in enumerate(_list_at(document, ("hooks", event, group, "hooks")))
        if _read_hook(hook, agent)
    ]


def _read_hook(hook: Any, agent: Agent) -> InstalledHook | None:
    """What a hook's command says, or None unless it runs our program and nothing else."""
    command = hook.get("command") if isinstance(hook, dict) else None
    if not isinstance(command, str) or HOOK_PROGRAM not in command:
        return None
    try:
        words = shlex.split(_ENDING.sub("", command.strip()))
    except ValueError:
        return None
    home = words.pop(0).partition("=")[2] if words[0].startswith("RIDGELINE_HOME=") else None
    ours = words[1:2] == [agent.name] and _is_program(words[0], HOOK_PROGRAM) and _HOOK_FLAGS.issuperset(words[2:])
    return InstalledHook(words[0], tuple(words[2:]), home) if ours else None


def _is_program(path: str, name: str) -> bool:
    return re.sub(r"(?i)\.exe\Z", "", PureWindowsPath(path).name) == name


# What `install --print` shows: our server's entry, to be pasted into an MCP client's settings by hand.


def printed_entry(agent: Agent | None, root: Path, scope: str | None, *, pin_root: bool) -> Document:
    """Settings that hold our entry alone: in the form that `agent` reads, or with None in the form that most do."""
    agent = agent or OTHER_CLIENT
    scope = scope or agent.usual_scope
    layout = agent.layout(root, scope)
    document = document_for(layout.server, "")
    root_argument = str(root) if pin_root else agent.root_argument(root, scope)
    put_server(document, layout.servers_key, agent, programs_for(scope), root_argument)
    return document
