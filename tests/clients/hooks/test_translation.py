import json
import random

import pytest

from ridgeline.clients.hooks.translation import denial, neutral_event, tool_call
from ridgeline.daemon.hooks.event import HookEvent
from support.fuzzing import ODD_VALUES


def after_shell(client, **fields):
    name, tool = ("AfterTool", "run_shell_command") if client == "gemini" else ("PostToolUse", "Bash")
    seen = {"hook_event_name": name, "cwd": "/", "tool_name": tool, "tool_input": {"command": "pytest"}, **fields}
    return neutral_event(client, seen)


def gemini(body, **more):
    return {"tool_response": {"llmContent": f"<untrusted_context>\n{body}\n</untrusted_context>", **more}}


PASSED = {"stdout": "3 passed", "stderr": "", "interrupted": False}
GEMINI_CUT = "\nIMPORTANT: The file content has been truncated.\nStatus: Showing lines 1-2000 of 2761 total lines."
GROUP = "\nProcess Group PGID: 9"


@pytest.mark.parametrize(
    ("client", "fields", "code"),
    [
        ("claude", {"tool_response": PASSED}, 0),
        ("claude", {"tool_response": {**PASSED, "interrupted": True}}, None),
        ("claude", {"tool_response": {**PASSED, "returnCodeInterpretation": "No matches found"}}, None),
        ("claude", {"tool_response": {**PASSED, "backgroundTaskId": "b1"}}, None),
        ("claude", {"tool_response": PASSED, "tool_input": {"command": "pytest", "run_in_background": True}}, None),
        ("claude", {"tool_response": {"stdout": "Exit code 0"}}, None),
        ("claude", {"hook_event_name": "PostToolUseFailure", "error": "Exit code 2\n1 failed"}, 2),
        ("claude", {"hook_event_name": "PostToolUseFailure", "error": "Exit code 130", "is_interrupt": True}, None),
        ("claude", {"hook_event_name": "PostToolUseFailure", "error": "no shell\nExit code 1"}, None),
        ("codex", {"tool_response": "Process exited with code 0"}, None),
        ("gemini", gemini(f"Output: 3 passed{GROUP}"), 0),
        ("gemini", gemini(f"Output: 1 failed\nExit Code: 1{GROUP}", returnDisplay="1 failed"), 1),
        ("gemini", gemini(f"Output: a\nExit Code: 3{GROUP}", returnDisplay="a\nExit Code: 3"), None),
        ("gemini", gemini(f"Output: a\nSignal: 9{GROUP}"), None),
        ("gemini", gemini("The tests seem to pass."), None),
    ],
)
def test_an_exit_code_is_taken_only_where_the_client_proves_it(client, fields, code):
    assert after_shell(client, **fields)["exit_code"] == code


@pytest.mark.parametrize(
    ("client", "tool", "fields", "cut"),
    [
        ("claude", "Read", {"tool_response": {"file": {"numLines": 2761, "totalLines": 2761}}}, False),
        ("claude", "Read", {"tool_response": {"file": {"numLines": 2337, "totalLines": 4601}}}, True),
        ("claude", "Read", {"error": "File content (328.8KB) exceeds maximum allowed size (256KB)."}, True),
        ("claude", "Read", {"error": "File does not exist."}, False),
        ("claude", "Bash", {"tool_response": PASSED}, False),
        ("claude", "Bash", {"tool_response": {**PASSED, "persistedOutputPath": "/a.txt"}}, True),
        ("codex", "Bash", {"tool_response": "x" * 39_000}, False),
        ("codex", "Bash", {"tool_response": "Warning: truncated output (original token count: 11338)"}, True),
        ("gemini", "read_file", {"tool_response": {"llmContent": "x" * 45_000}}, False),
        ("gemini", "read_file", {"tool_response": {"llmContent": GEMINI_CUT}}, True),
        ("gemini", "run_shell_command", gemini("x" * 33_000), False),
        ("gemini", "run_shell_command", gemini("x" * 45_000), True),
    ],
)
def test_a_result_is_cut_short_only_where_the_client_cuts_it(client, tool, fields, cut):
    assert after_shell(client, tool_name=tool, **fields)["cut_short"] == cut


@pytest.mark.parametrize(("content", "taken"), [("x" * 60_000, True), ("é" * 33_000, False)], ids=["fits", "too long"])
def test_gemini_loses_the_context_of_a_very_long_read(content, taken):
    event = after_shell("gemini", tool_name="read_file", tool_response={"llmContent": content})
    assert event["takes_context"] == taken


def test_a_patch_names_its_files():
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n+*** Add File: no\n*** Add File: c d.py\n"
    assert after_shell("codex", tool_name="apply_patch", tool_input={"command": patch})["paths"] == [
        "a.py",
        "b.py",
        "c d.py",
    ]


@pytest.mark.parametrize(
    ("client", "given", "lines"),
    [
        ("claude", {}, (True, 1, None)),
        ("claude", {"limit": 20}, (False, 1, 20)),
        ("claude", {"offset": 10, "limit": "5"}, (False, 10, 14)),
        ("claude", {"offset": 10}, (False, 10, None)),
        ("gemini", {}, (True, 1, 2000)),
        ("gemini", {"start_line": 3, "end_line": 9}, (False, 3, 9)),
        ("gemini", {"offset": 10, "limit": 5}, (False, 11, 15)),
    ],
)
def test_a_read_names_its_lines(client, given, lines):
    tool = "read_file" if client == "gemini" else "Read"
    event = after_shell(client, tool_name=tool, tool_input={"file_path": "a.py", **given})
    assert (event["whole"], event["first_line"], event["last_line"]) == lines


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        ("<hook_context># Handoff: x\nNever do that</hook_context>\n\nridgeline off", "ridgeline off"),
        ("fix it\n<hook_context>a</hook_context>", "fix it"),
        ("why is <my-button>a</my-button> red", "why is <my-button>a</my-button> red"),
        ("<task-notification>\n<result>We decided</result>\n</task-notification>", ""),
        ("<task-notification>done</task-notification>\nRead the output file.", ""),
    ],
)
def test_a_prompt_is_only_what_the_user_typed(sent, typed):
    event = neutral_event("gemini", {"hook_event_name": "BeforeAgent", "cwd": "/", "prompt": sent})
    assert event["text"] == typed


def test_gemini_compresses_for_certain_only_when_asked_to():
    report = {"hook_event_name": "PreCompress", "cwd": "/"}
    assert neutral_event("gemini", {**report, "trigger": "auto"}) is None
    assert neutral_event("gemini", {**report, "trigger": "manual"})["kind"] == "compact"
    assert neutral_event("claude", {**report, "hook_event_name": "PreCompact", "trigger": "auto"})["kind"] == "compact"


@pytest.mark.parametrize(("removed", "kept"), [(20_012, False), (9000, True)])
def test_the_middle_of_a_long_failure_is_not_taken_for_its_end(removed, kept):
    error = f"Exit code 5\n{'a' * 4988}\n\n... [{removed} characters truncated] ...\n\n{'b' * 5000}"
    event = after_shell("claude", hook_event_name="PostToolUseFailure", error=error)
    assert event["exit_code"] == 5
    assert (event["text"].endswith("bbb"), "cut off the end" in event["text"]) == (kept, not kept)


def test_an_approved_plan_is_found_wherever_the_client_puts_it(tmp_path, monkeypatch):
    claude = after_shell("claude", tool_name="ExitPlanMode", tool_input={}, tool_response={"plan": "Fix a.py"})
    (tmp_path / "plan.md").write_text("Fix a.py")
    monkeypatch.setenv("GEMINI_PLANS_DIR", str(tmp_path))
    call = {"tool_name": "exit_plan_mode", "tool_input": {"plan_filename": "plan.md"}}
    approved = after_shell("gemini", **call, tool_response={"llmContent": "Plan approved. Switching to Default mode."})
    assert claude["plan"] == approved["plan"] == "Fix a.py"
    assert after_shell("gemini", **call, tool_response={"llmContent": "Plan rejected."})["plan"] == ""


def test_other_tools_and_a_stop_that_a_stop_hook_caused_are_ignored():
    assert after_shell("claude", tool_name="WebFetch") is None
    assert neutral_event("claude", {"hook_event_name": "Stop", "cwd": "/", "stop_hook_active": True}) is None
    assert neutral_event("claude", {"hookEventName": "Stop", "sessionId": "s", "cwd": "/"})["conversation"] == "s"


def test_a_denial_is_in_the_clients_form():
    assert denial("gemini", "why") == {"decision": "deny", "reason": "why"}
    assert denial("codex", "why")["hookSpecificOutput"]["permissionDecisionReason"] == "why"


def test_any_json_object_gives_nothing_or_a_request_that_the_channel_takes():
    chance = random.Random(8)
    keys = [
        "file_path",
        "command",
        "todos",
        "plan",
        "content",
        "status",
        "stdout",
        "llmContent",
        "limit",
        "dir_path",
        "new_string",
        "interrupted",
    ]

    def value(depth=0):
        plain = [None, True, 7, "", "a.py", "cat x", "*** Add File: ", "\0", "\ud800", "x" * 5000, "Exit code 1"]
        if depth > 2 or chance.random() < 0.4:
            return chance.choice(plain)
        inner = {key: value(depth + 1) for key in chance.sample(keys, 4)}
        return chance.choice([inner, inner, [inner, value(depth + 1)]])

    taken = 0
    for _ in range(1500):
        seen = {
            key: value() for key in ("tool_input", "tool_response", "prompt", "error", "session_id", "transcript_path")
        }
        seen["hook_event_name"] = chance.choice(["PreToolUse", "PostToolUse", "AfterTool", "BeforeAgent", "Stop"])
        seen["tool_name"] = chance.choice(["Read", "Bash", "apply_patch", "TodoWrite", "run_shell_command", 7])
        if event := neutral_event(chance.choice(["claude", "codex", "gemini"]), {**seen, "cwd": "/"}):
            taken += bool(HookEvent.model_validate(json.loads(json.dumps(event))))
    assert taken > 1000


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_any_value_in_any_field_becomes_a_valid_request_or_none(client, tmp_path):
    chance, requests = random.Random(client), 0
    keys = ["file_path", "command", "content", "todos", "plan", "dir_path", "offset", "plan_filename"]
    for _ in range(600):
        seen = {
            "hook_event_name": chance.choice(["PreToolUse", "PostToolUse", "AfterTool", "BeforeAgent", "Stop"]),
            "tool_name": chance.choice(["Read", "Write", "apply_patch", "Bash", "run_shell_command", "TodoWrite"]),
            "cwd": str(tmp_path),
            "tool_input": {key: chance.choice(ODD_VALUES) for key in chance.sample(keys, 4)},
            "tool_response": {key: chance.choice(ODD_VALUES) for key in ("stdout", "llmContent", "returnDisplay")},
        }
        odd = chance.choice(["tool_input", "tool_response", "error", "prompt", "session_id", "transcript_path"])
        seen[odd] = chance.choice(ODD_VALUES)
        tool_call(seen)
        if event := neutral_event(client, seen):
            requests += bool(HookEvent.model_validate(event))
    assert requests > 500
