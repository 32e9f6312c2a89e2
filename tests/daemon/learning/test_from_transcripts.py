"""Learning from transcripts: only with consent, once, and never again what was forgotten."""

import shutil
from pathlib import Path

import pytest

from ridgeline.layers.learning.from_transcripts import consent_of
from ridgeline.layers.learning.records import Experience, Telling
from ridgeline.vaults.journal.location import make_folder
from ridgeline.vaults.switches import switch_conversation, switch_learning_off
from support.chats import Chat, Project
from support.remembering import files_with
from support.stories import DATABASE, JEST_OK, NO_NPM, act_out
from support.transcripts import CLIENTS, Claude, Codex
from support.trees import git, write

STORY = [NO_NPM, ("zebra/bin/test", 0, JEST_OK)]
KEPT = Path(__file__).parents[2] / "fixtures/lessons-v1"


@pytest.fixture
def past(project, scratch_home):
    def conversation(steps=STORY, client=Claude, name="c1"):
        return act_out(client(scratch_home, project.root, name).user("Add tax to the cart, please."), steps)

    return conversation


@pytest.mark.parametrize("client", CLIENTS)
def test_each_agent_s_transcript_teaches(project, past, client):
    past(DATABASE, client)
    reply = project.learn(consent=True)
    assert (reply["conversations"], reply["skipped"], len(reply["lessons"])) == (1, 0, 1)
    assert "last on 2026-12-01" in reply["lessons"][0]["evidence"]
    assert "first run `docker compose up -d db`" in project.briefing()


def test_nothing_is_read_without_consent_or_after_it_is_withdrawn(project, past):
    past()
    assert project.learn()["consent"] is False
    assert project.ask("night")["lessons"] == project.lessons() == []
    project.learn(consent=True)
    project.learn(consent=False)
    past(DATABASE, name="c2")
    project.night()
    assert len(project.lessons()) == 1


def test_a_second_pass_changes_nothing_even_if_it_reads_all_again(project, past):
    log = past()
    project.learn(consent=True)
    head = project.journal.head()
    assert project.learn()["conversations"] == 0
    log.say("Done.")
    assert project.learn()["conversations"] == 1
    assert project.journal.head() == head


def test_a_conversation_that_hooks_saw_counts_once(project, past):
    act_out(Chat(project, "c1"), STORY)
    past()
    assert project.learn(consent=True)["lessons"][0]["evidence"].startswith("worked in 1 conversation ")


def test_a_damaged_transcript_is_skipped_and_counted(project, past):
    past().path.with_name("broken.jsonl").write_bytes(b"\xff\x00 not a transcript\n")
    reply = project.learn(consent=True)
    assert (reply["conversations"], reply["skipped"], len(reply["lessons"])) == (1, 1, 1)


def test_the_night_catches_up(project, past):
    project.learn(consent=True)
    past(client=Codex)
    assert project.ask("night", dry_run=True)["lessons"] == []
    assert project.ask("night")["summary"] == "1 lesson learnt"
    assert project.ask("night")["summary"] == "nothing to change"


def test_the_daemon_catches_up_as_the_next_conversation_starts(project, past, resident):
    project.learn(consent=True)
    past(client=Codex)
    chat = Project(resident, project.root, project.clock).chat()
    resident.project(project.root).background.finish()
    chat.hook("UserPromptSubmit", prompt="go on")
    assert "".join(chat.heard).count("zebra/bin/test") == 1


def test_a_conversation_that_was_switched_off_is_not_read(project, past):
    past(), past(name="c2")
    switch_conversation(project.service.pool.home, "c1", off=True)
    switch_learning_off(project.service.pool.home, "c2")
    assert project.learn(consent=True)["lessons"] == []


def test_a_forgotten_lesson_returns_only_with_new_evidence(project, past):
    log = past()
    (lesson,) = project.learn(consent=True)["lessons"]
    project.forget(lesson["id"])
    assert files_with(project.service.pool.home, "zebra") == []
    log.say("Done."), past(name="an older one")
    assert project.learn()["lessons"] == []
    assert project.chat(NO_NPM).heard == ["", ""]
    project.chat(*STORY)
    assert "zebra" in project.briefing()


def test_a_lesson_that_a_person_replaced_stays_in_their_words(project, past):
    past()
    (lesson,) = project.learn(consent=True)["lessons"]
    project.remember("Tests run only in CI", replaces=lesson["id"])
    project.chat(("yarn test", 127, "yarn: command not found"), STORY[1])
    assert project.briefing().endswith("):\n- Tests run only in CI")


def test_a_script_that_has_since_been_deleted_is_no_lesson(project, past):
    past([("tools/test.sh", 0, "")])
    write(project.root, {"tools/test.sh": "true"})
    git(project.root, "add", "-A"), git(project.root, "commit", "-qm", "Add it")
    git(project.root, "rm", "-q", "tools/test.sh"), git(project.root, "commit", "-qm", "Drop it")
    assert project.learn(consent=True)["lessons"] == []


def test_a_private_value_that_the_agent_read_is_not_kept(project, past):
    past([("cat hr/pay.txt", 0, "okapi"), NO_NPM, ("WHO=okapi pnpm test", 0, JEST_OK)])
    assert "`WHO=… pnpm test`" in project.learn(consent=True)["lessons"][0]["text"]
    assert files_with(project.service.pool.home, "okapi") == []


def test_the_kept_lessons_open(project):
    shutil.copytree(KEPT, make_folder(project.service.pool.home, project.root), dirs_exist_ok=True)
    assert project.journal.verify() == ""
    assert project.journal.count(Experience) and project.journal.count(Telling)
    assert consent_of(project.journal).user_home == "/home/someone"
    assert {each["text"][:26] for each in project.lessons()} == {
        "Tests run with `npm test`.",
        "The linter runs with `just",
    }
    assert "retired" in next(each for each in project.lessons(all=True) if "make lint" in each["text"][:40])["evidence"]
    assert "`docker compose up -d db`" in project.chat().run(*DATABASE[0])


def test_a_dry_run_of_the_night_says_what_would_become_of_lessons_and_changes_nothing(project, past):
    script = write(project.root, {"tools/test.sh": "true"}) / "tools/test.sh"
    project.chat((f"{script}", 0, ""))
    project.learn(consent=True)
    script.unlink()
    past()
    head, preview = project.journal.head(), project.ask("night", dry_run=True)
    assert [each["change"] for each in preview["lessons"]] == ["retired"]
    assert preview["notes"] == ["it would also learn from 1 conversation not yet read"]
    assert project.journal.head() == head
