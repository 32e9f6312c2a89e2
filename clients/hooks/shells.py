"""What a hook can tell of an agent's shell command."""

_CLAUDE_FAILURE = r"(?:Exit code|Command exited with non-zero status code) (\d{1,3})(?:\n|\Z)"
_CLAUDE_DOUBTS = ("interrupted", "returnCodeInterpretation", "backgroundTaskId")
_GEMINI_WRAPPER = r"\A<untrusted_context[^>\n]*>\n|\n</untrusted_context>\s*\Z"
_GEMINI_DOUBTS = ("Signal: ", "Background PIDs: ")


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
