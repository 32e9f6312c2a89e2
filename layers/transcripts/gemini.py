"""Gemini CLI's transcripts. A message is appended again, whole, each time it changes."""

import os
import re
from collections.abc import Iterable, Iterator

from .client_text import GEMINI_APPROVAL, added_text, typed_text
from .events import (
    AgentMessage,
    Command,
    Delegated,
    Event,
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
from .json_lines import Record, all_text, as_count, as_object, as_objects, as_text, as_time, text_parts

_REFERENCED_FILES = "--- Content from referenced files ---"
_INSTRUCTIONS = "<session_context>"
_NOT_A_REQUEST = re.compile(r"/[\w:-]+(?:\s|\Z)|\?|System: Please continue")
_EXIT_CODE = re.compile(r"^Exit Code: (\d{1,3})$", re.MULTILINE)
_BEFORE_OUTPUT = re.compile(r"(?:<untrusted_context>\n)?(?:Command: .*\nDirectory: .*\n)?(?:Output: (?:\(empty\))?)?")
_AFTER_OUTPUT = ("</untrusted_context>", "Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ")


def gemini_events(records: Iterable[Record], transcript: Transcript) -> Iterator[Event]:
    """The events of a Gemini CLI transcript."""
    reader = _Reader(transcript)
    for record in records:
        reader.session = reader.session or as_text(record.get("sessionId"))
        if taken_back := as_text(record.get("$rewindTo")):
            yield Rewind(taken_back)
        # `$patch` trims old messages to fit the model's window. What was said and spent stands.
        for message in (
            record,
            *as_objects(record.get("messages")),
            *as_objects(as_object(record.get("$set")).get("messages")),
        ):
            if key := as_text(message.get("id")):
                yield from reader.message(key, message)


class _Reader:
    """Turns messages into events, each once however often its message is repeated."""

    def __init__(self, transcript: Transcript) -> None:
        self.cwd = transcript.cwd
        self.session = ""
        self.seen: set[int] = set()
        self.stopped = False
        self.plans: dict[str, str] = {}
        """The Markdown file that was written last, by its name."""

    def _is_new(self, *what: str) -> bool:
        known = len(self.seen)
        self.seen.add(hash(what))
        return len(self.seen) > known

    def message(self, key: str, message: Record) -> Iterator[Event]:
        """The events of a message that have not been given yet."""
        match message.get("type"):
            case "user" if self._is_new(key):
                typed = "\n".join(text_parts(message.get("displayContent")))
                prompt, _, files = "\0".join(text_parts(message.get("content"))).partition(_REFERENCED_FILES)
                parts = prompt.split("\0")
                added = "\n".join([*(parts if typed else [added_text(parts)]), *files.split("\0")])
                yield Shown("", added, self.cwd, is_document=prompt.startswith(_INSTRUCTIONS))
                if (text := typed_text([typed] if typed else parts)) and not _NOT_A_REQUEST.match(text):
                    yield UserMessage(key, text, self.stopped, as_time(message.get("timestamp")))
                    self.stopped = False
            case "info" if self._is_new(key):
                self.stopped |= message.get("content") == "Request cancelled."
            case "gemini":
                yield from self._response(key, message)

    def _response(self, key: str, message: Record) -> Iterator[Event]:
        at = as_time(message.get("timestamp"))
        if tokens := as_object(message.get("tokens")):
            read, cached = as_count(tokens.get("input")) + as_count(tokens.get("tool")), as_count(tokens.get("cached"))
            written = as_count(tokens.get("output")) + as_count(tokens.get("thoughts"))
            yield Usage(f"{self.session}:{key}", at, max(read - cached, 0), min(cached, read), written)
        for thought in as_objects(message.get("thoughts")):
            if (text := as_text(thought.get("description"))) and self._is_new(key, text):
                yield AgentMessage(text, thinking=True, at=at)
        if (text := "".join(text_parts(message.get("content")))) and self._is_new(key, text):
            yield AgentMessage(text, at=at)
        for call in as_objects(message.get("toolCalls")):
            name = f"{self.session}:{key}:{as_text(call.get('id'))}"
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(name):
                yield from self._call(name, as_time(call.get("timestamp")) or at, call)

    def _note_plan(self, path: str, arguments: Record) -> None:
        """Follows the writing of a Markdown file, since the call that submits a plan only names it."""
        name = os.path.basename(path)
        if name.endswith(".md") and "content" in arguments:
            self.plans = {name: as_text(arguments["content"])}
        elif name in self.plans:
            old, new = as_text(arguments.get("old_string")), as_text(arguments.get("new_string"))
            self.plans[name] = self.plans[name].replace(old, new, 1)

    def _call(self, key: str, at: float, call: Record) -> Iterator[Event]:
        arguments, status = as_object(call.get("args")), call.get("status")
        path = as_text(arguments.get("file_path") or arguments.get("absolute_path"))
        responses = (
            as_object(as_object(part.get("functionResponse")).get("response"))
            for part in as_objects(call.get("result"))
        )
        output = "\n".join(as_text(response.get("output") or response.get("error")) for response in responses)
        tool = call.get("name")
        if tool in ("read_file", "replace", "write_file"):
            yield Shown(path, output, self.cwd, is_document=True)
        elif tool not in ("run_shell_command", "write_todos") or status == "cancelled":
            yield Shown(all_text(arguments), all_text(call.get("result")), self.cwd)
        match tool, status:
            case _, "cancelled":
                self.stopped = True
            case "run_shell_command", _:
                stated = _EXIT_CODE.findall(output)  # stated after the output, and lately only when it is not 0
                finished = status == "success" and not arguments.get("is_background") and "\nSignal: SIG" not in output
                code = 0 if finished else None
                if stated:
                    code = int(stated[-1])
                cwd = resolve_path(self.cwd, as_text(arguments.get("dir_path") or arguments.get("directory")))
                command = Command(as_text(arguments.get("command")), code, _printed(output), at, cwd)
                yield from command_events(command, key, command.output)
            case "invoke_agent" | "delegate_to_agent", "success":
                yield Delegated("")
            case "grep_search" | "search_file_content", "success":
                folder = as_text(arguments.get("dir_path") or arguments.get("path"))
                yield Search(as_text(arguments.get("pattern")), resolve_path(self.cwd, folder))
            case "read_file", "success" if path and output:
                line = as_count(arguments.get("start_line") or arguments.get("offset"))
                yield FileRead(key, at, resolve_path(self.cwd, path), output, line)
            case "replace" | "write_file", "success" if path:
                yield edit_event(resolve_path(self.cwd, path), arguments, at)
                self._note_plan(path, arguments)
            case "exit_plan_mode", "success" if GEMINI_APPROVAL in output:
                name = as_text(arguments.get("plan_filename") or arguments.get("plan_path"))
                if plan := self.plans.get(os.path.basename(name)):
                    yield plan_todos(plan)
            case "write_todos", "success":
                yield open_todos(as_objects(arguments.get("todos")), "description")


def _printed(result: str) -> str:
    """What a command printed, without the lines that the client puts around it."""
    lines = _BEFORE_OUTPUT.sub("", result, count=1).split("\n")
    while lines and lines[-1].startswith(_AFTER_OUTPUT):
        lines.pop()
    return "\n".join(lines)
