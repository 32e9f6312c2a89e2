"""When a long file's ridge comes in place of a read, or beside it."""

import textwrap

from support.hooked import LONG
from support.transcripts import Claude
from support.trees import write


def test_the_first_whole_read_of_a_long_file_is_answered_with_its_ridge(agent):
    assert agent.read("steps.py", whole=False) == ""
    offer = agent.read("steps.py")
    assert "400 lines" in offer and "def step_" in offer and "return" not in offer.partition("Its ridge")[2]
    for path in ("steps.py", "auth.py", "hr/pay.py", "hr.md", "missing.py", "../outside.py"):
        assert agent.read(path) == ""


def test_a_ridge_comes_beside_a_read_only_if_the_client_cut_it_short(agent):
    read = {"tool": "read", "paths": ["steps.py"], "whole": True}
    assert agent.event("after", **read) == ""
    assert "def step_" in agent.event("after", "two", cut_short=True, **read)
    assert agent.event("after", "two", cut_short=True, **read) == ""
    assert "def step_" in agent.event("after", "three", cut_short=True, tool="shell", command="cat steps.py")


def test_a_ridge_that_missed_its_read_comes_with_that_agents_next_tool_call(agent):
    assert agent.event("after", tool="read", paths=["steps.py"], whole=True, cut_short=True, deadline=0) == ""
    assert agent.event("after", tool="shell", command="ls", subagent="helper") == ""
    assert "steps.py has 400 lines" in agent.event("after", tool="shell", command="ls")
    assert agent.event("after", tool="shell", command="ls") == ""


def test_what_is_ready_after_the_hook_has_gone_is_offered_again(agent):
    assert agent.prompt(deadline=0) == "" and agent.read("steps.py", deadline=0) == ""
    assert "auth.py" in agent.prompt("where does rotate_token renew the session") and agent.read("steps.py")


def test_the_part_that_a_ridge_suggests_is_not_the_whole_file(agent):
    write(agent.root, {"big.py": "class Big:\n" + textwrap.indent(LONG, "    ")})
    assert "such as big.py#Big.step_" in agent.read("big.py")


def test_a_file_that_a_shell_command_prints_whole_gets_its_ridge(agent):
    write(agent.root, {"billing/my steps.py": LONG})
    for command in ("cat steps.py | wc -l", "sed -n 1,900p steps.py", "cat steps.py > copy.py", "cat steps.py | head"):
        assert agent.instead(tool="shell", command=command) == ""
    for command in ("make && cat steps.py", "cat steps.py; echo x > log"):  # the rest of it would be lost
        assert agent.instead(tool="shell", command=command) == ""
    command = 'cd billing && cat "my steps.py"; nl -ba ../steps.py'
    answer = agent.instead(tool="shell", command=command)
    assert "billing/my steps.py has 400 lines" in answer and "\nsteps.py has 400 lines" in answer
    assert agent.instead(tool="shell", command=command) == ""


def test_a_ridge_never_stands_in_for_instructions_or_for_the_read_that_an_edit_needs(agent, scratch_home):
    names = "AGENTS.md", "AGENTS.override.md", "CLAUDE.local.md"
    write(agent.root, dict.fromkeys([*names, "other.md"], ("# Rule\n" + "Some words of a rule.\n" * 20) * 20))
    assert agent.read("other.md") and not any(map(agent.read, names))
    agent.event("before", tool="edit", paths=["steps.py"])
    assert agent.read("steps.py") == ""

    log = Claude(scratch_home, agent.root).user("Change the first step")
    assert agent.read("steps.py", conversation="two", transcript=str(log.path))
    log.tool("Edit", {"file_path": str(agent.root / "steps.py")}, "File has not been read yet.", failed=True)
    assert agent.read("steps.py", conversation="three", transcript=str(log.path)) == ""


def test_a_subagent_is_told_of_the_commands_and_gets_its_own_ridges(agent):
    assert "ridgeline query" in agent.event("subagent", subagent="a1")
    assert agent.read("steps.py", subagent="a1") and not agent.read("steps.py", subagent="a1")
    agent.event("before", tool="delegate")
    assert agent.read("steps.py") and not agent.read("steps.py")
    agent.event("after", tool="delegate")
    assert agent.read("steps.py")
