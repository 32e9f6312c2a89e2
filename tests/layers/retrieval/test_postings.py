import random

import numpy as np
import pytest

from ridgeline.layers.retrieval.postings import COLUMN_WEIGHTS, Matches, idf, saturate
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


def test_kept_terms_follow_edits_renames_and_deletions(indexed):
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


@pytest.mark.parametrize("total", [2, 5, 1000])
def test_a_commoner_term_always_counts_for_less_but_never_for_nothing(total):
    values = [idf(holding, total) for holding in range(total + 1)]
    assert values == sorted(set(values), reverse=True)
    assert values[-1] > 0
