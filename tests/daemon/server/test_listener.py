"""Both ends of the socket, under seeded garbage."""

import json
import random
import socket
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from ridgeline.daemon.actions.table import CHANNELS
from ridgeline.daemon.server import launch, protocol
from ridgeline.daemon.server.process import Server
from ridgeline.guards.human_lock import is_granted, issue_grant
from ridgeline.guards.tool_calls import denial
from ridgeline.vaults.state import state_home
from ridgeline.vaults.switches import halt_reason
from support.daemons import eventually, hook
from support.fuzzing import ODD_VALUES, mangled
from support.trees import repository


@contextmanager
def listening():
    launch.prepare_folders(state_home())
    address = Path(protocol.socket_path(str(state_home())))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        try:
            yield listener
        finally:
            address.unlink()
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


@contextmanager
def serving(service, listener):
    stopping = threading.Event()
    running = Server(service, lambda: {"code": 0, "error": ""}, stopping)
    threading.Thread(target=running.accept_from, args=(listener,), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        running.finish(20)


@pytest.fixture
def root(service, tmp_path):
    with listening() as listener, serving(service, listener):
        yield repository(tmp_path / "project", {"auth.py": "def rotate_token():\n    pass\n"})


def ask(channel, **payload):
    return protocol.exchange(str(state_home()), {"channel": channel}, payload, silence=30)


def replies_to(data):
    with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as incoming, suppress(ConnectionError):
        line.settimeout(30)
        line.connect(protocol.socket_path(str(state_home())))
        line.sendall(data)
        line.shutdown(socket.SHUT_WR)
        return [frame["reply"] for frame in map(json.loads, incoming) if "reply" in frame]
    return []


def assert_is_no_fault(reply, sent):
    error = reply.get("error", "")
    assert "a fault in Ridgeline" not in error and "\n" not in error, sent


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_mangled_request_gets_one_clean_reply_or_none(root):
    chance, answered = random.Random(8), 0
    header = protocol.encode({"channel": "query", "build": [0, 0, 1]})
    whole = header + protocol.encode({"text": "rotate token", "round": 1, "paths": ["*.py"]})
    for _ in range(400):
        # The root is added afterwards: a mangled one could name any folder of this machine.
        sent = mangled(chance, whole).replace(b'\n{"', b'\n{"root":%s,"' % json.dumps(str(root)).encode(), 1)
        replies = replies_to(sent)
        assert len(replies) <= 1
        for reply in replies:
            assert_is_no_fault(reply, sent)
            answered += "auth.py" in reply.get("output", "")
    assert answered and "auth.py" in ask("query", root=str(root), text="rotate_token")["output"]


@pytest.mark.parametrize("channel", ["query", "read", "fold", "refs", "event"])
def test_any_value_in_any_field_is_taken_or_refused(root, channel):
    chance, action = random.Random(channel), CHANNELS[channel].load(next(iter(CHANNELS[channel].actions)))
    sound = {"text": "token", "targets": ["auth.py"], "path": "auth.py", "name": "rotate_token", "kind": "prompt"}
    sound = {name: value for name, value in sound.items() if name in action.request.model_fields}
    assert not ask("index", root=str(root))["error"] and not ask(channel, root=str(root), **sound)["error"]
    for name in action.request.model_fields.keys() - {"root"}:
        for value in chance.sample(ODD_VALUES, 8):
            assert_is_no_fault(ask(channel, root=str(root), **sound | {name: value}), (name, value))


def test_deep_nesting_is_refused_on_every_channel(root):
    for channel in CHANNELS:
        for depth in (400, 985, 5000):
            (reply,) = replies_to(
                protocol.encode({"channel": channel}) + b'{"a":%s%s}\n' % (b"[" * depth, b"]" * depth)
            )
            assert reply["code"] == 2


def test_a_mangled_reply_is_a_reply_or_no_daemon():
    chance, seen = random.Random(8), set()
    whole = b'{}\n{"progress":[1,2]}\n{"reply":{"output":"text"}}\n'
    replies = [mangled(chance, whole) for _ in range(300)] + [protocol.encode(value) for value in ODD_VALUES]
    replies += [protocol.encode({key: value}) for key in ("reply", "progress") for value in ODD_VALUES]

    def answer():
        for reply in replies:
            with listener.accept()[0] as line, suppress(OSError):
                line.recv(1000)
                line.sendall(reply)

    with listening() as listener:
        threading.Thread(target=answer, daemon=True).start()
        for _ in replies:
            try:
                seen.add(type(protocol.exchange(str(state_home()), {}, {}, silence=30, progress=lambda a, b: a + b)))
            except protocol.NoDaemonError as error:
                seen.add(type(error))
    assert seen == {dict, protocol.NoDaemonError}


def test_an_enforcing_hook_takes_a_slow_verdict_rather_than_judge_again(root, monkeypatch):
    def slowly(*arguments):
        verdict = denial(*arguments)
        time.sleep(1)
        return verdict

    monkeypatch.delenv("RIDGELINE_NO_DAEMON")
    given = {"file_path": str(root / "auth.py"), "content": "def f(:\n"}
    event = {"hook_event_name": "PreToolUse", "cwd": str(root), "tool_name": "Write", "tool_input": given}
    assert '"deny"' in json.dumps(eventually(lambda: hook("claude", event, "--enforce")))
    monkeypatch.setattr("ridgeline.daemon.hooks.answer.denial", slowly)
    issue_grant(state_home(), root, True, "edit")
    assert hook("claude", event, "--enforce") is None
    assert not is_granted(state_home(), root, "edit")


def test_broken_settings_are_a_notice_to_an_action_that_needs_none(root):
    (root / "ridgeline.toml").write_text("[tiers")
    reply = ask("event", action="halt", root=str(root), notices=True)
    assert (reply["code"], halt_reason(state_home())) == (0, "no reason given")
    assert "ridgeline.toml" in reply["notices"][0]


def test_a_request_that_waited_out_a_hang_is_not_carried_out_afterwards(service, tmp_path):
    with listening() as listener:
        with pytest.raises(protocol.SilentDaemonError):
            halting = {"root": str(tmp_path), "action": "halt"}
            protocol.exchange(str(state_home()), {"channel": "event"}, halting, silence=0.05)
        with serving(service, listener):
            assert ask("event", action="switch", root=str(tmp_path))["output"]
    assert halt_reason(state_home()) is None


def test_it_serves_again_after_running_out_of_threads(root, monkeypatch):
    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch, pytest.raises(protocol.NoDaemonError):
        patch.setattr(threading.Thread, "start", refuse)
        ask("event", action="switch", root=str(root))
    assert eventually(lambda: ask("event", action="switch", root=str(root)))["output"]
