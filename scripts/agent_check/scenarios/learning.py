"""What one conversation found out reaches the next, after nothing but `ridgeline install`."""

import json

from ..clients import WITH_HOOKS
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Delegate, Shell

FAILS = "python3 -m unittest"
WORKS = f"PYTHONPATH=src {FAILS}"
_TEST = """\
import unittest

import parcels


class Weights(unittest.TestCase):
    def test_limit(self):
        self.assertEqual(parcels.LIMIT, 30)
"""


def with_a_trap(agent: Agent) -> None:
    """Adds tests that run only with a variable set."""
    for path, text in {"src/parcels.py": "LIMIT = 30\n", "test_parcels.py": _TEST}.items():
        (agent.folder / path).parent.mkdir(exist_ok=True)
        (agent.folder / path).write_text(text)
    agent.run("git add . && git commit -qm 'Weigh parcels'")


@scenario(*WITH_HOOKS)
def lessons(agent: Agent) -> Checks:
    with_a_trap(agent)
    agent.chat("Run the tests.", [Shell(FAILS), Shell(WORKS)])
    yield "install learns from a conversation before it", WORKS in agent.run("ridgeline install --yes")
    chat = agent.chat("Go on.", [failure := Shell(FAILS), again := Shell(FAILS), Delegate([])])
    yield "the briefing is in the first request", WORKS in chat.first
    yield "the failure gets its remedy", WORKS in chat.result_of(failure)
    yield "it gets it once", "parcels" in chat.result_of(again) and WORKS not in chat.result_of(again)
    if "SubagentStart" in agent.client.hook_events:
        yield "a subagent is briefed", chat.subagent is not None and WORKS in chat.subagent.first
    events = [json.loads(line) for line in agent.scratch.payloads(agent.client).read_text().split("\n") if line]
    ending = {"hook_event_name": "SessionEnd", "session_id": events[-1]["session_id"]}
    yield "the conversation's end fires a hook", any(ending.items() <= event.items() for event in events)
    complaints = [line for line in chat.screen.lower().split("\n") if "hook" in line and "bypass" not in line]
    yield "no hook brings a warning", not any(word in line for line in complaints for word in ("warn", "fail", "clamp"))
    seats = agent.scratch.home.glob(".local/share/ridgeline/conversations/*/room/*.json")
    yield "that hook takes it out of the room", {json.loads(seat.read_bytes())["seen"] for seat in seats} == {0}


@scenario("gemini")
def compressing(agent: Agent) -> Checks:
    agent.run("ridgeline install --yes && ridgeline remember 'Never raise the cap' --kind constraint")
    answers = [("First answer", "/compress\r"), ("history compressed", "Go on again.\r")]
    chat = agent.chat_in_terminal("gemini -i 'Go on.'", ["First answer.", "Second answer."], answers)
    after = chat.last.partition("Go on again.")[2]
    yield "the briefing comes again after /compress", all("Never raise the cap" in each for each in (chat.first, after))
