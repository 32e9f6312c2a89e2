"""How much of a read's or a command's result each client passes on to its model."""

GEMINI_READ_LINES = 2000
"""Gemini CLI stops a read after so many lines. Claude Code goes by tokens, and Codex has no read tool."""
_GEMINI_SHELL_CHARS = 40_000
_GEMINI_READ_BYTES = 62_000
"""It keeps the first 64 KiB of a read's result, and puts a hook's context at the end of that result."""


def is_cut_short(client: str, tool: str, report: dict) -> bool:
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


def takes_context(client: str, kind: str, tool: str, report: dict) -> bool:
    """Whether the model would get what a hook adds to this event of a tool call."""
    match client, tool, report.get("tool_response"):
        case "gemini", "read", {"llmContent": str(content)}:
            return len(content.encode("utf-8", "replace")) <= _GEMINI_READ_BYTES
    return client != "gemini" or kind == "after"
