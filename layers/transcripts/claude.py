"""Claude Code's transcripts. Each content block is a record of its own, and repeats its response's usage."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .client_text import added_text, claude_failure_output, typed_text
from .events import (
    AgentMessage,
    Command,
    Delegated,
    Event,
    FileEdit,
    FileRead,
    Rewind,
    Search,
    Shown,
    Transcript,
    Usage,
    UserMessage,
    command_events,
    edit_event,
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

_EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_SHELLS = ("Bash", "PowerShell")
_PLANNERS = ("TodoWrite", "TaskCreate", "TaskUpdate", "ExitPlanMode")
_DELEGATORS = ("Task", "Agent")
_INSTRUCTIONS = ("nested_memory", "instructions", "skill_listing", "hook_additional_context", "todo_reminder")
_INTERRUPTED = "[Request interrupted by user"
_REFUSED = "The user doesn't want to proceed"
_USER_SAID = re.compile(r"the user said:\s*(.+?)(?:\n\nNote: .*)?\Z", re.DOTALL)
_SLASH_NAME = re.compile(r"<command-name>([^<]*)</command-name>")
_SLASH_WORDS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_ECHOES = ("<command-", "<local-command-", "<bash-", "Caveat: The messages below")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,3})\b")
_TASK_NUMBER = re.compile(r"Task #(\w+)")


def claude_events(records: Iterable[Record], transcript: Transcript) -> Iterator[Event]:
    """The events of a Claude Code transcript. Of a subagent's records in it, what was said or run is left out."""
    reader = _Reader(transcript)
    for record in records:
        from_subagent = record.get("isSidechain") is True and not transcript.subagent
        for event in reader.read(record):
            if not from_subagent or isinstance(event, Usage | FileRead | FileEdit | Shown):
                yield event


def claude_tried_to_edit(transcript: Path, file: Path) -> bool:
    """Whether Claude Code lately asked to edit the file. An edit that it refuses for want of a read fires no hook."""
    for record in latest_records_with(transcript, '"tool_use"'):
        for block in as_objects(as_object(record.get("message")).get("content")):
            path = as_text(as_object(block.get("input")).get("file_path"))
            if block.get("name") in _EDITORS and "\0" not in path and Path(os.path.realpath(path)) == file:
                return True
    return False


class _Reader:
    """Turns records into events, and remembers the tool calls that await their results."""

    def __init__(self, transcript: Transcript) -> None:
        self.path = transcript.path
        self.cwd = transcript.cwd
        self.position = 0
        self.calls: dict[str, tuple[str, Record, str]] = {}
        self.at = 0.0
        self.tasks: dict[str, Record] = {}
        self.prompt_after: dict[str, str] = {}
        self.stopped = False

    def read(self, record: Record) -> Iterator[Event]:
        """The events of one record."""
        self.position += 1
        self.cwd = as_text(record.get("cwd")) or self.cwd
        self.at = as_time(record.get("timestamp")) or self.at
        message = as_object(record.get("message"))
        match record.get("type"):
            case "assistant" if not record.get("isApiErrorMessage") and message.get("model") != "<synthetic>":
                yield from self._response(record, message)
            case "user":
                for block in as_objects(message.get("content")):
                    if block.get("type") == "tool_result":
                        yield from self._result(record, block)
                yield from self._prompt(record, message.get("content"))
            case "attachment":
                yield from self._attachment(as_object(record.get("attachment")))

    def _attachment(self, attached: Record) -> Iterator[Event]:
        if attached.get("type") == "queued_command" and attached.get("commandMode", "prompt") == "prompt":
            yield from self._prompt(attached, attached.get("prompt"))  # typed while the agent was at work
        else:
            names = (value for name, value in attached.items() if name.lower().endswith(("filename", "path")))
            yield Shown(all_text([*names]), all_text(attached), self.cwd, attached.get("type") in _INSTRUCTIONS)

    def _key(self, *names: object) -> str:
        return next(filter(None, map(as_text, names)), f"{self.path}:{self.position}")

    def _prompt(self, record: Record, content: object) -> Iterator[Event]:
        parts = text_parts(content)
        is_human = as_object(record.get("origin")).get("kind", "human") == "human"
        if record.get("isMeta") or record.get("isCompactSummary") or not is_human:
            yield Shown("", "\n".join(parts), self.cwd)
            return
        if added := added_text(parts):
            yield Shown(added, added, self.cwd)
        self.stopped |= any(part.startswith(_INTERRUPTED) for part in parts)
        if not (text := typed_text(_as_typed(part) for part in parts if not part.startswith(_INTERRUPTED))):
            return
        key = self._key(record.get("uuid"))
        if parent := as_text(record.get("parentUuid")):
            if self.prompt_after.get(parent) == key:  # the same record, written again
                return
            if parent in self.prompt_after:  # a second prompt at the same point replaces the first
                yield Rewind(self.prompt_after[parent])
            self.prompt_after[parent] = key
        yield UserMessage(key, text, self.stopped, self.at)
        self.stopped = False

    def _response(self, record: Record, message: Record) -> Iterator[Event]:
        if usage := as_object(message.get("usage")):
            yield Usage(
                self._key(message.get("id"), record.get("requestId"), record.get("uuid")),
                self.at,
                uncached=as_count(usage.get("input_tokens")) + as_count(usage.get("cache_creation_input_tokens")),
                cached=as_count(usage.get("cache_read_input_tokens")),
                written=as_count(usage.get("output_tokens")),
            )
        yield from (AgentMessage(text, at=self.at) for text in text_parts(message.get("content")))
        for block in as_objects(message.get("content")):
            if thinking := as_text(block.get("thinking")):
                yield AgentMessage(thinking, thinking=True, at=self.at)
            elif block.get("type") == "tool_use":
                yield from self._call(
                    as_text(block.get("id")), as_text(block.get("name")), as_object(block.get("input"))
                )

    def _call(self, key: str, tool: str, arguments: Record) -> Iterator[Event]:
        if tool == "TodoWrite":
            yield open_todos(as_objects(arguments.get("todos")), "content")
        elif tool == "TaskUpdate" and (task := self.tasks.get(str(arguments.get("taskId", arguments.get("task_id"))))):
            task.update({name: arguments[name] for name in ("subject", "status") if name in arguments})
            yield open_todos(self.tasks.values(), "subject")
        self.calls[key] = tool, arguments, self.cwd  # a result's record has the folder after any `cd`

    def _result(self, record: Record, block: Record) -> Iterator[Event]:
        key = as_text(block.get("tool_use_id"))
        tool, arguments, cwd = self.calls.pop(key, ("", {}, self.cwd))
        text, failed = "\n".join(text_parts(block.get("content"))), bool(block.get("is_error"))
        details = as_object(record.get("toolUseResult"))
        path = as_text(arguments.get("file_path") or arguments.get("notebook_path"))
        if failed and text.startswith(_REFUSED):
            said = _USER_SAID.search(text)
            self.stopped = said is None
            if said:
                yield UserMessage(key, said[1].strip(), objects=True, at=self.at)
        elif tool in _SHELLS:
            command = Command(as_text(arguments.get("command")), 0, text, self.at, cwd)
            yield from command_events(_as_it_ended(command, details, failed), key, text)
        elif tool in (*_EDITORS, "Read") and path:
            yield Shown(path, text, cwd, is_document=True)
            path = resolve_path(cwd, path)
            if tool in _EDITORS and not failed:
                yield from (
                    edit_event(path, each, self.at) for each in as_objects(arguments.get("edits")) or [arguments]
                )
            elif text and not failed:
                yield FileRead(key, self.at, path, text, as_count(arguments.get("offset")))
        elif tool not in _PLANNERS:
            yield Shown("" if tool in _DELEGATORS else all_text(arguments), all_text(block.get("content")), cwd)
            if details.get("agentId") or (tool in _DELEGATORS and not failed):
                yield Delegated(as_text(details.get("agentId")))
            elif tool == "Grep":
                yield Search(as_text(arguments.get("pattern")), resolve_path(cwd, as_text(arguments.get("path"))))
        elif tool == "ExitPlanMode" and not failed:
            yield plan_todos(as_text(details.get("plan") or arguments.get("plan")))
        elif tool == "TaskCreate" and not failed:
            found = _TASK_NUMBER.match(text)
            number = found[1] if found else as_object(details.get("task")).get("id")
            self.tasks[str(number or len(self.tasks) + 1)] = {"subject": arguments.get("subject")}
            yield open_todos(self.tasks.values(), "subject")


def _as_it_ended(command: Command, details: Record, failed: bool) -> Command:
    """The client does not call it an error when, say, grep exits with 1; it adds an interpretation."""
    if not failed and not any(map(details.get, ("backgroundTaskId", "interrupted", "returnCodeInterpretation"))):
        return command
    stated = _EXIT_CODE.match(command.output) if failed else None
    output = claude_failure_output(command.output).removeprefix(f"{stated[0]}\n" if stated else "")
    return command._replace(exit_code=int(stated[1]) if stated else None, output=output)


def _as_typed(part: str) -> str:
    """A slash command that carries a request reads as it was typed. Other echoes of the terminal are dropped."""
    if not part.startswith(_ECHOES):
        return part
    name, words = _SLASH_NAME.search(part), _SLASH_WORDS.search(part)
    request = words[1] if words else ""
    # The message comes first for a command that the model carries out, and second for one such as /model.
    asks = part.startswith("<command-message>") or len(request.split()) > 2
    return f"{name[1]} {request}" if name and asks and name[1] != "/compact" else ""
