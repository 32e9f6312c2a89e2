"""A call of our tools from a subagent's worktree is pointed at that worktree."""

from support.daemons import hook
from support.trees import git, repository


def test_only_a_call_from_another_worktree_that_names_no_root_is_given_one(tmp_path):
    main = repository(tmp_path / "main", {"src/a.py": ""})
    unrelated = repository(main / "vendor", {"b.py": ""})
    worktree = main / ".claude" / "worktrees" / "agent"
    git(main, "worktree", "add", "-q", worktree)

    def reply(cwd, tool="mcp__ridgeline__refs", **more):
        call = {
            "hook_event_name": "PreToolUse",
            "cwd": str(cwd),
            "tool_name": tool,
            "tool_input": {"name": "a", **more},
        }
        return hook("claude", call, env={"CLAUDE_PROJECT_DIR": str(main)})

    redirected = {"hookEventName": "PreToolUse", "updatedInput": {"name": "a", "root": str(worktree / "src")}}
    assert reply(worktree / "src") == {"hookSpecificOutput": redirected}  # no "allow", which would skip the prompt
    assert reply(main / "src") is None and reply(unrelated) is None
    assert reply(worktree, root=str(main)) is None and reply(worktree, "mcp__other__refs") is None
