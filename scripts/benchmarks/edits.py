"""Replays every file change between two releases through the edit check, and lists what it refuses.

    python scripts/benchmarks/edits.py CORPORA/django-3.0 CORPORA/django-3.1

The changes were reviewed and released, so each refusal is a likely false alarm. Exits 1 if they reach 1% of the changed
code files. With one folder, every file in it counts as newly written.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import argument_parser, p50

from ridgeline.guards.edit.check import check_content
from ridgeline.layers.parsing.languages import language_of

CEILING = 0.01


def changes(old: Path | None, new: Path) -> Iterator[tuple[str, bytes, bytes]]:
    """Yields the path, old content and new content of each code file that differs."""
    for file in sorted(new.rglob("*")):
        path = file.relative_to(new).as_posix()
        if language_of(path) and file.is_file():
            before = (old / path).read_bytes() if old and (old / path).is_file() else b""
            if before != (after := file.read_bytes()):
                yield path, before, after


def main() -> int:
    """Prints what is refused, and returns the exit code."""
    parser = argument_parser(__doc__)
    parser.add_argument("old", type=Path, nargs="?")
    parser.add_argument("new", type=Path)
    arguments = parser.parse_args()
    refused, milliseconds = 0, []
    for path, before, after in changes(arguments.old, arguments.new):
        start = time.perf_counter()
        findings = check_content(path, before, after)
        milliseconds.append(1000 * (time.perf_counter() - start))
        refused += bool(findings)
        for finding in findings:
            print(finding)
    if not milliseconds:
        parser.error("no code file differs")
    share = refused / len(milliseconds)
    print(f"{refused} of {len(milliseconds):,} changed code files refused ({share:.2%})")
    print(f"median {p50(milliseconds):.0f} ms a file, slowest {max(milliseconds):.0f} ms")
    return int(share >= CEILING)


if __name__ == "__main__":
    sys.exit(main())
