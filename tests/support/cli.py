"""Runs the real `ridgeline` command, or the service behind it."""

import io
import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from ridgeline.clients.cli import run

RIDGELINE = str(Path(sys.executable).with_name("ridgeline"))


def ridgeline(*args, cwd=None, stdin="", env=None):
    """The finished process. Each call costs about half a second, so use it where the process is the subject."""
    command = [RIDGELINE, *map(str, args)]
    return subprocess.run(command, cwd=cwd, input=stdin, env=env, capture_output=True, encoding="utf-8", timeout=60)


def in_process(*args, cwd=".", stdin=""):
    """As `ridgeline`, in the test's own process, which is ten times quicker."""
    words = list(map(str, args))
    given, out, err = (io.TextIOWrapper(io.BytesIO(data), "utf-8") for data in (stdin.encode(), b"", b""))
    with chdir(cwd), patch.multiple(sys, stdin=given, stdout=out, stderr=err):
        code = run(words)
    for stream in (out, err):
        stream.seek(0)
    return subprocess.CompletedProcess(words, code, out.read(), err.read())


def ridgeline_json(*args, **options):
    done = ridgeline(*args, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
