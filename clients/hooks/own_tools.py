"""Points Claude Code's calls of our MCP tools at the worktree that their caller works in.

A subagent may have a worktree of its own, but it shares its parent's server, and only a hook is told where it is.
"""

import os

TOOL_PREFIXES = ("mcp__ridgeline__", "mcp__plugin_ridgeline_ridgeline__")


def with_callers_worktree(report: dict) -> dict | None:
    """The reply that adds `root` to a call that is made from another worktree than the session's. Else None."""
    match report:
        case {"hook_event_name": "PreToolUse", "tool_name": str(tool), "tool_input": dict(given), "cwd": str(cwd)}:
            if tool.startswith(TOOL_PREFIXES) and not given.get("root") and _is_other_worktree(cwd):
                return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {**given, "root": cwd}}}
    return None


def _is_other_worktree(cwd: str) -> bool:
    from ...vaults.roots import find_root, same_place_in_worktrees, top_level

    project = os.environ.get("CLAUDE_PROJECT_DIR")
    sessions_top = top_level(find_root(project)) if project else None
    return sessions_top is not None and top_level(find_root(cwd)) in same_place_in_worktrees(sessions_top)
