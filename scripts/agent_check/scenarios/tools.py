"""The MCP server and the instructions, which every client gets."""

import json

from ridgeline.clients.mcp.tools import TOOLS

from ..clients import CLIENTS
from ..sample import DELAY_LINE, QUESTION
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Call, Create, Delegate, Mcp, Shell

DESCRIPTIONS = [tool.listing(name)["description"][:20] for name, tool in TOOLS.items()]
INSTRUCTION = "ridgeline refs"


@scenario(*CLIENTS)
def tools(agent: Agent) -> Checks:
    agent.install()
    agent.run("ridgeline daemon stop")
    steps = [
        query := Mcp("query", {"text": QUESTION}),
        read := Mcp("read", {"target": "retry.py#backoff_delay"}),
        refs := Mcp("refs", {"name": "backoff_delay"}),
        misspelt := Mcp("read", {"target": "retry.py#backof_delay"}),
        Mcp("remember", {"text": "Uploads give up after five attempts", "kind": "decision"}),
        Mcp("handoff", {"goal": "Add jitter", "constraints": ["Keep the cap"], "nextActions": ["Write a test"]}),
        shell := Shell("ridgeline query 'backoff delay'"),
        Delegate([]),
    ]
    chat = agent.chat("Go on.", steps)
    yield "the first request describes the tools, with no daemon", all(text in chat.first for text in DESCRIPTIONS)
    yield "the instructions name the shell commands", INSTRUCTION in chat.first
    yield "query answers", "retry.py:6" in chat.result_of(query)
    yield "read answers", DELAY_LINE.strip() in chat.result_of(read)
    yield "refs answers", "time.sleep(backoff_delay" in chat.result_of(refs)
    yield "a misspelt symbol gets the nearest", DELAY_LINE.strip() in chat.result_of(misspelt)
    yield "remember stores", "five attempts" in agent.run("ridgeline memory list")
    yield "handoff writes", "Add jitter" in agent.run("ridgeline handoff resume")
    yield "a query in the agent's shell answers", "retry.py:6" in chat.result_of(shell)
    yield "the instructions reach a subagent", chat.subagent is not None and INSTRUCTION in chat.subagent.first
    (status,) = json.loads(agent.run("ridgeline status --json"))["agents"]
    yield "status says that it is connected", status["connected"]
    yield "git sees none of our files", not agent.run("git status --porcelain")
    agent.run(f"ridgeline uninstall {agent.client.name}")
    after = agent.chat("Go on.").first
    yield (
        "uninstall takes the tools and the instructions away",
        DESCRIPTIONS[0] not in after and INSTRUCTION not in after,
    )


@scenario("claude")
def entering_a_worktree(agent: Agent) -> Checks:
    agent.install("--hooks")
    steps = [
        Call("ToolSearch", {"query": "select:EnterWorktree"}),
        Call("EnterWorktree", {"name": "side"}),
        Create(".claude/worktrees/side/jitter.py", "def with_jitter(delay): return delay"),
        read := Mcp("read", {"target": "jitter.py#with_jitter"}),
    ]
    yield "the tools follow the agent", "return delay" in agent.chat("Go on.", steps).result_of(read)


@scenario("claude")
def subagent_in_a_worktree(agent: Agent) -> Checks:
    agent.install("--hooks")
    inside, outside = (Mcp("read", {"target": "jitter.py#with_jitter"}) for _ in range(2))
    steps = [Shell("echo 'def with_jitter(delay): return delay' > jitter.py"), inside]
    chat = agent.chat("Go on.", [Delegate(steps, own_worktree=True), outside])
    yield "its calls are about its own", chat.subagent is not None and "return delay" in chat.subagent.result_of(inside)
    yield "its parent's are not", "return delay" not in chat.result_of(outside)


@scenario("opencode", "copilot")
def other_scopes(agent: Agent) -> Checks:
    for scope in ("local", "project"):
        agent.install(f"--scope {scope}")
        chat = agent.chat("Go on.", [query := Mcp("query", {"text": QUESTION})])
        yield f"query answers in the scope {scope}", "retry.py:6" in chat.result_of(query)
        if (agent.client.name, scope) != ("copilot", "local"):  # it has no private file of instructions
            yield "the instructions arrive", INSTRUCTION in chat.first
        agent.run(f"ridgeline uninstall {agent.client.name} --scope {scope}")
