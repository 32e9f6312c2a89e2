"""Memories come with the lines that an agent reads or edits, from each client's own reports."""

import json

import pytest

from ridgeline.clients.hooks.translation import neutral_event
from support.trees import repository

CODE = "def enter():\n    start()\n\n\ndef leave():\n    finish()\n    return None\n"
MEMORY = "Forcing the position on leaving was tried and rejected"
EVENTS = {"gemini": ("BeforeTool", "AfterTool")}


def replacing(old, new):
    return {"file_path": "bar.py", "old_string": old, "new_string": new}


def patching(old, new):
    return {"command": f"*** Begin Patch\n*** Update File: bar.py\n@@\n-    {old}\n+    {new}\n*** End Patch\n"}


class Agent:
    def __init__(self, service, root):
        self.service, self.root = service, root

    def ask(self, channel, **fields):
        outcome = self.service.call(channel, {"root": str(self.root), "patience": 30, **fields})
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    def remember(self, text):
        self.ask("memory", action="remember", text=text, kind="gotcha", cites=["bar.py#leave"])

    def call(self, client, tool, given, *, leaves=None, late=False, **more):
        """All that the model is given for one call. `leaves` is the file afterwards; `late` misses the first event."""
        before, after = EVENTS.get(client, ("PreToolUse", "PostToolUse"))
        added = ""
        for name in (before, after):
            if name == after and leaves:
                (self.root / "bar.py").write_text(leaves)
            report = {"hook_event_name": name, "cwd": str(self.root), "tool_name": tool, "tool_input": given}
            event = neutral_event(client, {**report, "session_id": "one", **more})
            if late and name == before:
                event["deadline"] = 0
            context = self.ask("event", **event).get("context") or ""
            assert not (context and name == "BeforeTool")
            added += context
        return added


@pytest.fixture
def agent(resident, tmp_path):
    agent = Agent(resident, repository(tmp_path / "project", {"bar.py": CODE}))
    agent.remember(MEMORY)
    return agent


@pytest.mark.parametrize(
    ("client", "tool", "elsewhere", "there"),
    [
        ("claude", "Read", {"file_path": "bar.py", "limit": 4}, {"file_path": "bar.py", "offset": 6, "limit": 1}),
        ("claude", "Bash", {"command": "head -4 bar.py"}, {"command": "cat bar.py"}),
        ("claude", "Edit", replacing("start()", "begin()"), replacing("finish()", "force()")),
        ("codex", "Bash", {"command": "sed -n 1,3p bar.py"}, {"command": "nl -ba bar.py | sed -n '5,6p'"}),
        ("codex", "apply_patch", patching("start()", "begin()"), patching("finish()", "force()")),
        ("gemini", "read_file", {"file_path": "bar.py", "end_line": 2}, {"file_path": "bar.py"}),
        ("gemini", "replace", replacing("start()", "begin()"), replacing("finish()", "force()")),
    ],
)
def test_a_memory_comes_once_and_only_with_its_own_lines(agent, client, tool, elsewhere, there):
    agent.ask("index")
    assert agent.call(client, tool, elsewhere) == ""
    assert agent.call(client, tool, there).count(MEMORY) == 1
    agent.service.unload_idle(0)
    assert agent.call(client, tool, there) == ""
    assert MEMORY in agent.call(client, tool, there, agent_id="subagent")


def test_an_edit_that_deletes_the_cited_code_brings_its_memory(agent):
    cited = CODE[CODE.index("def leave") :]
    assert MEMORY in agent.call("gemini", "replace", replacing(cited, ""), leaves=CODE.replace(cited, ""))


def test_what_was_too_late_before_an_edit_comes_after_it(agent):
    edit, edited = replacing("finish()", "force()"), CODE.replace("finish", "force")
    assert agent.call("claude", "Edit", edit, leaves=edited, late=True).count(MEMORY) == 1


def test_one_call_brings_at_most_600_bytes_and_the_next_brings_more(agent):
    for topic in ("signals", "threads", "colours", "buffers", "timers", "widths", "pipes"):
        agent.remember(f"About {topic}: " + " ".join(f"{topic}{number}" for number in range(12)))
    first, second = (agent.call("claude", "Read", {"file_path": "bar.py"}) for _ in range(2))
    assert 0 < len(first.encode()) <= 600 and 0 < len(second.encode()) <= 600 and first != second
