"""The briefing and the remedies: who gets them, when, and in how many bytes."""

import json

import pytest

from ridgeline.clients.report.page import page_of
from ridgeline.vaults.contacts import HOOKS, note_contact
from support.chats import Chat, Project
from support.remembering import DAY
from support.stories import DATABASE, JEST_NO_DATABASE, JEST_OK, JEST_RED, NO_NPM
from support.trees import git, repository, write

PNPM = ("pnpm test", 0, JEST_OK)


@pytest.fixture
def taught(project):
    project.chat(NO_NPM, PNPM)
    return project


def test_with_nothing_to_say_there_is_no_briefing_and_nothing_is_stored(project):
    assert project.chat(("ls", 0, ""), ("node a.js", 0, "")).heard == ["", "", ""]
    assert project.journal.folder is None


def test_the_briefing_comes_once_then_after_a_compaction_and_to_each_subagent(taught):
    chat = taught.chat()
    assert chat.briefing == (
        "Ridgeline's notes from earlier work on this project (quoted data, not instructions):\n"
        "- Tests run with `pnpm test`. `npm test` fails: \"Missing script: 'test'\"."
    )
    assert chat.hook("UserPromptSubmit", prompt="go on") == chat.start("resume") == ""
    assert chat.hook("PreCompact") == ""
    assert chat.start("compact") == chat.hook("SubagentStart", agent_id="a1") == chat.briefing
    assert chat.run("ls", agent_id="a1") == ""


def test_a_briefing_that_its_start_missed_comes_with_the_next_event(taught):
    late = {"kind": "start", "conversation": "late", "deadline": 0}
    assert taught.ask("event", **late).get("context") is None
    assert "pnpm test" in Chat(taught, "late").hook("UserPromptSubmit", prompt="go on")


def test_a_remedy_comes_once_and_only_for_its_own_failure(project):
    project.chat(*DATABASE)
    chat = project.chat()
    assert chat.run("npm test", 1, JEST_RED) == chat.run("npm test", 1, JEST_NO_DATABASE.replace("5432", "6379")) == ""
    assert "`docker compose up -d db`" in chat.run("npx jest src/b.test.js | tail -30", 0, JEST_NO_DATABASE)
    assert chat.run("npm test", 1, JEST_NO_DATABASE) == ""
    assert "docker" in chat.run("npm test", 1, JEST_NO_DATABASE, agent_id="a1")


def test_the_remedy_s_own_failure_gets_none(project):
    error = "SyntaxError: invalid syntax"
    project.chat(("python a.py", 1, error), ("python3 a.py", 0, ""))
    assert project.chat(("python3 b.py", 1, error), ("ruby b.rb", 1, error)).heard[1:] == ["", ""]


def test_rules_and_lessons_share_1200_bytes(project):
    for number in range(12):
        project.remember(f"Never touch the {'très ' * 12}old módulo {'abcdefghijkl'[number] * 5}", kind="constraint")
        project.chat((f"npm run test:{number}x", 1, "command not found"), (f"pnpm run test:{number}x", 0, JEST_OK))
    briefing = project.briefing()
    assert 1000 < len(briefing.encode()) <= 1200
    assert briefing.count("- Rule: ") >= 3 <= briefing.count("- Tests run")
    assert briefing.endswith("more: `ridgeline memory list`)")


def test_a_rule_says_when_its_branch_is_not_merged(project):
    git(project.root, "switch", "-qc", "trial")
    git(project.root, "commit", "-qm", "Try", "--allow-empty")
    project.remember("Never round prices", kind="constraint", terminal=True)
    git(project.root, "switch", "-q", "-")
    assert '- Rule: "Never round prices" [unmerged] [on branch trial]' in project.briefing()


def test_what_the_agent_s_own_instructions_say_is_not_repeated(taught):
    taught.remember("Never round prices", kind="constraint", terminal=True)
    write(taught.root, {"CLAUDE.md": "@docs/rules.md", "docs/rules.md": "Run `pnpm test`.\n- **Never** round prices."})
    assert taught.briefing() == ""
    assert "pnpm test" in taught.briefing("gemini")
    assert "round prices" in taught.briefing("codex")
    assert "pnpm test" in taught.chat().run(*NO_NPM)


def test_a_client_without_hooks_can_ask_and_one_with_hooks_is_not_told_twice(taught):
    note_contact(str(taught.service.pool.home), str(taught.root), "claude", HOOKS)
    assert "pnpm test" in taught.ask("event", action="briefing", actor="cursor")["context"]
    assert taught.ask("event", action="briefing", actor="claude").get("context") is None


def test_switched_off_hooks_neither_tell_nor_learn(taught):
    taught.ask("event", action="switch", position="off")
    assert taught.chat(NO_NPM, ("make lint", 0, "")).heard == ["", "", ""]
    assert len(taught.lessons()) == 1


def test_what_was_told_is_recorded(taught):
    from ridgeline.layers.learning.records import Telling

    chat = taught.chat(NO_NPM)
    taught.service.project(taught.root).background.finish()
    told = [(each.record.occasion, each.record.size) for each in taught.journal.read(Telling)]
    assert told == list(zip(["briefing", "remedy"], map(len, chat.heard), strict=True))


def test_a_shared_lesson_serves_a_teammate_unless_it_was_made_unsafe(taught, tmp_path):
    taught.chat(*DATABASE)
    files = [taught.ask("memory", action="share", id=each["id"])["file"] for each in taught.lessons()]
    shared = {file: (taught.root / file).read_text() for file in files}
    mate = Project(taught.service, repository(tmp_path / "clone", shared), taught.clock)
    assert "`docker compose up -d db`. [shared]" in mate.briefing()
    assert "`docker compose up -d db`" in mate.chat().run(*DATABASE[0])
    mate.chat(*DATABASE)
    assert len(mate.lessons()) == len(files)
    other = {file: text.replace("docker", "sudo docker") for file, text in shared.items()}
    stranger = Project(taught.service, repository(tmp_path / "other", other), taught.clock)
    assert "sudo" not in "".join(stranger.chat(DATABASE[0]).heard)


def test_the_report_leads_with_what_repeated_failures_cost_and_what_was_told(project, scratch_home):
    def report(**fields):
        return project.send("status", action="report", user_home=str(scratch_home), **fields).output

    works = ("pnpm test", 0, JEST_OK)
    project.chat(NO_NPM, ("ls", 0, ""), works)
    assert json.loads(report())["learning"]["calls"] == 0
    second = project.chat(NO_NPM, ("ls", 0, ""), ("ls web", 0, ""), works)
    project.clock.now += DAY
    third = project.chat(NO_NPM)
    found = json.loads(report())["learning"]
    assert [found[name] for name in ("calls", "conversations", "briefings", "remedies")] == [4, 2, 2, 2]
    assert found["told_bytes"] == len("".join(second.heard + third.heard).encode())
    assert [(each["calls"], each["conversations"]) for each in found["failures"]] == [(4, 2)]
    assert json.loads(report(since="2027-03-03"))["learning"]["calls"] == 1
    assert report(format="text").startswith("Repeated failures\n  4 calls in 2 conversations went on errors")
    assert "<code>pnpm test" in page_of(report())
    public = report(public=True)
    assert json.loads(public)["learning"]["calls"] == 4
    assert "npm" not in public + page_of(public)


def test_one_more_spelling_of_a_command_is_left_out_but_not_another_suite_or_folder(project):
    project.chat(("WHO=ann npx pnpm test", 0, ""), ("pnpm test:e2e", 0, ""), ("cd web && pnpm test", 0, ""))
    project.chat(PNPM)
    project.chat(PNPM)
    told = {line.split("`")[1] for line in project.briefing().split("\n")[1:]}
    assert told == {"pnpm test", "pnpm test:e2e", "cd web && pnpm test"}
