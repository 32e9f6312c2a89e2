"""Decides whether an agent's tool call goes ahead. It runs in the hook's own process, with or without a daemon.

It does not see a file that a shell command writes, or an agent that is started from a script or a variable.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..layers.seals.manifest import Seals, accepted_file, read_file, read_seals
from ..layers.shell.lines import started_commands
from ..layers.text.decoding import decode
from ..layers.text.display import listed, one_line
from ..vaults.errors import RidgelineError
from ..vaults.home import is_set, real_path, settings_folder
from ..vaults.limits import MAX_EVENT_BYTES
from .config_integrity import may_configure_tests, sealed_configuration
from .edit.check import Finding, check_content, check_seal
from .edit.tool_edits import EDIT_TOOLS, Edit, edits_of, patch_edits
from .human_lock import is_granted, refusal, use_grant
from .loop_ceiling import Phases, count_phases, note_edit, submit_plan

_PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode", "update_plan")
_SHELL_TOOLS = ("Bash", "PowerShell", "Monitor", "shell", "exec_command", "run_shell_command")
TOOLS = (*EDIT_TOOLS, *_PLAN_TOOLS, *_SHELL_TOOLS)

_AGENTS = {
    *("claude", "claude-code", "codex", "gemini", "gemini-cli", "cursor-agent"),
    *("aider", "aider-chat", "opencode", "qwen"),
}
_WORTH_PARSING = re.compile("|".join([*_AGENTS, "ridgeline"]))
_NO_CHAT_OPTIONS = {"--version", "-V", "-v", "--help", "-h"}
_NO_CHAT_COMMANDS = {
    *("mcp", "config", "doctor", "update", "upgrade", "install", "login", "logout", "auth", "help", "completion"),
    *("plugin", "plugins", "extensions", "features", "models"),
}
_SHELL_PATCH = re.compile(r"""(?:cd\s+(["']?)(?P<folder>[^\n&]+?)\1\s*&&\s*)?apply_?patch\b""")
_PERSONS_ONLY = "[HUMAN_INTENT_LOCK] only a person may run `ridgeline {}`: ask the user to type it at a terminal"


class _Caller(NamedTuple):
    """The agent that makes a call: where it works, and in which conversation."""

    home: Path
    root: Path
    cwd: Path
    conversation: str


def denial(
    home: str | Path,
    root: str | Path,
    conversation: str | None,
    client: str,
    tool: str,
    tool_input: Any,
    cwd: str | Path | None = None,
) -> str | None:
    """Returns the reason to deny a tool call, or None. Never raises: a fault of ours must not block an agent."""
    try:
        caller = _Caller(Path(home), Path(real_path(root)), Path(cwd or root), f"{client}:{conversation}")
        reason = _reason_to_deny(caller, tool, tool_input if isinstance(tool_input, dict) else {"command": tool_input})
    except Exception:
        if is_set("RIDGELINE_DEBUG"):
            raise
        return None
    return f"Ridgeline refused this. {one_line(reason)}" if reason else None


def _reason_to_deny(caller: _Caller, tool: str, tool_input: dict[str, Any]) -> str:
    if tool in EDIT_TOOLS:
        return _edit_reason(caller, edits_of(tool, tool_input))
    if tool in _PLAN_TOOLS:
        return _plan_reason(caller, tool_input)
    if tool not in _SHELL_TOOLS:
        return ""
    script = tool_input.get("command") or tool_input.get("cmd") or ""
    script = shlex.join(script) if isinstance(script, list) else script
    if patch := _SHELL_PATCH.match(script.lstrip()):  # Codex takes this for its edit tool
        return _edit_reason(caller._replace(cwd=caller.cwd / (patch["folder"] or "")), patch_edits(script))
    commands = started_commands(script) if _WORTH_PARSING.search(script) else ()
    return next(filter(None, (_command_reason(caller, command) for command in commands)), "")


def _edit_reason(caller: _Caller, edits: list[Edit]) -> str:
    if any(_real_path(caller, edit.path).is_relative_to(real_path(caller.home)) for edit in edits):
        return "That file is Ridgeline's own state, which only its commands change."
    inside = [edit for edit in edits if _real_path(caller, edit.path).is_relative_to(caller.root)]
    if not inside:  # such as the file in which a client keeps its plan, so it ends no streak either
        return ""
    # What we failed to check is our fault, not the agent's.
    findings = [finding for finding in _check_edits(caller, inside) if finding.rule != "unchecked"]
    # A grant does not open a seal: the file would only be withheld until it is resealed.
    if any(finding.rule == "sealed" for finding in findings):
        return f"{listed(findings)}."
    if findings and not use_grant(caller.home, caller.root, "edit"):
        return f"{listed(findings)}. If it is meant, the user can allow it once with `ridgeline grant edit`."
    note_edit(caller.home, caller.root, caller.conversation)
    return ""


def _check_edits(caller: _Caller, edits: list[Edit]) -> Iterator[Finding]:
    seals = read_seals(caller.home, caller.root)
    pending: dict[str, str] = {}  # one patch may come back to a file
    for edit in edits:
        path = _project_path(caller, seals, edit.path)
        if edit.change is None:
            yield from check_seal(seals, path, None)
            continue
        banned, may_open = _file_rules(caller.root, path)
        source = _project_path(caller, seals, edit.source or edit.path)
        is_new = not os.path.lexists(caller.root / source)
        old = pending.get(source, _read_text(caller.root, source) if may_open or is_new else None)
        if (new := edit.change(old or "")) is None:
            yield from check_seal(seals, path, None)
            continue
        pending[path], data = new, new.encode("utf-8", "replace")
        seal_findings = check_seal(seals, path, data)
        if seal_findings or old is None:
            yield from seal_findings
        else:
            yield from check_content(path, old.encode(), data, banned)


def _real_path(caller: _Caller, written: str) -> Path:
    return Path(real_path(caller.cwd / os.path.expanduser(written)))


def _project_path(caller: _Caller, seals: Seals, written: str) -> str:
    """Makes a path relative to the root, spelled as in the manifest where the disk ignores letter case."""
    file = _real_path(caller, written)
    path = Path(os.path.relpath(file, caller.root)).as_posix()
    for sealed in seals.manifest.files:
        if sealed.casefold() == path.casefold():
            with suppress(OSError):
                if file.samefile(caller.root / sealed):
                    return sealed
    return path


def _read_text(root: Path, path: str) -> str | None:
    """Reads a file's text. Empty for a new file. None if it is not ours to open, or cannot be read."""
    try:
        return None if path.startswith("../") else decode(read_file(root, path))
    except FileNotFoundError:
        return ""
    except OSError:
        return None


def _file_rules(root: Path, path: str) -> tuple[list[str], bool]:
    """The banned words, and whether the file may be opened. Settings are slow to load, so a glance comes first."""
    from ..vaults.tiers import holds_secrets

    if not any(map(_may_hold_rules, (Path(settings_folder()), *(root / path).parents))):
        return [], not holds_secrets(path)
    from ..layers.perimeter.admission import Perimeter
    from ..layers.seals.update import is_never_opened
    from ..vaults.settings import load_settings

    try:
        perimeter = Perimeter(root, load_settings(root))
    except RidgelineError:  # every command names the fault, and the agent must be free to mend it
        return [], False
    return perimeter.banned_words(path), not is_never_opened(perimeter, path)


def _may_hold_rules(folder: Path) -> bool:
    """Whether a folder's settings mention banned words or the strictest tier."""
    with suppress(OSError):
        if (file := folder / "ridgeline.toml").is_file() and file.stat().st_size <= MAX_EVENT_BYTES:
            return bool(re.search(rb"(?i)banned|extract", file.read_bytes().replace(b"\0", b"")))
    return False


def _plan_reason(caller: _Caller, tool_input: dict[str, Any]) -> str:
    plan = tool_input.get("plan")
    if isinstance(plan, list):
        steps = [str(step.get("step") if isinstance(step, dict) else step) for step in plan]
        phases, text, progress = Phases(len(steps)), "\n".join(steps), repr(plan)
    else:
        text = progress = plan if isinstance(plan, str) else _read_plan_file(caller, tool_input)
        phases = count_phases(text)
    problem = phases.problem
    with suppress(OSError):  # where the count cannot be kept, the ceiling on phases still holds
        problem = submit_plan(caller.home, caller.root, caller.conversation, text, progress) or problem
    if not problem:
        return ""
    if use_grant(caller.home, caller.root, "plan"):
        note_edit(caller.home, caller.root, caller.conversation)
        return ""
    return f"G5: {problem}. The user can allow it once with `ridgeline grant plan`."


def _read_plan_file(caller: _Caller, tool_input: dict[str, Any]) -> str:
    name = tool_input.get("plan_filename") or tool_input.get("plan_path") or tool_input.get("planFilePath")
    file = caller.cwd / str(name)
    return (_read_text(file.parent, file.name) or "") if name and file.suffix == ".md" else ""


def _command_reason(caller: _Caller, command: list[str]) -> str:
    """Says why a shell command needs a person, if it does.

    An agent's shell may be a terminal, so Ridgeline's own test for a person is not enough here.
    """
    program, *arguments = command
    is_ours = program == "ridgeline"
    if is_ours and {"--help", "-h"}.intersection(arguments):
        return ""
    if _starts_agent(program, arguments):
        has_grant = is_granted if is_ours else use_grant  # our own command uses the grant up itself
        return "" if has_grant(caller.home, caller.root, "agent") else refusal("agent")
    if not is_ours or not arguments:
        return ""
    verb, *rest = arguments
    if verb == "grant" and "--revoke" not in rest:
        return _PERSONS_ONLY.format("grant")
    for option in rest:
        if option == "--private" or (verb, option) == ("halt", "--clear"):
            return _PERSONS_ONLY.format(f"{verb} {option}")
    if _may_change_a_seal(caller, verb, rest) and not is_granted(caller.home, caller.root, "seal"):
        return refusal("seal")
    return ""


def _starts_agent(program: str, arguments: list[str]) -> bool:
    """Whether the command opens a conversation with a coding agent."""
    if program == "ridgeline":
        return arguments[:2] == ["handoff", "resume"] and any(word.partition("=")[0] == "--to" for word in arguments)
    if program not in _AGENTS or _NO_CHAT_COMMANDS.intersection(arguments[:1]):
        return False
    only_prints_help = "--help" in arguments or (bool(arguments) and _NO_CHAT_OPTIONS.issuperset(arguments))
    return not only_prints_help


def _may_change_a_seal(caller: _Caller, verb: str, arguments: list[str]) -> bool:
    """Whether a Ridgeline command could change a seal.

    Goes by the files' names alone, since the command may change folder first.
    """
    if verb == "purge" and "--everything" in arguments and "--dry-run" not in arguments:
        return accepted_file(caller.home, caller.root).exists()
    if verb != "seal" or "--check" in arguments or "--restore" in arguments:
        return False
    seals = read_seals(caller.home, caller.root)
    if seals.fault:
        return True
    if not seals.manifest.files:
        return False
    sealed_names = {path.rpartition("/")[2] for path in seals.manifest.files}
    files = [caller.cwd / word for word in arguments if word not in ("--json", "--no-daemon")]
    if any(not file.is_file() or file.name in sealed_names for file in files):
        return True
    return bool(sealed_configuration(seals)) and any(may_configure_tests(file.name) for file in files)
