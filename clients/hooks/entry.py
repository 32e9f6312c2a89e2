"""`ridgeline-hook CLIENT [--resume] [--enforce]`: reads an agent's event on stdin and asks the daemon about it.

It runs on every prompt and tool call, so it imports only the standard library. It always exits 0, within its deadline,
and prints nothing unless there is something to add: a fault of ours never blocks the agent.
"""

import json
import os
import signal
import sys
import time

DEADLINE_SECONDS = 0.9
_ENFORCING_SECONDS = 4
"""Without a daemon, an enforcing hook must load a parser. The installed timeout is 5 s."""
_HUNG_SECONDS = 1.5
"""A daemon at work says so every second. Its verdict is waited for, since a second one would find the grant used up."""
_SPOKEN_SWITCH = {"ridgeline off": True, "ridgeline on": False}
_MAX_INPUT_BYTES = 20_000_000


def main() -> None:
    """Answers one event, and exits with 0 whatever happens."""
    try:
        signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
        signal.alarm(1)  # stdin may never close
        if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
            print("ridgeline-hook: agents run this; `ridgeline install CLIENT --hooks` sets it up", file=sys.stderr)
        elif reply := _reply(sys.argv[1:], time.monotonic() + DEADLINE_SECONDS):
            sys.stdout.write(json.dumps(reply, separators=(",", ":")))
            sys.stdout.flush()
    finally:
        os._exit(0)


def _reply(arguments: list[str], deadline: float) -> dict | None:
    from ...daemon.server.protocol import NoDaemonError, exchange
    from ...vaults.home import settings_folder, state_folder
    from .translation import added_context, denial, neutral_event, tool_call

    client = arguments[0]
    report = json.loads(sys.stdin.buffer.read(_MAX_INPUT_BYTES).decode("utf-8", "replace").lstrip("\ufeff"))
    event = neutral_event(client, report)
    if event is None:
        return None
    if event["kind"] == "prompt":
        off = _SPOKEN_SWITCH.get(event["text"].strip(" .!\r\n").lower())
        if off is not None:
            return added_context(report, _switch(state_folder(), event["conversation"] or "", off))
    event["deadline"] = deadline
    event["resume"] = "--resume" in arguments
    event["quiet"] = _is_set("RIDGELINE_OFF")
    silence = DEADLINE_SECONDS
    if "--enforce" in arguments and event["kind"] == "before" and event["tool"] != "read":
        event["enforce"] = tool_call(report)
        signal.alarm(_ENFORCING_SECONDS)
        silence, deadline = _HUNG_SECONDS, float("inf")
    elif event["quiet"]:
        return None
    try:
        if _is_set("RIDGELINE_NO_DAEMON"):
            raise NoDaemonError
        header = {"channel": "event", "settings": settings_folder()}  # a daemon that reads other tiers must not answer
        outcome = exchange(state_folder(), header, event, silence=silence, deadline=deadline)
        answer = json.loads(outcome["output"])
    except (NoDaemonError, KeyError, ValueError):
        if "enforce" not in event:
            return None
        answer = {"deny": _denial_without_daemon(state_folder(), event)}
    if reason := answer.get("deny"):
        return denial(client, reason)
    return added_context(report, text) if (text := answer.get("context")) else None


def _switch(home: str, conversation: str, off: bool) -> str:
    """Switches a conversation's hooks. Done here, so that it holds even if the daemon starts only later."""
    from pathlib import Path

    from ...vaults.switches import switch_conversation

    try:
        switch_conversation(Path(home), conversation, off=off)
    except OSError as error:
        return f"Ridgeline's hooks could not be switched ({error}). Tell the user."
    return f"Ridgeline's hooks are now {'off' if off else 'on'} for this conversation."


def _denial_without_daemon(home: str, event: dict) -> str | None:
    from ...guards.tool_calls.decide import denial

    call = event["enforce"]
    return denial(home, event["root"], event["conversation"], event["actor"], call["tool"], call["input"], event["cwd"])


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")
