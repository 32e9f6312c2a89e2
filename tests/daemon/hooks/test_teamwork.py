"""The runs and handoffs that hooks record and pass on."""

import json
from datetime import UTC, datetime

from ridgeline.layers.transcripts.conversation import read_conversation
from ridgeline.layers.transcripts.user_words import OPENING
from support.daemons import eventually
from support.transcripts import Claude, Codex, half_done_change, visible_in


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
