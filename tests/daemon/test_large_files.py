"""A miss never hides that a file was skipped, or was read without its structure."""

import json

import pytest

from ridgeline.layers.indexing import workers
from ridgeline.layers.indexing.extract import run_in_step
from ridgeline.layers.parsing import documents
from ridgeline.vaults.errors import BadInputError
from ridgeline.vaults.limits import MAX_FILE_BYTES
from support.trees import repository, write

TOO_LARGE = "a,b\n" * (MAX_FILE_BYTES // 4 + 1)
SOURCE = (
    "int frob(int n);\n\n/* frob twice */\nint twice(int n) {\n    return frob(frob(n));\n}\n\nint frob(int n) {\n}\n"
)


def test_source_code_over_the_limit_for_other_text_is_indexed(open_project):
    padding = "/*\n" + f"{'table ' * 100}\n" * (MAX_FILE_BYTES // 600) + "*/\n"
    project = open_project({"amalgam.c": SOURCE + padding})
    assert project.refs("frob").total == 4
    assert "int frob(int n) {" in project.read("amalgam.c#frob").passages[-1].text


def test_every_miss_names_the_skipped_files_that_could_hold_the_answer(open_project):
    files = {"data/rows.csv": TOO_LARGE, "web/app.js": "var a=1;" * 2000, "logo.png": "x", "small.c": SOURCE}
    rules = '[tiers]\nprivate_sensitive = ["pay/**"]\n'
    project = open_project(files | {"pay/rows.csv": TOO_LARGE, "ridgeline.toml": rules, ".env": "A=1"})
    note = "not searched: web/app.js (minified), data/rows.csv (too large)"
    assert project.refs("zebra").notes[-1] == note
    assert project.query("zebra").notes[-1] == note
    for target in ("zebra", "#zebra"):
        with pytest.raises(BadInputError) as miss:
            project.read(target)
        assert note in str(miss.value)
    assert project.refs("zebra", path="data/**").notes[-1] == "not searched: data/rows.csv (too large)"
    assert "not searched" not in str(project.refs("zebra", path="*.c").notes)
    assert project.refs("frob").notes == project.query("frob").notes == []


def test_the_daemon_follows_a_file_across_the_limit(resident, tmp_path, monkeypatch):
    monkeypatch.setattr("ridgeline.daemon.freshness.refresher._CHECK_SECONDS", {"NOMINAL": 60})
    root = repository(tmp_path / "project", {"small.c": SOURCE, ".gitignore": "*.log\n"})

    def last_note():
        return json.loads(resident.call("query", {"root": str(root), "text": "zebra"}).output)["notes"][-1]

    plain = [last_note() for _ in range(3)][-1]
    write(root, {"rows.csv": TOO_LARGE, "ignored.log": TOO_LARGE})
    assert last_note() == "not searched: rows.csv (too large)"
    write(root, {"rows.csv": "a,b\n"})
    assert last_note() == plain


@pytest.fixture
def timed_out(open_project, monkeypatch):
    """A project whose parser, here in the test's own process, is given no time."""
    monkeypatch.setattr(workers.Workers, "run", lambda self, task, items: run_in_step(task, items, True))
    monkeypatch.setattr(documents, "PARSE_SECONDS", -1.0)
    return open_project({"slow.c": SOURCE, "caller.c": "int main() {\n    return frob(1);\n}\n"})


@pytest.mark.parametrize("target", ["slow.c#frob", "#frob", "frob"])
def test_a_parse_that_timed_out_gives_the_likeliest_lines_and_says_so(timed_out, target):
    reply = timed_out.read(target)
    assert [(each.path, each.start) for each in reply.passages] == [("slow.c", 8)]
    assert "has no outline (parsing took more than" in reply.notes[0] and "guess" in reply.notes[0]


def test_a_parse_that_timed_out_denies_only_what_the_text_rules_out(timed_out):
    with pytest.raises(BadInputError, match=r"has no outline .* no line of it holds zebra"):
        timed_out.read("slow.c#zebra")
