import pytest

from ridgeline.clients.__main__ import plain_query
from ridgeline.clients.commands.find import query


@pytest.mark.parametrize(
    "words", [["a", "b"], ["--json", "a"], ["a", "--root", "x", "b", "--json"], ["--root", "--json", "a"], [""]]
)
def test_the_quick_way_reads_a_line_as_click_does(words):
    parsed = query.make_context("query", list(words)).params
    assert plain_query(["query", *words]) == (" ".join(parsed["words"]), parsed["root"], parsed["as_json"])


@pytest.mark.parametrize("words", [[], ["-"], ["a", "--help"], ["a", "--root"], ["a", "--budget", "300"], ["--", "a"]])
def test_any_other_line_is_left_to_click(words):
    assert plain_query(["query", *words]) is None
