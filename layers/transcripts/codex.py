"""Codex's transcripts. Most things are recorded twice: as the model saw them, and as the screen showed them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .client_text import added_text, typed_text
from .events import (
    AgentMessage,
    Command,
    CountedElsewhere,
    Delegated,
    Event,
    FileEdit,
    Rewind,
    Shown,
    Transcript,
    Usage,
    UserMessage,
    command_events,
    open_todos,
    plan_todos,
    resolve_path,
)
from .json_lines import (
    Record,
    all_text,
    as_count,
    as_object,
    as_objects,
    as_text,
    as_time,
    latest_records_with,
    text_parts,
)

_SHELLS = ("exec_command", "shell", "shell_command", "container.exec", "")
_INSTRUCTIONS = "# AGENTS.md instructions"
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_PATCHED = re.compile(r"\*\*\* ((?:Add|Update|Delete) File|Move to): (.{1,1000}?)\r?\n")
_ESCAPE = re.compile(r"""\\([nt"'\\])""")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,3})$", re.MULTILINE)
_HEADERS = ("Exit code:", "Chunk ID:", "Wall time:", "Command:")
_PATCH_FAILED = ("apply_patch verification failed", "patch rejected", "aborted", "Script failed")
_SCRIPTED_STEP = re.compile(r"""step"?:\s*("(?:[^"\\]|\\.){0,1000}"),\s*"?status"?:\s*"(\w+)""")

_Counts = tuple[int, ...]


def codex_events(records: Iterable[Record], transcript: Transcript) -> Iterator[Event]:
    """The events of a Codex transcript."""
    reader, meter = _Reader(transcript), _UsageMeter(transcript.family or str(transcript.path))
    for record in records:
        payload, at = as_object(record.get("payload")), as_time(record.get("timestamp"))
        match record.get("type"), payload.get("type"):
            case "session_meta" | "turn_context", _:
                reader.cwd = as_text(payload.get("cwd")) or reader.cwd
            case "token_usage_record", _:
                yield from meter.response(payload, at)
            case "event_msg", "token_count":
                yield from meter.running_total(as_object(payload.get("info")), at)
            case "event_msg", _:
                yield from reader.screen_event(payload, at)
            case "response_item", _:
                yield from reader.model_item(payload, at)


def codex_command(transcript: Path, call: str) -> Command | None:
    """The command that Codex ran for this tool call, with its exit code and folder. None until it has ended."""
    for record in latest_records_with(transcript, call):
        payload = as_object(record.get("payload"))
        item = as_object(payload.get("item"))
        if record.get("type") != "event_msg":
            continue
        if payload.get("type") == "item_completed" and item.get("id") == call and "exit_code" in item:
            return _finished_command(item)
        if payload.get("type") == "exec_command_end" and payload.get("call_id") == call:
            return _finished_command(payload)
    return None


def codex_plan(transcript: Path) -> str:
    """The plan that Codex proposed in its last message, if any. It takes that out of what it gives a hook."""
    for record in latest_records_with(transcript, '"assistant"'):
        payload = as_object(record.get("payload"))
        if record.get("type") == "response_item" and payload.get("role") == "assistant":
            return _proposed_plan("\n".join(text_parts(payload.get("content"))))
    return ""


def patch_edits(text: str, cwd: str) -> Iterator[FileEdit]:
    """The edits in a patch, one for each hunk. In a script, the patch is a string with escapes."""
    if "*** Begin Patch\\n" in text:
        text = _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text)
    _, *parts = _PATCHED.split(text)
    for action, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        hunks = f"\n{body}".partition("\n*** End Patch")[0].split("\n@@")
        for hunk in [hunk for hunk in hunks if hunk.strip()] or [""]:
            lines = hunk.split("\n")[1:]
            old, new = ("\n".join(line[1:] for line in lines if line[:1] in (" ", sign)) for sign in "-+")
            yield FileEdit(resolve_path(cwd, path), old, new, whole=action == "Add File")


class _UsageMeter:
    """Usage by response where the client records it, else by the change in its running total."""

    def __init__(self, family: str) -> None:
        self.family = family
        self.total: _Counts | None = None
        self.latest: Usage | None = None
        self.responses = 0

    def response(self, payload: Record, at: float) -> Iterator[Event]:
        """The usage that the client recorded for one response."""
        if not (counts := _counts(payload.get("usage"))):
            return
        self.responses += 1
        usage = _usage(as_text(payload.get("response_id")) or f"{self.family}:{self.responses}:{counts}", at, counts)
        if self.responses == 1 and self.latest and self.latest[2:] == usage[2:]:
            yield CountedElsewhere(self.latest.key)
        yield usage

    def running_total(self, info: Record, at: float) -> Iterator[Event]:
        """The usage since the last total, unless responses are recorded one by one."""
        before, last, total = self.total, _counts(info.get("last_token_usage")), _counts(info.get("total_token_usage"))
        if total is None and last:
            total = tuple(map(sum, zip(before or (0, 0, 0), last, strict=True)))
        if total is None or total == before:
            return
        self.total = total
        change = before and tuple(now - then for now, then in zip(total, before, strict=True))
        key = f"{self.family}:{total}"  # a fork repeats these totals, under times of its own
        if self.responses:
            yield CountedElsewhere(key)
        else:
            counts = change if change and min(change) >= 0 else (last or total)
            self.latest = _usage(key, at, counts)
            yield self.latest


def _counts(value: Any) -> _Counts | None:
    usage = as_object(value)
    counts = tuple(as_count(usage.get(name)) for name in ("input_tokens", "cached_input_tokens", "output_tokens"))
    return counts if any(counts) else None


def _usage(key: str, at: float, counts: _Counts) -> Usage:
    read, cached, written = counts
    return Usage(key, at, max(read - cached, 0), min(cached, read), written)


class _Reader:
    """Turns records into events, and remembers the commands and patches that await their results."""

    def __init__(self, transcript: Transcript) -> None:
        self.cwd = transcript.cwd
        self.prompts = 0
        self.stopped = False
        self.commands: dict[str, tuple[str, str]] = {}
        self.patches: dict[str, list[FileEdit]] = {}
        self.spawning: set[str] = set()
        self.other_calls: dict[str, tuple[str, str]] = {}

    def model_item(self, payload: Record, at: float) -> Iterator[Event]:
        """The events of something that the model saw or said."""
        key = as_text(payload.get("call_id"))
        match payload.get("type"), payload.get("role"):
            case "message", "user":
                parts = [part for part in text_parts(payload.get("content")) if not part.startswith(_INSTRUCTIONS)]
                context = (part.rpartition(_AFTER_EDITOR_CONTEXT)[0] for part in parts)
                yield Shown("", "\n".join([added_text(parts), *context]), self.cwd)
                if text := typed_text(part.rpartition(_AFTER_EDITOR_CONTEXT)[2] for part in parts):
                    yield UserMessage(str(self.prompts), text, self.stopped, at)
                    self.prompts, self.stopped = self.prompts + 1, False
            case "message", "assistant":
                for text in text_parts(payload.get("content")):
                    yield AgentMessage(text, at=at)
                    if plan := _proposed_plan(text):
                        yield plan_todos(plan)
            case "reasoning", _:
                if text := "\n".join(text_parts(payload.get("summary")) or text_parts(payload.get("content"))):
                    yield AgentMessage(text, thinking=True, at=at)
            case "function_call" | "custom_tool_call" | "local_shell_call", _:
                yield from self._call(key, payload)
            case "function_call_output" | "custom_tool_call_output", _:
                yield from self._result(key, at, payload.get("output"))
            case kind, _:
                yield Shown("", all_text(payload), self.cwd, is_document=kind == "message")

    def screen_event(self, payload: Record, at: float) -> Iterator[Event]:
        """The events of something that the screen showed."""
        item = as_object(payload.get("item"))
        match payload.get("type"), as_text(item.get("type")).lower():
            case "turn_aborted", _:
                self.stopped = payload.get("reason", "interrupted") == "interrupted"
            case "thread_rolled_back", _:
                self.prompts = max(self.prompts - as_count(payload.get("num_turns")), 0)
                yield Rewind(str(self.prompts))
            case "exec_command_end", _:
                yield from self._command_ended(as_text(payload.get("call_id")), at, payload)
            case "item_completed", "commandexecution":
                yield from self._command_ended(as_text(item.get("id")), at, item)
            case "item_completed", "subagentactivity":
                self.spawning.discard(as_text(item.get("id")))
                yield Delegated(as_text(item.get("agent_thread_id")))

    def _command_ended(self, key: str, at: float, run: Record) -> Iterator[Event]:
        """The only record of a command that the model started from a script, or that ended after its call did."""
        if key not in self.commands:
            command = _finished_command(run)
            command = command._replace(at=at, folder=resolve_path(self.cwd, command.folder))
            yield from command_events(command, key, command.output)

    def _call(self, key: str, payload: Record) -> Iterator[Event]:
        tool, script = as_text(payload.get("name")), as_text(payload.get("input"))
        arguments = as_object(payload.get("arguments") or payload.get("action"))
        command = _command_line(arguments.get("cmd") or arguments.get("command")) if tool in _SHELLS else ""
        cwd = resolve_path(self.cwd, as_text(arguments.get("workdir")))
        if tool == "update_plan":
            yield open_todos(as_objects(arguments.get("plan")), "step")
        elif "update_plan(" in script and (steps := _SCRIPTED_STEP.findall(script)):
            yield open_todos((as_object(f'{{"step": {step}, "status": "{status}"}}') for step, status in steps), "step")
        if edits := list(patch_edits(script or command or as_text(arguments.get("input")), cwd)):
            self.patches[key] = edits
        elif command:
            self.commands[key] = command, cwd
        elif tool == "spawn_agent":
            self.spawning.add(key)
        elif tool != "update_plan":
            self.other_calls[key] = script or all_text(arguments), cwd

    def _result(self, key: str, at: float, output: Any) -> Iterator[Event]:
        code, text = _outcome("\n".join(text_parts(output)))
        patched = self.patches.pop(key, [])
        if key in self.commands:
            command, cwd = self.commands.pop(key)
            yield from command_events(Command(command, code, text, at, cwd), key, text)
            return
        asked, cwd = self.other_calls.pop(key, ("\n".join(edit.path for edit in patched), self.cwd))
        yield Shown(asked, text or all_text(output), cwd)
        if key in self.spawning:
            yield Delegated(as_text(as_object(text).get("agent_id")))
        if not code and not text.startswith(_PATCH_FAILED):
            yield from (edit._replace(at=at) for edit in patched)


def _finished_command(run: Record) -> Command:
    """The command in Codex's own record of a run that has ended."""
    code, output = run.get("exit_code"), as_text(run.get("aggregated_output"))
    folder = as_text(run.get("cwd"))
    if folder.startswith("file://"):
        folder = unquote(folder.removeprefix("file://"))
    return Command(_command_line(run.get("command")), code if type(code) is int else None, output, folder=folder)


def _proposed_plan(message: str) -> str:
    """The plan that Codex's plan mode marks in a message of the agent's; empty if there is none."""
    plan, closing, _ = message.partition("<proposed_plan>")[2].partition("</proposed_plan>")
    return plan.strip() if closing else ""


def _command_line(command: Any) -> str:
    if not isinstance(command, list):
        return as_text(command)
    words = [as_text(word) for word in command]
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else shlex.join(words)


def _outcome(output: str) -> tuple[int | None, str]:
    """The exit code and the output. Only the client's header is believed: a command can print anything."""
    if "metadata" in (wrapped := as_object(output)):
        code = as_object(wrapped["metadata"]).get("exit_code")
        return code if type(code) is int else None, as_text(wrapped.get("output"))
    if not output.startswith((*_HEADERS, "Process exited")):
        return None, output
    header, _, text = output.partition("\nOutput:")
    stated = _EXIT_CODE.search(header)
    return int(stated[1]) if stated else None, text.removeprefix("\n")
