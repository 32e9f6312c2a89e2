"""What an agent is told of its plan: unknown names, and edits that leave it."""

import pytest

from ridgeline.daemon.hooks.plans import Drift
from support.teams import FILES, Actor
from support.transcripts import Codex
from support.trees import repository

PLAN = "1. Update `total()` in `cart.py`\n2. Change `apply_coupon()` in `billing/coupons.py`\n3. Create `fees.py`"


@pytest.fixture
def planner(service, tmp_path):
    return Actor(service, repository(tmp_path / "project", FILES), "claude")


@pytest.mark.parametrize("fields", [{"plan": PLAN}, {"steps": PLAN.split("\n")}])
def test_each_unknown_name_is_passed_on_once_at_an_event_that_can_carry_it(planner, fields):
    planner.ask("index")
    assert planner.event("before", tool="plan", takes_context=False, **fields) == ""
    assert planner.event("after", tool="plan", **fields).split("\n")[1:] == [
        "line 2 treats the symbol apply_coupon as existing, but the index does not know it",
        "line 2 treats the file billing/coupons.py as existing, but the index does not know it",
    ]
    assert planner.event("after", tool="plan", **fields) == ""


def test_a_plan_starts_no_first_index(planner):
    assert planner.event("after", tool="plan", plan=PLAN) == ""
    assert planner.ask("status")["files"] == 0


def test_edits_that_leave_the_plan_get_one_notice(agent):
    agent.event("after", tool="plan", steps=["Fix auth.py"])
    paths = ["steps.py", "billing/one.py", "shipping/two.py"] * 2
    notices = [agent.event("after", tool="edit", paths=[path], text="x") for path in paths]
    assert sum(notice.startswith("Ridgeline: the plan") for notice in notices) == 1


def test_all_of_a_written_plan_counts_against_drift(agent):
    paths = ["steps.py", "billing/one.py", "shipping/two.py"] * 2
    opening = "# Plan\n\n## Context\nTokens are slow.\n\n## Work\n1. Fix `auth.py`\n"
    for conversation, plan, notices in (("one", opening, 1), ("two", f"{opening}2. Then {', '.join(paths)}", 0)):
        agent.event("after", conversation, tool="plan", plan=plan)
        said = [agent.event("after", conversation, tool="edit", paths=[path]) for path in paths]
        assert sum(text.startswith("Ridgeline: the plan") for text in said) == notices


def test_a_plan_that_codex_proposed_is_found_in_its_transcript(agent, scratch_home):
    log = Codex(scratch_home, agent.root).say("Here.\n<proposed_plan>\nFix auth.py\n</proposed_plan>")
    agent.event("stop", transcript=str(log.path), plan_in_transcript=True)
    paths = ["steps.py", "billing/one.py", "shipping/two.py"] * 2
    assert "Ridgeline: the plan names auth.py" in "".join(
        agent.event("after", tool="edit", paths=[each]) for each in paths
    )


def notices(drift, *paths):
    return [at for at, path in enumerate(paths) if drift.edited([path])]


def test_drift_speaks_once_when_edits_stay_off_the_plan():
    drift = Drift()
    drift.plan(["Cap retries in `net/retry.py`.", "Update docs/", "Run the tests", "Then ui/a.ts"])
    strays = [f"ui/{name}.ts" for name in "abcdefg"]
    assert notices(drift, *strays) == [3]
    drift.plan(["Cap retries in net/retry.py", "Update docs/"])
    assert notices(drift, *strays) == []
    assert notices(drift, "net/retry.py", "tests/test_retry.py", "docs/a.md", "docs/b.md") == []
    line = drift.edited([*strays[:3], "ui/x\ny.ts"])
    assert line.startswith("Ridgeline: the plan names net/retry.py, docs/, but the edits go to ui/c.ts, ui/x\\ny.ts;")


@pytest.mark.parametrize(
    ("steps", "paths"),
    [
        (["Fix the bug, e.g. in v1.2", "Read and/or test"], ["a.py", "b.py", "c.py", "d.py", "e.py"]),
        (["Edit retry.py"], ["a.py"] * 20),
        (["Edit retry.py"], ["a.py", "net/retry.py", "b.py", "net/retry.py", "c.py", "net/retry.py", "d.py"]),
        (
            ["Edit retry.py, then the session, tokens, pool and cache"],
            ["session.py", "tokens.py", "pool.go", "cache.c"],
        ),
    ],
)
def test_drift_stays_silent(steps, paths):
    drift = Drift()
    drift.plan(steps)
    assert notices(drift, *paths) == []
