"""Past conversations as a vault that the user may add."""

import json

import pytest

from ridgeline.vaults.journal.forgotten import Forgotten
from ridgeline.vaults.registry import choice_file
from support.remembering import files_with
from support.transcripts import Claude, Codex, Gemini, reading
from support.trees import write

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "abcdef"


@pytest.fixture
def agents(tmp_path):
    return tmp_path / "agents"


def add(app, agents):
    return app.ask("index", action="vault", verb="add", conversations=True, user_home=str(agents))


def said(app, text):
    return [each["excerpt"] for each in app.pointers(text, vaults=["conversations"])]


@pytest.mark.parametrize("client", [Claude, Codex, Gemini])
def test_what_was_said_here_is_found_once_it_is_asked_for(app, agents, tmp_path, client):
    log = client(agents, app.root)
    log.user("Should we use the walrus library?")
    log.think("A narwhal thought")
    log.run("ls", output="narwhal")
    log.say(f"No: walrus leaks sockets, even with {TOKEN}")
    client(agents, write(tmp_path / "other", {}), name="z9").user("Another walrus")
    assert "vault add --conversations" in app.send("query", text="walrus", vaults=["conversations"]).error
    assert app.pointers("why not walrus") == []
    assert add(app, agents)["notes"] == ["2 messages of 1 conversation indexed"]
    (pointer,) = app.pointers("why not walrus")
    assert (pointer["flags"], pointer["excerpt"]) == (["unverified"], "1 No: walrus leaks sockets, even with REDACTED")
    assert said(app, "narwhal") == [] and len(said(app, "walrus")) == 2
    question = app.pointers("library", vaults=["conversations"])[0]
    passage = app.ask("read", targets=[f"conversations:{question['path']}"])["passages"][0]
    assert passage["next"] == f"conversations:{pointer['path']}"
    log.user("Why did we drop walrus? Look it up.").say("Let me see why we dropped walrus.")
    assert [each["path"] for each in app.pointers("why not walrus")] == [pointer["path"]]
    log.user("The otter is fine")
    assert app.pointers("otter")[0]["excerpt"] == "1 The otter is fine"
    log.path.unlink()
    assert said(app, "walrus") == []


def test_words_that_may_repeat_a_private_file_stay_out(app, agents, scratch_home):
    write(app.root, {"plan.md": "# Plan\n"})
    reader, grepper, planner = (Claude(agents, app.root, name) for name in "abc")
    reader.user("Check the salary").say("Opening the salary").read(str(app.root / "hr/pay.md"), "x").say(
        "salary 123456"
    )
    grepper.user("Grep").run("grep -r earns .", output="./hr/pay.md:2:Alice earns").say("salary is 123456")
    planner.user("Plan").read(str(app.root / "plan.md"), "x").say("The merger is in May")
    add(app, agents)
    assert sorted(said(app, "salary")) == ["1 Check the salary", "1 Opening the salary"]
    assert not any("conversations" in file.name for file in files_with(scratch_home, "123456"))
    assert said(app, "merger")
    write(app.root, {"plan.md": "---\ntier: private\n---\n# Plan\n"})
    assert said(app, "merger") == []


def test_forgotten_words_stay_out_through_a_purge_and_a_new_start(app, agents, scratch_home):
    log = Claude(agents, app.root).user("Note that the Zanzibar\nlaunch is in MARCH, and go on")
    add(app, agents)
    name = app.remember("The zanzibar launch is in March.")
    assert files_with(scratch_home, "zanzibar") and "transcripts are not changed" in app.forget(name)["notes"][0]
    log.say("I forgot that the zanzibar launch is in march")
    app.ask("index", action="purge")
    assert said(app, "note") == ["1 Note that (forgotten), and go on", "1 I forgot that (forgotten)"]
    assert len(app.ask("index", action="vault", verb="remove", name="conversations")["vaults"]) == 1
    assert not list(scratch_home.rglob("conversations-v*.db"))
    add(app, agents)
    assert said(app, "zanzibar") == files_with(scratch_home, "zanzibar") == []
    app.ask("index", action="purge", everything=True, confirmed=True)
    assert len(app.ask("index", action="vault", verb="list")["vaults"]) == 1


def test_forgotten_words_stay_out_of_a_vault_and_a_handoff_that_come_later(app, agents, scratch_home):
    log = Claude(agents, app.root).user("Fix the banner, since the Zanzibar launch is in March")
    app.forget(app.remember("The zanzibar launch is in March."))
    add(app, agents)
    assert said(app, "banner") == ["1 Fix the banner, since (forgotten)"]
    app.ask("handoff", action="write", auto=True, transcript=str(log.path))
    assert "since (forgotten)" in (app.root / "THINKING_HANDOFF.md").read_text()
    assert files_with(scratch_home, "zanzibar") == []


def test_what_the_first_release_forgot_stays_out_of_handoffs_and_of_what_is_learnt(app, agents):
    log = Claude(agents, app.root).user("The okapi cache must be flushed nightly. Remember that.").say("Noted.")
    words = {"count": 7, "hint": 230, "digest": "28c9573ab6ad716c", "alone": False}
    choice = {"attached": True, "user_home": str(agents), "salt": "c3815378f236421cb3593387dc1a8bc8"}
    file = choice_file(app.service.pool.home, app.root)
    write(file.parent, {file.name: json.dumps(choice | {"forgotten": [words]})})
    app.journal.append(Forgotten(), "user", key="m0123456789", time=1_900_000_000)  # after it was said
    assert said(app, "remember") == ["1 (forgotten). Remember that.", "1 Noted."]
    app.ask("handoff", action="write", auto=True, transcript=str(log.path))
    assert app.ask("night", action="learn", consent=True, user_home=str(agents))["conversations"] == 1
    assert "okapi" not in (app.root / "THINKING_HANDOFF.md").read_text()
    assert files_with(app.service.pool.home, "okapi") == []


def test_a_stored_choice_of_format_1_opens_and_a_newer_one_is_refused(app, agents):
    Claude(agents, app.root).user("Feed the walrus")
    file = choice_file(app.service.pool.home, app.root)
    stored = '{"format":%d,"attached":true,"user_home":"%s","environment":{},"salt":"00","forgotten":[]}'
    write(file.parent, {file.name: stored % (1, agents)})
    assert said(app, "walrus") == ["1 Feed the walrus"]
    file.write_text(stored % (2, agents))
    assert "newer Ridgeline" in app.send("query", text="walrus", vaults=["conversations"]).error
    reply = app.ask("query", text="why is the token rotated")
    assert reply["pointers"] and "newer Ridgeline" in reply["notes"][-1]


@pytest.mark.parametrize("client", [Claude, Codex, Gemini])
def test_a_turn_that_submits_a_blind_review_is_neither_searched_nor_drafted(app, agents, client):
    log = client(agents, app.root)
    log.user("Look at the tariffs").say("The walrus rate is fine")
    log.user("Review the change").say("The walrus is counted twice")
    add(app, agents)
    log.run("ridgeline review submit 3f9a01bc --actor x --from /tmp/review.json", output="x's review is in")
    log.say("I reported that the walrus is counted twice")
    assert said(app, "walrus counted") == ["1 The walrus rate is fine"]
    assert reading(log).last_words == "The walrus rate is fine"
    log.user("Go on").say("The otter is next")
    assert said(app, "otter") == ["1 The otter is next"]
