"""Lists the scenarios. To add one, put a function like this in any module of `scenarios/`:

    @scenario(*WITH_HOOKS)
    def pointers(agent: Agent) -> Checks:
        agent.install("--hooks")
        chat = agent.chat(QUESTION, [read := Read("retry.py")])
        yield "a prompt gets pointers", "retry.py:6" in chat.first
        yield "the file is read", "def retry_upload" in chat.result_of(read)

It runs once for each client that it names, in a new home and project. `agent.scratch.agent(NAME, FOLDER)` gives a
second agent, and a `Later` step lets it work in the middle of the first one's conversation.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from typing import NamedTuple

from . import scenarios
from .scratch import Agent

Checks = Iterator[tuple[str, bool]]
"""What should hold, and whether it does."""
Play = Callable[[Agent], Checks]


class Scenario(NamedTuple):
    """A function that tries something with an agent, and the clients that it is for."""

    play: Play
    clients: tuple[str, ...]


_SCENARIOS: dict[str, Scenario] = {}


def scenario(*clients: str) -> Callable[[Play], Play]:
    """Marks a function as a scenario for these clients."""

    def register(play: Play) -> Play:
        _SCENARIOS[play.__name__] = Scenario(play, clients)
        return play

    return register


def all_scenarios() -> dict[str, Scenario]:
    """Every scenario, by its name."""
    for module in pkgutil.iter_modules(scenarios.__path__):
        importlib.import_module(f"{scenarios.__name__}.{module.name}")
    return _SCENARIOS
