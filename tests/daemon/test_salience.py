import pytest

from ridgeline.daemon.hooks.pointers import deserves_pointers
from ridgeline.layers.text.terms import terms

KNOWN = set(terms("rotate_token invoice rounding continue ok postgres"))


def deserves(text, seen=None, rarity=1.0, **options):
    return deserves_pointers(text, lambda term: rarity * (term in KNOWN), set() if seen is None else seen, **options)


@pytest.mark.parametrize("text", ["ok", "continue", "Yes, go ahead!", "thanks, looks good", "", "run the tests", "42"])
def test_small_talk_never_gets_pointers_even_in_a_project_that_knows_its_words(text):
    assert not deserves(text)


@pytest.mark.parametrize(
    "text", ["why is rotate_token slow", "invoice rounding", "No, we decided on tabs", "it dies with a KeyError"]
)
def test_what_is_specific_or_charged_gets_pointers_once(text):
    seen = set()
    assert deserves(text, seen)
    assert not deserves(text, seen)


def test_words_that_the_project_lacks_are_not_specific():
    assert not deserves("tell a joke about penguins")


def test_a_failure_at_the_end_of_long_output_is_seen():
    assert deserves("line\n" * 50_000 + "ValueError: bad")
    assert not deserves("quiet words")


def test_doubt_is_no_decision():
    assert deserves("Don't touch the public API") and not deserves("I don't know where it is")


def test_a_terse_order_gets_pointers_until_the_first_pointers():
    assert deserves("harden invoices", rarity=0.5, is_first=True) and not deserves("harden invoices", rarity=0.5)
    assert not deserves("ok, continue", is_first=True)
