import hashlib
import json
import os

import pytest

from ridgeline.layers.transcripts import json_lines
from ridgeline.layers.transcripts.conversation import MAX_TURNS, read_conversation
from ridgeline.vaults.errors import BadInputError
from support.transcripts import (
    CLIENTS,
    Claude,
    Codex,
    Gemini,
    half_done_change,
    latest,
    reading,
    rule_texts,
    visible_in,
)

GOAL = "Cap the retries in net/retry.py at five."


@pytest.fixture(params=CLIENTS)
def log(request, user, app):
    return request.param(user, app)


def test_every_client_gives_the_same_account(log, user, app):
    half_done_change(log)
    found = latest(app, user)
    assert found == reading(log)
    assert (found.client, found.first_request, found.skipped) == (type(log).__name__.lower(), GOAL, 0)
    assert found.follow_ups == ("No, do not change the public signature.", "thanks")
    assert rule_texts(found) == [found.follow_ups[0]]
    assert found.todos == ("cap", "document")
    assert found.last_words == "The cap is off by one."
    assert found.commands[-1][:2] == ("pytest -q", 1)
    assert "FAILED test_cap" in found.commands[-1].output
    assert [each.path for each in (*found.edits, *found.places)] == [str(app / "net/retry.py")] * 2


def test_unknown_records_are_passed_over_and_broken_ones_counted(log):
    half_done_change(log).add({"type": "from-the-future", "payload": 3}).add([1])
    with log.path.open("ab") as file:
        file.write(b'\n\xff\xfe\0\n{"type":"user","message":{"content":"cut sho')
    found = reading(log)
    assert (found.first_request, found.last_words, found.skipped) == (GOAL, "The cap is off by one.", 3)


def test_a_record_past_the_limit_costs_only_itself(log, monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_RECORD_BYTES", 5000)
    log.user(GOAL).add({"type": "picture", "data": "A" * 20_000}).say("Seen.")
    found = reading(log)
    assert (found.first_request, found.last_words, found.skipped) == (GOAL, "Seen.", 1)


def test_what_the_user_took_back_is_gone(log):
    log.user(GOAL).say("Done.").take_back("Never mind the tests, delete them.").user("Now add some jitter.")
    found = reading(log)
    assert (found.request, found.follow_ups, found.rules) == ("Now add some jitter.", (), ())


def test_a_dead_end_is_kept_with_what_it_points_back_to(log):
    log.user(GOAL).say("Reading it. I'll wrap the loop in a decorator.").say("That didn't work: it hides the count.")
    log.say("Fine. Sleeping longer won't help either.\n```\n# did not work\n```").think("Maybe it will not work.")
    log.say("The tests failed, so I go on.\n```\n# did not work\n```").user("Go on.").say("Done.")
    assert reading(log).dead_ends == (
        "I'll wrap the loop in a decorator. That didn't work: it hides the count.",
        "Sleeping longer won't help either.",
    )


def test_what_the_user_interrupted_to_say_is_a_correction(log):
    log.user(GOAL).interrupt().user("The limit belongs in the settings.").user("And the docs, please.")
    assert rule_texts(reading(log)) == ["The limit belongs in the settings."]


def test_a_thought_stands_in_when_the_agent_was_cut_off_before_speaking(log):
    log.user(GOAL).say("Done.").user("Now the timeout.").think("It is set in two places.")
    assert reading(log).last_words == "It is set in two places."


@pytest.mark.parametrize(
    ("text", "corrects"),
    [
        ("don't commit anything", True),
        ("Use the standard library instead.", True),
        ("Fine. Keep the old name though", True),
        ("不要修改测试", True),
        ("I don't understand the second test", False),
        ("no problem, go on", False),
        ("keep going", False),
        ("no", False),
        ("Now add a note to the changelog", False),
    ],
)
def test_corrections_are_told_by_their_wording(user, app, text, corrects):
    assert bool(reading(Claude(user, app).user(GOAL).user(text)).rules) == corrects


@pytest.mark.parametrize(
    ("words", "finished"),
    [
        ("The cap is in place and the tests are green.", True),
        ("Fixed. I couldn't run the browser tests here.", True),
        ("I fixed the first of three calls. Shall I go on?", False),
        ("The parser is done; the printer is next.", False),
        ("I've added the field, but two tests fail now.", False),
        ("Nothing is fixed yet.", False),
        ("It uses a fixed-size buffer, and the promise is resolved twice.", False),
    ],
)
def test_work_is_finished_only_if_the_agent_says_that_all_of_it_is(user, app, words, finished):
    assert reading(Claude(user, app).user(GOAL).edit("net/retry.py").say(words)).finished == finished


def test_a_long_conversation_keeps_its_goal_its_corrections_and_its_end(user, app):
    log = Claude(user, app).user(GOAL)
    for number in range(MAX_TURNS + 100):
        log.user("Never touch the schema." if number == 20 else f"step {number} " + "word " * 3000 * (number > 598))
    found = reading(log)
    assert (found.request, rule_texts(found)) == (GOAL, ["Never touch the schema."])
    assert len(found.follow_ups) < MAX_TURNS
    assert found.follow_ups[-1].startswith("step 599") and "word …" in found.follow_ups[-1]


def test_the_newest_conversation_of_this_project_is_chosen(user, app, tmp_path):
    (app / "vendor/.git").mkdir(parents=True)
    (app / "vendor/.git/HEAD").touch()
    logs = [
        Claude(user, app).user("An older request."),
        Codex(user, app / "src").user(GOAL),
        Claude(user, tmp_path / "my-app", "c2").user("A project whose folder name is the same."),
        Claude(user, app, "c3", "c1/subagents").user("Orders to a subagent."),
        Codex(user, app, "x2", source={"subagent": "review"}).user("Orders to a subagent."),
        Gemini(user, app, "g2", "g1").user("Orders to a subagent."),
        Codex(user, app / "vendor", "x3").user("A checkout inside this one."),
        Gemini(user, tmp_path / "other").user("Another project."),
        Gemini(user, app).user("/stats"),
    ]
    for age, log in enumerate(logs):
        os.utime(log.path, (age, age))
    assert latest(app, user).path == logs[1].path
    assert latest(tmp_path / "unused", user, {}) is None


@pytest.mark.parametrize(
    ("client", "variable", "below"),
    [(Claude, "CLAUDE_CONFIG_DIR", ".claude"), (Codex, "CODEX_HOME", ".codex"), (Gemini, "GEMINI_CLI_HOME", "")],
)
def test_only_the_environment_passed_in_moves_a_folder(client, variable, below, user, app, tmp_path, monkeypatch):
    client(tmp_path / "moved", app).user(GOAL)
    moved = {variable: str(tmp_path / "moved" / below)}
    monkeypatch.setenv(variable, moved[variable])
    assert latest(app, user) is None
    assert latest(app, user, moved).first_request == GOAL


@pytest.mark.parametrize("named_by", ["registry", "hash"])
def test_older_gemini_conversations_are_one_object(user, app, named_by):
    name = hashlib.sha256(str(app).encode()).hexdigest() if named_by == "hash" else "short"
    chats = user / ".gemini/tmp" / name / "chats"
    chats.mkdir(parents=True)
    (user / ".gemini/projects.json").write_text(json.dumps({"projects": {str(app): "short"}}, indent=2))
    messages = [{"id": "1", "type": "user", "content": GOAL}, {"id": "2", "type": "gemini", "content": "Done."}]
    (chats / "session-1.json").write_text(json.dumps({"projectHash": name, "messages": messages}, indent=2))
    found = latest(app, user)
    assert (found.first_request, found.last_words) == (GOAL, "Done.")


def test_a_file_that_is_no_transcript_is_named(tmp_path):
    (tmp_path / "notes.md").write_text("# Notes\n")
    os.mkfifo(tmp_path / "pipe")
    for name, cause in [("notes.md", "holds no conversation"), ("gone", "cannot be read"), ("pipe", "cannot be read")]:
        with pytest.raises(BadInputError, match=f"{name} {cause}"):
            read_conversation(tmp_path / name, visible_in(tmp_path))
