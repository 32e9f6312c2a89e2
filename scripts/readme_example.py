#!/usr/bin/env python
"""Runs the README's first query and puts today's answer under it.

Usage: scripts/readme_example.py DJANGO_3_1
"""

import re
import shlex
import sys
from pathlib import Path

from measuring import command, scratch_project

README = Path(__file__).parent.parent / "README.md"


def main() -> None:
    text = README.read_text("utf-8")
    found = re.search(r"^\$ ridgeline (.*)\n((?s:.*?))^```", text, re.M)
    assert found
    with scratch_project(Path(sys.argv[1])) as root:
        answer = command(*shlex.split(found[1], comments=True), "--root", root, "--no-daemon")
    README.write_text(text[: found.start(2)] + answer + text[found.end(2) :], "utf-8")


if __name__ == "__main__":
    main()
