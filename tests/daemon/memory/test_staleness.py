import textwrap

import pytest

from support.remembering import RETRY
from support.trees import commit, git, write

CAP = RETRY[RETRY.index("def cap") : RETRY.index("\n\ndef backoff")]
BACKOFF = RETRY[RETRY.index("def backoff") :]
PATH = "net/retry.py"
CITES = [f"{PATH}#cap", f"{PATH}:13-14", f"{PATH}:3", PATH]
EDITS = {
    "untouched": ({}, ["fresh", "fresh", "fresh", "fresh"]),
    "line ends": ({PATH: RETRY.replace("\n", " \r\n")}, ["fresh", "fresh", "fresh", "fresh"]),
    "lines above": ({PATH: "import os\n" + RETRY}, ["moved", "moved", "moved", "fresh"]),
    "body": ({PATH: RETRY.replace("min(", "max(")}, ["changed", "changed", "fresh", "changed"]),
    "a line added at its end": (
        {PATH: RETRY.replace("allowed\n\n", "allowed\n    log()\n")},
        ["changed", "fresh", "fresh", "fresh"],
    ),
    "constant": ({PATH: RETRY.replace("= 3", "= 4")}, ["fresh", "fresh", "changed", "changed"]),
    "symbol deleted": ({PATH: RETRY.replace(CAP, "")}, ["gone", "moved", "fresh", "changed"]),
    "into a class": (
        {PATH: RETRY.replace(CAP, "class Policy:\n" + textwrap.indent(CAP, "    "))},
        ["moved", "moved", "fresh", "changed"],
    ),
    "file deleted": ({PATH: None}, ["gone", "gone", "gone", "gone"]),
    "file renamed": ({PATH: None, "lib/again.py": RETRY}, ["moved", "moved", "moved", "moved"]),
    "split up": (
        {PATH: "LIMIT = 3\n", "a.py": f"import a\n{CAP}", "b.py": BACKOFF},
        ["moved", "moved", "moved", "changed"],
    ),
    "changed beside an old copy": (
        {PATH: RETRY.replace("min(", "max(").replace("= 3", "= 4"), "old/retry.py": RETRY},
        ["changed", "changed", "changed", "changed"],
    ),
    "made private": ({"ridgeline.toml": '[tiers]\nprivate_sensitive = ["net/**"]\n'}, ["gone"] * 4),
}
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


def states(checkout, name):
    return [each["state"] for each in checkout.listed()[name]["cites"]]


@pytest.mark.parametrize("indexed", [False, True])
def test_a_citation_follows_its_code(main, indexed):
    name = main.remember("The gateway bans more", cites=CITES)
    found = {}
    for title, (files, _) in EDITS.items():
        if indexed:
            main.ask("index")
        for path, text in files.items():
            write(main.root, {path: text}) if text else (main.root / path).unlink()
        found[title] = states(main, name)
        git(main.root, "checkout", "-q", ".")
        git(main.root, "clean", "-qfd")
    assert found == {title: expected for title, (_, expected) in EDITS.items()}


def test_recall_gives_the_new_place_and_then_the_flag(main):
    name = main.remember("The gateway bans more", cites=CITES[:1])
    write(main.root, {PATH: RETRY.replace(CAP, ""), "net/limits.py": f"\n\n{CAP}"})
    assert [each["id"] for each in main.pointers("holds the number of attempts")[0]["memories"]] == [name]
    (pointer,) = main.pointers("gateway bans")
    assert pointer["flags"] == [] and "cites net/limits.py:3-6 cap (moved)" in pointer["excerpt"]
    (main.root / "net/limits.py").unlink()
    pointer = main.pointers("gateway bans")[0]
    assert pointer["flags"] == ["stale"] and "cap (gone)" in pointer["excerpt"]
    assert list(main.listed(flag="stale")) == [name]


def test_a_common_line_in_another_function_is_not_the_cited_one(main):
    write(main.root, {"a.py": "def one():\n    return None\n\n\ndef two():\n    return None\n"})
    name = main.remember("It has no result on purpose", cites=["a.py:2"])
    write(main.root, {"a.py": "def one():\n    return 1\n\n\ndef two():\n    return None\n"})
    assert states(main, name) == ["changed"]


@pytest.mark.parametrize("committed", [False, True])
def test_code_of_an_unmerged_branch_is_named_not_stale(main, feature, committed):
    write(feature.root, {"net/pool.py": "def drain(pool):\n    pool.clear()\n"})
    if committed:
        commit(feature.root)
    name = feature.remember("Draining drops open sockets", cites=["net/pool.py#drain"])
    pointer = main.pointers("draining sockets")[0]
    assert pointer["flags"] == ["unmerged", "on branch feature"] and "(on branch feature)" in pointer["excerpt"]
    commit(feature.root)
    assert states(main, name) == ["elsewhere"] and main.night() == set()
    git(main.root, "merge", "-q", "feature")
    assert states(main, name) == ["fresh"]
    (main.root / "net/pool.py").unlink()
    assert states(main, name) == ["gone"]


def test_a_branch_that_changes_older_code_sees_the_memory_stale(main, feature):
    name = main.remember("The gateway bans more", cites=CITES[:1])
    commit(main.root, "Main moves on")
    write(feature.root, {PATH: RETRY.replace("min(", "max(")})
    assert (states(feature, name), states(main, name)) == (["changed"], ["fresh"])
    assert feature.night() == set()


def test_remembering_again_renews_a_stale_memory(main):
    old = main.remember("The gateway bans more", cites=CITES[:1])
    write(main.root, {PATH: RETRY.replace("min(", "max(")})
    new = main.remember("The gateway bans more", cites=CITES[:1])
    assert main.recalled("gateway bans") == [new]
    assert main.night() == {("stale", old), ("merged", old)}


def test_a_note_in_an_attached_vault_can_be_cited(main, feature, tmp_path):
    notes = write(tmp_path / "notes", {"ops.md": "# Gateway\n\nIt bans a fourth attempt.\n"})
    main.ask("index", action="vault", verb="add", name="notes", folder=str(notes))
    name = main.remember("Ops set the ban", cites=["notes:ops.md#Gateway"])
    write(notes, {"ops.md": "# Gateway\n\nIt bans nobody.\n"})
    assert (states(main, name), states(feature, name)) == (["changed"], ["elsewhere"])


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
