"""A memory whose code changed still counts, until someone confirms, replaces or forgets it."""

import json

import pytest

from support.remembering import DAY, RETRY
from support.trees import write

PATH = "net/retry.py"
LOGGING = RETRY.replace("    return allowed", "    log(allowed)\n    return allowed")


@pytest.fixture
def carried_out(main):
    name = main.remember("Log in cap", kind="decision", cites=[f"{PATH}#cap"], actor="claude")
    write(main.root, {PATH: LOGGING})
    return name


def test_its_author_confirms_it_without_a_receipt(main, other, carried_out):
    assert main.flags(carried_out) == ["stale"]
    reply = main.ask("memory", action="confirm", id=carried_out, actor="claude")
    assert (reply["renewed"], reply["validations"]) == (True, 0) and main.flags(carried_out) == []
    assert json.loads(main.export())["cites"][0]["end"] == 10
    write(main.root, {PATH: RETRY})
    assert main.listed()[carried_out]["cites"][0]["change"] == "removed 1 line"


def test_a_receipt_also_validates_it_and_one_that_fails_renews_nothing(main, carried_out):
    assert "fails" in main.confirm(carried_out, "codex", "file:nothing.py").error
    assert main.flags(carried_out) == ["stale"]
    assert json.loads(main.confirm(carried_out, "codex").output)["validations"] == 1 and main.flags(carried_out) == []


def test_confirming_follows_a_new_name_and_lets_go_of_what_is_gone(main):
    name = main.remember("The gateway bans more", cites=[f"{PATH}#cap", "auth/tokens.py"])
    write(main.root, {PATH: RETRY.replace("def cap", "def ceiling")})
    (main.root / "auth/tokens.py").unlink()
    assert main.ask("memory", action="confirm", id=name)["notes"] == [
        "it no longer cites auth/tokens.py, which is gone"
    ]
    assert [(each["symbol"], each["state"]) for each in main.listed()[name]["cites"]] == [("ceiling", "fresh")]


def test_a_replacement_takes_over_its_kind_and_its_code(main, other, carried_out):
    second = main.remember("Log in the caller", replaces=carried_out[:6], actor="claude")
    third = main.remember("Do not log", replaces=second)
    ((name, listed),) = main.listed().items()
    assert (name, listed["kind"], listed["flags"], listed["cites"][0]["symbol"]) == (third, "decision", [], "cap")
    assert f"replaced by {second}" in main.send("memory", text="Log it", replaces=carried_out).error
    assert "leave out --key" in main.send("memory", text="Log it", replaces=third, key="log").error
    assert "dream" in main.send("memory", text="Log it", replaces=third, dream=True).error
    other.load(main.export())
    assert list(other.listed()) == [third]
    assert main.forget(third)["current_again"] == [second]


def test_a_listing_narrows_by_date_and_by_code(main, clock):
    old = main.remember("The gateway bans more", cites=[f"{PATH}#cap"])
    clock.now += 3 * DAY
    new = main.remember("Sleep at most a minute", cites=[f"{PATH}#backoff"])
    for since in ("2026-03-04", "2026-03-05T09:00", "yesterday", "2d", "12 hours ago"):
        assert list(main.listed(since=since)) == [new]
    assert list(main.listed(since="1w")) == list(main.listed(cites=PATH)) == [new, old]
    assert list(main.listed(cites=f"{PATH}:8")) == [old]
    assert "ISO date" in main.send("memory", action="listing", since="03/04/2026").error


@pytest.mark.parametrize("date", ["05/01/2026", "5 Jan 2026", "01-05-2026", "2026-13-01", "yesterday"])
def test_an_import_says_which_form_of_date_it_wants(main, date):
    assert (
        "YYYY-MM-DD" in main.send("memory", action="import_", lines=json.dumps({"text": "A note", "time": date})).error
    )


def test_several_are_confirmed_at_once_and_a_bad_id_stops_no_other(main):
    names = [main.remember(text, cites=[PATH]) for text in ("The gateway bans more", "Sleep at most a minute")]
    write(main.root, {PATH: RETRY.replace("min(", "max(")})
    outcome = main.send("memory", action="confirm", id=f"{names[0]}, m00000 {names[1][:6]}")
    reply = json.loads(outcome.output)
    assert (outcome.code, [each["id"] for each in reply["confirmed"]], list(reply["refused"])) == (1, names, ["m00000"])
    assert main.listed(flag="stale") == {}
