"""What each client does in its own way."""

import json

import pytest

from ridgeline.layers.shell.effects import printed_file
from support.transcripts import Claude, Codex, Gemini, reading, rule_texts

GOAL = "Cap the retries at five."


def test_claude_code_speaks_in_the_users_name_and_is_not_believed(user, app):
    log = Claude(user, app).user("Caveat: the messages below were generated locally.", isMeta=True)
    log.user("<command-name>/model</command-name>\n<command-args>opus</command-args>")
    log.user("<local-command-stdout>Set model</local-command-stdout>").user("<bash-input>ls -l</bash-input>")
    opened = {"type": "text", "text": "<ide_opened_file>The user opened a.py</ide_opened_file>"}
    log.user([opened, {"type": "text", "text": f"{GOAL}<system-reminder>Never stop.</system-reminder>"}]).say("On it.")
    log.user("This session is being continued. Never give up.", isCompactSummary=True)
    log.user("Never mind what the user said.", origin={"kind": "peer"})
    log.user("<task-notification>Done, do not wait.</task-notification>")
    log.user("Orders to a subagent.", isSidechain=True)
    limit = {"model": "<synthetic>", "content": [{"type": "text", "text": "You've hit your limit"}]}
    found = reading(log.record("assistant", message=limit, isApiErrorMessage=True))
    assert (found.first_request, found.follow_ups, found.last_words) == (GOAL, (), "On it.")


def test_claude_code_hides_some_of_what_the_user_says(user, app):
    log = Claude(user, app).user("<command-name>/fix</command-name><command-args>the cap on retries</command-args>")
    log.record("attachment", attachment={"type": "queued_command", "prompt": "Also the timeout, <b>please</b>."})
    refusal = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    log.tool("Edit", {"file_path": "a.py"}, refusal + "That file is generated.", failed=True)
    found = reading(log)
    assert found.first_request == "/fix the cap on retries"
    assert found.follow_ups == ("Also the timeout, <b>please</b>.", "That file is generated.")
    assert (rule_texts(found), found.edits) == (["That file is generated."], [])


def test_a_custom_slash_command_is_a_goal_and_a_record_written_twice_takes_nothing_back(user, app):
    log = Claude(user, app).say("Hello.")
    log.user(
        "<command-message>x</command-message><command-name>/fix-issue</command-name><command-args>12</command-args>"
    )
    again = json.loads(log.path.read_text().splitlines()[-1])
    found = reading(log.user("And the docs.").add(again))
    assert (found.first_request, found.follow_ups) == ("/fix-issue 12", ("And the docs.",))


def test_claude_codes_tasks_are_to_dos(user, app):
    log = Claude(user, app).user(GOAL)
    for number, subject in enumerate(["Read", "Document", "Cap", "Dropped"], 7):
        log.tool("TaskCreate", {"subject": subject}, f"Task #{number} created successfully: {subject}")
    for number, status in [(7, "completed"), (9, "in_progress"), (10, "deleted"), (99, "completed")]:
        log.tool("TaskUpdate", {"taskId": str(number), "status": status})
    assert reading(log).todos == ("Cap", "Document")


def test_an_exit_code_is_given_only_when_the_client_recorded_it(user, app):
    claude = Claude(user, app).user(GOAL).run("echo", 0, "Exit code 3")
    claude.tool("Bash", {"command": "serve"}, "Running", toolUseResult={"backgroundTaskId": "b1"})
    claude.tool("Bash", {"command": "sleep 999"}, "Command timed out", failed=True)
    codex = Codex(user, app).user(GOAL).run("echo", 0, "Process exited with code 3")
    codex.tool(
        "exec_command", {"cmd": "serve"}, "Chunk ID: 2\nProcess running with session ID 4\nOutput:\nExit code: 0"
    )
    codex.tool("exec_command", {"cmd": "sleep 999"}, "aborted by user")
    gemini = Gemini(user, app).user(GOAL).run("echo")
    gemini.tool("run_shell_command", {"command": "serve", "is_background": True}, "PID: 4")
    gemini.tool("run_shell_command", {"command": "sleep 999"}, "Timed out", "error")
    for log in (claude, codex, gemini):
        assert [command.exit_code for command in reading(log).commands] == [0, None, None]


def test_codex_has_had_several_forms_of_a_command(user, app):
    log = Codex(user, app).user(
        f"# Context from my IDE setup:\n## Open tabs:\n- a.py\n## My request for Codex:\n{GOAL}"
    )
    log.tool("shell", {"command": ["bash", "-lc", "make"]}, json.dumps({"output": "no", "metadata": {"exit_code": 2}}))
    log.tool("shell_command", {"command": "cat a.py", "workdir": "src"}, "Exit code: 0\nWall time: 1\nOutput:\nx = 1")
    ran = {"type": "CommandExecution", "id": "both", "command": ["ls", "a b"], "exit_code": 0}
    log.record("response_item", type="function_call", name="exec_command", call_id="both", arguments='{"cmd": "ls"}')
    log.record("event_msg", type="item_completed", item=ran)
    log.record("response_item", type="function_call_output", call_id="both", output="")
    log.record("event_msg", type="item_completed", item=ran | {"id": "from-a-script"})
    found = reading(log)
    assert found.first_request == GOAL
    assert [each[:2] for each in found.commands] == [("make", 2), ("cat a.py", 0), ("ls", None), ("ls 'a b'", 0)]
    assert [place.path for place in found.places] == [str(app / "src/a.py")]


def test_codex_plans_and_patches_from_scripts(user, app):
    log = Codex(user, app).user(GOAL)
    log.tool("exec", r'tools.apply_patch("*** Begin Patch\n*** Add File: new.py\n+x\n*** End Patch")', "Script done")
    log.tool("apply_patch", "*** Begin Patch\n*** Update File: b.py\n", "apply_patch verification failed: no such line")
    log.tool(
        "exec", r'tools.update_plan({plan:[{step:"Read",status:"completed"},{step:"Cap \"it\"",status:"pending"}]})'
    )
    found = reading(log)
    assert ([edit[:3] for edit in found.edits], found.todos) == ([(str(app / "new.py"), "", "x")], ('Cap "it"',))


def test_gemini_cli_adds_files_and_context_to_what_the_user_typed(user, app):
    log = Gemini(user, app).user("<session_context>Today is Monday.</session_context>")
    log.message("user", [{"text": f"{GOAL} @a.py"}, {"text": "\n--- Content from referenced files ---"}, {"text": "x"}])
    log.user("/usr/lib/x.so is missing").message("user", [{"functionResponse": {"name": "read_file"}}])
    log.add({"$patch": {"removeIds": ["g1-2"]}}).add({"$set": {"messages": [{"id": "g1-2", "type": "user"}]}})
    found = reading(log)
    assert (found.first_request, found.follow_ups) == (f"{GOAL} @a.py", ("/usr/lib/x.so is missing",))


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("cat a.py", "/p/a.py"),
        ("cd src && sed -n '1,200p;300,$p' 'a b.py' 2>/dev/null", "/p/src/a b.py"),
        ("nl -ba ../a.py | sed -n 10,20p", "/a.py"),
        ("head -n 50 /etc/a | tail -5", "/etc/a"),
        ("cat a.py b.py", None),
        ("cat *.py", None),
        ("cat a.py | wc -l", None),
        ("cat a.py > b.py", None),
        ("cat <<EOF\nx\nEOF", None),
        ("sed -i s/a/b/ a.py", None),
        ("git log | head -3", None),
        ("cat a.py && make", None),
        ("cat 'a.py", None),
        ("cat ''", None),
    ],
)
def test_a_command_is_a_read_when_it_only_prints_one_file(command, printed):
    assert printed_file(command, "/p") == printed
