"""Translates between the three clients' hook formats and that of the `event` channel.

A `report` is the JSON object that a client writes to its hook.
"""

import os
import re

from ...layers.transcripts.client_text import GEMINI_APPROVAL, claude_failure_output, typed_text
from ...vaults.home import real_path

TOOL_PREFIXES = ("mcp__ridgeline__", "mcp__plugin_ridgeline_ridgeline__")
"""How Claude Code names our MCP tools, when installed and as a plugin."""
_KINDS = {
    "SessionStart": "start",
    "SessionEnd": "end",
    "SubagentStart": "subagent",
    **dict.fromkeys(("UserPromptSubmit", "BeforeAgent"), "prompt"),
    **dict.fromkeys(("PreToolUse", "BeforeTool"), "before"),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "AfterTool"), "after"),
    **dict.fromkeys(("PreCompact", "PreCompress"), "compact"),
    **dict.fromkeys(("Stop", "StopFailure", "AfterAgent"), "stop"),
}
_TOOLS = {
    **dict.fromkeys(("Read", "read_file"), "read"),
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch", "replace", "write_file"), "edit"),
    **dict.fromkeys(("Bash", "PowerShell", "Monitor", "run_shell_command", "shell", "exec_command"), "shell"),
    **dict.fromkeys(("TodoWrite", "TaskCreate", "ExitPlanMode", "update_plan"), "plan"),
    **dict.fromkeys(("write_todos", "tracker_create_task", "exit_plan_mode"), "plan"),
    **dict.fromkeys(("Agent", "Task", "spawn_agent", "collaborationspawn_agent", "invoke_agent"), "delegate"),
}
_PATCH_MARKS = ("*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: ")
_PARTIAL_READ = ("offset", "limit", "pages", "start_line", "end_line")
_MAX_TEXT_CHARS = 100_000
_MAX_EDIT_CHARS = 200_000
_MAX_ITEMS = 50
_MAX_PATH_CHARS = 4096

_CLAUDE_FAILURE = r"(?:Exit code|Command exited with non-zero status code) (\d{1,3})(?:\n|\Z)"
_CLAUDE_DOUBTS = ("interrupted", "returnCodeInterpretation", "backgroundTaskId")
_GEMINI_WRAPPER = r"\A<untrusted_context[^>\n]*>\n|\n</untrusted_context>\s*\Z"
_GEMINI_DOUBTS = ("Signal: ", "Background PIDs: ")
_GEMINI_READ_LINES = 2000
"""Gemini CLI stops a read after so many lines. Claude Code goes by tokens, and Codex has no read tool."""
_GEMINI_SHELL_CHARS = 40_000
_GEMINI_READ_BYTES = 62_000
"""It keeps the first 64 KiB of a read's result, and puts a hook's context at the end of that result."""


def neutral_event(client: str, report: dict) -> dict | None:
    """The request for the `event` channel, or None for what is no concern of ours."""
    kind = _KINDS.get(_event_name(report))
    cwd = _path(report, "cwd") or os.getcwd()
    if kind is None or report.get("stop_hook_active") or not os.path.isabs(cwd):
        return None
    if _event_name(report) == "PreCompress" and report.get("trigger") != "manual":
        return None  # Gemini fires it before every request to the model, whether it then compresses or not
    cwd = real_path(cwd)
    event: dict = {"kind": kind, "actor": client, "root": _project_root(cwd), "cwd": cwd}
    event["conversation"] = (_text(report, "session_id") or _text(report, "sessionId"))[:200] or None
    if subagent := _text(report, "agent_id")[:200]:
        event["subagent"] = subagent
    if kind == "start":
        event["compacted"] = report.get("source") == "compact"
    elif kind == "prompt":
        event["text"] = typed_text([_text(report, "prompt")])[:_MAX_TEXT_CHARS]
    elif kind == "stop":
        event["plan_in_transcript"] = client == "codex"
    elif kind in ("before", "after"):
        if not (tool := _TOOLS.get(_text(report, "tool_name"))):
            return None
        event |= _tool_fields(client, kind, tool, report)
    if os.path.isabs(transcript := _path(report, "transcript_path")):
        event["transcript"] = transcript
    return event


def is_from_another_agent(client: str, report: dict) -> bool:
    """Whether Copilot CLI, VS Code or Cursor is running a hook that it found in Claude Code's settings.

    The first two date their reports. Variables alone prove nothing, since one agent may have started the other.
    """
    in_claude, in_copilot = "CLAUDECODE" in os.environ, "COPILOT_CLI" in os.environ
    is_dated = "timestamp" in report
    is_other = is_dated and in_copilot if in_claude else is_dated or in_copilot
    return client == "claude" and (is_other or "cursor_version" in report)


def tool_call(report: dict) -> dict:
    """The tool call as the client sent it, for the guards. The daemon cannot see the hook's environment."""
    arguments = report.get("tool_input")
    if isinstance(arguments, dict) and _text(arguments, "plan_filename"):
        arguments = {
            **arguments,
            "plan_filename": os.path.join(os.environ.get("GEMINI_PLANS_DIR", ""), arguments["plan_filename"]),
        }
    return {"tool": _text(report, "tool_name"), "input": arguments}


def added_context(report: dict, text: str) -> dict:
    """The reply that adds `text` to the agent's context."""
    return {"hookSpecificOutput": {"hookEventName": _event_name(report), "additionalContext": text}}


def amended_task(client: str, report: dict, text: str) -> dict:
    """The reply that adds `text` to a subagent's task. Of several that start at once, each thus gets its own."""
    arguments = report["tool_input"] | {"prompt": f"{report['tool_input']['prompt']}\n\n{text}"}
    key = "tool_input" if client == "gemini" else "updatedInput"
    return {"hookSpecificOutput": {"hookEventName": _event_name(report), key: arguments}}


def denial(client: str, reason: str) -> dict:
    """The reply that stops a tool call."""
    if client == "gemini":
        return {"decision": "deny", "reason": reason}
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def with_callers_worktree(report: dict) -> dict | None:
    """The reply that adds `root` to a call of our tools from another worktree than the session's. Else None.

    A subagent may have a worktree of its own, but it shares its parent's server, and only a hook is told where it is.
    """
    match report:
        case {"hook_event_name": "PreToolUse", "tool_name": str(tool), "tool_input": dict(given), "cwd": str(cwd)}:
            if tool.startswith(TOOL_PREFIXES) and not given.get("root") and _is_other_worktree(cwd):
                return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {**given, "root": cwd}}}
    return None


def _tool_fields(client: str, kind: str, tool: str, report: dict) -> dict:
    arguments = _object(report, "tool_input")
    path = _text(arguments, "file_path") or _text(arguments, "notebook_path") or _text(arguments, "absolute_path")
    fields: dict = {"tool": tool, "call": _text(report, "tool_use_id")[:200], "paths": [path]}
    fields["takes_context"] = _takes_context(client, kind, tool, report)
    fields["cut_short"] = _is_cut_short(client, tool, report)
    if tool == "read":
        fields |= _read_range(client, arguments)
    elif tool == "edit":
        patch = _text(arguments, "command")
        marked = (line for line in patch.split("\n") if line.startswith(_PATCH_MARKS))
        fields["paths"] += [line.partition(": ")[2].strip() for line in marked][:_MAX_ITEMS]
        fields["creates"] = "content" in arguments or "*** Add File: " in patch
        fields["failed"] = _event_name(report) == "PostToolUseFailure"
        if len(str(arguments)) <= _MAX_EDIT_CHARS:
            fields["edit"] = tool_call(report)
    elif tool == "plan" and _text(report, "tool_name") in ("ExitPlanMode", "exit_plan_mode"):
        plan = _approved_plan(arguments, report) if kind == "after" else _text(arguments, "plan")
        fields["plan"] = plan[:_MAX_TEXT_CHARS]
    elif tool == "plan":
        fields["steps"] = _open_steps(arguments)
    elif tool == "delegate" and kind == "before":
        fields["text"] = (_text(arguments, "prompt") or _text(arguments, "message"))[:_MAX_TEXT_CHARS]
        fields |= {"names_subagents": client != "gemini", "can_amend_task": client != "codex", "takes_context": False}
    elif tool == "shell":
        fields |= _shell_fields(client, kind, arguments, report)
    fields["paths"] = [path for path in fields["paths"] if 0 < len(path) <= _MAX_PATH_CHARS]
    return fields


def _is_cut_short(client: str, tool: str, report: dict) -> bool:
    """Whether the model gets only a part of the result, going by the client's report after the call."""
    match client, tool, report.get("tool_response") or report.get("error"):
        case "claude", "read", {"file": {"numLines": int(shown), "totalLines": int(total)}}:
            return shown < total
        case "claude", "read", str(error):
            return "exceeds maximum allowed" in error
        case "claude", "shell", dict(response):
            return "persistedOutputPath" in response
        case "codex", "shell", str(output):
            return output.startswith("Warning: truncated output")
        case "gemini", "read", {"llmContent": str(content)}:
            return content.startswith("\nIMPORTANT: The file content has been truncated")
        case "gemini", "shell", {"llmContent": str(content)}:
            return len(content) > _GEMINI_SHELL_CHARS
    return False


def _takes_context(client: str, kind: str, tool: str, report: dict) -> bool:
    """Whether the model would get what a hook adds to this event of a tool call."""
    match client, tool, report.get("tool_response"):
        case "gemini", "read", {"llmContent": str(content)}:
            return len(content.encode("utf-8", "replace")) <= _GEMINI_READ_BYTES
    return client != "gemini" or kind == "after"


def _read_range(client: str, arguments: dict) -> dict:
    """The lines that a read tool is asked for. An `offset` is a line's number, but in Gemini the lines to skip."""
    offset, limit = _number(arguments, "offset"), _number(arguments, "limit")
    first = _number(arguments, "start_line") or max(offset + 1 if client == "gemini" else offset, 1)
    last = first + limit - 1 if limit else _number(arguments, "end_line")
    if client == "gemini" and not last:
        last = first + _GEMINI_READ_LINES - 1
    whole = not any(arguments.get(key) for key in _PARTIAL_READ)
    return {"whole": whole, "first_line": first, "last_line": last or None}


def _shell_fields(client: str, kind: str, arguments: dict, report: dict) -> dict:
    command = _text(arguments, "command")
    fields: dict = {"command": command[:_MAX_TEXT_CHARS]}
    if folder := _path(arguments, "dir_path"):
        fields["cwd"] = real_path(os.path.join(_path(report, "cwd") or os.getcwd(), folder))
    in_background = arguments.get("run_in_background") or arguments.get("is_background")
    in_background = in_background or _text(report, "tool_name") == "Monitor"
    fields["exit_code_follows"] = not in_background and len(command) <= _MAX_TEXT_CHARS
    fields["exit_code_in_transcript"] = client == "codex"
    if kind == "after":
        code, output = _shell_result(client, arguments, report)
        fields |= {"exit_code": code, "text": output[-_MAX_TEXT_CHARS:]}
    return fields


def _shell_result(client: str, arguments: dict, report: dict) -> tuple[int | None, str]:
    """The shell's exit code, where the client's report proves it, and the output."""
    response = report.get("tool_response")
    if client == "gemini" and isinstance(response, dict):
        return _gemini_shell_result(response)
    if client == "claude" and isinstance(error := report.get("error"), str):
        found = None if report.get("is_interrupt") else re.match(_CLAUDE_FAILURE, error)
        return (int(found[1]), claude_failure_output(error[found.end() :])) if found else (None, error)
    if client == "claude" and isinstance(response, dict):
        doubted = arguments.get("run_in_background") or any(map(response.get, _CLAUDE_DOUBTS))
        passed = response.get("interrupted") is False and not doubted
        return 0 if passed else None, f"{response.get('stdout') or ''}\n{response.get('stderr') or ''}".strip()
    return None, response if isinstance(response, str) else ""  # Codex gives the output alone


def _gemini_shell_result(response: dict) -> tuple[int | None, str]:
    """Gemini appends lines to the output, with `Exit Code` among them only if it is not 0."""
    content = response.get("llmContent")
    body = re.sub(_GEMINI_WRAPPER, "", content) if isinstance(content, str) else ""
    output, _, group = body.rpartition("\n")
    if response.get("error") or not body.startswith("Output: ") or not group.startswith("Process Group PGID: "):
        return None, body
    output = output.removeprefix("Output: ")
    before, _, last = output.rpartition("\n")
    if before and last.startswith(_GEMINI_DOUBTS):
        return None, output
    found = re.fullmatch(r"Exit Code: (\d{1,3})", last)
    if not (before and found):
        return 0, output
    shown = response.get("returnDisplay")
    printed_by_the_command = isinstance(shown, str) and shown.rstrip().endswith(last)
    return None if printed_by_the_command else int(found[1]), before


def _approved_plan(arguments: dict, report: dict) -> str:
    """The plan with which plan mode ended. Claude Code gives it in its response; Gemini names its file."""
    response = _object(report, "tool_response")
    if GEMINI_APPROVAL not in _text(response, "llmContent"):
        return _text(response, "plan") or _text(arguments, "plan")
    name = _path(arguments, "plan_filename") or _path(arguments, "plan_path")
    path = os.path.join(os.environ.get("GEMINI_PLANS_DIR", ""), name)
    if not (path.endswith(".md") and os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read(_MAX_TEXT_CHARS)


def _open_steps(arguments: dict) -> list[str]:
    """The steps of a plan that are still to do."""
    listed = arguments.get("todos") or arguments.get("plan") or [arguments]
    if isinstance(listed, str):
        return [line[:1000] for line in listed.split("\n") if line.strip()][:_MAX_ITEMS]
    listed = listed if isinstance(listed, list) else []
    done = ("completed", "cancelled")
    items = [item for item in listed if isinstance(item, dict) and item.get("status") not in done]
    keys = ("content", "step", "subject", "title", "description")
    steps = (" ".join(filter(None, (_text(item, key) for key in keys)))[:1000] for item in items)
    return list(filter(None, steps))[:_MAX_ITEMS]


def _is_other_worktree(cwd: str) -> bool:
    from ...vaults.roots import find_root, same_place_in_worktrees, top_level

    project = os.environ.get("CLAUDE_PROJECT_DIR")
    sessions_top = top_level(find_root(project)) if project else None
    return sessions_top is not None and top_level(find_root(cwd)) in same_place_in_worktrees(sessions_top)


def _project_root(cwd: str) -> str:
    """The git top level; else the project that the client names, if we are in it; else `cwd`."""
    folder = cwd
    while not (os.path.isfile(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")):
        if (above := os.path.dirname(folder)) == folder:
            named = os.environ.get("CLAUDE_PROJECT_DIR") or os.environ.get("GEMINI_PROJECT_DIR") or cwd
            return named if f"{cwd}/".startswith(f"{real_path(named)}/") else cwd
        folder = above
    return folder


def _event_name(report: dict) -> str:
    return _text(report, "hook_event_name") or _text(report, "hookEventName")


def _path(fields: dict, key: str) -> str:
    path = _text(fields, key)
    try:
        return "" if b"\0" in os.fsencode(path) else path
    except UnicodeError:
        return ""


def _number(fields: dict, key: str) -> int:
    """A whole number that is not negative, which a model may also send as text; else 0."""
    digits = str(fields.get(key)).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 0


def _text(fields: dict, key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def _object(fields: dict, key: str) -> dict:
    value = fields.get(key)
    return value if isinstance(value, dict) else {}
