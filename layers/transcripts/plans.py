"""Reads the steps out of a plan that an agent wrote as Markdown, in its client's plan mode."""

import re

from ..text.fences import fenced_blocks
from .events import Todos

_MAX_STEPS = 30
_DONE = ("[x]", "[X]")
# The first of these that a plan uses marks its steps: boxes, numbers, numbered headings, bullets, then plain lines.
_STEP_FORMS = (
    re.compile(r"\s*[-*+] (\[[ xX]\] .+)"),
    re.compile(r" ?\d{1,3}[.)] (.+)"),
    re.compile(r"#+ (?:(?:Step|Phase) \d{1,3}\W|\d{1,3}[.)]) (.+)"),
    re.compile(r" ?[-*+] (.+)"),
    re.compile(r"([^#\s].*)"),
)


def plan_todos(plan: str) -> Todos:
    """The plan's steps, without those that it ticks off itself."""
    lines = plan.split("\n")
    for block in reversed(list(fenced_blocks(lines))):
        del lines[block.start : block.end]
    for form in _STEP_FORMS:
        if steps := [found[1].strip() for found in map(form.fullmatch, lines) if found]:
            left = [step.removeprefix("[ ] ") for step in steps if not step.startswith(_DONE)]
            return Todos(tuple(left[:_MAX_STEPS]))
    return Todos(())


def proposed_plan(message: str) -> str:
    """The plan that Codex's plan mode marks in a message of the agent's; empty if there is none."""
    plan, closing, _ = message.partition("<proposed_plan>")[2].partition("</proposed_plan>")
    return plan.strip() if closing else ""
