"""A memory of work that has not reached this checkout says so, until it has."""

import pytest

from ridgeline.layers.memory import branches
from support.trees import commit, git, write

POOL = {"net/pool.py": "def drain(pool):\n    pool.clear()\n"}
ELSEWHERE = ["unmerged", "on branch feature"]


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


def test_a_merge_that_was_seen_is_still_known_when_a_request_has_no_time_left_for_git(main, feature, monkeypatch):
    write(feature.root, POOL)
    commit(feature.root)
    name = feature.remember("Pools are drained on exit")
    git(main.root, "merge", "--no-ff", "--no-edit", "feature")
    assert main.flags(name) == []
    monkeypatch.setattr(branches, "_SECONDS", 0)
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
