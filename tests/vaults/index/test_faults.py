"""An index is disposable: whatever happens to it, the next answer is the right one."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.vaults.index.location import index_file
from ridgeline.vaults.index.schema import FORMAT
from support.cli import RIDGELINE, ridgeline, ridgeline_json
from support.trees import write

FILES = {
    f"part{at}.py": f"from part{at // 2} import drain_{at // 2}\n\n"
    f"def drain_{at}(queue):\n    return drain_{at // 2}(queue)\n"
    for at in range(6)
} | {"diary.md": "---\ntier: private_sensitive\n---\n# Drain\n\nMy queue.\n"}

# Dies just before the n-th commit to the index, when that transaction is written but not yet valid.
KILLED = """
import os, signal, sys
import apsw
from ridgeline.clients.api import Ridgeline
from ridgeline.layers.indexing import reindex

def commit():
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return False

left = int(sys.argv[2])
reindex._BATCH_FILES, reindex._CHUNKS_PER_TRANSACTION = 4, 1
apsw.connection_hooks.append(lambda db: db.set_commit_hook(commit))
Ridgeline(sys.argv[1]).query("drain")
"""


def answers(project):
    return [reply.render("json") for reply in (project.query("drain_3 queue"), project.refs("queue"))]


@pytest.fixture
def indexed(tmp_path, scratch_home):
    """A project that is closed again, its index file, and its answers."""
    root = write(tmp_path / "project", FILES)
    with Ridgeline(root) as project:
        expected = answers(project)
    assert "def drain_3" in expected[0] and "diary" not in expected[1]
    return root, index_file(scratch_home / "state", root), expected


def test_a_kill_at_any_commit_leaves_an_index_that_catches_up(indexed):
    root, file, expected = indexed
    for commit in range(1, 20):
        shutil.rmtree(file.parent)
        killed = subprocess.run([sys.executable, "-c", KILLED, root, str(commit)], capture_output=True, timeout=60)
        with Ridgeline(root) as project:
            assert not project.index().rebuilt
            assert answers(project) == expected
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert 4 < commit < 19


def test_a_full_disk_is_one_line_and_harms_nothing(indexed):
    root, _, expected = indexed
    write(root, {"large.txt": "".join(f"word {number}\n" for number in range(30_000))})

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    command = [RIDGELINE, "query", "word", "--root", root]
    full = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill_disk, timeout=60)
    assert (full.returncode, full.stdout, full.stderr.count("\n")) == (1, "", 1) and "free space" in full.stderr
    with Ridgeline(root) as project:
        assert project.query("word").pointers[0].path == "large.txt"
        (root / "large.txt").unlink()
        assert not project.index().rebuilt and answers(project) == expected


def run_sql(statement):
    def damage(file):
        with closing(apsw.Connection(str(file))) as db:
            db.execute(statement)

    return damage


DAMAGES = {
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2 + 7),
    "emptied": lambda file: os.truncate(file, 0),
    "overwritten": lambda file: file.write_bytes(b"not a database " * 999),
    "marked read-only in its header": lambda file: file.write_bytes((b := file.read_bytes())[:18] + b"\3" + b[19:]),
    "search table emptied": run_sql("DELETE FROM search"),
    "search table garbled": run_sql("UPDATE search_data SET block = zeroblob(length(block)) WHERE id > 10"),
    "table lost": run_sql("DROP TABLE postings"),
    "segments lost": run_sql("DELETE FROM segments"),
    "directories lost": run_sql("DELETE FROM directories"),
    "counts altered": run_sql("UPDATE directories SET counts = zeroblob(length(counts))"),
    "postings lost": run_sql("DELETE FROM postings"),
    "postings altered": run_sql("UPDATE postings SET data = zeroblob(length(data))"),
    "chunks lost": run_sql("DELETE FROM chunks WHERE id % 2"),
    "text altered": run_sql("UPDATE chunks SET text = replace(text, 'return', 'retura')"),
    "type altered": run_sql("UPDATE chunks SET receivers = CAST(receivers AS BLOB)"),
    "tier altered": run_sql("UPDATE files SET tier = 0"),
    "newer format": run_sql(f"PRAGMA user_version = {FORMAT + 1}"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_index_is_rebuilt_by_the_next_question(indexed, damage):
    root, file, expected = indexed
    DAMAGES[damage](file)
    with Ridgeline(root) as project:
        assert answers(project) == expected
        write(root, {"new.py": "okapi = 1\n"})
        assert project.query("okapi").pointers


def test_a_flipped_bit_never_fails_a_question_and_index_mends_it(indexed):
    root, file, expected = indexed
    sound, chance = file.read_bytes(), random.Random(1)
    used = [at for at, byte in enumerate(sound) if byte]
    rebuilt = 0
    with Ridgeline(root) as project:
        for at in chance.sample(used, 12):
            project.close()
            file.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << chance.randrange(8)]) + sound[at + 1 :])
            for pointer in project.query("drain_3 queue").pointers:
                lines = FILES[pointer.path].split("\n")
                for number, _, text in (line.partition(" ") for line in pointer.excerpt.splitlines() if line != "..."):
                    assert pointer.path != "diary.md" and text == lines[int(number) - 1], at
            rebuilt += project.index().rebuilt
            assert answers(project) == expected, at
    assert rebuilt


def test_an_index_that_is_deleted_while_open_comes_back(open_project, scratch_home):
    project = open_project(FILES)
    expected = answers(project)
    shutil.rmtree(scratch_home / "state")
    assert answers(project) == expected


def test_old_formats_and_deleted_roots_are_evicted_and_a_newer_format_is_left(indexed, open_project):
    root, file, _ = indexed
    older, newer = (file.with_name(f"index-v{FORMAT + step}.db") for step in (-1, 1))
    write(file.parent, {older.name: "old", newer.name: "new"})
    other = open_project({"a.py": "a = 1\n"}, "other")
    other.index()
    assert not older.exists() and newer.read_text() == "new"
    shutil.rmtree(root)
    other.index()
    assert not file.parent.exists()


@pytest.mark.parametrize("days", [-4000, 4000])
def test_a_clock_that_jumps_hides_no_edit(open_project, days):
    project = open_project()
    then = time.time() + days * 86_400
    for word in ("alpha", "gamma", "delta"):
        os.utime(write(project.root, {"a.py": f"{word} = 1\n"}) / "a.py", (then, then))
        assert project.query(word).pointers
    assert project.index().indexed == 0


def without_write_access(*args):
    """Root may write anywhere, so the command gives that privilege up."""
    if os.geteuid():
        return ridgeline(*args)
    if not shutil.which("setpriv"):
        pytest.skip("root ignores permissions")
    command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", RIDGELINE, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_a_read_only_state_folder_still_answers_and_is_not_stale(indexed, scratch_home, tmp_path, monkeypatch):
    root, _, _ = indexed
    with Ridgeline(root) as project:
        project.add_vault("notes", write(tmp_path / "notes", {"zoo.md": "An okapi.\n"}))
    write(root, {"new.py": "okapi = 1\n"})
    monkeypatch.setenv("TMPDIR", str(write(tmp_path / "scratch", {})))
    state = [scratch_home / "state", *scratch_home.glob("state/**/*")]
    for path in state:
        path.chmod(0o500)
    asked = without_write_access("query", "okapi", "--root", root)
    refused = without_write_access("vault", "remove", "notes", "--root", root)
    for path in state:
        path.chmod(0o700)
    assert asked.returncode == 0 and "] new.py:1-1" in asked.stdout and "] notes:zoo.md:1-1" in asked.stdout
    assert "temporary" in asked.stderr and not list(Path(os.environ["TMPDIR"]).iterdir())
    assert refused.returncode == 1 and "RIDGELINE_HOME" in refused.stderr


def test_a_state_folder_that_cannot_be_made_still_answers(tmp_path, monkeypatch):
    root = write(tmp_path, FILES)
    monkeypatch.setenv("RIDGELINE_HOME", str(root / "part0.py" / "state"))
    assert ridgeline_json("query", "drain_3", "--root", root)["pointers"][0]["symbol"] == "drain_3"
