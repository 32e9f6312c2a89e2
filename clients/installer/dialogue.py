"""Talks with whoever installs: says what a plan does, as lines, a diff or JSON, and leads through a first set-up."""

import difflib
import json
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from ...layers.redaction.redact import redact
from ...layers.text.display import one_line, printable, to_json
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.roots import is_home_or_disk
from ..terminal import Invocation, say, warn
from ..transport import agent_homes
from .agents import AGENTS, Agent
from .entries import HOOK_FLAGS
from .files import File
from .plan import Plan, carry_out, plan_install
from .survey import Survey

_READING = (
    "Then it will index this project and read its past conversations with Claude Code, Codex and Gemini CLI, now and\n"
    "from now on, to learn what works here. That includes any repositories inside it. Nothing leaves this machine.\n"
    "`ridgeline uninstall` ends that."
)
_MARGIN = 50
"""How many unchanged lines at either end of a file the diff is given: it is slow on many like lines."""
_VARIABLE = re.compile(r"""(\b(?!RIDGELINE_)[A-Z][A-Z0-9_]+["']?\s*[:=]\s*)("(?:[^"\\]|\\.)*"|'[^']*')""")
_REACH = {
    "local": "for you, in this project",
    "user": "for you, in all your projects",
    "project": "for everyone who has this project",
}


def set_up(
    invocation: Invocation, scope: str | None, hooks: bool, flags: tuple[str, ...], *, agreed: bool, dry_run: bool
) -> int:
    """`ridgeline install` with no client: finds the agents, asks once, connects them, indexes, and learns.

    A step that fails, or an agent that cannot be connected, is named and holds up no other. The exit code is then 1.
    """
    root, faults = invocation.root, []

    def note_fault(fault: str) -> None:
        faults.append(fault)
        warn(fault)

    def try_each(agents: list[Agent], step: Callable[[Callable[[], Plan]], Plan]) -> list[Plan]:
        plans = []
        for agent in agents:
            try:
                plans.append(step(partial(_plan_set_up, agent, root, scope, hooks, flags)))
            except RidgelineError as error:
                note_fault(f"{agent.title} is left out: {error}")
        return plans

    def ask(channel: str, bar: tuple[str, ...] = (), **fields: Any) -> str:
        outcome = invocation.ask(channel, bar, **fields)
        if outcome.error:
            note_fault(outcome.error)
        return outcome.output

    if not (plans := try_each(_found_agents(root), lambda make_plan: make_plan())):
        raise RefusedError("no agent could be connected, so nothing was changed")
    indexed = learnt = ""
    if not dry_run:
        _propose(plans, agreed, sys.stderr if invocation.as_json else sys.stdout)
        plans = try_each([plan.agent for plan in plans], carry_out)
        indexed = ask("index")
        learnt = ask("night", ("Reading", "conversations"), action="learn", consent=True, **agent_homes())
    if invocation.as_json:
        results = {} if dry_run else {"index": json.loads(indexed or "null"), "learnt": json.loads(learnt or "null")}
        agents = [as_json(plan, dry_run, indexed=bool(indexed)) for plan in plans]
        say(to_json({"agents": agents, **results, "faults": faults}))
    elif dry_run:
        say("\n".join([*filter(None, map(as_diff, plans)), _READING]))
    else:
        _say_what_was_set_up(plans, indexed, learnt)
    return int(bool(faults))


def _found_agents(root: Path) -> list[Agent]:
    if is_home_or_disk(root):
        raise RefusedError(f"{root} is not a project; change to one, and run this again")
    if not (agents := [agent for agent in AGENTS.values() if Survey(agent, root).is_present()]):
        names = ", ".join(AGENTS)
        raise RefusedError(f"no agent was found; name yours with `ridgeline install CLIENT` ({names}), or --print")
    return agents


def _plan_set_up(agent: Agent, root: Path, scope: str | None, hooks: bool, flags: tuple[str, ...]) -> Plan:
    """Tools and, where the agent can have them, hooks. An earlier install keeps its scope and options."""
    scope, earlier_flags = Survey(agent, root).earlier_install(scope)
    if not agent.events or sys.platform == "win32":
        return plan_install(agent, root, scope, None, ())
    return plan_install(agent, root, scope, hooks, tuple(dict.fromkeys(earlier_flags + flags)))


def _propose(plans: list[Plan], agreed: bool, stream: TextIO) -> None:
    """Says what will happen, and raises unless the user agrees."""
    proposal = "\n".join(["Ridgeline will connect these agents.", *map(_as_proposal, plans), _READING])
    print(proposal, "" if agreed else "Go ahead? [y/N] ", sep="\n", end="", file=stream, flush=True)
    if agreed:
        return
    if not (answer := sys.stdin.readline() if sys.stdin else ""):
        print(file=stream)
        raise BadInputError("nobody answered, so nothing was changed or read; in a script, agree with --yes")
    if answer.strip().lower() not in ("y", "yes"):
        raise RefusedError("nothing was changed or read; `ridgeline install CLIENT` connects one and reads nothing")


def _say_what_was_set_up(plans: list[Plan], indexed: str, learnt: str) -> None:
    warn(*dict.fromkeys(warning for plan in plans for warning in plan.warnings))
    connected = f"Ridgeline is in {', '.join(plan.agent.title for plan in plans) or 'no agent'}."
    steps = _step_lines([step for plan in plans for step in _next_steps(plan, indexed=bool(indexed))])
    say("\n".join(filter(None, [connected, *steps, indexed, learnt[:1].upper() + learnt[1:]])))


def as_json(plan: Plan, dry_run: bool, *, indexed: bool = False) -> dict[str, Any]:
    """The report for `--json`."""
    return {
        "client": plan.agent.name,
        "action": "install" if plan.installing else "uninstall",
        "scope": plan.scope or None,
        "dry_run": dry_run,
        "changed": bool(plan.changes),
        "hooks": plan.hooks is not None,
        "plugin": plan.plugin or None,
        **{flag.removeprefix("--"): flag in (plan.hooks or ()) for flag in HOOK_FLAGS},
        "files": [
            {"path": str(file.path), "change": file.change, "holds": file.holds, "diff": _diff(file)}
            for file in plan.our_files
        ],
        "next_steps": _next_steps(plan, indexed=indexed),
        "warnings": plan.warnings,
    }


def as_diff(plan: Plan) -> str:
    """The changes as one unified diff, safe to print."""
    text = "".join(_diff(file) for file in plan.changes)
    return "\r\n".join(map(printable, text.split("\r\n"))).removesuffix("\n")


def _as_proposal(plan: Plan) -> str:
    """What an install would change, for a person who has yet to agree."""
    lines = [f"{plan.agent.title}, {_REACH[plan.scope]}:", *_file_lines(plan)]
    return "\n".join(map(one_line, lines)).replace("  created  ", "  create   ").replace("  updated  ", "  update   ")


def as_text(plan: Plan) -> str:
    """The report for a person."""
    title = plan.agent.title
    if plan.installing:
        heading = f"Ridgeline is {'now' if plan.changes else 'already'} in {title}, {_REACH[plan.scope]}."
    elif plan.changes:
        heading = f"Ridgeline is out of {title}. Your indexes and memories stay."
    else:
        heading = f"Nothing to remove from {title}."
    return "\n".join(map(one_line, [heading, *_file_lines(plan), *_step_lines(_next_steps(plan))]))


def _step_lines(steps: list[str]) -> list[str]:
    """The steps that are left, numbered under a heading."""
    return ["Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))] if steps else []


def _file_lines(plan: Plan) -> list[str]:
    lines = [f"  its tools and hooks come from the plugin {plan.plugin}"] if plan.plugin else []
    for file in plan.our_files:
        contents = ", ".join(file.holds).replace("hooks", " ".join(["hooks", *(plan.hooks or ())]))
        lines.append(f"  {file.change:<9}  {_short_path(file.path, plan.root)}  ({contents})")
    return lines


def _next_steps(plan: Plan, *, indexed: bool = False) -> list[str]:
    """What is left for the user to do. Trust is theirs to give, so these steps are never done for them."""
    if not plan.installing:
        return []
    steps = plan.agent.trust_steps(plan.scope)
    if plan.hooks is not None:
        steps.append(plan.agent.hook_trust)
    if plan.hooks is not None and not indexed:
        steps.append("In a project that is not indexed yet, run `ridgeline index`: hooks stay quiet until then.")
    if plan.scope == "project":
        steps.append("Commit these files. Each teammate needs `ridgeline` on their PATH.")
    return steps


def _short_path(path: Path, root: Path) -> str:
    home = Path.home().resolve()
    if path.is_relative_to(root) and not home.is_relative_to(root):
        return str(path.relative_to(root))
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def _diff(file: File) -> str:
    """A unified diff. Secrets and others' variables are masked, since their keys often stand next to our entry."""
    is_settings = file.path.suffix != ".md"
    old_name, old = _diff_side(file, file.before)
    new_name, new = _diff_side(file, file.after)
    skipped = max(0, _common_start(old, new) - _MARGIN)
    old, new = old[skipped:], new[skipped:]
    tail = _common_start(old[_MARGIN:][::-1], new[_MARGIN:][::-1]) - _MARGIN
    if tail > 0:
        old, new = old[:-tail], new[:-tail]
    lines = []
    for number, line in enumerate(difflib.unified_diff(old, new, old_name, new_name)):
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + skipped), line)
        elif number > 1:
            line = line[0] + redact(_VARIABLE.sub(r'\1"REDACTED"', line[1:]) if is_settings else line[1:])
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)


def _diff_side(file: File, text: str | None) -> tuple[str, list[str]]:
    """The name and the lines of one side of a diff."""
    if text is None:
        return "/dev/null", []
    return one_line(str(file.path)), re.findall(r"[^\n]*\n|[^\n]+", file.bom.decode() + text)


def _common_start(old: list[str], new: list[str]) -> int:
    """How many lines are the same from the start."""
    differing = (number for number, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))
