"""Runs `install` and `uninstall` in this process, on a scratch project and home."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ridgeline.clients.cli import run

OTHER_HOOK = {"hooks": [{"type": "command", "command": "other-tool start", "timeout": 30}]}


@dataclass
class Result:
    code: int
    out: str
    err: str


@dataclass
class Machine:
    root: Path
    home: Path
    capture: Any

    def run(self, *args):
        self.capture.readouterr()
        code = run([*args, "--root", str(self.root)])
        return Result(code, *self.capture.readouterr())

    def do(self, *args):
        """The JSON report of a command that must succeed."""
        done = self.run(*args, "--json")
        assert done.code == 0, done.err
        return json.loads(done.out)

    def refuses(self, *args, code):
        """The one line of a command that must fail and change nothing."""
        before = self.snapshot()
        done = self.run(*args)
        assert (done.code, done.out, done.err.count("\n")) == (code, "", 1), done
        assert self.snapshot() == before
        return done.err

    def path(self, name):
        return self.home / name[2:] if name.startswith("~/") else self.root / name

    def put(self, name, content):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, indent=2) + "\n" if isinstance(content, dict) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def load(self, name):
        return json.loads(self.path(name).read_bytes())

    def snapshot(self):
        """Every file and folder but our state and git's records, of which only the exclude list counts."""
        paths = [*self.root.rglob("*"), *self.home.rglob("*")]
        return {
            path: path.read_bytes() if path.is_file() else None
            for path in paths
            if not path.is_relative_to(self.home / "state") and (".git" not in path.parts or path.name == "exclude")
        }


def commands(settings):
    """`{event: [command, ...]}` of a file of hooks."""
    return {
        event: [hook["command"] for group in groups for hook in group["hooks"]]
        for event, groups in settings["hooks"].items()
    }
