"""The daemon's projects share one cap on memory, and keeping to it changes no answer."""

import sys

from ridgeline.daemon.server.scheduler import keep_memory_within
from ridgeline.layers.retrieval.corpus import Corpus
from support.trees import write


def ask(service, root, text):
    outcome = service.call("query", {"root": str(root), "text": text})
    assert not outcome.error, outcome.error
    return outcome.output


def test_over_the_cap_all_but_the_latest_project_are_unloaded(service, tmp_path, monkeypatch):
    roots = [write(tmp_path / name, {f"{name}.py": "def drain(): ...\n"}) for name in "abc"]
    answers = [ask(service, root, "drain") for root in roots]
    loads, init = [], Corpus.__init__
    monkeypatch.setattr(Corpus, "__init__", lambda *given: loads.append(given) or init(*given))

    keep_memory_within(service, sys.maxsize)
    assert [ask(service, root, "drain") for root in roots] == answers and not loads

    keep_memory_within(service, 0)
    with service.project(roots[2]).searching() as searcher:
        assert "symbols" not in vars(searcher.corpus.files[0])
    assert ask(service, roots[2], "drain") == answers[2] and not loads
    assert [ask(service, root, "drain") for root in roots] == answers and len(loads) == 2
