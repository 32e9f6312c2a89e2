"""The count of an agent's plans, as the state folder keeps it."""

import os

import pytest

from ridgeline.guards.loop_ceiling import MAX_PLANS, note_edit, recent_streaks, submit_plan


@pytest.fixture
def place(tmp_path):
    return tmp_path / "state", tmp_path / "project"


def streak_files(place):
    return list(place[0].glob("plans/*/*.json"))


def test_each_conversation_and_project_has_its_own_count(place, tmp_path):
    assert not any(submit_plan(*place, "first") for _ in range(MAX_PLANS))
    assert submit_plan(*place, "second") == submit_plan(place[0], tmp_path / "other", "first") == ""
    assert "no edit between" in submit_plan(*place, "first")
    note_edit(*place, "second")
    assert recent_streaks(*place) == [MAX_PLANS + 1]


@pytest.mark.parametrize("damage", ["", "[]", '{"plans": "many"}', '{"unknown": 1}'])
def test_a_damaged_count_starts_again(place, damage):
    submit_plan(*place, "first")
    streak_files(place)[0].write_text(damage)
    assert (submit_plan(*place, "first"), recent_streaks(*place)) == ("", [1])


def test_an_old_count_is_not_reported_and_the_next_conversation_deletes_it(place):
    submit_plan(*place, "first")
    (old,) = streak_files(place)
    os.utime(old, (0, 0))
    assert recent_streaks(*place) == []
    submit_plan(*place, "second")
    assert (old.exists(), recent_streaks(*place)) == (False, [1])
