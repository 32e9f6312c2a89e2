import random

import pytest

from ridgeline.layers.conversations.salience import Salience, ToolGate, is_decision, prompt_is_driver, weigh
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
    assert signals("quiet words", failed=True).charged and not signals("quiet words").charged


def test_doubt_is_no_decision():
    assert is_decision("Don't touch the public API") and not is_decision("I don't know where it is")


@pytest.mark.parametrize("draw", [lambda r: r.random(), lambda r: r.random() ** 4 / 2 + 0.06, lambda r: 1.0])
def test_the_tool_gate_settles_near_seven_percent_whatever_the_scores(draw):
    chance, gate = random.Random(1), ToolGate()
    drivers = sum(gate.is_driver(Salience(1, draw(chance), 1, frozenset())) for _ in range(3000))
    assert 0.06 < drivers / 3000 < 0.08


def test_an_event_with_no_signal_never_passes():
    gate = ToolGate()
    assert not any(gate.is_driver(signals("ok")) for _ in range(1000))
