"""Agents pass work on in a handoff, hear of a collision between worktrees, and complete a blind review."""

import json
import shlex

from ..clients import WITH_HOOKS
from ..model import Chat
from ..sample import DELAY_LINE
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Edit, Later, Read, Shell, Step

GOAL = "Spread the retries with jitter"
WRITE = f"ridgeline handoff write --goal '{GOAL}' --constraint 'Never raise the cap' --next 'Write a test'"
COLLISION = "has also changed retry.py#backoff_delay"
NOTE = "Leave the cap to me"
FLAWS = "The upload waits too long", "A file that it needs is gone"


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


def _pair(agent: Agent) -> tuple[Agent, Agent]:
    """This client on the branch `cap`, and the next one on `jitter`, each in a worktree of its own."""
    scratch, name = agent.scratch, agent.client.name
    other = WITH_HOOKS[(WITH_HOOKS.index(name) + 1) % len(WITH_HOOKS)]
    agents = []
    for client, branch in ((name, "cap"), (other, "jitter")):
        scratch.run(f"git worktree add -q -b {branch} ../{branch}")
        agents.append(scratch.agent(client, scratch.folder / branch))
        agents[-1].install("--hooks")
    return agents[0], agents[1]


def _meanwhile(agent: Agent, prompt: str, steps: list[Step], chats: list[Chat], then: Step) -> Later:
    """Has `agent` hold a whole conversation while the other one waits for its model."""

    def work(_request: str) -> Step:
        chats.append(agent.chat(prompt, steps))
        return then

    return Later(work)


@scenario(*WITH_HOOKS)
def room(agent: Agent) -> Checks:
    first, second = _pair(agent)
    capped, chats = DELAY_LINE.replace("60", "30"), []
    others_steps: list[Step] = [
        Read("retry.py"),
        Edit("retry.py", DELAY_LINE, f"{DELAY_LINE} + 0.5"),
        Edit("retry.py", f"{DELAY_LINE} + 0.5", f"{DELAY_LINE} + 0.25"),
        Shell(f"ridgeline room say '{NOTE}'"),
        look := Shell("ridgeline room"),
    ]
    steps = [
        Read("retry.py"),
        Edit("retry.py", DELAY_LINE, capped),
        _meanwhile(second, "Add jitter to the delay", others_steps, chats, Edit("retry.py", capped, f"{capped} + 1")),
        Shell("git status --short"),
    ]
    one, (other,) = first.chat("Lower the cap of the delay", steps), chats
    names = first.client.name, second.client.name
    yield f"{names[1]} is warned once, with the branch", other.last.count(f"on the branch cap, {COLLISION}") == 1
    yield f"{names[0]} is not, since the other has ended and left the room", COLLISION not in one.last
    yield "a note comes once", one.last.count(NOTE) == 1
    yield "it is signed, and labelled as data", f'signed "{names[1]}" on the branch jitter. It is quoted' in one.last
    yield "its author does not get it", "has a note signed" not in other.last
    yield "the room has the other's goal", "Lower the cap of the delay" in other.result_of(look)


@scenario(*WITH_HOOKS)
def blind_review(agent: Agent) -> Checks:
    first, second = _pair(agent)
    agent.run("sed -i s/60/600/ retry.py; ridgeline run -- python3 fails.py; true")
    review = json.loads(agent.run("ridgeline review open --actor user --json 2>/dev/null"))["id"]

    def command(words: str, actor: Agent) -> str:
        return f"ridgeline review {words} --actor {actor.client.name}"

    def submit(actor: Agent, flaw: str, receipt: str) -> Shell:
        claims = json.dumps({"claims": [{"text": flaw, "for": [receipt]}]})
        return Shell(f"echo {shlex.quote(claims)} | {command(f'submit {review} --from -', actor)}")

    chats: list[Chat] = []
    others_steps: list[Step] = [
        brief := Shell(f"ridgeline review show {review}"),
        search := Shell("ridgeline query 'waits too long'; ridgeline memory list; ridgeline room"),
        submit(second, FLAWS[1], "file:gone.py"),
        revealed := Shell(f"ridgeline review show {review}"),
        Shell(command(f"respond {review} 1 concede", second)),
    ]
    rebuttal = Shell(command(f"respond {review} 2 rebut --receipt file:retry.py", first))
    steps = [
        submit(first, FLAWS[0], "fails:python3 fails.py"),
        _meanwhile(second, "Review the change", others_steps, chats, rebuttal),
        ending := Shell(f"ridgeline review show {review}"),
    ]
    one, (other,) = first.chat("Review the change", steps), chats
    yield "the brief has the symbol and its caller", "retry_upload > backoff_delay" in other.result_of(brief)
    yield "the first review is hidden", FLAWS[0] not in other.first + other.result_of(brief) + other.result_of(search)
    yield "both are shown once both are in", all(flaw in other.result_of(revealed) for flaw in FLAWS)
    outcomes = ": finished", "1. upheld, conceded", "2. refuted"
    yield "it finishes, and receipts decide", all(outcome in one.result_of(ending) for outcome in outcomes)
