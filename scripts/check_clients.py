"""Checks `ridgeline install` against the real agents, in a scratch home with a clean environment.

    python scripts/check_clients.py [--packages DIR]

Needs git and Node.js 22.19 or later. No chat is started and no login is needed.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "mcp-inspector": "@modelcontextprotocol/inspector",
}
SOURCE = 'def rotate_token(request):\n    """Changes the CSRF token."""\n    return object()\n\n\nrotate_token(None)\n'
QUIET_FILES = {
    ".codex/config.toml": "check_for_update_on_startup = false\n\n[analytics]\nenabled = false\n",
    ".gemini/settings.json": '{\n  // no reports\n  "privacy": {"usageStatisticsEnabled": false},\n'
    '  "telemetry": {"enabled": false},\n  "general": {"enableAutoUpdate": false}\n}\n',
}
QUIET_VARIABLES = ("DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
CALLS: dict[str, tuple[dict[str, Any], str]] = {
    "query": ({"text": "where is the CSRF token changed"}, "csrf.py"),
    "read": ({"target": "csrf.py#rotate_token"}, "return object()"),
    "refs": ({"name": "rotate_token"}, "csrf.py"),
    "remember": ({"text": "Sessions expire after an hour", "kind": "decision"}, "remembered"),
    "handoff": (
        {"goal": "Rotate the token on login", "constraints": ["None"], "nextActions": ["Add a test"]},
        "tokens",
    ),
}
"""For each tool, its arguments and what its reply must hold."""


class CheckError(Exception):
    pass


@dataclass
class Scratch:
    project: Path
    environment: dict[str, str]

    def run(self, *command: str, stdin: str = "", stderr: bool = False, **variables: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=180,
        )
        expect(done.returncode == 0, f"`{' '.join(command)}` exited with {done.returncode}", done.stdout + done.stderr)
        return done.stdout + done.stderr if stderr else done.stdout


def expect(holds: object, complaint: str, output: str) -> None:
    if not holds:
        raise CheckError(f"{complaint}\n{output}")


def fetch(folder: Path) -> None:
    if not all((folder / "node_modules" / name).is_dir() for name in PACKAGES.values()):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", *PACKAGES.values()], check=True
        )
    subprocess.run(["node", folder / "node_modules" / PACKAGES["claude"] / "install.cjs"], check=True)


def prepare(folder: Path, packages: Path) -> Scratch:
    home, project = folder / "home", folder / "my project"
    for path, text in (
        {home / name: text for name, text in QUIET_FILES.items()} | {project / "csrf.py": SOURCE}
    ).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    tools = [os.path.dirname(shutil.which(name) or "") for name in ("node", "git")]
    path = [str(packages / "node_modules" / ".bin"), os.path.dirname(sys.executable), *tools, os.defpath]
    environment = {"HOME": str(home), "PATH": os.pathsep.join(path), "LANG": "C.UTF-8"}
    scratch = Scratch(
        project, environment | {"RIDGELINE_HOME": str(folder / "state")} | dict.fromkeys(QUIET_VARIABLES, "1")
    )
    scratch.run("git", "init", "-q")
    return scratch


def claude_connects(scratch: Scratch) -> bool:
    """Its exit code is 0 even when a server fails."""
    listed = scratch.run("claude", "mcp", "list")
    expect("ridgeline:" not in listed or re.search(r"ridgeline: .* Connected", listed), "not connected", listed)
    return "ridgeline:" in listed


def gemini_connects(scratch: Scratch) -> bool:
    """The folder is trusted for this one command, as its user would trust it."""
    listed = scratch.run("gemini", "mcp", "list", stderr=True, GEMINI_CLI_TRUST_WORKSPACE="true")
    expect(not re.search("(?i)invalid|error", listed), "the settings were not accepted", listed)
    expect("ridgeline:" not in listed or re.search(r"ridgeline: .* Connected", listed), "not connected", listed)
    return "ridgeline:" in listed


def codex_parses(scratch: Scratch) -> bool:
    """Codex reads its settings here, but starts no server."""
    listed = scratch.run("codex", "mcp", "list", "--json")
    ours = [server for server in json.loads(listed) if server["name"] == "ridgeline"]
    for server in ours:
        started = server["transport"]
        expect(
            server["enabled"] and started["args"] == ["mcp"] and shutil.which(started["command"]), "wrong entry", listed
        )
    return bool(ours)


def round_trip(scratch: Scratch, client: str, scope: str, sees_us: Callable[[Scratch], bool]) -> None:
    scratch.run("ridgeline", "install", client, "--scope", scope, "--hooks", "--resume", "--enforce")
    try:
        expect(sees_us(scratch), "the server is not listed", "")
        status = scratch.run("git", "status", "--porcelain")
        expect(status == "?? csrf.py\n", "git sees our files", status)
    finally:
        scratch.run("ridgeline", "uninstall", client)
    expect(not sees_us(scratch), "the server is still listed after uninstall", "")


def inspect(scratch: Scratch, *arguments: str) -> dict[str, Any]:
    """The Inspector starts the server from the file that `install cursor` wrote."""
    server = "--config", str(scratch.project / ".cursor" / "mcp.json"), "--server", "ridgeline"
    no_keychain = {"MCP_INSPECTOR_SECRET_STORE": "memory"}
    return json.loads(scratch.run("mcp-inspector", "--cli", *server, *arguments, **no_keychain))


def lists_tools(scratch: Scratch) -> None:
    scratch.run("ridgeline", "install", "cursor")
    names = [tool["name"] for tool in inspect(scratch, "--method", "tools/list")["tools"]]
    expect(set(names) == set(CALLS), "the tools are not those that this script calls", " ".join(names))


def calls_tool(scratch: Scratch, tool: str) -> None:
    arguments, wanted = CALLS[tool]
    pairs = [f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in arguments.items()]
    reply = inspect(scratch, "--method", "tools/call", "--tool-name", tool, "--tool-arg", *pairs)
    text = "".join(part["text"] for part in reply["content"])
    expect(wanted in text and not reply.get("isError"), f"the reply lacks {wanted!r}", json.dumps(reply))


def hook_answers(scratch: Scratch, client: str, event: str) -> None:
    """Runs the installed command as the agent would, since no chat is started."""
    scratch.run("ridgeline", "index")
    report = json.loads(scratch.run("ridgeline", "install", client, "--scope", "local", "--hooks", "--json"))
    (file,) = (file["path"] for file in report["files"] if "hooks" in file["holds"])
    command = json.loads(Path(file).read_bytes())["hooks"][event][0]["hooks"][0]["command"]
    prompt = "Where does rotate_token change the CSRF token?"
    seen = {"hook_event_name": event, "session_id": client, "cwd": str(scratch.project), "prompt": prompt}
    reply = scratch.run("sh", "-c", command, stdin=json.dumps(seen))
    expect("csrf.py" in reply, "no pointer was added to the prompt", reply)


def checks(scratch: Scratch) -> Iterator[tuple[str, Callable[[], None]]]:
    yield "claude mcp list connects", partial(round_trip, scratch, "claude", "local", claude_connects)
    for scope in ("user", "local"):
        yield f"gemini mcp list connects ({scope})", partial(round_trip, scratch, "gemini", scope, gemini_connects)
    yield "codex mcp list parses", partial(round_trip, scratch, "codex", "user", codex_parses)
    yield "the Inspector lists the tools", partial(lists_tools, scratch)
    for tool in CALLS:
        yield f"the Inspector calls {tool}", partial(calls_tool, scratch, tool)
    for client, event in {"claude": "UserPromptSubmit", "codex": "UserPromptSubmit", "gemini": "BeforeAgent"}.items():
        yield f"the hook of {client} answers a prompt", partial(hook_answers, scratch, client, event)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--packages", type=Path, metavar="DIR", help="keep the npm packages here, and use them again")
    chosen = parser.parse_args().packages
    if not shutil.which("node") or not shutil.which("npm"):
        parser.error("node and npm are not on the PATH; install Node.js 22.19 or later")
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        packages = (chosen or folder / "npm").resolve()
        fetch(packages)
        for package in PACKAGES.values():
            print(package, json.loads((packages / "node_modules" / package / "package.json").read_bytes())["version"])
        scratch = prepare(folder, packages)
        try:
            for title, check in checks(scratch):
                try:
                    check()
                    print(f"ok      {title}", flush=True)
                except (CheckError, subprocess.TimeoutExpired, ValueError) as error:
                    failures += 1
                    print(f"FAILED  {title}: {error}", flush=True)
        finally:
            scratch.run("ridgeline", "daemon", "stop")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
