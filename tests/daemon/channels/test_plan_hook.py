"""The plan hook passes on the warnings about a Markdown plan."""

import pytest

from support.teams import FILES, Actor
from support.trees import repository

PLAN = "1. Update `total()` in `cart.py`\n2. Change `apply_coupon()` in `billing/coupons.py`\n3. Create `fees.py`"


@pytest.fixture
def agent(service, tmp_path):
    return Actor(service, repository(tmp_path / "project", FILES), "claude")


@pytest.mark.parametrize("fields", [{"plan": PLAN}, {"steps": PLAN.split("\n")}])
def test_each_unknown_name_is_passed_on_once_at_an_event_that_can_carry_it(agent, fields):
    agent.ask("index")
    assert agent.event("before", tool="plan", takes_context=False, **fields) == ""
    assert agent.event("after", tool="plan", **fields).split("\n")[1:] == [
        "line 2 treats the symbol apply_coupon as existing, but the index does not know it",
        "line 2 treats the file billing/coupons.py as existing, but the index does not know it",
    ]
    assert agent.event("after", tool="plan", **fields) == ""


def test_a_plan_starts_no_first_index(agent):
    assert agent.event("after", tool="plan", plan=PLAN) == ""
    assert agent.ask("status")["files"] == 0
