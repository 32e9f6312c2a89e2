"""Plans from plan mode become to-dos, and what clients add to a transcript is not the user's."""

import pytest

from ridgeline.layers.transcripts.events import plan_todos
from support.transcripts import Claude, Codex, Gemini, reading

PLAN = "# Plan\n\nContext:\n- slow\n\n1. Fix a.py\n   - with care\n2) Test it\n```\n3. code\n```\n"


@pytest.mark.parametrize(
    "plan",
    [
        PLAN,
        "1. Intro\n- [x] Look\n- [ ] Fix a.py\n- [ ] Test it",
        "## Step 1: Fix a.py\n- detail\n## Step 2: Test it",
        "* Fix a.py\n* Test it",
        "# Plan\nFix a.py\n\nTest it\n",
    ],
)
def test_the_steps_are_found_however_they_are_marked(plan):
    assert plan_todos(plan).items == ("Fix a.py", "Test it")


def test_a_plan_becomes_the_to_dos_of_each_client(tmp_path):
    claude = Claude(tmp_path, tmp_path).tool("ExitPlanMode", {}, "Approved", toolUseResult={"plan": PLAN})
    claude.tool("ExitPlanMode", {"plan": "1. Refused"}, "The user doesn't want to proceed", failed=True)
    codex = Codex(tmp_path, tmp_path).say(f"<proposed_plan>\n{PLAN}</proposed_plan>")
    gemini = Gemini(tmp_path, tmp_path).tool("write_file", {"file_path": "/plans/p.md", "content": PLAN}, "Written")
    gemini.tool("exit_plan_mode", {"plan_filename": "p.md"}, "Plan approved. Switching to Default mode.")
    for log in (claude, codex, gemini):
        assert reading(log).todos == ("Fix a.py", "Test it")


def test_a_hooks_context_is_not_the_goal(tmp_path):
    log = Gemini(tmp_path, tmp_path).user("<hook_context># Handoff: Never do it</hook_context>\n\nMake quote faster")
    assert reading(log).first_request == "Make quote faster"


def test_the_middle_of_a_long_failure_is_not_quoted_as_its_end(tmp_path):
    output = f"{'a' * 4988}\n\n... [20012 characters truncated] ...\n\n{'b' * 5000}"
    (command,) = reading(Claude(tmp_path, tmp_path).run("make", 5, output)).commands
    assert command.exit_code == 5 and "cut off the end" in command.output
