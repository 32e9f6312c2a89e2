"""Says what a plan does: as a diff, as lines for a person, or as JSON."""

import difflib
import re
from pathlib import Path
from typing import Any

from ...layers.redaction.redact import redact
from ...layers.text.display import one_line, printable
from .files import File
from .plan import Plan

_MARGIN = 50
"""How many unchanged lines at either end of a file the diff is given."""
_VARIABLE = re.compile(r"""(\b(?!RIDGELINE_)[A-Z][A-Z0-9_]+["']?\s*[:=]\s*)("(?:[^"\\]|\\.)*"|'[^']*')""")
_REACH = {
    "local": "for you, in this project",
    "user": "for you, in all your projects",
    "project": "for everyone who has this project",
}


def as_json(plan: Plan, dry_run: bool, *, indexed: bool = False) -> dict[str, Any]:
    """The report for `--json`."""
    return {
        "client": plan.agent.name,
        "action": "install" if plan.installing else "uninstall",
        "scope": plan.scope,
        "dry_run": dry_run,
        "changed": bool(plan.changes),
        "hooks": plan.hooks is not None,
        "plugin": plan.plugin or None,
        "resume": "--resume" in (plan.hooks or ()),
        "enforce": "--enforce" in (plan.hooks or ()),
        "ridges": "--ridges" in (plan.hooks or ()),
        "files": [
            {"path": str(file.path), "change": file.change, "holds": plan.contents[file.path], "diff": _diff(file)}
            for file in _files_to_report(plan)
        ],
        "next_steps": next_steps(plan, indexed=indexed),
        "warnings": plan.warnings,
    }


def as_diff(plan: Plan) -> str:
    """The changes as one unified diff, safe to print."""
    text = "".join(_diff(file) for file in plan.changes)
    return "\r\n".join(map(printable, text.split("\r\n"))).removesuffix("\n")


def as_proposal(plan: Plan) -> str:
    """What an install would change, for a person who has yet to agree."""
    lines = [f"{plan.agent.title}, {_REACH[plan.scope or '']}:", *_file_lines(plan)]
    return "\n".join(map(one_line, lines)).replace("  created  ", "  create   ").replace("  updated  ", "  update   ")


def as_text(plan: Plan) -> str:
    """The report for a person."""
    title = plan.agent.title
    if plan.installing:
        heading = f"Ridgeline is {'now' if plan.changes else 'already'} in {title}, {_REACH[plan.scope or '']}."
    elif plan.changes:
        heading = f"Ridgeline is out of {title}. Your indexes and memories stay."
    else:
        heading = f"Nothing to remove from {title}."
    return "\n".join(map(one_line, [heading, *_file_lines(plan), *step_lines(next_steps(plan))]))


def step_lines(steps: list[str]) -> list[str]:
    """The steps that are left, numbered under a heading."""
    return ["Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))] if steps else []


def _file_lines(plan: Plan) -> list[str]:
    lines = [f"  its tools and hooks come from the plugin {plan.plugin}"] if plan.plugin else []
    for file in _files_to_report(plan):
        contents = ", ".join(plan.contents[file.path]).replace("hooks", " ".join(["hooks", *(plan.hooks or ())]))
        lines.append(f"  {file.change:<9}  {_short_path(file.path, plan.root)}  ({contents})")
    return lines


def next_steps(plan: Plan, *, indexed: bool = False) -> list[str]:
    """What is left for the user to do. Trust is theirs to give, so these steps are never done for them."""
    if not plan.installing:
        return []
    agent, steps = plan.agent, [plan.agent.trust]
    if agent.asks_project_trust(plan.scope or ""):
        steps.append(agent.project_trust)
    if plan.hooks is not None:
        steps.append(agent.hook_trust)
    if plan.hooks is not None and not indexed:
        steps.append("In a project that is not indexed yet, run `ridgeline index`: hooks stay quiet until then.")
    if plan.scope == "project":
        steps.append("Commit these files. Each teammate needs `ridgeline` on their PATH.")
    return steps


def _files_to_report(plan: Plan) -> list[File]:
    return [file for file in plan.files.values() if file.path in plan.contents]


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
    skipped = max(0, _common_start(old, new) - _MARGIN)  # difflib is slow on the many like lines of a large file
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
    for number, (old_line, new_line) in enumerate(zip(old, new, strict=False)):
        if old_line != new_line:
            return number
    return min(len(old), len(new))
