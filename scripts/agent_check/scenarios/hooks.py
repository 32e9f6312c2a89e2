"""What hooks add, record and deny in a conversation, what they notice of a plan, and their switches."""

import json
import re

from ..clients import WITH_HOOKS
from ..model import READ_TOKENS, Chat
from ..sample import DELAY_LINE, QUESTION
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Call, Create, Delegate, Edit, Later, Read, Shell, Step

POINTERS = "index has these lines"
WRITE_HANDOFF = "ridgeline handoff write --goal 'Add jitter' --constraint 'Keep the cap' --next 'Write a test'"
DRIFT = "Ridgeline: the plan"
PLAN = "Change retry.py, and update `net/timeouts.py`"
STRAY_EDITS = [Create(f"stray_{letter}.py", "x = 1") for letter in "abcdef"]


@scenario(*WITH_HOOKS)
def conversation(agent: Agent) -> Checks:
    """The suite's fixtures are recorded from this one."""
    agent.install("--enforce")
    steps = [
        Read("retry.py"),
        Edit("retry.py", DELAY_LINE, DELAY_LINE.replace("60", "30")),
        unsafe := Edit("retry.py", "    return False", "    return eval(send)"),
        Shell("python passes.py"),
        Shell("python fails.py"),
        Delegate([Read("passes.py")]),
        "The cap is now 30 seconds, and one test still fails.",
    ]
    chat = agent.chat(QUESTION, steps)
    code = (agent.folder / "retry.py").read_text()
    yield "the prompt gets pointers", POINTERS in chat.first and "retry.py:6" in chat.first
    yield "a plain edit is made", "attempt, 30" in code
    yield "an unsafe edit is denied, with the reason", "eval" not in code and "refused" in chat.result_of(unsafe)
    assert chat.subagent
    if "SubagentStart" in agent.client.hook_events:
        yield "a subagent is told of the commands", "has a Ridgeline index" in chat.subagent.first
    spent = json.loads(agent.run("ridgeline report --json"))["totals"]["read"]
    yield "report counts each reply once", spent == READ_TOKENS * len(chat.requests + chat.subagent.requests)
    draft = agent.run("ridgeline handoff write --auto && cat THINKING_HANDOFF.md")
    yield "the draft has the goal and the failure", f"Goal: {QUESTION}" in draft and "waited too long" in draft
    claimed = agent.run(f"{WRITE_HANDOFF} --claim Tried --for 'run:python passes.py' --for 'fails:python fails.py'")
    yield "runs are recorded with their exit codes", "exited 0" in claimed and "exited 7" in claimed
    (status,) = json.loads(agent.run("ridgeline status --json"))["agents"]
    yield "status has heard from the hooks", not status["hooks"]["remedy"]


@scenario(*WITH_HOOKS)
def subagents_task(agent: Agent) -> Checks:
    agent.install("--hooks")
    chat = agent.chat(QUESTION, [Delegate([], question=QUESTION)])
    assert chat.subagent
    given = 2 if agent.client.name == "codex" else 1  # its subagents inherit the parent's conversation
    yield "it gets pointers of its own", chat.subagent.first.count(POINTERS) == given


@scenario(*WITH_HOOKS)
def long_failure(agent: Agent) -> Checks:
    agent.install("--hooks")
    agent.chat("Run the long test.", [Shell("python fails_at_length.py")])
    draft = agent.run("ridgeline handoff write --auto && cat THINKING_HANDOFF.md")
    if agent.client.name == "claude":
        yield "the draft says that the end was cut off", "cut off" in draft and "one more line" not in draft
    else:
        yield "the draft quotes its last line", "ValueError: the last line" in draft


@scenario(*WITH_HOOKS)
def switching_off(agent: Agent) -> Checks:
    agent.install("--resume")
    agent.run(WRITE_HANDOFF)
    yield "the prompt `ridgeline off` is heard", "now off" in agent.chat("ridgeline off").first
    yield "another conversation gets pointers", POINTERS in agent.chat(QUESTION).first
    yield "with RIDGELINE_OFF=1 it gets none", POINTERS not in agent.chat(QUESTION, RIDGELINE_OFF="1").first


@scenario("codex")
def second_terminal(agent: Agent) -> Checks:
    """Codex runs the hooks of all its terminals in one server, which keeps the first one's environment."""
    agent.install("--hooks")
    yield "the first gets pointers", POINTERS in agent.chat_in_terminal(f"codex '{QUESTION}'").first
    second = agent.chat_in_terminal(f"env RIDGELINE_OFF=1 codex '{QUESTION}'")
    yield "RIDGELINE_OFF=1 holds for the second", POINTERS not in second.first


@scenario("claude")
def background_task(agent: Agent) -> Checks:
    agent.install("--hooks")
    task = {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"}
    said = "We decided to never change the backoff delay."
    chat = agent.chat("Go on.", [Call("Agent", {**task, "run_in_background": True}), said, said, said])
    observed = agent.run("sleep 2; ridgeline memory list --observations")
    yield "its result is not taken for the user's words", "<task-notification>" in chat.last and said not in observed


@scenario("copilot")
def borrowed_hooks(agent: Agent) -> Checks:
    """Copilot CLI runs the hooks in Claude Code's settings."""
    agent.run("ridgeline install claude --enforce --scope project && ridgeline index")
    chat = agent.chat(QUESTION, [plain := Shell("python passes.py"), grant := Shell("ridgeline grant edit")])
    yield "a plain command runs", "4 passed" in chat.result_of(plain)
    yield "the guards hold", "Ridgeline refused" in chat.result_of(grant)
    (status,) = json.loads(agent.run("ridgeline status --json"))["agents"]
    yield "it is not taken for Claude Code", not status["hooks"].get("last_heard")


@scenario(*WITH_HOOKS)
def new_worktree(agent: Agent) -> Checks:
    agent.run("ridgeline install --yes && git worktree add -q -b side ../side")
    there = agent.scratch.agent(agent.client.name, agent.scratch.folder / "side")
    there.chat("Go on.", [Shell("sleep 8")])
    yield "once a conversation has started there, a prompt gets pointers", POINTERS in there.chat(QUESTION).first


def _plan_checks(chat: Chat) -> Checks:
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
    yield from _plan_checks(chat)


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
    yield from _plan_checks(chat)


@scenario("codex")
def codexs_plan_mode(agent: Agent) -> Checks:
    agent.install("--hooks")
    ready = "default ·"  # in its footer, which comes only once the hooks are trusted
    answers = [(ready, "/plan Plan it.\r"), ("Implement this plan", "\r")]
    chat = agent.chat_in_terminal(
        "codex --sandbox workspace-write", [f"<proposed_plan>\n- {PLAN}\n</proposed_plan>", *STRAY_EDITS], answers
    )
    yield from _plan_checks(chat)


@scenario("gemini")
def geminis_plan_mode(agent: Agent) -> Checks:
    def write_plan(request: str) -> Step:
        return Create(re.findall(r"/[\w/.-]+/plans", request)[-1] + "/plan.md", PLAN)

    agent.install("--hooks")
    planning = [Call("enter_plan_mode"), Later(write_plan), Call("exit_plan_mode", {"plan_filename": "plan.md"})]
    yield from _plan_checks(agent.chat("Go on.", [*planning, *STRAY_EDITS]))
