import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgeline.vaults import usage
from ridgeline.vaults.index.location import prepare_index
from ridgeline.vaults.usage import UsageCounter


@pytest.fixture
def places(tmp_path):
    (tmp_path / "a.py").write_text("x" * 1000)
    return tmp_path / "state", tmp_path


@pytest.fixture
def file(places):
    return prepare_index(*places).with_name("served.json")


def test_counts_add_up_across_processes_and_threads(places, file):
    counters = [UsageCounter(*places), UsageCounter(*places)]
    pointed = [places[1] / "a.py", places[1] / "a.py", places[1] / "gone.py"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: counters[number % 2].add(10, pointed), range(100)))
    assert (counters[0].totals()[:3], file.exists()) == ((50, 500, 50_000), False)
    for counter in counters * 2:
        counter.close()
    assert UsageCounter(*places).totals()[:3] == (100, 1000, 100_000)


def test_a_long_lived_counter_saves_now_and_then(places, file, monkeypatch):
    monkeypatch.setattr(usage, "_FLUSH_SECONDS", 0)
    UsageCounter(*places).add(10, [])
    assert UsageCounter(*places).totals()[:3] == (1, 10, 0)


def test_a_state_folder_that_cannot_be_written_costs_only_the_count(places):
    places[0].write_text("a file in its place")
    counter = UsageCounter(*places)
    counter.add(10, [])
    counter.close()
    assert (counter.totals().answers, UsageCounter(*places).totals().answers) == (1, 0)


@pytest.mark.parametrize(
    ("stored", "answers_after"),
    [
        ('{"format": 1, "answers": 7, "served_bytes": 70, "file_bytes": 900, "since": "2026-12-01"}', 8),
        ('{"format": 1, "answers": 7, "served_b', 1),
        ('[{"format": 1}]', 1),
        ('{"format": 2, "answers": 7}', 7),
    ],
)
def test_the_first_format_opens_damage_restarts_and_a_newer_one_is_left(places, file, stored, answers_after):
    file.write_text(stored)
    counter = UsageCounter(*places)
    counter.add(10, [])
    counter.close()
    assert json.loads(file.read_text())["answers"] == answers_after
