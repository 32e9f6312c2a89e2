"""A memory that is shown says where it may not hold: on another branch, after an edit, or against a newer one."""

import pytest

from support.trees import commit, git, write

POOL = {"net/pool.py": "def drain(pool):\n    pool.clear()\n"}
ELSEWHERE = ["unmerged", "on branch feature"]
SETTLE = """\
def settle(invoice):
    lines = load_lines(invoice)
    total = sum(line.price for line in lines)
    total = round_half_even(total)
    for attempt in range(3):
        charge(invoice.card, total)
    send_receipt(invoice.email)
    return total
"""
DECISIONS = {
    "rounding": "Round the invoice half to even, as the bank does",
    "attempts": "Stop at 3 attempts",
    "receipt": "The receipt for an invoice goes by email",
    "owner": "Finance signs off on changes here",
}


def test_a_memory_of_an_unmerged_branch_says_so_wherever_it_appears(main, feature):
    write(feature.root, POOL)
    commit(feature.root)
    name = feature.remember("The gateway bans more", kind="constraint", cites=["net/retry.py#cap"], terminal=True)
    assert (main.flags(name), feature.flags(name)) == (["invariant", *ELSEWHERE], ["invariant"])
    assert list(main.listed(flag="unmerged")) == [name]
    main.hand_over()
    for channel, fields in (
        ("query", {"text": "gateway bans"}),
        ("read", {"targets": ["net/retry.py#cap"]}),
        ("read", {"targets": [f"memory:{name}"]}),
        ("refs", {"name": "cap"}),
        ("handoff", {"action": "resume"}),
    ):
        assert "[on branch feature]" in main.send(channel, format="text", **fields).output, channel


@pytest.mark.parametrize("merge", [["merge", "--no-edit"], ["merge", "--squash"], ["cherry-pick"]])
@pytest.mark.parametrize("stored", ["before its first commit", "after it"])
def test_it_stops_saying_so_once_the_work_has_arrived(main, feature, merge, stored):
    write(feature.root, POOL)
    if stored == "after it":
        commit(feature.root)
    name = feature.remember("Pools are drained on exit")
    assert main.flags(name) == ELSEWHERE
    if stored != "after it":
        commit(feature.root)
    write(main.root, {"a.py": "x = 1\n"})
    commit(main.root)
    git(feature.root, "rebase", "-q", "main")
    assert main.flags(name) == ELSEWHERE
    git(main.root, *merge, "feature")
    commit(main.root)
    assert main.flags(name) == []
    git(main.root, "worktree", "remove", feature.root)
    git(main.root, "branch", "-qD", "feature")
    write(main.root, {"net/pool.py": "rewritten = True\n"})
    commit(main.root)
    assert main.flags(name) == []


def test_an_abandoned_branch_does_not_hide_what_holds_on_the_trunk(main, feature):
    write(main.root, {"a.py": "x = 1\n"})
    commit(main.root)
    older = main.remember("The database is MySQL", key="db")
    assert feature.flags(older) == []
    write(feature.root, POOL)
    commit(feature.root)
    newer = feature.remember("We moved the database to Postgres", key="db")
    git(main.root, "worktree", "remove", feature.root)
    git(main.root, "branch", "-qD", "feature")
    assert main.flags(newer) == ELSEWHERE
    assert f"memory:{older} holds here: The database is MySQL" in main.pointers("database Postgres")[0]["excerpt"]
    assert main.ask("memory", action="confirm", id=newer)["renewed"] and main.flags(newer) == []


def test_an_edit_makes_stale_only_the_decisions_that_it_bears_on(main):
    write(main.root, {"pay.py": SETTLE})
    commit(main.root)
    names = {main.remember(text, kind="decision", cites=["pay.py#settle"]): key for key, text in DECISIONS.items()}
    for old, new, stale in (
        ("round_half_even", "floor", {"rounding"}),
        ("range(3)", "range(5)", {"attempts"}),
        ("    send_receipt(invoice.email)\n", "", {"receipt"}),
        ("    return total", "    log(invoice)\n    return total", set()),
        ("total", "amount", set(DECISIONS)),
    ):
        write(main.root, {"pay.py": SETTLE.replace(old, new)})
        assert {names[name] for name in main.listed(flag="stale")} == stale, old
        assert all(each["cites"][0]["change"] for each in main.listed().values())


def test_another_value_is_a_conflict_unless_they_cite_other_code(main):
    older = main.remember("The package manager is npm", kind="constraint", terminal=True)
    reply = main.ask("memory", text="The package manager is pnpm", kind="constraint", terminal=True)
    assert reply["conflicts"] == [older] and main.recalled("package manager")[:2] == [reply["id"], older]
    main.hand_over()
    assert "npm [conflict] (with the newer" in (main.root / "THINKING_HANDOFF.md").read_text()
    for path, owner, limit in (("net/retry.py", "Ann", 3), ("auth/tokens.py", "Bob", 32)):
        main.remember(f"The owner is {owner}", cites=[path])
        main.remember(f"The limit is {limit}", cites=[path])
    assert set(main.listed(flag="conflict")) == {older, reply["id"]}
