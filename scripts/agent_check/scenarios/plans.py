"""Edits that stray from the agent's plan are noticed, and so is a file that the plan takes for granted."""

import re

from ..model import Chat
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Call, Create, Later, Step

DRIFT = "Ridgeline: the plan"
PLAN = "Change retry.py, and update `net/timeouts.py`"
STRAY_EDITS = [Create(f"stray_{letter}.py", "x = 1") for letter in "abcdef"]


def _checks(chat: Chat) -> Checks:
    yield "drift is noticed, once", chat.last.count(DRIFT) == 1
    warned = re.findall(r"treats the file (\S+) as existing", chat.last)
    yield "the missing file is named, once", warned == ["net/timeouts.py"]


@scenario("claude")
def drift_from_to_dos(agent: Agent) -> Checks:
    agent.install("--hooks")
    to_do = [
        Call("ToolSearch", {"query": "select:TaskCreate"}),
        Call("TaskCreate", {"subject": PLAN, "description": ""}),
    ]
    chat = agent.chat("Go on.", [*to_do, *STRAY_EDITS], CLAUDE_CODE_ENABLE_TODO_TOOLS="1")
    yield from _checks(chat)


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
    yield from _checks(chat)


@scenario("codex")
def codexs_plan_mode(agent: Agent) -> Checks:
    agent.install("--hooks")
    ready = "default ·"  # in its footer, which comes only once the hooks are trusted
    answers = [(ready, "/plan Plan it.\r"), ("Implement this plan", "\r")]
    chat = agent.chat_in_terminal(
        "codex --sandbox workspace-write", [f"<proposed_plan>\n- {PLAN}\n</proposed_plan>", *STRAY_EDITS], answers
    )
    yield from _checks(chat)


@scenario("gemini")
def geminis_plan_mode(agent: Agent) -> Checks:
    def write_plan(request: str) -> Step:
        return Create(re.findall(r"/[\w/.-]+/plans", request)[-1] + "/plan.md", PLAN)

    agent.install("--hooks")
    planning = [Call("enter_plan_mode"), Later(write_plan), Call("exit_plan_mode", {"plan_filename": "plan.md"})]
    yield from _checks(agent.chat("Go on.", [*planning, *STRAY_EDITS]))
