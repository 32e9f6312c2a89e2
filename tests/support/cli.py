"""Runs the real `ridgeline` command, or the service behind it."""

import json
import subprocess
import sys
from pathlib import Path

RIDGELINE = str(Path(sys.executable).with_name("ridgeline"))


def ridgeline(*args, cwd=None, stdin="", env=None):
    """The finished process. Each call costs about half a second, so most tests use the `open_project` fixture."""
    command = [RIDGELINE, *map(str, args)]
    return subprocess.run(command, cwd=cwd, input=stdin, env=env, capture_output=True, encoding="utf-8", timeout=60)


def ridgeline_json(*args, **options):
    done = ridgeline(*args, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
