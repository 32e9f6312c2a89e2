"""When hooks index, record and stay silent."""

import json

from ridgeline.layers.transcripts.user_words import OPENING
from support.daemons import eventually
from support.hooked import FILES, Agent
from support.trees import git, repository, write


def test_a_hook_never_starts_a_first_index(resident, tmp_path):
    agent = Agent(resident, repository(tmp_path / "fresh", FILES))
    for _ in range(2):  # `status` leaves an empty index
        assert agent.prompt() == agent.read("steps.py") == agent.event("wake") == ""
        assert agent.ask("status")["files"] == 0


def test_a_new_worktree_of_an_indexed_project_is_indexed_as_a_conversation_starts(agent):
    git(agent.root, "worktree", "add", "-q", other := agent.root.parent / "other")
    agent.root = other
    agent.event("start")
    assert "auth.py:1-2" in eventually(agent.prompt)


def test_a_clone_inside_an_indexed_project_is_indexed_when_the_agent_changes_to_it(agent):
    git(agent.root, "clone", "-q", ".", inner := agent.root / "vendor/copy")
    agent.root = inner
    agent.event("after", tool="shell", command="cd vendor/copy")
    assert "auth.py:1-2" in eventually(agent.prompt)


def test_nothing_is_kept_of_a_plain_folder_until_the_user_asks_about_it(resident, tmp_path):
    agent = Agent(resident, write(tmp_path / "documents", FILES))

    def run():
        for kind, fields in (("before", {}), ("after", {"exit_code": 0})):
            agent.event(kind, tool="shell", command="pytest -q", **fields)
        return list(resident.pool.home.glob("journals/*/journal.db"))

    assert not run()
    agent.ask("index")
    assert run()


def test_the_switches_silence_a_conversation_a_project_or_everything(agent):
    assert agent.ask("event", action="switch", conversation="one", position="off")["hooks"] == "off"
    assert agent.prompt() == "" and agent.prompt(conversation="two")
    assert agent.ask("event", action="switch", conversation="one", position="on")["hooks"] == "on"

    agent.ask("event", action="switch", position="off")
    assert agent.prompt() == "" and agent.ask("status")["hooks"] == "off"
    agent.ask("event", action="switch", position="on")

    agent.ask("event", action="halt")
    assert agent.prompt() == "" and agent.ask("query", text="rotate_token")["pointers"]
    agent.ask("event", action="halt", clear=True, terminal=True)
    assert agent.prompt()


def test_the_switches_follow_an_agent_into_a_new_worktree(agent, tmp_path):
    agent.ask("event", action="switch", conversation="one", position="off")
    agent.ask("event", action="switch", position="off")
    git(agent.root, "worktree", "add", "-q", str(tmp_path / "second"))
    moved = Agent(agent.service, tmp_path / "second")
    moved.ask("index")
    assert moved.prompt(conversation="two") == ""
    moved.ask("event", action="switch", position="on")
    assert moved.prompt() == "" and moved.prompt(conversation="two") and agent.prompt(conversation="two")


def test_a_denial_outlasts_every_switch(agent):
    agent.ask("event", action="switch", position="off")
    agent.ask("event", action="halt")
    broken = {"tool": "Write", "input": {"file_path": str(agent.root / "auth.py"), "content": "def f(:\n"}}
    assert "syntax" in agent.ask("event", kind="before", tool="edit", quiet=True, enforce=broken)["deny"]


def test_a_decision_becomes_an_observation_and_a_question_or_a_failure_does_not(agent):
    agent.prompt("why must rotate_token renew the session?")
    agent.prompt("No, we decided that total_price never rounds the cart")
    agent.event(
        "after", tool="shell", command="pytest auth.py", exit_code=1, text="E  KeyError: rotate_token\n1 failed"
    )
    agent.service.unload_idle(0)
    stored = json.dumps(agent.ask("memory", action="listing", observations=True))
    assert "never rounds" in stored and "KeyError" not in stored and "why must" not in stored


def test_our_own_handoff_and_a_subagents_task_are_not_the_users_words(agent):
    assert agent.prompt(f"{OPENING}\n\nWe decided that rotate_token never renews the session") == ""
    agent.prompt("No, we decided that total_price never rounds the cart", subagent="a1")
    agent.service.unload_idle(0)
    assert "never" not in json.dumps(agent.ask("memory", action="listing", observations=True))
