import random
from pathlib import Path

import numpy as np
import pytest

from ridgeline.layers.indexing import reindex
from ridgeline.layers.retrieval.corpus import Scope
from ridgeline.layers.retrieval.matches import Matches
from ridgeline.layers.retrieval.postings import idf
from ridgeline.layers.retrieval.question import read_question
from ridgeline.layers.text.terms import terms
from ridgeline.vaults.database import fts_phrase
from ridgeline.vaults.index import segments, writer
from ridgeline.vaults.index.schema import COLUMN_WEIGHTS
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
    ranking = searcher.rank(read_question(" ".join(words)), Scope().chunks(searcher.corpus))
    assert ranking.matches.chunk_scores == pytest.approx(theirs, rel=1e-5)


def test_scores_are_those_of_fts5(indexed):
    rng = random.Random(1)
    project = indexed({f"{word}/{rng.choice(WORDS)}.py": source(rng) for word in WORDS[:30]})
    with project.searcher() as searcher:
        for _ in range(30):
            assert_scores_are_fts5s(searcher, rng.sample(WORDS, rng.randint(1, 6)))


@pytest.mark.parametrize("ratio", [10, 1, 0], ids=["merged often", "merged at times", "never merged"])
def test_an_updated_index_scores_and_answers_as_a_fresh_one(indexed, monkeypatch, ratio):
    monkeypatch.setattr(writer, "_MERGE_RATIO", ratio)
    monkeypatch.setattr(segments, "_MERGED_AT_ONCE", 500)
    monkeypatch.setattr(segments, "_INVERTED_AT_ONCE", 5)
    monkeypatch.setattr(reindex, "_BATCH_FILES", 7)
    monkeypatch.setattr(reindex, "_CHUNKS_PER_TRANSACTION", 1)
    rng = random.Random(2)
    project = indexed({f"{word}.py": source(rng) for word in WORDS[:30]})
    for turn in range(16):
        with project.searcher() as searcher:
            assert_scores_are_fts5s(searcher, rng.sample(WORDS, 24))
        file = rng.choice(sorted(project.root.iterdir()))
        if turn % 4 == 0:
            file.unlink()
        elif turn % 4 == 1:
            file.rename(file.with_stem(f"{rng.choice(WORDS)}_{turn}"))
        else:
            write(project.root, {file.name: source(rng), f"new_{turn}.py": source(rng)})
    fresh = indexed({file.name: file.read_text() for file in project.root.iterdir()})
    for size in (1, 2, 3, 8, 20, 50):
        question = " ".join(rng.sample(WORDS, size))
        assert project.ask(question) == fresh.ask(question)


def test_vaults_that_are_edited_in_turn_answer_as_fresh_ones(open_project, tmp_path):
    rng = random.Random(4)
    notes = write(tmp_path / "notes", {"a.py": source(rng)})
    project = open_project({"a.py": source(rng)})
    project.add_vault("notes", notes)
    for turn in range(4):
        write((project.root, notes)[turn % 2], {f"{turn}.py": source(rng), "a.py": source(rng)})
        project.query("def")
    fresh = open_project({file.name: file.read_text() for file in project.root.glob("*.py")}, "fresh")
    fresh.add_vault("notes", notes)
    for size in (3, 8, 20):
        question = " ".join(rng.sample(WORDS, size))
        assert project.query(question) == fresh.query(question)


def test_the_postings_know_each_terms_lines(indexed):
    rng = random.Random(3)
    text = source(rng) + "def long():\n" + "".join(f"    {rng.choice(WORDS)}()\n" for _ in range(90))
    with indexed({"a.py": text}).searcher() as searcher:
        matches = Matches(searcher.corpus, read_question(" ".join(WORDS[:30])))
        expected = [[term in terms(line) for line in text.splitlines()] for term in matches.terms]
        assert matches.holds(searcher.corpus.files[0].positions).tolist() == expected


def test_withheld_text_leaves_the_segments_at_once(indexed, monkeypatch):
    monkeypatch.setattr(writer, "_MERGE_RATIO", 0)
    project = indexed({"plan.md": "# Okapi\n", "a.py": "zebra = 1\n"})
    key = segments.keys_of([b"okapi"]).tobytes()

    def stored_bytes():
        with project.searcher() as searcher:
            folder = Path(searcher.corpus.sources[0].reader.db.filename).parent
        return b"".join(file.read_bytes() for file in folder.iterdir())

    assert key in stored_bytes()
    write(project.root, {"plan.md": "---\ntier: do_not_extract\n---\n# Okapi\n"})
    assert key not in stored_bytes() and b"okapi" not in stored_bytes().lower()
    assert project.places("zebra") == ["a.py#zebra"]


@pytest.mark.parametrize("total", [2, 5, 1000])
def test_a_commoner_term_always_counts_for_less_but_never_for_nothing(total):
    values = idf(np.arange(total + 1), total).tolist()
    assert values == sorted(set(values), reverse=True)
    assert values[-1] > 0
