import pytest

from ridgeline.daemon.conversations import prompt_is_driver, weigh
from ridgeline.layers.text.terms import terms

KNOWN = set(terms("rotate_token invoice rounding continue ok postgres"))


def signals(text, seen=frozenset(), **options):
    return weigh(text, lambda term: float(term in KNOWN), lambda found: len(found & seen), **options)


@pytest.mark.parametrize("text", ["ok", "continue", "Yes, go ahead!", "thanks, looks good", "", "run the tests", "42"])
def test_small_talk_is_never_a_driver_even_in_a_project_that_knows_its_words(text):
    assert not prompt_is_driver(signals(text))


@pytest.mark.parametrize(
    "text", ["why is rotate_token slow", "invoice rounding", "No, we decided on tabs", "it dies with a KeyError"]
)
def test_what_is_specific_or_charged_is_a_driver_once(text):
    first = signals(text)
    assert prompt_is_driver(first)
    assert not prompt_is_driver(signals(text, first.terms))


def test_words_that_the_project_lacks_are_not_specific():
    assert not prompt_is_driver(signals("tell a joke about penguins"))


def test_a_failure_at_the_end_of_long_output_is_seen():
    assert signals("line\n" * 50_000 + "ValueError: bad").charged
    assert not signals("quiet words").charged


def test_doubt_is_no_decision():
    assert signals("Don't touch the public API").charged and not signals("I don't know where it is").charged


def test_a_terse_order_is_a_driver_until_the_first_pointers():
    terse = weigh("harden invoices", lambda term: 0.5 * (term in KNOWN), lambda found: 0)
    assert prompt_is_driver(terse, is_first=True) and not prompt_is_driver(terse)
    assert not prompt_is_driver(signals("ok, continue"), is_first=True)
