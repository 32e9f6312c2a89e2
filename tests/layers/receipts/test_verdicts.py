import itertools

import pytest

from ridgeline.layers.receipts.verdicts import ReceiptResult, admit

STATES = {"+": "holds", "-": "fails", "?": "unknown"}


def results(supporting, opposing):
    sides = (("for", supporting), ("against", opposing))
    return [
        ReceiptResult(side, f"{word[1:]}:{at}", STATES[word[0]])
        for side, words in sides
        for at, word in enumerate(words.split())
    ]


@pytest.mark.parametrize(
    ("supporting", "opposing", "expected"),
    [
        ("", "", (0, 1, 0, "unverified")),
        ("+run", "", (0.9, 0, 0, "verified")),
        ("+fails +file", "", (0.9, 0, 0, "verified")),
        ("+run", "-text", (0.9, 0, 0, "verified")),
        ("+file +symbol +text +commit", "", (0.5, 0, 0, "cited")),
        ("", "-text", (0, 0, 0, "cited")),
        ("+run ?symbol", "", (0.9, 0.5, 0, "unverified")),
        ("+run", "?garbled", (0.9, 0.5, 0, "unverified")),
        ("+run", "+text", (0.9, 0, 0.5, "contested")),
        ("+run", "+run", (0.9, 0, 0.9, "contested")),
        ("+run -symbol", "", (0.9, 0, 0.9, "contested")),
        ("", "+text", (0, 0, 0.5, "contested")),
        ("+file", "+run", (0.5, 0, 0.9, "refuted")),
        ("?run -symbol", "", (0, 0.5, 0.9, "refuted")),
        ("-run", "", (0, 0, 0.9, "refuted")),
    ],
)
def test_the_table(supporting, opposing, expected):
    assert admit(results(supporting, opposing)) == expected


def test_order_and_repetition_change_nothing_and_both_sides_weigh_alike():
    words = ["".join(each) for each in itertools.product(STATES, ("run", "text"))]
    for first, second, third in itertools.product(words, repeat=3):
        given = results(f"{first} {second}", third)
        assert admit(given) == admit(given[::-1] + given[:1] * 9)
    for kind in ("run", "fails", "file", "symbol", "text", "commit"):
        assert admit(results(f"+{kind}", "")).t == admit(results("", f"+{kind}")).f > 0
