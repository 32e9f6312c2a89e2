"""Ridgeline as a plugin: alone, beside `install`, and without its program."""

import json
import shutil
from pathlib import Path

from ..sample import QUESTION
from ..scenario import Checks, scenario
from ..scratch import Agent
from ..steps import Call, Mcp, Shell, Step
from .hooks import POINTERS
from .learning import FAILS, WORKS, with_a_trap

TOP = Path(__file__).resolve().parents[3]


def _repository(agent: Agent) -> Path:
    """A repository with the plugin's files, committed or not, where they lie in ours."""
    copy = agent.scratch.folder / "ridgeline"
    for folder in (".claude-plugin", ".agents", "clients/plugin"):
        shutil.copytree(TOP / folder, copy / folder)
    agent.scratch.run("git init -q -b main && git add . && git commit -qm Plugin", copy)
    return copy


def _add_plugin(agent: Agent, source: object) -> None:
    name = agent.client.name
    if name == "codex":
        agent.run("sed -i 's/plugins = false/plugins = true/' ~/.codex/config.toml")
    verb = "add" if name == "codex" else "install"
    agent.run(f"{name} plugin marketplace add {source} && {name} plugin {verb} ridgeline@ridgeline")


def _query(agent: Agent) -> Step:
    if agent.client.name == "claude":
        return Call("mcp__plugin_ridgeline_ridgeline__query", {"text": QUESTION})
    return Mcp("query", {"text": QUESTION})


def _shown_to_user(agent: Agent, changed: dict[str, str]) -> str:
    """The screen of a conversation in a terminal, without spaces. Only there is a hook's message shown."""
    variables = " ".join(f"{name}={value}" for name, value in changed.items())
    chat = agent.chat_in_terminal(f"env {variables} {agent.client.name} 'Go on.'")
    return "".join(chat.screen.split())


@scenario("claude", "codex")
def plugin(agent: Agent) -> Checks:
    name, source = agent.client.name, _repository(agent)
    with_a_trap(agent)
    agent.chat("Run the tests.", [Shell(FAILS), Shell(WORKS)])
    if name == "claude":
        reports = [agent.run(f"claude plugin validate {each}") for each in (source, source / "clients/plugin")]
        yield "the manifests are valid", all("Validation passed\n" in each for each in reports)
    _add_plugin(agent, source)
    agent.run("ridgeline index")
    chat = agent.chat(QUESTION, [Shell("sleep 3"), query := _query(agent)])
    yield "the skill is offered", "ridgeline:ridgeline" in chat.first
    yield "query answers, from the project", "retry.py:6" in chat.result_of(query)
    yield "its hooks bring pointers", chat.first.count(POINTERS) == 1
    yield "no past conversation is read", WORKS not in chat.first + agent.run("ridgeline memory list")
    (status,) = json.loads(agent.run("ridgeline status --json"))["agents"]
    yield "status says that it is connected", status["scopes"] == ["plugin"] and status["connected"]
    (report,) = json.loads(agent.run("ridgeline install --yes --json 2>/dev/null"))["agents"]
    held = {part for file in report["files"] for part in file["holds"]}
    yield "install adds neither tools nor hooks", "instructions" in held and not held & {"MCP server", "hooks"}
    yield "it brings the consent, and so the briefing", WORKS in agent.chat("Go on.").first
    agent.install("--enforce")
    said = agent.chat("ridgeline off").first
    yield "beside installed hooks, one hook answers", said.count("hooks are now off") == 1


@scenario("claude", "codex")
def plugin_from_git(agent: Agent) -> Checks:
    """Git is told to fetch the URL from a folder."""
    url = "https://example.invalid/ridgeline.git"
    agent.run(f"git config --global url.file://{_repository(agent)}.insteadOf {url}")
    _add_plugin(agent, url)
    screen = _shown_to_user(agent, {"PATH": f"{agent.scratch.folder}/bin:/usr/bin:/bin"})
    yield "without the program, the user is told how to install it", "uvtoolinstall." in screen


@scenario("copilot")
def portable_plugin(agent: Agent) -> Checks:
    agent.run(f"copilot plugin install {_repository(agent)}/clients/plugin/portable && ridgeline index")
    chat = agent.chat("Go on.", [query := _query(agent)])
    yield "the skill is offered", "Read several symbols in one call" in chat.first
    yield "query answers, from the project", "retry.py:6" in chat.result_of(query)
