"""The payloads that the real clients wrote to their hooks, played to the service."""

import json

import pytest

from ridgeline.clients.hooks.translation import neutral_event, tool_call
from support.recorded import PROJECT_FILES, QUESTION, RECORDED_CLIENTS, recorded_payloads, recorded_transcripts
from support.trees import repository

MEMORY = "A longer cap was tried and rejected"


@pytest.mark.parametrize("client", RECORDED_CLIENTS)
def test_a_real_conversation_gets_pointers_a_memory_a_denial_and_its_runs(client, resident, scratch_home, tmp_path):
    root = repository(tmp_path / "project", PROJECT_FILES)
    recorded_transcripts(client, scratch_home, root)

    def ask(channel, **fields):
        outcome = resident.call(channel, {"root": str(root), "patience": 30} | fields)
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    ask("index")
    ask("memory", action="remember", text=MEMORY, kind="gotcha", cites=["retry.py#backoff_delay"])
    prompts, added, denied = [], [], []
    for payload in recorded_payloads(client, scratch_home, root):
        if not (event := neutral_event(client, payload)):
            continue
        if event["kind"] == "before" and event["tool"] != "read":
            event["enforce"] = tool_call(payload)
        reply = ask("event", **event)
        if event["kind"] == "prompt" and "subagent" not in event:
            prompts.append((event["text"], "retry.py:6-8" in reply["context"]))
        elif "context" in reply:
            added.append(reply["context"])
        if "deny" in reply:
            denied.append(reply["deny"])
    assert prompts == [(QUESTION, True)]
    assert sum(MEMORY in text for text in added) == 1
    assert ["`eval`" in reason for reason in denied] == [True]
    for receipt in ("run:python passes.py", "fails:python fails.py"):
        assert ask("receipt", receipt=receipt)["state"] == "holds"
