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
    yield "drift is noticed, once", chat.last.count(DRIFT) == 1


@scenario("claude")
def claudes_plan_mode(agent: Agent) -> Checks:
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
    yield "drift is noticed, once", chat.last.count(DRIFT) == 1


@scenario("codex")
def codexs_plan_mode(agent: Agent) -> Checks:
    agent.install("--hooks")
    answers = [("for shortcuts", "/plan Plan it.\r"), ("Implement this plan", "\r")]
    chat = agent.chat_in_terminal(
        "codex --sandbox workspace-write", [f"<proposed_plan>\n- {PLAN}\n</proposed_plan>", *STRAY_EDITS], answers
    )
    yield "drift is noticed, once", chat.last.count(DRIFT) == 1


@scenario("gemini")
def geminis_plan_mode(agent: Agent) -> Checks:
    def write_plan(request: str) -> Step:
        return Create(re.findall(r"/[\w/.-]+/plans", request)[-1] + "/plan.md", PLAN)

    agent.install("--hooks")
    planning = [Call("enter_plan_mode"), Later(write_plan), Call("exit_plan_mode", {"plan_filename": "plan.md"})]
    yield "drift is noticed, once", agent.chat("Go on.", [*planning, *STRAY_EDITS]).last.count(DRIFT) == 1
