"""The daemon prepares for the next question by itself, and that changes no answer."""

import json
import threading

import pytest

from ridgeline.daemon.prefetch import Prefetcher
from ridgeline.layers.retrieval.corpus import Corpus
from ridgeline.vaults.index.reader import IndexReader
from support.daemons import eventually
from support.trees import write

FILES = {
    "ledger.py": "".join(f"def entry_{number}(amount):\n    return amount + {number}\n\n" for number in range(700)),
    "report.py": "from ledger import entry_1\n\n\ndef total():\n    return entry_1(5)\n",
}


def ask(service, root, **fields):
    outcome = service.call("query", {"root": str(root), **fields})
    assert not outcome.error, outcome.error
    return json.loads(outcome.output)


@pytest.fixture
def fetched(monkeypatch):
    """Each term that was read from the index."""
    terms, real = [], IndexReader.occurrences
    monkeypatch.setattr(IndexReader, "occurrences", lambda self, term: terms.append(term) or real(self, term))
    return terms


def test_common_terms_are_fetched_unasked_and_only_once(resident, tmp_path, fetched):
    root = write(tmp_path / "project", FILES)
    ask(resident, root, text="total")
    eventually(lambda: "return" in fetched)
    assert ask(resident, root, text="amount")["pointers"]
    assert sorted(fetched) == ["amount", "def", "entri", "ledger", "return", "total"]


def test_a_save_is_loaded_before_the_next_question(resident, tmp_path, monkeypatch):
    root = write(tmp_path / "project", FILES)
    for _ in range(2):
        ask(resident, root, action="warm")
    loaded, real = [], Corpus._append
    monkeypatch.setattr(Corpus, "_append", lambda *given: loaded.extend(f.path for f in given[2].files) or real(*given))
    write(root, {"later.py": "def later():\n    pass\n"})
    eventually(lambda: loaded == ["later.py"])


def test_warming_changes_no_answer(service, resident, tmp_path):
    root = write(tmp_path / "project", FILES)
    for edit in ("", "def entry_late(amount):\n    return total()\n"):
        write(root, {"report.py": FILES["report.py"] + edit})
        assert ask(resident, root, action="warm")["terms"] == 5
        assert ask(resident, root, text="total amount of entry_1") == ask(service, root, text="total amount of entry_1")


def test_work_that_fails_is_taken_up_again_at_the_next_call():
    calls = threading.Semaphore(0)

    def work():
        calls.release()
        raise OSError

    prefetcher = Prefetcher(work)
    for _ in range(3):
        prefetcher.wake()
        assert calls.acquire(timeout=20)


def test_a_daemon_that_finds_an_index_starts_a_parser_before_any_save(service, resident, tmp_path, monkeypatch):
    root = write(tmp_path / "project", FILES)
    ask(service, root, text="total")
    results, real = [], resident.pool.workers.run
    monkeypatch.setattr(resident.pool.workers, "run", lambda *given: results.append(real(*given)))
    ask(resident, root, text="total")
    assert eventually(lambda: results) == [[None]] and resident.pool.workers.failures == 0
