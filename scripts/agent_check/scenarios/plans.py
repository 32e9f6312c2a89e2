"""Edits that stray from the agent's plan are noticed."""

import re

from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Call, Create, Later, Step

DRIFT = "drift: the plan"
PLAN = "Change retry.py"
STRAY_EDITS = [Create(f"stray_{letter}.py", "x = 1") for letter in "abcdef"]


@scenario("claude")
def drift_from_to_dos(agent: Agent) -> Checks:
    agent.install("--hooks")
    to_do = [
        Call("ToolSearch", {"query": "select:TaskCreate"}),
        Call("TaskCreate", {"subject": PLAN, "description": ""}),
    ]
    chat = agent.chat("Go on.", [*to_do, *STRAY_EDITS], CLAUDE_CODE_ENABLE_TODO_TOOLS="1")
    yield "it is noticed, once", chat.last.count(DRIFT) == 1


@scenario("claude")
def drift_after_plan_mode(agent: Agent) -> Checks:
    def write_plan(request: str) -> Step:
        return Create(re.findall(r"/\S+/plans/[\w-]+\.md", request)[-1], PLAN)

    agent.install("--hooks")
    steps = [
        Later(write_plan),
        Call("ToolSearch", {"query": "select:ExitPlanMode"}),
        Call("ExitPlanMode"),
        *STRAY_EDITS,
    ]
    chat = agent.chat_in_terminal("claude --permission-mode plan 'Plan it.'", steps, [("like to proceed", "\r")])
    yield "it is noticed, once", chat.last.count(DRIFT) == 1
