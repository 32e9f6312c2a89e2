"""Times every command, MCP tool and hook, and the API's main calls, on copies of some projects. Prints one table.

A round is a piece of work from start to end, with a daemon running: a file is edited, and each row runs once. The table
has the median of five rounds, or of as many as fit in a minute. Commands and hooks are whole processes.
All run under a scratch home, so no agent's real settings or conversations are touched.
"""

import json
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from measuring import (
    RIDGELINE,
    McpServer,
    argument_parser,
    central_symbol,
    commit_all,
    p50,
    scratch_project,
    warm_daemon,
)

from ridgeline.clients.api import Ridgeline
from ridgeline.clients.cli import cli
from ridgeline.vaults.settings import user_settings_file

ROUNDS, SECONDS_OF_ROUNDS = 5, 60
NOT_TIMED = {"daemon run", "mcp", "grant", "halt", "purge", "journal adopt", "journal purge"}
"""The first two stay running. The rest are for a person at a terminal, or would end the work."""
COMMANDS = """
    query {question}
    query --no-daemon {question}
    query --vault history {question}
    read {file}#{name}
    fold {file}
    fold .
    refs {name}
    refs --literal {name}
    refs --regex '\\w+[ .]{name}\\b'
    impact
    impact {file}#{name}
    impact --tests
    why {file}#{name}
    index
    status
    explain {file}
    vault add notes {notes}
    vault list
    vault remove notes
    remember --cite {file}#{name} 'Round {round} found that {name} must stay quick' --json
    confirm {memory} --actor second --receipt symbol:{file}#{name}
    memory list
    memory review
    memory share {memory}
    memory export
    memory import {export}
    night
    forget {memory}
    run -- true
    handoff write --goal 'Speed up {name}' --constraint 'Keep it' --next 'Measure it' --claim 'It runs' --for run:true
    handoff check
    handoff resume
    handoff show
    handoff list
    crystal write --thread round-{round} --status mid-build --built '{file}#{name} is quicker'
    crystal list
    crystal show
    journal list
    journal verify
    journal recover
    room
    room say 'I am on {name}'
    review open --actor author --json
    review submit {review} --actor first --from {flaw}
    review submit {review} --actor second --from {no_flaw}
    review respond {review} 1 concede --actor second
    review show {review}
    seal --check
    guard preflight
    guard canary
    guard edit {file}
    guard plan {plan}
    guard verdict
    guard words
    install claude -y
    uninstall claude
    hooks
    report
    completion bash
    daemon status
    daemon unit
"""
RESTART = "daemon start", "daemon stop"


class Rounds:
    """The rounds on one project, and the times of their rows."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.times: dict[str, list[float]] = defaultdict(list)
        self.words: dict[str, str] = {}
        """What fills the gaps in `COMMANDS`."""

    def time(self, row: str, action: Callable[[], object]) -> str:
        began = time.perf_counter()
        result = action()
        self.times[row].append(1000 * (time.perf_counter() - began))
        return str(result)

    def process(self, row: str, *words: str, stdin: str = "") -> str:
        def run() -> str:
            done = subprocess.run(words, input=stdin, cwd=self.root, capture_output=True, text=True, check=False)
            if done.returncode > 1 or "Traceback" in done.stderr or (done.returncode and not done.stdout):
                sys.exit(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
            return done.stdout

        return self.time(row, run)

    def command(self, line: str) -> str:
        words = [word.format_map(self.words) for word in shlex.split(line)]
        shown = re.sub(r" (--(actor|cite|goal|thread)|'|\{(?!file|name)).*", "", line).format(file="FILE", name="NAME")
        stdin = (self.root / words[-1]).read_text() if line.startswith("guard edit") else "It is quicker now."
        return self.process(f"`{shown}`", RIDGELINE, *words, stdin=stdin)

    def prepare(self) -> None:
        """Indexes the project, and chooses what to ask about."""
        user_settings_file().parent.mkdir(parents=True)
        user_settings_file().write_text('[guards]\nbanned_words = ["whitelist"]\n')
        (self.root / "conftest.py").touch()
        if not (self.root / ".git").exists():
            commit_all(self.root)
        self.process("The first `index`", RIDGELINE, "index", "--force", "--no-daemon")
        self.command("daemon start")
        self.command("seal --tests")
        file, name = central_symbol(self.root)
        notes = self.root.with_name("notes")
        notes.mkdir()
        self.words = {"file": file, "name": name, "notes": str(notes)}
        claim = {"text": "It is slower", "for": [f"symbol:{file}#{name}"]}
        inputs = {"flaw": json.dumps({"claims": [claim]}), "no_flaw": '{"claims": []}', "export": ""}
        for key, text in (inputs | {"plan": f"1. Update `{name}` in `{file}`\n"}).items():
            (notes / key).write_text(text)
            self.words[key] = str(notes / key)

    def commands(self) -> None:
        self.process("A bare Python start", sys.executable, "-c", "pass")
        for line in map(str.strip, COMMANDS.strip().splitlines()):
            output = self.command(line)
            if line.startswith(("remember", "review open")):
                self.words["review" if "review" in line else "memory"] = json.loads(output)["id"]
            elif line == "memory export":
                Path(self.words["export"]).write_text(output)

    def tools(self, mcp: McpServer) -> None:
        name, target = self.words["name"], "{file}#{name}".format_map(self.words)
        calls = {
            "`query`": {"text": f"how is {name} tested"},
            "`read`": {"target": target},
            "`read`, why": {"target": target, "why": True},
            "`refs`": {"name": name},
            "`refs`, impact": {"name": name, "impact": True},
            "`remember`": {"text": f"{name} was measured {self.words['round']} times", "cite": [target]},
            "`handoff`, writing": {
                "goal": f"Speed up {name}",
                "constraints": ["Keep it"],
                "nextActions": ["Measure it"],
            },
            "`handoff`, resuming": {},
        }
        for row, arguments in calls.items():
            self.time(f"MCP {row}", partial(mcp.call, row.split("`")[1], **arguments))

    def hooks(self) -> None:
        file = self.root / self.words["file"]
        read = {"tool_name": "Read", "tool_input": {"file_path": str(file)}}
        write = {"tool_name": "Write", "tool_input": {"file_path": str(file), "content": file.read_text() + "\n"}}
        shell = {"tool_name": "Bash", "tool_input": {"command": "make test"}}
        events = {
            "SessionStart": {"source": "startup"},
            "UserPromptSubmit": {"prompt": f"Fix {self.words['name']}, which fails on empty input"},
            "PreToolUse, a read": read,
            "PostToolUse, a read": read,
            "PreToolUse, an edit, enforcing": write,
            "PostToolUse, an edit": write,
            "PreToolUse, a command": shell,
            "PostToolUse, a command": shell | {"tool_response": {"stdout": "3 passed in 0.1s", "stderr": ""}},
            "PostToolUseFailure": shell | {"error": "Exit code 2\nmake: *** No rule to make target 'test'."},
            "PreToolUse, a subagent": {"tool_name": "Agent", "tool_input": {"prompt": self.words["question"]}},
            **{event: {} for event in ("PreCompact", "Stop", "SessionEnd")},
        }
        for row, fields in events.items():
            event = {"hook_event_name": row.partition(",")[0], "cwd": str(self.root), "session_id": self.words["round"]}
            flags = ["--enforce"] * ("enforcing" in row)
            self.process(f"Hook {row}", f"{RIDGELINE}-hook", "claude", *flags, stdin=json.dumps(event | fields))

    def api_calls(self, api: Ridgeline) -> None:
        file, name = self.words["file"], self.words["name"]
        given = {"query": f"who calls {name}", "fold": file, "refs": name, "remember": f"Round {self.words['round']}"}
        for method, argument in (given | dict.fromkeys(("read", "why", "impact"), f"{file}#{name}")).items():
            self.time(f"API `{method}`", partial(getattr(api, method), argument))

    def run(self) -> None:
        self.prepare()
        file, deadline = self.root / self.words["file"], time.monotonic() + SECONDS_OF_ROUNDS
        with warm_daemon(self.root), McpServer(self.root) as mcp, Ridgeline(self.root, daemon=True) as api:
            for number in range(ROUNDS):
                began = time.monotonic()
                name = self.words["name"].encode()
                file.write_bytes(file.read_bytes().replace(b" " + name, b"  " + name))
                self.words |= {"round": str(number), "question": f"why does {self.words['name']} fail {number} times"}
                self.commands()
                self.tools(mcp)
                self.hooks()
                self.api_calls(api)
                if 2 * time.monotonic() - began > deadline:
                    break
        for line in RESTART:
            self.command(line)
        print(f"{file.relative_to(self.root)}#{self.words['name']}, {number + 1} rounds", file=sys.stderr)


def all_commands(group: click.Group) -> list[str]:
    """Each command that does something itself, with its group's name before it."""
    context, found = click.Context(group), []
    for name in group.list_commands(context):
        member = group.get_command(context, name)
        found += [f"{name} {each}" for each in all_commands(member)] if isinstance(member, click.Group) else [name]
    return found


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("projects", type=Path, nargs="+", help="each gives a column")
    projects = parser.parse_args().projects
    lines = [*map(str.strip, COMMANDS.splitlines()), *RESTART, *NOT_TIMED]
    if missing := [name for name in all_commands(cli) if not any(f"{line} ".startswith(f"{name} ") for line in lines)]:
        sys.exit(f"add a row for {', '.join(missing)}")
    columns = []
    for project in projects:
        with scratch_project(project) as root:
            rounds = Rounds(root)
            rounds.run()
            columns.append(rounds.times)
    print("| Milliseconds |", *(f"{project.resolve().name} |" for project in projects))
    print("|---" * (1 + len(projects)) + "|")
    for row in columns[0]:
        print(f"| {row} |", *(f"{p50(times[row]):,.0f} |" for times in columns))


if __name__ == "__main__":
    main()
