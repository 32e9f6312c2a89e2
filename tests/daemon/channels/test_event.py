"""What the `event` channel adds to a conversation, and when it stays silent."""

import json
import textwrap
from datetime import UTC, datetime

import pytest

from ridgeline.layers.transcripts.conversation import read_conversation
from ridgeline.layers.transcripts.user_words import OPENING
from support.daemons import eventually
from support.transcripts import Claude, Codex, half_done_change, visible_in
from support.trees import git, repository, write

BODY = "    value = adjust(value, factor=3, offset=11)\n" * 6
LONG = "".join(f"def step_{number}(value):\n{BODY}    return value + {number}\n\n\n" for number in range(40))
FILES = {
    "auth.py": "def rotate_token(session):\n    return session.renew()\n",
    "billing/one.py": "def total_price(cart):\n    return sum(cart)\n",
    "shipping/two.py": "def total_price(cart):\n    return max(cart)\n",
    "steps.py": LONG,
    "hr/pay.py": LONG.replace("step", "salary"),
    "hr.md": "---\ntier: PRIVATE_SENSITIVE\n---\n" + "# Bonus\n\nText.\n" * 200,
    "ridgeline.toml": "[tiers]\nprivate_sensitive = ['hr/**']\n",
}


class Agent:
    def __init__(self, service, root):
        self.service, self.root = service, root

    def ask(self, channel, **fields):
        shared = {"root": str(self.root), "actor": "claude", "patience": 30}
        outcome = self.service.call(channel, shared | fields)
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    def event(self, kind, conversation="one", **fields):
        return self.ask("event", kind=kind, conversation=conversation, **fields).get("context", "")

    def prompt(self, text="why is rotate_token slow", **fields):
        return self.event("prompt", text=text, **fields)

    def read(self, path, **fields):
        """What the agent is given in place of a whole read, with `--ridges`."""
        return self.instead(tool="read", paths=[str(self.root / path)], **{"whole": True, **fields})

    def instead(self, **fields):
        return self.ask("event", kind="before", **{"conversation": "one", "ridges": True, **fields}).get("deny", "")


@pytest.fixture
def agent(resident, tmp_path):
    agent = Agent(resident, repository(tmp_path / "project", FILES))
    agent.ask("index")
    return agent


def test_a_terse_order_is_pointed_at_what_it_names_and_steering_is_not(agent):
    write(agent.root, {"csrf.py": "def check_csrf(form):\n    # fix it: implement the plan\n    return form.csrf\n"})
    agent.ask("index")
    assert not agent.prompt("fix it") and not agent.prompt("implement the plan")
    assert "csrf.py" in agent.prompt("harden CSRF")


def test_markup_outside_any_symbol_is_named_near(agent):
    pages = {f"page{number}.html": f"<p>Drawer for the basket, number {number}</p>\n" for number in range(4)}
    write(agent.root, pages)
    assert agent.ask("query", text="basket drawer")["near"] == ["page3.html:1-1"]


def test_a_pointer_is_given_once_in_a_conversation_even_across_a_restart(agent):
    assert "auth.py:1-2 rotate_token" in agent.prompt()
    assert "auth.py" not in agent.prompt("does the session renew in rotate_token")
    agent.service.unload_idle(0)
    assert "auth.py" not in agent.prompt()
    assert "auth.py" in agent.prompt(conversation="two")


@pytest.mark.parametrize(
    "text", ["ok", "continue", "/clear", "tell a joke about penguins", "no, the kubernetes ingress certificate value"]
)
def test_small_talk_and_weak_matches_get_nothing(agent, text):
    assert agent.prompt(text) == ""


def crowded(resident, tmp_path):
    """An agent in a project where thirty functions do much the same."""
    code = 'def send(order):\n    """Mails the customer a notice about the order."""\n    return {0}_{1}(order)\n'
    files = {
        f"{folder}/{name}.py": code.format(folder, name)
        for folder in ("shop", "depot", "bank", "desk", "post", "yard")
        for name in ("red", "blue", "green", "gray", "pink")
    }
    agent = Agent(resident, repository(tmp_path / "crowded", FILES | files))
    agent.ask("index")
    return agent


def test_the_names_near_come_with_the_pointers_and_alone_where_none_stands_out(resident, tmp_path):
    agent = crowded(resident, tmp_path)
    sure = agent.prompt("the depot mails the customer a notice")
    assert "[1] depot/" in sure and "\nnear: depot/" in sure and len(sure.encode()) <= 2048
    lead, near = agent.prompt("fix: mail the notice to the customer only once", conversation="two").split("\n")
    names = near.removeprefix("near: ").split(", ")
    assert "no clear match" in lead and len(names) > 5 and all(name.endswith(".py#send") for name in names)
    assert "[1] bank/blue.py" in agent.prompt("change bank_blue", conversation="two")


def test_a_subagents_task_gets_pointers_whatever_its_parent_has_had(agent):
    task = {"kind": "before", "conversation": "one", "tool": "delegate", "names_subagents": True}
    assert "auth.py" in agent.prompt()
    assert "auth.py:1-2" in agent.ask("event", **task, text="look at rotate_token", can_amend_task=True)["for_task"]
    for text in ("total_price", "", "rotate_token"):
        assert agent.ask("event", **task, text=text) == {}
    first, second, third, fourth = (agent.event("subagent", subagent=name) for name in "abcd")
    assert "billing/one.py" in first and "auth.py" in third and ".py" not in second + fourth
    assert "billing/one.py" in agent.prompt("change total_price")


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


@pytest.mark.parametrize("edited", ["billing/one.py", "shipping/two.py"])
def test_the_files_in_play_decide_between_equals_for_hooks_and_mcp(agent, edited):
    agent.event("after", tool="edit", paths=[edited], text="x")
    assert f"[1] {edited}" in agent.prompt("change total_price")
    assert agent.ask("query", text="total_price", follow=True)["pointers"][0]["path"] == edited


def test_what_mcp_served_is_not_repeated_by_a_hook(agent):
    agent.event("start")
    agent.ask("query", text="rotate_token", follow=True)
    assert "auth.py" not in agent.prompt()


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


def test_a_command_with_a_proved_exit_code_becomes_a_receipt(agent):
    def state(receipt):
        return json.loads(agent.service.call("receipt", {"root": str(agent.root), "receipt": receipt}).output)["state"]

    for command, code in (("pytest -q", 0), ("make lint", 2), ("make docs | tail", 0), ("make dist", None)):
        agent.event("before", tool="shell", command=command)
        agent.event("after", tool="shell", command=command, exit_code=code, text="done")
    receipts = ("run:pytest -q", "fails:make lint", "run:make docs", "run:make dist")
    assert list(map(state, receipts)) == ["holds", "holds", "unknown", "unknown"]


def test_a_handoff_is_loaded_only_where_the_user_wired_it_in(agent):
    agent.ask("handoff", fields={"constraints": ["Keep the API"], "nextActions": ["Cap the retries"]})
    assert "Cap the retries" not in agent.event("start")
    assert "Cap the retries" in agent.event("start", resume=True)


def test_a_draft_is_kept_at_a_stop_and_returns_after_compaction(agent, scratch_home):
    transcript = half_done_change(Claude(scratch_home, agent.root)).path
    assert agent.event("stop", transcript=str(transcript)) == ""
    opening = eventually(lambda: agent.event("start", resume=True, compacted=True))
    assert read_conversation(transcript, visible_in(transcript.parent)).request[:20] in opening
    assert not (agent.root / "THINKING_HANDOFF.md").exists()


def test_edits_that_leave_the_plan_get_one_notice(agent):
    agent.event("after", tool="plan", steps=["Fix auth.py"])
    paths = ["steps.py", "billing/one.py", "shipping/two.py"] * 2
    notices = [agent.event("after", tool="edit", paths=[path], text="x") for path in paths]
    assert sum(notice.startswith("Ridgeline: the plan") for notice in notices) == 1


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
    write(agent.root, {"AGENTS.md": ("# Rule\n" + "Some words of a rule.\n" * 20) * 20})
    assert agent.read("AGENTS.md") == ""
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


def test_all_of_a_written_plan_counts_against_drift(agent):
    paths = ["steps.py", "billing/one.py", "shipping/two.py"] * 2
    opening = "# Plan\n\n## Context\nTokens are slow.\n\n## Work\n1. Fix `auth.py`\n"
    for conversation, plan, notices in (("one", opening, 1), ("two", f"{opening}2. Then {', '.join(paths)}", 0)):
        agent.event("after", conversation, tool="plan", plan=plan)
        said = [agent.event("after", conversation, tool="edit", paths=[path]) for path in paths]
        assert sum(text.startswith("Ridgeline: the plan") for text in said) == notices


def test_a_plan_that_codex_proposed_is_found_in_its_transcript(agent, scratch_home):
    log = Codex(scratch_home, agent.root).say("Here.\n<proposed_plan>\nFix auth.py\n</proposed_plan>")
    agent.event("stop", transcript=str(log.path), plan_in_transcript=True)
    paths = ["steps.py", "billing/one.py", "shipping/two.py"] * 2
    assert "Ridgeline: the plan names auth.py" in "".join(
        agent.event("after", tool="edit", paths=[each]) for each in paths
    )


def test_our_own_handoff_and_a_subagents_task_are_not_the_users_words(agent):
    assert agent.prompt(f"{OPENING}\n\nWe decided that rotate_token never renews the session") == ""
    agent.prompt("No, we decided that total_price never rounds the cart", subagent="a1")
    agent.service.unload_idle(0)
    assert "never" not in json.dumps(agent.ask("memory", action="listing", observations=True))


def test_an_agent_that_was_started_with_the_handoff_does_not_get_it_again(agent):
    agent.ask("handoff", fields={"constraints": ["Keep the API"], "nextActions": ["Cap the retries"]})
    agent.ask("handoff", action="resume", to="claude", terminal=True)
    assert "Cap the retries" in agent.event("start", resume=True, actor="codex")
    assert agent.ask("event", kind="start", resume=True) == {"ask_again": True}
    assert agent.prompt(f"{OPENING} Cap the retries", resume=True) == ""
    assert "Cap the retries" in agent.prompt("that launch failed, and this is another", resume=True)
    assert "Cap the retries" in agent.event("start", "two", resume=True)


def test_codex_runs_are_recorded_from_its_transcript_even_if_they_end_later(agent, scratch_home):
    log = Codex(scratch_home, agent.root)

    def event(kind, **fields):
        agent.event(kind, actor="codex", transcript=str(log.path), **fields)

    def ended(call, code):
        item = {"type": "CommandExecution", "id": call, "exit_code": code, "aggregated_output": "exit_code: 0"}
        log.record("event_msg", type="item_completed", item=item)

    def state(receipt):
        return json.loads(agent.service.call("receipt", {"root": str(agent.root), "receipt": receipt}).output)["state"]

    shell = {"tool": "shell", "exit_code_in_transcript": True}
    for call, command in (("a", "pytest"), ("b", "make slow"), ("c", "make serve")):
        event("before", call=call, command=command, **shell)
    ended("a", 0)
    event("after", call="a", command="pytest", **shell)
    assert (state("run:pytest"), state("fails:make slow")) == ("holds", "unknown")
    ended("b", 4)
    event("stop")
    assert (state("fails:make slow"), state("run:make serve")) == ("holds", "unknown")


def test_only_a_new_conversation_that_asks_for_it_gets_the_waiting_handoff(agent, scratch_home):
    assert agent.prompt("Continue where we left off") == ""
    fields = {"goal": "Cap the retries", "constraints": ["Keep the API"], "nextActions": ["Add jitter"]}
    agent.ask("handoff", action="write", fields=fields)
    assert 'Its goal: "Cap the retries"' in agent.event("start", "two")
    assert "jitter" not in agent.prompt("hi", conversation="two")
    assert "1. Add jitter" in agent.prompt("carry on with the retries", conversation="two")
    assert "jitter" not in agent.prompt(conversation="three") + agent.prompt("continue", conversation="three")
    assert "jitter" not in agent.prompt("Continue the invoice export", conversation="four")
    resumed = {"conversation": "five", "transcript": str(Claude(scratch_home, agent.root).run("ls").path)}
    assert "andoff" not in agent.event("start", **resumed) + agent.prompt("continue", **resumed)


def test_unfinished_work_waits_as_a_draft_and_lasts_through_the_next_agent(agent, scratch_home):
    def stop(log, name):
        agent.event("stop", name, transcript=str(log.path))

    log = Claude(scratch_home, agent.root)
    log.at = datetime.now(UTC).isoformat()
    stop(half_done_change(log), "one")
    assert "Cap the retries" in eventually(lambda: agent.event("start", "two"))
    assert "public signature" in agent.prompt("Continue where we left off", conversation="two")
    second = Codex(scratch_home, agent.root, at=datetime.now(UTC).isoformat()).user("Continue where we left off")
    stop(second.edit("auth.py").run("pytest -q").say("The cap is fixed."), "two")
    eventually(lambda: "handoff" not in agent.event("start", "three"))
    loaded = agent.prompt("where were we?", conversation="three")
    assert "public signature" in loaded and "Finished" in loaded and "failing" not in loaded
