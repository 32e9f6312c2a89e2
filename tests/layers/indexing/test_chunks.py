import random

import pytest

from ridgeline.layers.indexing.chunks import cut_into_chunks
from ridgeline.layers.parsing.outline import Symbol
from ridgeline.vaults.limits import MAX_POINTER_LINES


def symbol(name, start, end, kind="function", depth=0, lead=None):
    return Symbol(name, "", kind, lead or start, start, start, end, depth, "")


def spans(lines, symbols, dreams=()):
    return [
        (each.start, each.end, each.symbol and each.symbol.name)
        for each in cut_into_chunks(lines, symbols, list(dreams))
    ]


def test_a_definition_keeps_its_comments_and_methods_stand_apart():
    symbols = [symbol("A", 4, 12, "class", lead=3), symbol("f", 6, 8, depth=1), symbol("g", 9, 12, depth=1)]
    assert spans(["x"] * 12, symbols) == [(1, 2, None), (3, 5, "A"), (6, 8, "f"), (9, 12, "g")]
    assert [chunk.owner for chunk in cut_into_chunks(["x"] * 12, symbols, [])] == [None, None, symbols[0], symbols[0]]


def test_a_short_function_keeps_its_inner_functions_and_a_long_one_does_not():
    inner = symbol("inner", 3, 6, depth=1)
    assert spans(["x"] * 10, [symbol("outer", 1, 10), inner]) == [(1, 10, "outer")]
    assert (3, 6, "inner") in spans(["x"] * 50, [symbol("outer", 1, 50), inner])


def test_short_constants_share_a_chunk():
    symbols = [symbol("A", 1, 1, "value"), symbol("B", 2, 2, "value"), symbol("TABLE", 3, 9, "value")]
    assert spans(["x"] * 9, symbols) == [(1, 2, None), (3, 9, "TABLE")]


def test_long_text_is_cut_evenly_and_at_a_blank_line_if_one_is_near():
    assert spans(["x"] * 32, []) == [(1, 16, None), (17, 32, None)]
    assert spans(["x"] * 22 + [""] + ["x"] * 17, []) == [(1, 22, None), (24, 40, None)]


def test_a_closing_brace_joins_the_chunk_before():
    lines = ["class A {", "  f() {", "  }", "}"]
    assert spans(lines, [symbol("A", 1, 4, "class"), symbol("f", 2, 3, depth=1)]) == [(1, 1, "A"), (2, 4, "f")]


def random_symbols(rng, first, last, depth=0):
    while first < last and depth < 3:
        start = rng.randint(first, last)
        end = rng.randint(start, last)
        yield symbol("s", start, end, rng.choice(["class", "function", "value"]), depth)
        yield from random_symbols(rng, start + 1, end, depth + 1)
        first = end + 1


@pytest.mark.parametrize("seed", range(4))
def test_chunks_cover_every_line_once_within_the_cap_and_keep_dreams_apart(seed):
    rng = random.Random(seed)
    for _ in range(100):
        lines = rng.choices(["x", "", "}"], [6, rng.choice([0, 2, 20]), 1], k=rng.randint(1, 200))
        first, last = sorted(rng.choices(range(1, len(lines) + 1), k=2))
        chunks = cut_into_chunks(lines, list(random_symbols(rng, 1, len(lines))), [(first, last)])
        covered = [line for chunk in chunks for line in range(chunk.start, chunk.end + 1)]
        assert covered == sorted(set(covered))
        assert {at for at, line in enumerate(lines, 1) if line} <= set(covered)
        for chunk in chunks:
            assert 0 <= chunk.end - chunk.start < MAX_POINTER_LINES
            held = [at for at in range(chunk.start, chunk.end + 1) if lines[at - 1]]
            assert {first <= at <= last for at in held} == {chunk.dream}
