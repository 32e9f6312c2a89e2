"""Times handoffs on a copy of a Python project with a warm daemon, then a journal of 100,000 entries.

Exits 1 if writing or checking a handoff takes a second or more.
"""

import ast
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from measuring import argument_parser, command, commit_all, milliseconds, p50, scratch_project, spread

from ridgeline.layers.handoff.records import Trap
from ridgeline.vaults.journal.store import Journal

EDITED, ROUNDS, ENTRIES, LIMIT_MS = 10, 10, 100_000, 1000


def timed(name: str, action: Callable[[], object], rounds: int = ROUNDS, edited: Sequence[Path] = ()) -> float:
    """Prints an action's times and returns the median. Before each round, a line is added to each `edited` file."""
    times = []
    for _ in range(rounds):
        for file in edited:
            file.write_bytes(file.read_bytes() + b"# more\n")
        times.append(milliseconds(action))
    print(f"{name}: {spread(times)}")
    return p50(times)


def largest_files(root: Path) -> list[Path]:
    """Finds the largest Python files."""
    return sorted(root.rglob("*.py"), key=lambda file: -file.stat().st_size)[:EDITED]


def start_change(root: Path) -> dict[str, object]:
    """Commits the project, edits its largest Python files, and makes a claim about each."""
    commit_all(root)
    claims = []
    for file in largest_files(root):
        source = file.read_bytes()
        name = next(node.name for node in ast.parse(source).body if isinstance(node, ast.ClassDef | ast.FunctionDef))
        file.write_bytes(source + b"\n\ndef half_done():\n    return 1\n")
        claims.append({"text": f"{name} works", "for": ["run:true", f"symbol:{file.relative_to(root)}#{name}"]})
    return {"constraints": ["No new dependency"], "nextActions": ["Finish half_done"], "claims": claims}


def time_handoffs(corpus: Path) -> bool:
    """Times the handoff commands, and says whether those after a single edit stay within the limit."""
    with scratch_project(corpus) as root:
        source, there = root.parent / "handoff.json", ("--root", root)
        source.write_text(json.dumps(start_change(root)))
        command("index", *there)
        command("run", *there, "--", "true")
        written = json.loads(command("handoff", "write", "--from", source, "--json", *there))
        assert [claim["verdict"] for claim in written["claims"]] == ["verified"] * EDITED
        files = largest_files(root)
        write = partial(command, "handoff", "write", "--from", source, *there)
        check = partial(command, "handoff", "check", *there)
        slowest = max(
            timed("handoff write, one file edited again", write, edited=files[:1]),
            timed("handoff check, one file edited again", check, edited=files[:1]),
        )
        timed("handoff write, all edited again", write, edited=files)
        timed("handoff check, all edited again", check, edited=files)
        timed("handoff write, no daemon", partial(write, "--no-daemon"), 3)
    return slowest < LIMIT_MS


def time_large_journal() -> None:
    """Times appending, reading, erasing and verifying in a large journal."""
    with tempfile.TemporaryDirectory() as folder:
        journal, trap = Journal(Path(folder, "state"), Path(folder)), Trap(text="The list is shared. " * 8)
        timed("append, empty journal", lambda: journal.append(trap, "bench"))
        with journal.transaction():
            for number in range(ENTRIES):
                journal.append(trap, "bench", key=str(number))
        timed(f"append, {ENTRIES:,} entries", lambda: journal.append(trap, "bench"))
        timed("read by key", lambda: journal.read(Trap, key="500", last=1))
        timed("read the newest 40", lambda: journal.read(Trap, since=ENTRIES))
        numbers = iter(range(1, ENTRIES))
        timed("erase", lambda: journal.erase([next(numbers)], "bench"))
        timed("verify", journal.verify, 3)


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    quick = time_handoffs(parser.parse_args().corpus)
    time_large_journal()
    sys.exit(not quick)
