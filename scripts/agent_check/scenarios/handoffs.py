"""A handoff reaches the next conversation, and a sandboxed agent can write one."""

from ..clients import WITH_HOOKS
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Shell

GOAL = "Spread the retries with jitter"
WRITE = f"ridgeline handoff write --goal '{GOAL}' --constraint 'Never raise the cap' --next 'Write a test'"


@scenario(*WITH_HOOKS)
def resuming(agent: Agent) -> Checks:
    agent.install("--resume")
    agent.run(WRITE)
    yield "a conversation starts with the handoff", GOAL in agent.chat("Make the number of attempts a setting.").first
    draft = agent.run("rm THINKING_HANDOFF.md && ridgeline handoff write --auto && cat THINKING_HANDOFF.md")
    yield "the handoff is not taken for the user's words", "Goal: Make the number of attempts" in draft
    agent.run(f"{WRITE} && ridgeline daemon stop")
    yield "it comes with no daemon running", GOAL in agent.chat("Go on.").first
    started = agent.chat_in_terminal(f"ridgeline handoff resume --to {agent.client.name}")
    yield "after `resume --to` it comes once", started.first.count("Never raise the cap") == 1


@scenario("codex")
def sandbox(agent: Agent) -> Checks:
    agent.install()
    steps = [
        probe := Shell("touch ~/.local/share/ridgeline/probe"),
        Shell("ridgeline run -- python passes.py"),
        Shell(f"{WRITE} --claim 'The tests pass' --for 'run:python passes.py'"),
    ]
    chat = agent.chat("Go on.", steps)
    yield "the state folder cannot be written there", "Read-only file system" in chat.result_of(probe)
    resumed = agent.run("ridgeline handoff resume")
    yield "a run and a handoff from there are kept, and the claim holds", GOAL in resumed and "verified" in resumed
