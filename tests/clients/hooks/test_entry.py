"""The hook program as a real process."""

import json
import signal
import subprocess
import sys
from functools import partial

import pytest

from ridgeline.clients.hooks import entry
from ridgeline.daemon.server import launch
from ridgeline.layers.handoff.resume import note_launch
from ridgeline.vaults.switches import learning_is_off
from support.daemons import HOOK, eventually, hook
from support.trees import repository, write

FILES = {
    "auth.py": "def rotate_token(session):\n    return session.renew()\n",
    "cart.py": "def add_item():\n    pass\n",
}
unhurried = partial(hook, unhurried=True)


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {**FILES, "sub/readme.md": "Words.\n"})


def prompt(root, name="UserPromptSubmit", session="one"):
    return {"hook_event_name": name, "session_id": session, "cwd": str(root / "sub"), "prompt": "fix rotate_token"}


def test_each_client_gets_pointers_in_its_own_form_until_the_daemon_hangs(daemon, root):
    daemon.ask("query", root, text="warm")
    sessions = map(str, range(1000))
    for client, name in (("claude", "UserPromptSubmit"), ("codex", "UserPromptSubmit"), ("gemini", "BeforeAgent")):
        # On a loaded machine a hook may pass its deadline, and then rightly says nothing.
        reply = eventually(lambda client=client, name=name: hook(client, prompt(root, name, next(sessions))))
        assert reply.keys() == {"hookSpecificOutput"} and reply["hookSpecificOutput"]["hookEventName"] == name
        assert "auth.py:1-2 rotate_token" in reply["hookSpecificOutput"]["additionalContext"]
    assert hook("claude", prompt(root), env={"RIDGELINE_OFF": "1"}) is None
    process = daemon.process()
    process.send_signal(signal.SIGSTOP)
    try:
        assert hook("claude", prompt(root)) is None
    finally:
        process.send_signal(signal.SIGCONT)


def test_with_the_daemon_down_it_adds_nothing_and_starts_nothing(daemon, root):
    assert hook("claude", prompt(root)) is None
    assert not launch.describe(daemon.home) and not daemon.home.exists()


def test_a_conversation_switched_off_before_the_daemon_starts_stays_off(daemon, root):
    assert "now off" in str(unhurried("claude", {**prompt(root), "prompt": "Ridgeline off."}))
    daemon.ask("query", root, text="warm")
    event = {"kind": "prompt", "text": "rotate_token", "conversation": "one", "patience": 30}
    assert not daemon.ask("event", root, **event).get("context")
    assert "now on" in str(unhurried("claude", {**prompt(root), "prompt": "ridgeline on"}))
    assert daemon.ask("event", root, **event)["context"]


def test_a_daemon_that_reads_other_tiers_gives_a_hook_nothing(daemon, root, monkeypatch, tmp_path):
    monkeypatch.delenv("RIDGELINE_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    daemon.home = tmp_path / "data" / "ridgeline"
    daemon.ask("query", root, text="warm")
    sessions = map(str, range(1000))
    eventually(lambda: hook("claude", prompt(root, session=next(sessions))))
    write(tmp_path / "config", {"ridgeline/ridgeline.toml": "[tiers]\nprivate_sensitive = ['auth.py']\n"})
    assert hook("claude", prompt(root), env={"XDG_CONFIG_HOME": str(tmp_path / "config")}) is None


@pytest.mark.parametrize(
    "stdin",
    [
        b"",
        b"{",
        b"\xff\xfe",
        b"[]",
        b"null",
        b"[" * 100_000,
        b'{"hook_event_name":"PreToolUse","tool_input":7,"cwd":3}',
    ],
    ids=range(7),
)
def test_bad_input_is_passed_over(daemon, stdin):
    assert hook("claude", stdin, "--enforce", "--what") is None


def test_it_ends_by_itself_without_arguments_or_an_end_of_input(daemon):
    for words in ([], ["--help"]):
        done = subprocess.run([HOOK, *words], input=b"{}", capture_output=True)
        assert (done.returncode, done.stdout) == (0, b"") and b"ridgeline install" in done.stderr
    with subprocess.Popen([HOOK, "claude"], stdin=subprocess.PIPE) as waiting:
        assert waiting.wait(20) == 0


def test_it_imports_only_the_standard_library(daemon, root):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", "from ridgeline.clients.hooks.entry import main; main()", "claude"],
        input=json.dumps(prompt(root)),
        capture_output=True,
        text=True,
    )
    imported = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]
    ours = imported[imported.index("site") + 1 :]
    assert "ridgeline.daemon.server.protocol" in ours
    assert {name.partition(".")[0] for name in ours} - sys.stdlib_module_names == {"ridgeline"}
    assert not {"pathlib", "typing", "hashlib"}.intersection(ours)  # each costs milliseconds


@pytest.mark.parametrize(
    ("client", "name", "tool"), [("claude", "PreToolUse", "Write"), ("gemini", "BeforeTool", "write_file")]
)
def test_an_enforcing_hook_denies_without_the_daemon(root, client, name, tool):
    def event(content):
        given = {"file_path": str(root / "auth.py"), "content": content}
        return {"hook_event_name": name, "cwd": str(root), "tool_name": tool, "tool_input": given}

    denied = json.dumps(eventually(lambda: hook(client, event("def f(:\n"), "--enforce")))
    assert '"deny"' in denied and "auth.py" in denied
    assert hook(client, event("def f(:\n")) is None
    assert hook(client, event("x = 1\n"), "--enforce") is None


@pytest.fixture
def start(daemon, service, root):
    """A conversation's first event, in a project that has a handoff and no daemon."""
    fields = {"constraints": ["Keep the API"], "nextActions": ["Cap the retries"]}
    assert not service.call("handoff", {"root": str(root), "fields": fields}).error
    service.close()
    return {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(root), "source": "startup"}


def test_the_handoff_comes_once_without_a_daemon_and_starts_none(daemon, root, start):
    assert unhurried("codex", start, "--resume", env={"RIDGELINE_OFF": "1"}) is None
    replies = [unhurried("claude", event, "--resume") for event in (start, prompt(root), prompt(root), prompt(root))]
    assert [str(reply).count("Cap the retries") for reply in replies] == [1, 0, 0, 0]
    assert not launch.describe(daemon.home)


def test_a_waiting_handoff_is_announced_and_comes_when_asked_for_without_a_daemon(daemon, root, start):
    told = unhurried("claude", start)["hookSpecificOutput"]["additionalContext"]
    assert told.startswith("A handoff is waiting") and "\n" not in told
    asking = {**prompt(root), "prompt": "Let's pick up where we left off"}
    assert "Cap the retries" in str(unhurried("claude", asking))
    assert unhurried("claude", asking) is None


def test_a_handoff_that_the_start_did_not_bring_comes_with_the_next_event(daemon, root, start):
    daemon.ask("query", root, text="warm")
    note_launch(daemon.home, root, "claude")
    assert unhurried("claude", start, "--resume") is None
    assert "Cap the" not in str(unhurried("claude", {**prompt(root), "agent_id": "a1"}, "--resume"))
    assert "Cap the retries" in str(unhurried("claude", prompt(root), "--resume"))
    assert "Cap the" not in str(unhurried("claude", prompt(root), "--resume"))


def test_a_hook_is_not_answered_by_an_older_daemon(daemon, root, monkeypatch):
    daemon.ask("query", root, text="warm")
    event = {"root": str(root), "kind": "prompt", "text": "fix rotate_token", "conversation": "one"}
    assert "rotate_token" in entry._ask_daemon(event, 10, float("inf"))["context"]
    monkeypatch.setattr(entry, "build", lambda: [99, 0, 0, 0])
    assert entry._ask_daemon(event | {"conversation": "two"}, 10, float("inf")) is None


def test_the_briefing_comes_without_a_daemon_and_not_again_from_one(daemon, root, service):
    service.call("memory", {"root": str(root), "text": "Never round prices", "kind": "constraint"})
    sessions = map(str, range(100))

    def briefed_session():
        start = prompt(root, "SessionStart", next(sessions))
        return "Never round prices" in str(hook("claude", start)) and start["session_id"]

    session = eventually(briefed_session)
    assert not launch.describe(daemon.home)
    assert "round prices" not in str(daemon.ask("event", root, kind="prompt", text="go on", conversation=session))


def test_nothing_is_learnt_later_from_a_conversation_under_ridgeline_off(daemon, root, service):
    service.call("memory", {"root": str(root), "text": "Never round prices", "kind": "constraint"})
    assert unhurried("claude", prompt(root, "SessionStart"), env={"RIDGELINE_OFF": "1"}) is None
    assert learning_is_off(daemon.home, "one")
