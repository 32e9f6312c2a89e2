"""`refs` without letter case, by a regular expression, and after a slip."""

import random
import re

import pytest

from ridgeline.layers.answers import patterns
from ridgeline.vaults.errors import BadInputError
from support.trees import write

FILES = {
    "cart.py": "class Cart:\n    def total(self):\n        return MAX_ITEMS\n\n\nMAX_ITEMS = 9\n",
    "bill.py": "class Bill:\n    def total(self):\n        pass\n\n\ndef cart():\n    return Cart().total()\n",
    "notes.md": "# Größe\r\nA CART holds max_items_each.\r\nÉTÉ ends\r\n",
    "hidden.md": "---\ntier: private_sensitive\n---\nThe cart of salaries.\n",
}


@pytest.fixture
def shop(open_project):
    return open_project(FILES)


def places(reply):
    return [f"{ref.path}:{ref.line}" for ref in reply.refs]


def test_a_name_in_any_case_is_still_a_whole_word_with_its_definitions_first(shop):
    found = shop.refs("cART", ignore_case=True)
    assert places(found) == ["bill.py:6", "cart.py:1", "bill.py:7", "notes.md:2"]
    assert [ref.kind for ref in found.refs] == ["definition", "definition", "source", "doc"]
    assert places(shop.refs("max_items", ignore_case=True)) == ["cart.py:6", "cart.py:3"]
    assert places(shop.refs("cart.TOTAL", ignore_case=True)) == places(shop.refs("Cart.total"))
    assert "bill.py:2" not in places(shop.refs("cart.TOTAL", ignore_case=True))


def test_a_literal_in_any_case_stays_text(shop):
    assert places(shop.refs("été E", literal=True, ignore_case=True)) == ["notes.md:3"]
    assert places(shop.refs("cart().", literal=True, ignore_case=True)) == ["bill.py:7"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"^class (Cart|Bill):$", ["bill.py:1", "cart.py:1"]),
        (r"\Adef \w+", ["bill.py:6"]),
        (r"(?-m)^MAX", ["cart.py:6"]),
        (r"each\.$", ["notes.md:2"]),
        (r"Gr..e\z", ["notes.md:1"]),
        (r"Cart:\s+def", []),
        (r"salar", []),
    ],
)
def test_a_pattern_is_tried_on_each_visible_line_alone(shop, pattern, expected):
    assert places(shop.refs(pattern, regex=True)) == expected


def test_patterns_find_the_lines_that_pythons_own_engine_does(open_project):
    chance = random.Random(5)
    lines = ["".join(chance.choices("abAB _", k=chance.randrange(1, 9))) + "." for _ in range(200)]
    project = open_project({"words.txt": "\n".join(lines)})
    for _ in range(40):
        pieces = chance.choices(["a", "B+", "[ab]", r"\s", r"\b", "(a|_b)", ".", "[^a]"], k=3)
        pattern, ignore_case = chance.choice(["", "^"]) + "".join(pieces), chance.random() < 0.5
        expected = [at for at, line in enumerate(lines, 1) if re.search(pattern, line, re.I if ignore_case else 0)]
        found = project.refs(pattern, regex=True, ignore_case=ignore_case, all=True)
        assert [ref.line for ref in found.refs] == expected, pattern


def test_a_pattern_that_backtracks_for_ever_elsewhere_is_answered(open_project):
    project = open_project({"long.txt": "a" * 5000 + "!\n" + "é " * 60_000 + "needle 42 " + "b " * 30_000})
    assert project.refs("^(a+)+$", regex=True).total == 0
    assert "needle 42" in project.refs(r"needle \d+", regex=True).refs[0].text
    assert project.refs(r"^b|é $", regex=True).total == 0


def test_a_search_that_runs_out_of_time_does_not_claim_a_miss(shop, monkeypatch):
    monkeypatch.setattr(patterns, "REGEX_SECONDS", -1)
    (note,) = shop.refs("Cart", regex=True).notes
    assert note.startswith("partial: ")


@pytest.mark.parametrize(
    ("pattern", "cause"), [("total(", "missing \\)"), (r"(a)\1", "backreferences"), (r"\pL{40}", "too large")]
)
def test_a_bad_pattern_gets_one_line(shop, capfd, pattern, cause):
    with pytest.raises(BadInputError, match=cause):
        shop.refs(pattern, regex=True)
    assert not capfd.readouterr().err


def test_a_text_is_not_both_a_literal_and_a_pattern(shop):
    with pytest.raises(BadInputError, match="not both"):
        shop.refs("a", literal=True, regex=True)
    assert "write a|b" in shop.refs(r"Cart\|Bill", regex=True).notes[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("maxItems", ["MAX_ITEMS"]), ("Cart.totl", ["Cart.total", "total"]), ("Blil.total", ["Bill.total", "total"])],
)
def test_a_miss_suggests_near_spellings(shop, written, meant):
    found = shop.refs(written)
    assert (found.total, found.similar, found.notes) == (0, meant, [f"not found; did you mean {', '.join(meant)}?"])


def test_nothing_is_suggested_from_private_files_or_for_a_name_that_is_right(shop):
    write(
        shop.root,
        {"ridgeline.toml": '[tiers]\nprivate_sensitive = ["pay.py"]\n', "pay.py": "def salary_of():\n    pass\n"},
    )
    assert shop.refs("salary_off").similar is None
    assert shop.refs("Bill", path="cart.py").similar is None
