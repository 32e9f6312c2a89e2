"""Codex's transcripts. Most things are recorded twice: as the model saw them, and as the screen showed them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from .events import AgentMessage, Command, CountedElsewhere, Event, FileEdit, Rewind, Transcript, Usage, UserMessage
from .records import Record, command_events, count, located, open_todos, string, table, tables, texts, typed_text

_SHELLS = ("exec_command", "shell", "shell_command", "container.exec", "")
_INSTRUCTIONS = "# AGENTS.md instructions"
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.{1,1000}?)(?:\\n|\r?\n)")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,3})$", re.MULTILINE)
_HEADERS = ("Exit code:", "Chunk ID:", "Wall time:", "Command:")
_PATCH_FAILED = ("apply_patch verification failed", "patch rejected", "aborted")
_SCRIPTED_STEP = re.compile(r"""step"?:\s*("(?:[^"\\]|\\.){0,1000}"),\s*"?status"?:\s*"(\w+)""")

_Counts = tuple[int, ...]


def codex_events(records: Iterable[Record], transcript: Transcript) -> Iterator[Event]:
    reader, meter = _Reader(transcript), _Meter(transcript.family or str(transcript.path))
    for record in records:
        payload, at = table(record.get("payload")), string(record.get("timestamp"))
        match record.get("type"), payload.get("type"):
            case "session_meta" | "turn_context", _:
                reader.cwd = string(payload.get("cwd")) or reader.cwd
            case "token_usage_record", _:
                yield from meter.response(payload, at)
            case "event_msg", "token_count":
                yield from meter.running_total(table(payload.get("info")), at)
            case "event_msg", _:
                yield from reader.shown(payload, at)
            case "response_item", _:
                yield from reader.item(payload, at)


class _Meter:
    """Usage by response where the client records it, else by the change in its running total."""

    def __init__(self, family: str) -> None:
        self.family = family
        self.total: _Counts | None = None
        self.latest: Usage | None = None
        self.responses = 0

    def response(self, payload: Record, at: str) -> Iterator[Event]:
        if not (counts := _counts(payload.get("usage"))):
            return
        self.responses += 1
        usage = _usage(string(payload.get("response_id")) or f"{self.family}:{self.responses}:{counts}", at, counts)
        if self.responses == 1 and self.latest and self.latest[2:] == usage[2:]:
            yield CountedElsewhere(self.latest.key)
        yield usage

    def running_total(self, info: Record, at: str) -> Iterator[Event]:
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
            self.latest = _usage(key, at, change if change and min(change) >= 0 else last or total)
            yield self.latest


def _counts(value: Any) -> _Counts | None:
    usage = table(value)
    counts = tuple(count(usage.get(name)) for name in ("input_tokens", "cached_input_tokens", "output_tokens"))
    return counts if any(counts) else None


def _usage(key: str, at: str, counts: _Counts) -> Usage:
    read, cached, written = counts
    return Usage(key, at, max(read - cached, 0), min(cached, read), written)


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.cwd = transcript.cwd
        self.prompts = 0
        self.stopped = False
        self.commands: dict[str, tuple[str, str]] = {}
        self.patches: dict[str, list[str]] = {}

    def item(self, payload: Record, at: str) -> Iterator[Event]:
        key = string(payload.get("call_id"))
        match payload.get("type"), payload.get("role"):
            case "message", "user":
                parts = (part for part in texts(payload.get("content")) if not part.startswith(_INSTRUCTIONS))
                if text := typed_text(part.rpartition(_AFTER_EDITOR_CONTEXT)[2] for part in parts):
                    yield UserMessage(str(self.prompts), text, self.stopped)
                    self.prompts, self.stopped = self.prompts + 1, False
            case "message", "assistant":
                yield from map(AgentMessage, texts(payload.get("content")))
            case "reasoning", _:
                if text := "\n".join(texts(payload.get("summary")) or texts(payload.get("content"))):
                    yield AgentMessage(text, thinking=True)
            case "function_call" | "custom_tool_call" | "local_shell_call", _:
                yield from self._call(key, payload)
            case "function_call_output" | "custom_tool_call_output", _:
                yield from self._result(key, at, payload.get("output"))

    def shown(self, payload: Record, at: str) -> Iterator[Event]:
        item = table(payload.get("item"))
        match payload.get("type"), string(item.get("type")).lower():
            case "turn_aborted", _:
                self.stopped = payload.get("reason", "interrupted") == "interrupted"
            case "thread_rolled_back", _:
                self.prompts = max(self.prompts - count(payload.get("num_turns")), 0)
                yield Rewind(str(self.prompts))
            case "exec_command_end", _:
                yield from self._ran(string(payload.get("call_id")), at, payload)
            case "item_completed", "commandexecution":
                yield from self._ran(string(item.get("id")), at, item)

    def _ran(self, key: str, at: str, run: Record) -> Iterator[Event]:
        """The only record of a command that the model started from a script, or that ended after its call did."""
        if key not in self.commands:
            cwd = located(self.cwd, string(run.get("cwd")).removeprefix("file://"))
            code = run.get("exit_code")
            output = string(run.get("aggregated_output"))
            command = Command(_command_line(run.get("command")), code if type(code) is int else None, output)
            yield from command_events(command, key, at, cwd)

    def _call(self, key: str, payload: Record) -> Iterator[Event]:
        tool, script = string(payload.get("name")), string(payload.get("input"))
        given = table(payload.get("arguments") or payload.get("action"))
        command = _command_line(given.get("cmd") or given.get("command")) if tool in _SHELLS else ""
        cwd = located(self.cwd, string(given.get("workdir")))
        if tool == "update_plan":
            yield open_todos(tables(given.get("plan")), "step")
        elif "update_plan(" in script and (steps := _SCRIPTED_STEP.findall(script)):
            yield open_todos((table(f'{{"step": {step}, "status": "{status}"}}') for step, status in steps), "step")
        if patched := _PATCHED.findall(script or command or string(given.get("input"))):
            self.patches[key] = [located(cwd, path) for path in patched]
        elif command:
            self.commands[key] = command, cwd

    def _result(self, key: str, at: str, output: Any) -> Iterator[Event]:
        code, text = _outcome("\n".join(texts(output)))
        patched = self.patches.pop(key, [])
        if not code and not text.startswith(_PATCH_FAILED):
            yield from map(FileEdit, patched)
        if key in self.commands:
            command, cwd = self.commands.pop(key)
            yield from command_events(Command(command, code, text), key, at, cwd)


def _command_line(command: Any) -> str:
    if not isinstance(command, list):
        return string(command)
    words = [string(word) for word in command]
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else shlex.join(words)


def _outcome(output: str) -> tuple[int | None, str]:
    """The exit code and the output. Only the client's header is believed: a command can print anything."""
    if "metadata" in (wrapped := table(output)):
        code = table(wrapped["metadata"]).get("exit_code")
        return code if type(code) is int else None, string(wrapped.get("output"))
    if not output.startswith((*_HEADERS, "Process exited")):
        return None, output
    header, _, text = output.partition("\nOutput:")
    stated = _EXIT_CODE.search(header)
    return int(stated[1]) if stated else None, text.removeprefix("\n")
