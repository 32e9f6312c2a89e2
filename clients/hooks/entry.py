"""`ridgeline-hook CLIENT [--resume] [--enforce] [--ridges] [--plugin]`: asks the daemon about the event on stdin.

It runs on every prompt and tool call, so it imports only the standard library. It always exits 0, within its deadline,
and prints nothing unless there is something to add: a fault of ours never blocks the agent.
"""

import json
import os
import shlex
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import filterfalse, pairwise

from ...daemon.server.protocol import NoDaemonError, exchange
from ...layers.transcripts.client_text import speaks_of_going_on
from ...vaults.contacts import HOOKS, last_contacts, note_contact
from ...vaults.home import SHARED_MEMORIES, build, is_set, settings_folder, state_folder
from .translation import (
    added_context,
    amended_task,
    denial,
    is_from_another_agent,
    neutral_event,
    tool_call,
    with_callers_worktree,
)

DEADLINE_SECONDS = 0.9
_LONGEST_SECONDS = 4
"""For a verdict, the handoff and the briefing, which must come even without a daemon. The installed timeout is 5 s."""
_RIDGE_SECONDS = 3
"""A ridge that is late cannot come afterwards, since by then the whole file has been read."""
_PRINTING_SECONDS = 0.2
_HUNG_SECONDS = 1.5
"""A daemon at work says so every second. Its verdict is waited for, since a second one would find the grant used up."""
_SPOKEN_SWITCH = {"ridgeline off": True, "ridgeline on": False}
_HANDOFF_MISSED = (
    "Ridgeline ran out of time looking for this branch's handoff. If the user expects one, run "
    "`ridgeline handoff resume`."
)
_MAX_INPUT_BYTES = 20_000_000
_MAX_TRIES = 3
_FRESH, _COMPACTED = "s", "c"
_FIRST_STEP = (
    "Ridgeline has not indexed this project yet. Run `ridgeline install` here: it asks before it reads any past "
    "conversation. `ridgeline index` only indexes."
)


def main() -> None:
    """Answers one event, and exits with 0 whatever happens."""
    try:
        _when_time_is_up(None)
        signal.alarm(1)  # stdin may never close
        if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
            print("ridgeline-hook: agents run this; `ridgeline install CLIENT --hooks` sets it up", file=sys.stderr)
        else:
            _answer(sys.argv[1], sys.argv[2:], time.monotonic())
    finally:
        os._exit(0)


def _answer(client: str, flags: list[str], started: float) -> None:
    """Deals with what needs no daemon, and asks it about the rest."""
    report = json.loads(sys.stdin.buffer.read(_MAX_INPUT_BYTES).decode("utf-8", "replace").lstrip("\ufeff"))
    if "--plugin" in flags and _is_installed_too(client, report):
        return
    if client == "claude" and (redirected := with_callers_worktree(report)):
        _print(redirected)
        return
    event = neutral_event(client, report)
    if event is None:
        return
    if "--enforce" in flags and event["kind"] == "before" and event["tool"] != "read":
        event["enforce"] = tool_call(report)
    if is_from_another_agent(client, report):  # it reports too little, and passes little on: only guards apply
        signal.alarm(_LONGEST_SECONDS)
        if "enforce" in event and (reason := _denial_without_daemon(event | {"actor": "agent"})):
            _print(denial(client, reason))
        return
    event |= {"quiet": is_set("RIDGELINE_OFF"), "ridges": "--ridges" in flags, "process": os.getpid()}
    is_start = event["kind"] == "start"
    notice = _first_step(event["root"]) if "--plugin" in flags and is_start and not event["quiet"] else {}
    note_contact(state_folder(), event["root"], client, HOOKS)
    if switched := _switch_if_asked(event):
        _print(added_context(report, switched))
    elif not event["quiet"] or "enforce" in event or client == "codex":  # Codex may give another terminal's environment
        _consult(report, event, _due_handoff(event) if "--resume" in flags else None, notice, started)
    elif is_start and _has_journals():
        _keep_from_learning(event)


def _consult(report: dict, event: dict, due: "DueHandoff | None", notice: dict, started: float) -> None:
    """Asks for the handoff if that may be wanted, then about the event, and prints one reply."""
    opening, deadline = {}, started + (_RIDGE_SECONDS if _may_get_a_ridge(event) else DEADLINE_SECONDS)
    if due or (event["kind"] == "prompt" and _has_journals() and speaks_of_going_on(event["text"])):
        _when_time_is_up(added_context(report, _HANDOFF_MISSED) if due and due.is_last_try else None)
        signal.alarm(_LONGEST_SECONDS)
        wanted = {"resume": True, "compacted": due.compacted} if due else {"only_handoff": True}
        opening = _ask_for_handoff(event | wanted)
        _when_time_is_up(None)
        deadline = min(time.monotonic() + DEADLINE_SECONDS, started + _LONGEST_SECONDS - _PRINTING_SECONDS)
    answer = _ask_about_event({**event, "deadline": deadline}, started)
    if reason := answer.get("deny"):
        _print(denial(event["actor"], reason))
    elif pointers := answer.get("for_task"):
        _print(amended_task(event["actor"], report, pointers))
    elif texts := [each["context"] for each in (opening, answer) if each.get("context")]:
        _print(added_context(report, "\n".join(texts)) | notice)
    elif notice:
        _print(notice)
    if due and not opening.get("ask_again"):
        due.settle()


def _when_time_is_up(reply: dict | None) -> None:
    """Has the alarm end the process, with this reply if there is one."""

    def give_up(*_: object) -> None:
        if reply:
            _print(reply)
        os._exit(0)

    signal.signal(signal.SIGALRM, give_up)


def _print(reply: dict) -> None:
    sys.stdout.write(json.dumps(reply, separators=(",", ":")))
    sys.stdout.flush()


def _has_journals() -> bool:
    return os.path.isdir(os.path.join(state_folder(), "journals"))


class DueHandoff:
    """Remembers that a conversation has not had its handoff, so that a later event can bring what its start missed.

    It is a small file in the state folder, with a letter for each try. Where that cannot be written, there is one try.
    """

    def __init__(self, home: str, conversation: str) -> None:
        self._folder = os.path.join(home, "handoffs-due")
        self._file = os.path.join(self._folder, conversation.encode("utf-8", "replace").hex()[-200:] or "unnamed")
        self.compacted = False
        """Whether the start that was missed followed a compaction."""
        self.is_last_try = False

    def begin(self, *, compacted: bool) -> None:
        """Counts the first try, at a conversation's start."""
        self.compacted = compacted
        with suppress(OSError):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with open(self._file, "w", encoding="ascii", opener=partial(os.open, mode=0o600)) as file:
                file.write(_COMPACTED if compacted else _FRESH)

    def try_again(self) -> bool:
        """Says whether the handoff is still due, and if so counts another try."""
        with suppress(OSError, ValueError), open(self._file, "r+", encoding="ascii") as file:
            tries = file.read()
            self.compacted = tries.startswith(_COMPACTED)
            if len(tries) < _MAX_TRIES:
                file.write(_FRESH)
                self.is_last_try = len(tries) + 1 == _MAX_TRIES
                return True
            self.settle()
        return False

    def settle(self) -> None:
        """Notes that nothing is due any more."""
        with suppress(OSError):
            os.unlink(self._file)


def _due_handoff(event: dict) -> DueHandoff | None:
    """The note that this conversation is to have its handoff, if this event should bring it."""
    if "subagent" in event or not _has_journals():
        return None
    due = DueHandoff(state_folder(), event["conversation"] or "")
    if event["kind"] == "start":
        due.begin(compacted=event["compacted"])
        return due
    return due if event["kind"] in ("prompt", "after") and due.try_again() else None


def _ask_for_handoff(event: dict) -> dict:
    """The daemon's answer. After a reboot there is no daemon, so this process then does the work itself."""
    answer = _ask_daemon(event, _HUNG_SECONDS, float("inf"))
    return _answer_without_daemon(event) if answer is None else answer


def _answer_without_daemon(event: dict) -> dict:
    from ...daemon.service import Service

    outcome = Service().call("event", event)
    return {"ask_again": True} if outcome.error else json.loads(outcome.output)


def _may_get_a_ridge(event: dict) -> bool:
    return event["ridges"] and event["kind"] == "before" and (event["tool"] == "shell" or event.get("whole", False))


def _may_have_a_briefing(event: dict) -> bool:
    return _has_journals() or os.path.isdir(os.path.join(event["root"], SHARED_MEMORIES))


def _ask_about_event(event: dict, started: float) -> dict:
    if "enforce" not in event and not _may_get_a_ridge(event):
        answer = _ask_daemon(event, DEADLINE_SECONDS, event["deadline"])
        is_absent = answer is None and time.monotonic() < event["deadline"] - DEADLINE_SECONDS / 2  # and not just slow
        if is_absent and event["kind"] in ("start", "subagent") and _may_have_a_briefing(event):
            signal.setitimer(signal.ITIMER_REAL, started + _LONGEST_SECONDS - time.monotonic())
            return _answer_without_daemon({**event, "only_briefing": True, "deadline": started + _LONGEST_SECONDS})
        return answer or {}
    signal.alarm(_LONGEST_SECONDS)
    if "enforce" not in event:
        return _ask_daemon(event, _HUNG_SECONDS, event["deadline"]) or {}
    answer = _ask_daemon(event, _HUNG_SECONDS, float("inf"))
    return {"deny": _denial_without_daemon(event)} if answer is None else answer


def _ask_daemon(event: dict, silence: float, deadline: float) -> dict | None:
    """The daemon's answer, or None if it gave none."""
    if is_set("RIDGELINE_NO_DAEMON"):
        return None
    # A daemon that is older, or that reads other tiers, must not answer.
    header = {"channel": "event", "build": build(), "settings": settings_folder()}
    try:
        return json.loads(exchange(state_folder(), header, event, silence=silence, deadline=deadline)["output"])
    except (NoDaemonError, KeyError, ValueError):
        return None


def _switch_if_asked(event: dict) -> str:
    """Carries out a prompt that is `ridgeline off` or `on`. Done here, so that it holds before any daemon starts."""
    is_typed = event["kind"] == "prompt" and "subagent" not in event
    if not is_typed or (off := _SPOKEN_SWITCH.get(event["text"].strip(" .!\r\n").lower())) is None:
        return ""
    from ...vaults.state import state_home
    from ...vaults.switches import switch_conversation

    try:
        switch_conversation(state_home(), event["conversation"] or "", off=off)
    except OSError as error:
        return f"Ridgeline's hooks could not be switched ({error}). Tell the user."
    return f"Ridgeline's hooks are now {'off' if off else 'on'} for this conversation."


def _keep_from_learning(event: dict) -> None:
    from ...vaults.state import state_home
    from ...vaults.switches import switch_learning_off

    switch_learning_off(state_home(), event["conversation"] or "")


def _denial_without_daemon(event: dict) -> str | None:
    from ...guards.tool_calls import denial

    home, call = state_folder(), event["enforce"]
    return denial(home, event["root"], event["conversation"], event["actor"], call["tool"], call["input"], event["cwd"])


def _is_installed_too(client: str, report: dict) -> bool:
    """Whether `install` has set up a hook for this event beside the plugin's. That one has options, so it answers."""
    for path in _settings_files(client, str(report.get("cwd") or os.getcwd())):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError), open(path, "rb") as file:
            groups = json.load(file)["hooks"][report["hook_event_name"]]
            if any(_is_ours(hook.get("command", ""), client) for group in groups for hook in group["hooks"]):
                return True
    return False


def _first_step(root: str) -> dict:
    """The reply that tells the user, once for each repository, why the hooks are quiet. Empty if they need not be."""
    if not os.path.exists(f"{root}/.git") or last_contacts(state_folder(), [root], HOOKS):
        return {}
    from pathlib import Path

    from ...vaults.roots import holds_home, same_place_in_worktrees
    from ...vaults.state import index_folder, state_home

    places = Path(root), *same_place_in_worktrees(Path(root)), *filterfalse(holds_home, Path(root).parents)
    return {} if any(index_folder(state_home(), each).exists() for each in places) else {"systemMessage": _FIRST_STEP}


def _is_ours(command: str, client: str) -> bool:
    """Whether a command runs our hook, from a place where it still is."""
    words = shlex.split(command) if "ridgeline-hook" in command else []
    programs = [word for word, following in pairwise(words) if word.endswith("ridgeline-hook") and following == client]
    return any(not os.path.isabs(program) or os.path.exists(program) for program in programs)


def _settings_files(client: str, cwd: str) -> list[str]:
    """Where the agent looks for hooks. In a worktree, both agents read some from the main checkout."""
    moved = os.environ.get("CLAUDE_CONFIG_DIR" if client == "claude" else "CODEX_HOME")
    users = os.path.expanduser(moved or f"~/.{client}")
    top = start = (os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude" else None) or cwd
    folders = [start]
    while not os.path.exists(f"{top}/.git") and os.path.dirname(top) != top:
        folders.append(top := os.path.dirname(top))
    if os.path.isfile(f"{top}/.git"):
        from pathlib import Path

        from ...vaults.roots import common_git_folder

        if (shared := common_git_folder(Path(top))) and shared.name == ".git":
            top = str(shared.parent)
    if client != "claude":
        return [f"{users}/hooks.json", *(f"{folder}/.codex/hooks.json" for folder in (*folders, top))]
    private = [f"{folder}/.claude/settings.local.json" for folder in (start, top)]
    return [f"{users}/settings.json", f"{start}/.claude/settings.json", *private]
