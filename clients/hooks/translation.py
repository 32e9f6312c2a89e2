"""Between the three clients' hook formats and the `event` channel's one."""

import os

_KINDS = {
    "SessionStart": "start",
    **dict.fromkeys(("UserPromptSubmit", "BeforeAgent"), "prompt"),
    **dict.fromkeys(("PreToolUse", "BeforeTool"), "before"),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "AfterTool"), "after"),
    **dict.fromkeys(("PreCompact", "PreCompress"), "compact"),
    **dict.fromkeys(("Stop", "StopFailure", "AfterAgent"), "stop"),
}
_TOOLS = {
    **dict.fromkeys(("Read", "read_file"), "read"),
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit", "apply_patch", "replace", "write_file"), "edit"),
    **dict.fromkeys(("Bash", "run_shell_command", "shell", "exec_command"), "shell"),
    **dict.fromkeys(("TodoWrite", "TaskCreate", "ExitPlanMode", "update_plan"), "plan"),
    **dict.fromkeys(("write_todos", "tracker_create_task", "exit_plan_mode"), "plan"),
}
_PATCH_MARKS = ("*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: ")
_PARTIAL_READ = ("offset", "limit", "pages", "start_line", "end_line")
_MOST_TEXT = 100_000
_MOST_ITEMS = 50
_LONGEST_PATH = 4096

_CLAUDE_FAILURE = r"(?:Exit code|Command exited with non-zero status code) (\d{1,3})(?:\n|\Z)"
_CLAUDE_DOUBTS = ("interrupted", "returnCodeInterpretation", "backgroundTaskId")
_GEMINI_WRAPPER = r"\A<untrusted_context[^>\n]*>\n|\n</untrusted_context>\s*\Z"
_GEMINI_DOUBTS = ("Signal: ", "Background PIDs: ")


def neutral_event(client: str, seen: dict) -> dict | None:
    """The request for the `event` channel, or None for what is no concern of ours."""
    kind = _KINDS.get(_event_name(seen))
    cwd = _path(seen, "cwd") or os.getcwd()
    if kind is None or seen.get("stop_hook_active") or not os.path.isabs(cwd):
        return None
    event: dict = {"kind": kind, "actor": client, "root": _root_of(cwd), "cwd": cwd}
    event["conversation"] = (_text(seen, "session_id") or _text(seen, "sessionId"))[:200] or None
    if kind == "start":
        event["compacted"] = seen.get("source") == "compact"
    elif kind == "prompt":
        event["text"] = _text(seen, "prompt")[:_MOST_TEXT]
    elif kind in ("before", "after"):
        if not (tool := _TOOLS.get(_text(seen, "tool_name"))):
            return None
        event |= _tool_fields(client, kind, tool, seen)
    if os.path.isabs(transcript := _path(seen, "transcript_path")):
        event["transcript"] = transcript
    return event


def tool_call(seen: dict) -> dict:
    """For the guards, which read each client's tools themselves. The daemon cannot see the hook's environment."""
    given = seen.get("tool_input")
    if isinstance(given, dict) and _text(given, "plan_filename"):
        given = {**given, "plan_filename": os.path.join(os.environ.get("GEMINI_PLANS_DIR", ""), given["plan_filename"])}
    return {"tool": _text(seen, "tool_name"), "input": given}


def added_context(seen: dict, text: str) -> dict:
    return {"hookSpecificOutput": {"hookEventName": _event_name(seen), "additionalContext": text}}


def denial(client: str, reason: str) -> dict:
    if client == "gemini":
        return {"decision": "deny", "reason": reason}
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _tool_fields(client: str, kind: str, tool: str, seen: dict) -> dict:
    given = seen.get("tool_input")
    given = given if isinstance(given, dict) else {}
    path = _text(given, "file_path") or _text(given, "notebook_path") or _text(given, "absolute_path")
    fields: dict = {"tool": tool, "paths": [path] if path else []}
    command = _text(given, "command")
    if tool == "read":
        fields["whole"] = not any(given.get(key) for key in _PARTIAL_READ)
    elif tool == "edit":
        marked = (line for line in command.split("\n") if line.startswith(_PATCH_MARKS))
        fields["paths"] += [line.partition(": ")[2].strip() for line in marked][:_MOST_ITEMS]
        fields["text"] = (_text(given, "new_string") or _text(given, "content") or command)[:_MOST_TEXT]
        fields["failed"] = _event_name(seen) == "PostToolUseFailure"
    elif tool == "plan":
        fields["steps"] = _open_steps(given)
    else:
        fields |= {"command": command[:_MOST_TEXT], "paths": files_shown_by(command), "whole": True}
        if folder := _path(given, "dir_path"):
            fields["cwd"] = os.path.normpath(os.path.join(_path(seen, "cwd") or os.getcwd(), folder))
        if kind == "before" and (client == "codex" or given.get("run_in_background") or given.get("is_background")):
            fields["command"] = ""  # its exit code will never be known, so its start need not be noted
        if kind == "after":
            code, output = shell_result(client, given, seen)
            fields |= {"exit_code": code if len(command) <= _MOST_TEXT else None, "text": output[-_MOST_TEXT:]}
    fields["paths"] = [path for path in fields["paths"] if 0 < len(path) <= _LONGEST_PATH]
    # Gemini takes context only after a tool has run.
    fields["whole"] = fields.get("whole", False) and kind == ("after" if client == "gemini" else "before")
    return fields


def _open_steps(given: dict) -> list[str]:
    listed = given.get("todos") or given.get("plan") or [given]
    if isinstance(listed, str):
        return [line[:1000] for line in listed.split("\n") if line.strip()][:_MOST_ITEMS]
    listed = listed if isinstance(listed, list) else []
    done = ("completed", "cancelled")
    items = [item for item in listed if isinstance(item, dict) and item.get("status") not in done]
    keys = ("content", "step", "subject", "title", "description")
    steps = (" ".join(filter(None, (_text(item, key) for key in keys)))[:1000] for item in items)
    return list(filter(None, steps))[:_MOST_ITEMS]


def _root_of(cwd: str) -> str:
    """The git top level; else the project that the client names, if we are in it; else `cwd`."""
    folder = cwd = os.path.realpath(cwd)
    while not (os.path.isfile(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")):
        if (above := os.path.dirname(folder)) == folder:
            named = os.environ.get("CLAUDE_PROJECT_DIR") or os.environ.get("GEMINI_PROJECT_DIR") or cwd
            return named if f"{cwd}/".startswith(f"{os.path.realpath(named)}/") else cwd
        folder = above
    return folder


def _event_name(seen: dict) -> str:
    return _text(seen, "hook_event_name") or _text(seen, "hookEventName")


def _path(fields: dict, key: str) -> str:
    return "" if "\0" in (path := _text(fields, key)) else path


def _text(fields: dict, key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def files_shown_by(command: str) -> list[str]:
    """For a plain `cat FILE`, which is how an agent without a read tool reads."""
    words = command.split()
    if words[:1] != ["cat"] or any(mark in command for mark in "|<>;&$`*\n"):
        return []
    return [word.strip("'\"") for word in words[1:20] if not word.startswith("-")]


def shell_result(client: str, given: dict, seen: dict) -> tuple[int | None, str]:
    """The shell's exit code, where the client's report proves it, and the output."""
    response = seen.get("tool_response")
    if client == "gemini" and isinstance(response, dict):
        return _gemini(response)
    if client == "claude" and isinstance(error := seen.get("error"), str):
        import re  # slow to import, and most events need none

        found = None if seen.get("is_interrupt") else re.match(_CLAUDE_FAILURE, error)
        return (int(found[1]), error[found.end() :]) if found else (None, error)
    if client == "claude" and isinstance(response, dict):
        doubted = given.get("run_in_background") or any(map(response.get, _CLAUDE_DOUBTS))
        passed = response.get("interrupted") is False and not doubted
        return 0 if passed else None, f"{response.get('stdout') or ''}\n{response.get('stderr') or ''}".strip()
    return None, response if isinstance(response, str) else ""  # Codex gives the output alone


def _gemini(response: dict) -> tuple[int | None, str]:
    """Gemini appends lines to the output, with `Exit Code` among them only if it is not 0."""
    import re

    content = response.get("llmContent")
    body = re.sub(_GEMINI_WRAPPER, "", content) if isinstance(content, str) else ""
    output, _, group = body.rpartition("\n")
    if response.get("error") or not body.startswith("Output: ") or not group.startswith("Process Group PGID: "):
        return None, body
    output = output.removeprefix("Output: ")
    before, _, last = output.rpartition("\n")
    if before and last.startswith(_GEMINI_DOUBTS):
        return None, output
    if not (before and (found := re.fullmatch(r"Exit Code: (\d{1,3})", last))):
        return 0, output
    shown = response.get("returnDisplay")
    printed_by_the_command = isinstance(shown, str) and shown.rstrip().endswith(last)
    return None if printed_by_the_command else int(found[1]), before
