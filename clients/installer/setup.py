"""`ridgeline install` with no client: finds the agents, asks once, connects them, indexes, and learns."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ...layers.text.display import one_line, to_json
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ..terminal import Invocation, say, warn
from ..transport import agent_homes
from . import summary
from .agents import AGENTS, Agent
from .plan import Plan, carry_out, is_project, plan_install
from .survey import earlier_install, found_agents

_READING = (
    "Then it will index this project and read its past conversations with Claude Code, Codex and Gemini CLI, now and\n"
    "from now on, to learn what works here. That includes any repositories inside it. Nothing leaves this machine.\n"
    "`ridgeline uninstall` ends that."
)


class Setup:
    """One run of the command. An agent that cannot be connected is named, and does not hold up the others."""

    def __init__(self, invocation: Invocation, scope: str | None, hooks: bool, flags: tuple[str, ...]) -> None:
        self._invocation, self._root = invocation, invocation.root
        self._scope, self._hooks, self._flags = scope, hooks, flags
        self._faults: list[str] = []

    def run(self, *, agreed: bool, dry_run: bool) -> int:
        """Takes all the steps, and returns the exit code: 1 if any of them failed."""
        if not is_project(self._root):
            raise RefusedError(f"{self._root} is not a project; change to one, and run this again")
        if not (agents := found_agents(self._root)):
            names = ", ".join(AGENTS)
            raise RefusedError(f"no agent was found; name yours with `ridgeline install CLIENT` ({names}), or --print")
        plans = self._try_each(agents, lambda make_plan: make_plan())
        if not plans:
            raise RefusedError("no agent could be connected, so nothing was changed")
        if dry_run:
            return self._preview(plans)
        self._propose(plans, agreed)
        plans = self._try_each([plan.agent for plan in plans], carry_out)
        indexed = self._ask("index")
        learnt = self._ask("night", ("Reading", "conversations"), action="learn", consent=True, **agent_homes())
        if self._invocation.as_json:
            index, lessons = json.loads(indexed or "null"), json.loads(learnt or "null")
            return self._finish_as_json(plans, False, index=index, learnt=lessons)
        for warning in dict.fromkeys(warning for plan in plans for warning in plan.warnings):
            warn(one_line(warning))
        steps = [step for plan in plans for step in summary.next_steps(plan, indexed=bool(indexed))]
        connected = f"Ridgeline is in {', '.join(plan.agent.title for plan in plans) or 'no agent'}."
        lines = [
            connected,
            *summary.step_lines(steps),
            indexed and f"Indexed {indexed}",
            learnt[:1].upper() + learnt[1:],
        ]
        say("\n".join(filter(None, lines)))
        return int(bool(self._faults))

    def _plan(self, agent: Agent) -> Plan:
        """Tools and, where the agent can have them, hooks. An earlier install keeps its scope and options."""
        scope, earlier_flags = earlier_install(agent, self._root, self._scope)
        if not agent.events or sys.platform == "win32":
            return plan_install(agent, self._root, scope, None, ())
        return plan_install(agent, self._root, scope, self._hooks, tuple(dict.fromkeys(earlier_flags + self._flags)))

    def _try_each(self, agents: list[Agent], step: Callable[[Callable[[], Plan]], Plan]) -> list[Plan]:
        plans = []
        for agent in agents:
            try:
                plans.append(step(partial(self._plan, agent)))
            except RidgelineError as error:
                self._note_fault(f"{agent.title} is left out: {error}")
        return plans

    def _preview(self, plans: list[Plan]) -> int:
        if self._invocation.as_json:
            return self._finish_as_json(plans, True)
        say("\n".join([*filter(None, map(summary.as_diff, plans)), _READING]))
        return int(bool(self._faults))

    def _propose(self, plans: list[Plan], agreed: bool) -> None:
        """Says what will happen, and raises unless the user agrees. With `--json` this goes to stderr."""
        stream = sys.stderr if self._invocation.as_json else sys.stdout
        print(
            "Ridgeline will connect these agents.",
            *map(summary.as_proposal, plans),
            _READING,
            sep="\n",
            file=stream,
            flush=True,
        )
        if agreed:
            return
        print("Go ahead? [y/N] ", end="", file=stream, flush=True)
        if not (answer := sys.stdin.readline() if sys.stdin else ""):
            print(file=stream)
            raise BadInputError("nobody answered, so nothing was changed or read; in a script, agree with --yes")
        if answer.strip().lower() not in ("y", "yes"):
            raise RefusedError("nothing was changed or read; `ridgeline install CLIENT` connects one and reads nothing")

    def _ask(self, channel: str, bar: tuple[str, ...] = (), **fields: Any) -> str:
        outcome = self._invocation.ask(channel, bar, **fields)
        if outcome.error:
            self._note_fault(outcome.error)
        return outcome.output

    def _note_fault(self, fault: str) -> None:
        self._faults.append(fault)
        warn(one_line(fault))

    def _finish_as_json(self, plans: list[Plan], dry_run: bool, **results: Any) -> int:
        agents = [summary.as_json(plan, dry_run, indexed=bool(results.get("index"))) for plan in plans]
        say(to_json({"agents": agents, **results, "faults": self._faults}))
        return int(bool(self._faults))
