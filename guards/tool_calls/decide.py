"""Decides whether an agent's tool call goes ahead. It runs in the hook's own process, with or without a daemon."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...layers.seals.manifest import Seals, accepted_file, read_file, read_seals
from ...layers.text.decoding import decode
from ...layers.text.escapes import one_line
from ...layers.text.phrases import listed
from ...vaults.errors import RidgelineError
from ...vaults.home import settings_folder
from ...vaults.limits import MAX_EVENT_BYTES
from ..config_integrity import is_newcomer, may_configure_tests
from ..edit.check import Finding, check_content, check_seal, is_never_opened
from ..human_lock import is_granted, refusal, use_grant
from ..loop_ceiling import count_phases, note_edit, phases_problem, submit_plan
from .commands import commands_in, starts_agent
from .edits import EDIT_TOOLS, Edit, edits_of, patch_edits

PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode", "update_plan")
SHELL_TOOLS = ("Bash", "shell", "exec_command", "run_shell_command")
TOOLS = (*EDIT_TOOLS, *PLAN_TOOLS, *SHELL_TOOLS)

_SHELL_PATCH = re.compile(r"""(?:cd\s+(["']?)(?P<folder>[^\n&]+?)\1\s*&&\s*)?apply_?patch\b""")
_PERSONS_ONLY = "[HUMAN_INTENT_LOCK] only a person may run `ridgeline {}`: ask the user to type it at a terminal"


class _Scene(NamedTuple):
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
    """The reason to deny the call, or None. Never raises: a fault of ours must not block an agent."""
    try:
        scene = _Scene(Path(home), Path(os.path.realpath(root)), Path(cwd or root), f"{client}:{conversation}")
        reason = _reason(scene, tool, tool_input if isinstance(tool_input, dict) else {"command": tool_input})
    except Exception:
        if os.environ.get("RIDGELINE_DEBUG"):
            raise
        return None
    return f"Ridgeline refused this. {one_line(reason)}" if reason else None


def _reason(scene: _Scene, tool: str, given: dict[str, Any]) -> str:
    if tool in EDIT_TOOLS:
        return _edit_reason(scene, edits_of(tool, given))
    if tool in PLAN_TOOLS:
        return _plan_reason(scene, given)
    if tool not in SHELL_TOOLS:
        return ""
    script = given.get("command") or given.get("cmd") or ""
    script = shlex.join(script) if isinstance(script, list) else script
    if patching := _SHELL_PATCH.match(script.lstrip()):  # Codex takes this for its edit tool
        return _edit_reason(scene._replace(cwd=scene.cwd / (patching["folder"] or "")), patch_edits(script))
    return next(filter(None, (_command_reason(scene, command) for command in commands_in(script))), "")


def _edit_reason(scene: _Scene, edits: list[Edit]) -> str:
    if any(_real(scene, edit.path).is_relative_to(os.path.realpath(scene.home)) for edit in edits):
        return "That file is Ridgeline's own state, which only its commands change."
    inside = [edit for edit in edits if _real(scene, edit.path).is_relative_to(scene.root)]
    if not inside:  # such as the file in which a client keeps its plan, so it ends no streak either
        return ""
    # What we failed to check is our fault, not the agent's.
    findings = [finding for finding in _findings(scene, inside) if finding.rule != "unchecked"]
    # A grant does not open a seal: the file would only be withheld until it is resealed.
    is_sealed = any(finding.rule == "sealed" for finding in findings)
    if findings and (is_sealed or not use_grant(scene.home, scene.root, "edit")):
        way_out = "" if is_sealed else " If it is meant, the user can allow it once with `ridgeline grant edit`."
        return f"{listed(findings)}.{way_out}"
    note_edit(scene.home, scene.root, scene.conversation)
    return ""


def _findings(scene: _Scene, edits: list[Edit]) -> Iterator[Finding]:
    seals = read_seals(scene.home, scene.root)
    pending: dict[str, str] = {}  # one patch may come back to a file
    for edit in edits:
        path = _path_of(scene, seals, edit.path)
        if edit.change is None:
            yield from check_seal(seals, path, None)
            continue
        banned, may_open = _rules(scene.root, path)
        source = _path_of(scene, seals, edit.source or edit.path)
        is_new = not os.path.lexists(scene.root / source)
        old = pending.get(source, _text_of(scene.root, source) if may_open or is_new else None)
        if (new := edit.change(old or "")) is None:
            yield from check_seal(seals, path, None)
            continue
        pending[path], data = new, new.encode("utf-8", "replace")
        if (sealed := check_seal(seals, path, data)) or old is None:
            yield from sealed
        else:
            yield from check_content(path, old.encode(), data, banned)


def _real(scene: _Scene, written: str) -> Path:
    return Path(os.path.realpath(scene.cwd / os.path.expanduser(written)))


def _path_of(scene: _Scene, seals: Seals, written: str) -> str:
    """Spelled as the manifest spells it, where the disk ignores letter case."""
    file = _real(scene, written)
    path = Path(os.path.relpath(file, scene.root)).as_posix()
    for sealed in seals.manifest.files:
        if sealed.casefold() == path.casefold():
            with suppress(OSError):
                if file.samefile(scene.root / sealed):
                    return sealed
    return path


def _text_of(root: Path, path: str) -> str | None:
    """Empty for a new file. None if it is not ours to open, or cannot be read."""
    try:
        return None if path.startswith("../") else decode(read_file(root, path))
    except FileNotFoundError:
        return ""
    except OSError:
        return None


def _rules(root: Path, path: str) -> tuple[list[str], bool]:
    """The banned words, and whether the file may be opened. Settings are slow to load, so a glance comes first."""
    from ...layers.tiers import holds_secrets

    if not any(map(_may_hold_rules, (Path(settings_folder()), root, *root.parents))):
        return [], not holds_secrets(path)
    from ...layers.perimeter.admission import Perimeter
    from ...vaults.settings import load_settings

    try:
        settings = load_settings(root)
    except RidgelineError:  # every command names the fault, and the agent must be free to mend it
        return [], False
    return settings.guards.banned_words, not is_never_opened(Perimeter(root, settings), path)


def _may_hold_rules(folder: Path) -> bool:
    with suppress(OSError):
        if (file := folder / "ridgeline.toml").is_file() and file.stat().st_size <= MAX_EVENT_BYTES:
            return bool(re.search(rb"(?i)banned|extract", file.read_bytes().replace(b"\0", b"")))
    return False


def _plan_reason(scene: _Scene, given: dict[str, Any]) -> str:
    plan = given.get("plan")
    if isinstance(plan, list):
        steps = [str(step.get("step") if isinstance(step, dict) else step) for step in plan]
        phases, text, progress = len(steps), "\n".join(steps), repr(plan)
    else:
        text = progress = plan if isinstance(plan, str) else _plan_file(scene, given)
        phases = count_phases(text).number
    problem = phases_problem(phases)
    with suppress(OSError):  # where the count cannot be kept, the ceiling on phases still holds
        problem = submit_plan(scene.home, scene.root, scene.conversation, text, progress) or problem
    if problem and use_grant(scene.home, scene.root, "plan"):
        note_edit(scene.home, scene.root, scene.conversation)
        return ""
    return problem and f"G5: {problem}. The user can allow it once with `ridgeline grant plan`."


def _plan_file(scene: _Scene, given: dict[str, Any]) -> str:
    name = given.get("plan_filename") or given.get("plan_path") or given.get("planFilePath")
    file = scene.cwd / str(name)
    return (_text_of(file.parent, file.name) or "") if name and file.suffix == ".md" else ""


def _command_reason(scene: _Scene, command: list[str]) -> str:
    """An agent's shell may be a terminal, so Ridgeline's own test for a person is not enough here."""
    program, *arguments = command
    is_ours = program == "ridgeline"
    if is_ours and {"--help", "-h"}.intersection(arguments):
        return ""
    if starts_agent(command):  # our own command uses the grant up itself
        return "" if (is_granted if is_ours else use_grant)(scene.home, scene.root, "agent") else refusal("agent")
    if not is_ours or not arguments:
        return ""
    verb, *rest = arguments
    if verb == "grant" and "--revoke" not in rest:
        return _PERSONS_ONLY.format("grant")
    if option := next((word for word in rest if word == "--private" or (verb, word) == ("halt", "--clear")), None):
        return _PERSONS_ONLY.format(f"{verb} {option}")
    if _may_change_a_seal(scene, verb, rest) and not is_granted(scene.home, scene.root, "seal"):
        return refusal("seal")
    return ""


def _may_change_a_seal(scene: _Scene, verb: str, arguments: list[str]) -> bool:
    """Goes by the files' names alone, since the command may change folder first."""
    if verb == "purge" and "--everything" in arguments and "--dry-run" not in arguments:
        return accepted_file(scene.home, scene.root).exists()
    if verb != "seal" or "--check" in arguments or "--restore" in arguments:
        return False
    seals = read_seals(scene.home, scene.root)
    if not seals.manifest.files and not seals.fault:
        return False
    names = {path.rpartition("/")[2] for path in seals.manifest.files}
    files = [scene.cwd / word for word in arguments if word not in ("--json", "--no-daemon")]
    return seals.fault is not None or any(
        not file.is_file() or file.name in names or (may_configure_tests(file.name) and is_newcomer(seals, ""))
        for file in files
    )
