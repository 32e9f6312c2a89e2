"""While many new files are indexed, a question is answered from those that are done, and does not wait."""

import json
import threading

import pytest

from ridgeline.daemon.freshness import refresher as refreshing
from ridgeline.layers.indexing import reindex
from ridgeline.vaults.index.writer import IndexWriter
from support.daemons import eventually
from support.trees import write

OLD = {"auth.py": "def rotate_token():\n    return new_secret()\n\n\ndef new_secret():\n    return 4\n"}
NEW = {f"new/m{at}.py": f"def added_{at}():\n    return rotate_token() + new_secret()\n" for at in range(8)}


def ask(service, root, text, **fields):
    outcome = service.call("query", {"root": str(root), "text": text, **fields})
    assert not outcome.error, outcome.error
    return json.loads(outcome.output)


def paths(answer):
    return [pointer["path"] for pointer in answer["pointers"]]


@pytest.fixture
def stored(monkeypatch):
    """The paths in the order in which they were stored, each in a transaction of its own."""
    monkeypatch.setattr(reindex, "_BATCH_FILES", 1)
    monkeypatch.setattr(reindex, "_CHUNKS_PER_TRANSACTION", 1)
    order, store = [], IndexWriter.store
    monkeypatch.setattr(IndexWriter, "store", lambda *given: (store(*given), order.append(given[1][0].path))[0])
    return order


@pytest.fixture
def half_indexed(resident, tmp_path, stored, monkeypatch):
    """A project whose sweep of `NEW` is held before its fifth file."""
    root = write(tmp_path / "project", OLD)
    ask(resident, root, "a question")
    is_held, go_on, store = threading.Event(), threading.Event(), IndexWriter.store

    def held_store(writer, records, ids):
        if records[0].path == "new/m4.py":
            is_held.set()
            go_on.wait(60)
        return store(writer, records, ids)

    monkeypatch.setattr(IndexWriter, "store", held_store)
    (write(tmp_path / "staged", NEW) / "new").rename(root / "new")
    eventually(is_held.is_set)
    yield root
    go_on.set()
    assert paths(ask(resident, root, "added_7"))[0] == "new/m7.py"


def test_source_is_indexed_before_tests_prose_data_and_translations(open_project, stored):
    expected = ["z/app.py", "tests/test_app.py", "notes.md", "data.json", "a/locale/de.po"]
    open_project(dict.fromkeys(expected, "x\n")).query("x")
    assert stored == expected


def test_the_files_that_are_done_answer_and_the_answer_says_that_it_is_partial(resident, half_indexed):
    answer = ask(resident, half_indexed, "added_3", patience=0)
    assert paths(answer)[0] == "new/m3.py" and "partial" in answer["notes"][0]


def test_a_query_does_not_wait_for_data_and_translations(resident, tmp_path, stored, monkeypatch):
    monkeypatch.setattr(refreshing, "_EARLY_SECONDS", 0)
    root = write(tmp_path / "project", OLD | {"guide.md": "Rotate it.\n", "a.json": "{}", "de.po": "# okapi\n"})
    go_on, store = threading.Event(), IndexWriter.store

    def held_store(writer, records, ids):
        if records[0].path == "de.po":
            go_on.wait(60)
        return store(writer, records, ids)

    monkeypatch.setattr(IndexWriter, "store", held_store)
    answer = ask(resident, root, "how to rotate a token")
    assert {"auth.py", "guide.md"} <= set(paths(answer)) and "partial" in answer["notes"][0] and "de.po" not in stored
    go_on.set()
    eventually(lambda: paths(ask(resident, root, "okapi")) == ["de.po"])


def test_an_edit_meanwhile_is_never_answered_from_the_old_lines(resident, half_indexed):
    write(half_indexed, {"auth.py": "def rotate_token():\n    return 'edited'\n"})
    assert "edited" in str(ask(resident, half_indexed, "rotate_token", patience=0)["pointers"][0])


def test_a_sweep_that_has_outlasted_the_patience_is_not_waited_for(resident, half_indexed, monkeypatch):
    refresher = resident.pool.refresher(half_indexed.resolve())
    eventually(lambda: refresher.has_been_indexing_for(0.2))
    with monkeypatch.context() as patch:
        patch.setattr("ridgeline.daemon.freshness.refresher.wait", lambda *_: pytest.fail("it waited"))
        assert "partial" in ask(resident, half_indexed, "rotate_token", patience=0.2)["notes"][0]


def test_a_daemon_that_finds_an_index_starts_a_parser_before_any_save(service, resident, tmp_path, monkeypatch):
    root = write(tmp_path / "project", OLD)
    ask(service, root, "rotate_token")
    results, real = [], resident.pool.workers.run
    monkeypatch.setattr(resident.pool.workers, "run", lambda *given: results.append(real(*given)))
    ask(resident, root, "rotate_token")
    assert eventually(lambda: results) == [[None]] and resident.pool.workers.failures == 0
