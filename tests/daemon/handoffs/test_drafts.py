"""What an automatic handoff makes of untidy conversations, and what a later handoff keeps of an earlier one."""

import pytest

from support.handoffs import RETRY, Work
from support.transcripts import CLIENTS, Claude, Codex
from support.trees import write

GOAL = "Cap the retries at five."
RED = "--- FAIL: TestCap (0.00s)\n    cap_test.go:9: got 6\nFAIL\nFAIL\tshop/net\t0.01s"
GREEN = "ok  \tshop/net\t0.01s"


@pytest.fixture
def work(service, tmp_path):
    return Work.started(service, tmp_path / "app")


@pytest.fixture
def log(work, scratch_home):
    return Claude(scratch_home, work.root).user(GOAL).say("I'll help you fix this bug. Let me look around.")


def drafted(work, log):
    work.file.unlink(missing_ok=True)
    work.ask("write", transcript=str(log.path))
    return work.text


@pytest.mark.parametrize("client", CLIENTS)
def test_before_the_first_edit_it_has_the_place_the_cause_and_the_next_step(work, scratch_home, client):
    log = client(scratch_home, work.root).user("Retries never stop\nDescription\nDo not use it. It must stop.")
    log.say("I'll help you fix this bug.").read("docs/guide.md", "# Guide").read("net/retry.py", RETRY)
    log.say("Perfect! I see the issue. `retry()` loops without calling `cap`, so it never ends. Let me call it there:")
    text = drafted(work, log)
    assert (
        "Goal: Retries never stop\n## Constraints\n- None recorded.\n## Next\n1. Agent: Let me call it there\n" in text
    )
    assert "## Where\n- net/retry.py#retry (read)\n" in text
    assert "## Found out (unverified)\n- `retry()` loops without calling `cap`, so it never ends.\nOmitted" in text


def test_a_place_that_was_only_searched_for_and_spoken_of_is_named(work, log):
    log.run("rg -n LIMIT", 0, "net/retry.py:5:    return min(tries, LIMIT)").say("Let me run the tests.")
    text = drafted(work, log.run("go test ./net", 1, RED))
    assert "## Next\n1. Look into the failing run" in text and "## Where\n- net/retry.py#cap (read)\n" in text


def test_files_that_one_command_printed_and_a_line_that_was_cited_are_places(work, scratch_home):
    log = Codex(scratch_home, work.root).user(GOAL).run("cat docs/guide.md; head net/retry.py", 0, f"# Guide\n{RETRY}")
    assert "- docs/guide.md (read)" in drafted(work, log) and "- net/retry.py (read)" in work.text
    assert "## Where\n- net/retry.py#cap (read)" in drafted(work, log.read("net/retry.py", RETRY).say("Line 5 is off."))


def test_a_scratch_script_that_failed_gives_way_to_the_real_tests(work, log):
    log.run("cat > /tmp/try.js <<'EOF'\nrequire('x')\nEOF").run("node /tmp/try.js", 1, "Error: Cannot find module 'x'")
    assert "$ node /tmp/try.js" in drafted(work, log)
    assert "try.js" not in drafted(work, log.run("npx vitest run | tail", 0, " Tests  4 passed (4)"))


def test_finished_work_says_so_with_its_check_and_without_its_sales_pitch(work, log):
    write(work.root, {"net/retry.py": RETRY.replace("LIMIT)", "LIMIT - 1)")})
    log.tool("Edit", {"file_path": "net/retry.py", "old_string": "LIMIT)", "new_string": "LIMIT - 1)"}, "Updated")
    log.run("python x.py", 1, "SyntaxError: invalid syntax").run("python3 x.py", 0, "fine")
    log.run("go test ./net", 1, RED).run(f"cd {work.root}/net && go test ./... 2>&1 | tail -5", 0, GREEN)
    text = drafted(work, log.say("I've fixed it. This robust solution is ready for production!").user("thanks"))
    assert "## Next\n1. Finished:" in text and "- net/retry.py#cap (edited)" in text
    assert "$ cd net && go test ./...\n> passed (by its summary): ok shop/net" in text
    assert "failing" not in text and "robust" not in text
    assert "1. The user last asked: Why is it off by one, though?" in drafted(
        work, log.user("Why is it off by one, though?")
    )


def test_a_failure_stands_until_its_own_job_passes_even_if_the_agent_says_done(work, log):
    log.run("go test ./net | tail", 0, RED).run("go vet ./...").run("go test ./mail", 0, GREEN).say("All done.")
    text = drafted(work, log)
    assert "Last failing run: failed (by its summary), says the transcript\n$ go test ./net\n" in text
    assert "one failure was never overcome" in text
    assert "Last failing run" in drafted(
        work, log.run("go test ./net | head -2", 0, "=== RUN TestCap\n=== RUN TestAll")
    )
    log.run("git stash").run("go test ./net", 0, GREEN).run("git stash pop")
    assert "Last failing run" in drafted(work, log)
    assert "Last failing run" not in drafted(work, log.run("go test ./net -v", 0, GREEN))


def test_a_failure_that_was_there_before_is_told_but_is_no_work_to_do(work, log):
    log.run("go test ./net", 1, RED).say("That failure is unrelated to my change. The cap is implemented.")
    text = drafted(work, log)
    assert "> failed: FAIL shop/net 0.01s; the agent put that down to" in text and "failing" not in text


def test_a_recorded_failure_gives_way_to_another_spelling_of_its_job(work):
    work.ran("python", "x.py", code=1, output="SyntaxError: invalid syntax")
    work.write()
    assert "$ python x.py" in work.text
    work.ran("python3", "x.py")
    assert "x.py" not in work.ask("resume")["text"]


def test_a_tainted_conversation_keeps_its_places_and_plain_checks_only(work, log):
    log.read("net/retry.py", RETRY).read("hr/pay.md", "x").run("pytest -q", 1, "assert 123456\n1 failed in 1s")
    text = drafted(work, log.run("pytest -k 123456", 1, "1 failed in 1s").say("The bug is that `pay` gives 123456."))
    assert "- net/retry.py (read)" in text and "$ pytest -q\n" in text
    assert "123456" not in text and "hr/" not in text


@pytest.mark.parametrize("prompt", ["Continue where we left off", "Please finish the retries"])
def test_a_conversation_that_only_continues_has_the_goal_and_rules_of_the_one_before(work, log, scratch_home, prompt):
    log.user("No, never sleep in tests.")
    second = Codex(scratch_home, work.root, at="2026-12-02T12:00:00Z").user(prompt)
    second.say("Next I'll add the jitter.")
    work.ask("write", auto=True, user_home=str(scratch_home))
    assert (
        f"Goal: {GOAL}\n## Constraints\n- User: No, never sleep in tests.\n## Next\n1. Agent: Next I'll add"
        in work.text
    )


def test_a_second_handoff_keeps_the_rules_of_the_same_work_or_counts_them_as_dropped(work):
    work.write(goal="Cap the retries", constraints=["Keep the API", "No sleep"], rejected=["A decorator"])
    for _ in range(2):
        work.write(goal="Finish limiting each retry", constraints=["keep the API."], nextActions=["Add jitter"])
        assert "## Constraints\n- keep the API.\n- Earlier: No sleep\n" in work.text
        assert work.text.count("A decorator") == 1
    reply = work.write(goal="Translate the guide", constraints=["None"], nextActions=["Start with French"])
    assert "Omitted 0. Drops 3 of the last handoff's rules and rejected approaches." in work.text
    assert "handoff show" in reply["notes"][0] and "sleep" not in work.text
    assert work.ask("check")["exit"] == 0
