import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgeline.daemon.actions.table import CHANNELS
from ridgeline.guards.human_lock import is_granted, issue_grant, require_person, revoke_grants, use_grant
from ridgeline.vaults.errors import RefusedError


@pytest.fixture
def place(tmp_path):
    return tmp_path / "state", tmp_path / "project"


def test_a_terminal_opens_the_lock_and_nothing_else_can_grant(place):
    require_person(*place, True, "agent")
    with pytest.raises(RefusedError, match="ridgeline grant agent"):
        require_person(*place, False, "agent")
    with pytest.raises(RefusedError, match="terminal"):
        issue_grant(*place, False, "agent")


def test_a_grant_serves_once_for_its_purpose_and_project(place, tmp_path):
    issue_grant(*place, True, "agent")
    issue_grant(*place, True, "agent")
    assert not use_grant(*place, "seal")
    assert not use_grant(place[0], tmp_path, "agent")
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: use_grant(*place, "agent"), range(8))) == 1


def test_an_act_at_a_terminal_uses_up_the_grant_too(place):
    issue_grant(*place, True, "any")
    require_person(*place, True, "seal")
    assert not is_granted(*place, "agent")


@pytest.mark.parametrize(("seconds", "holds"), [(599, True), (601, False), (-60, False)])
def test_a_grant_expires_and_a_clock_set_back_does_not_prolong_it(place, monkeypatch, seconds, holds):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    issue_grant(*place, True, "seal")
    now += seconds
    assert use_grant(*place, "seal") is holds


def test_a_damaged_or_revoked_grant_is_none(place):
    issue_grant(*place, True, "seal")
    next((place[0] / "grants").iterdir()).write_text("[]")
    issue_grant(*place, True, "agent")
    assert not is_granted(*place, "seal")
    assert (revoke_grants(*place), is_granted(*place, "agent")) == (1, False)


def test_no_channel_issues_a_grant(service, tmp_path):
    for channel in CHANNELS:
        assert service.call(channel, {"root": str(tmp_path), "action": "grant", "terminal": True}).code == 2
    assert not is_granted(service.pool.home, tmp_path, "any")
