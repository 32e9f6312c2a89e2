import random

import numpy as np
import pytest

from ridgeline.layers.retrieval import postings
from ridgeline.layers.retrieval.matches import Matches
from ridgeline.layers.retrieval.postings import COLUMN_WEIGHTS, idf, saturate
from ridgeline.layers.retrieval.question import read_question
from ridgeline.layers.text.terms import terms
from ridgeline.vaults.index.reader import fts_phrase
from support.trees import write

WORDS = [f"{first}{second}" for first in ("ka", "lo", "mi", "nu", "po", "ra", "ti", "vo") for second in "bfgkmptxz"]


def source(rng):
    def function():
        body = "".join(f"    {rng.choice(WORDS)}({rng.choice(WORDS)})\n" for _ in range(rng.randint(1, 5)))
        return f"def {rng.choice(WORDS)}_{rng.choice(WORDS)}():\n{body}\n"

    return "".join(function() for _ in range(rng.randint(2, 6)))


def assert_scores_are_fts5s(searcher, words):
    vault = searcher.corpus.sources[0]
    wanted = list(dict.fromkeys(terms(" ".join(words))))
    weights = ", ".join(map(str, COLUMN_WEIGHTS))
    select = f"SELECT rowid, -bm25(search, {weights}) FROM search(?) ORDER BY rowid"
    ids, scores = zip(*vault.reader.db.execute(select, (" OR ".join(map(fts_phrase, wanted)),)), strict=True)
    theirs = np.zeros(len(searcher.corpus.alive))
    theirs[vault.positions_of(np.array(ids))] = scores
    corpus, ours = searcher.corpus, np.zeros(len(theirs))
    for term in wanted:
        positions, frequencies = searcher.lexicon.postings(term)[:2]
        lengths = corpus.length[positions] / corpus.mean_length
        ours[positions] += searcher.lexicon.idf(term) * saturate(frequencies, lengths)
    assert ours == pytest.approx(theirs, rel=1e-5)
    matches = Matches(searcher.corpus, searcher.lexicon, read_question(" ".join(words)))
    assert np.array_equal(matches.chunk_scores > 0, theirs > 0)


def test_scores_are_those_of_fts5(indexed):
    rng = random.Random(1)
    project = indexed({f"{word}/{rng.choice(WORDS)}.py": source(rng) for word in WORDS[:30]})
    with project.searcher() as searcher:
        for _ in range(30):
            assert_scores_are_fts5s(searcher, rng.sample(WORDS, rng.randint(1, 6)))


@pytest.mark.parametrize("cap", [postings.MAX_POSTINGS_BYTES, 10_000], ids=["as arrays", "packed"])
def test_kept_terms_follow_edits_renames_and_deletions(indexed, monkeypatch, cap):
    monkeypatch.setattr(postings, "MAX_POSTINGS_BYTES", cap)
    monkeypatch.setattr(postings, "_FEWEST_PACKED", 1)
    rng = random.Random(2)
    project = indexed({f"{word}.py": source(rng) for word in WORDS[:30]})
    for turn in range(24):
        with project.searcher() as searcher:
            assert_scores_are_fts5s(searcher, rng.sample(WORDS, 24))
        file = rng.choice(sorted(project.root.iterdir()))
        if turn % 4 == 0:
            file.unlink()
        elif turn % 4 == 1:
            file.rename(file.with_stem(f"{rng.choice(WORDS)}_{turn}"))
        else:
            write(project.root, {file.name: source(rng), f"new_{turn}.py": source(rng)})


def test_a_full_cache_packs_its_terms_and_does_not_read_them_again(indexed, monkeypatch):
    monkeypatch.setattr(postings, "MAX_POSTINGS_BYTES", 1)
    project = indexed({"a.py": "".join(f"def f{at}():\n    {'one' * (at % 2)}(two)\n\n" for at in range(300))})
    with project.searcher() as searcher:
        first = [searcher.lexicon.postings(term) for term in ("one", "two", "def")]
        monkeypatch.setattr(searcher.corpus.sources[0].reader, "occurrences", lambda term: pytest.fail(term))
        assert searcher.lexicon.unprepared_terms(["one", "two", "other"]) == ["other"]
        for term, expected in zip(("one", "two", "def"), first, strict=True):
            again = searcher.lexicon.postings(term)
            assert again is not expected and all(map(np.array_equal, again, expected))


@pytest.mark.parametrize("total", [2, 5, 1000])
def test_a_commoner_term_always_counts_for_less_but_never_for_nothing(total):
    values = [idf(holding, total) for holding in range(total + 1)]
    assert values == sorted(set(values), reverse=True)
    assert values[-1] > 0
