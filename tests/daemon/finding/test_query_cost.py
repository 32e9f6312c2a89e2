"""A warm query in the daemon does a bounded amount of work. Calls are counted, since times vary with the machine."""

import random
import sys
from collections import Counter

import pytest

from support.daemons import eventually
from support.trees import repository

WORDS = ["cart", "order", "price", "refund", "invoice", "coupon", "stock", "parcel", "address", "token", "ledger"]
TITLE = "Fix the rounding of a coupon refund"
MOST_CALLS = 2500
MOST_CALLS_FOR_MEMORIES = 1500


def module(chance, functions):
    names = ["_".join(chance.sample(WORDS, 3)) for _ in range(functions)]
    lines = []
    for name in names:
        one, other = chance.sample(WORDS, 2)
        lines += [f"def {name}({one}, {other}):", f"    if {one}.total > {chance.randrange(10**6)}:"]
        lines += [f"        return {chance.choice(names)}({other}, {one})", f"    return {other}.total", "", ""]
    return "\n".join(lines)


def work_of(ask):
    """The Python functions that this thread enters, as `calls`, and the functions in C by their names."""
    counts = Counter()

    def count(_frame, event, function):
        if event == "call":
            counts["calls"] += 1
        elif event == "c_call":
            counts[function.__name__] += 1

    ask()
    sys.setprofile(count)
    try:
        ask()
    finally:
        sys.setprofile(None)
    return counts


@pytest.fixture
def call(tmp_path, resident):
    chance = random.Random(0)
    files = {f"shop/{word}.py": module(chance, 20) for word in WORDS}
    files["shop/refunds.py"] = module(chance, 400) + "\ndef round_coupon_refund(order):\n    return order.price\n"
    root = repository(tmp_path / "shop", files)

    def call_(channel, **fields):
        outcome = resident.call(channel, {"root": str(root), "format": "text", **fields})
        assert not outcome.error
        return outcome.output

    for _ in range(3):  # a new watcher is trusted only after one more sweep
        eventually(lambda: "partial" not in call_("query", text=TITLE))
    return call_


def test_a_query_makes_few_calls_and_starts_no_process(call):
    plain = work_of(lambda: call("query", text=TITLE))
    assert plain["calls"] < MOST_CALLS
    assert 0 < plain["execute"] + plain["executemany"] < 50
    assert 0 < plain["stat"] + plain["lstat"] + plain["access"] < 150  # each folder above the project adds some

    cited = "shop/refunds.py#round_coupon_refund"
    call("memory", action="remember", kind="gotcha", text="Walruses are counted twice", cites=[cited])
    assert "Walruses" in call("query", text=TITLE)
    remembering = work_of(lambda: call("query", text=TITLE))
    assert remembering["calls"] - plain["calls"] < MOST_CALLS_FOR_MEMORIES  # its file alone has 2,400 lines
    assert plain["fork_exec"] == remembering["fork_exec"] == 0
