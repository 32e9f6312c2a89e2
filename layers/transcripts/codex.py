"""Codex's transcripts. Most things are recorded twice: as the model saw them, and as the screen showed them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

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
    plan_todos,
    proposed_plan,
)
from .json_lines import (
    Record,
    all_text,
    as_count,
    as_object,
    as_objects,
    as_text,
    as_time,
    command_events,
    open_todos,
    resolve_path,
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
                    if plan := proposed_plan(text):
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
                yield from self._finished_command(as_text(payload.get("call_id")), at, payload)
            case "item_completed", "commandexecution":
                yield from self._finished_command(as_text(item.get("id")), at, item)
            case "item_completed", "subagentactivity":
                self.spawning.discard(as_text(item.get("id")))
                yield Delegated(as_text(item.get("agent_thread_id")))

    def _finished_command(self, key: str, at: float, run: Record) -> Iterator[Event]:
        """The only record of a command that the model started from a script, or that ended after its call did."""
        if key not in self.commands:
            cwd = resolve_path(self.cwd, as_text(run.get("cwd")).removeprefix("file://"))
            command = finished_command(run)._replace(at=at, folder=cwd)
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


def finished_command(run: Record) -> Command:
    """The command in Codex's own record of a run that has ended."""
    code = run.get("exit_code")
    output = as_text(run.get("aggregated_output"))
    return Command(_command_line(run.get("command")), code if type(code) is int else None, output)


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
