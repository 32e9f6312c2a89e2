"""Gemini CLI's transcripts. A message is appended again, whole, each time it changes."""

import re
from collections.abc import Iterable, Iterator

from .events import AgentMessage, Command, Event, FileEdit, FileRead, Rewind, Transcript, Usage, UserMessage
from .records import Record, command_events, count, located, open_todos, string, table, tables, texts, typed_text

_REFERENCED_FILES = "--- Content from referenced files ---"
_NOT_A_REQUEST = re.compile(r"/[\w:-]+(?:\s|\Z)|\?|System: Please continue")
_EXIT_CODE = re.compile(r"^Exit Code: (\d{1,3})$", re.MULTILINE)


def gemini_events(records: Iterable[Record], transcript: Transcript) -> Iterator[Event]:
    reader = _Reader(transcript)
    for record in records:
        reader.session = reader.session or string(record.get("sessionId"))
        if taken_back := string(record.get("$rewindTo")):
            yield Rewind(taken_back)
        # `$patch` trims old messages to fit the model's window. What was said and spent stands.
        for message in (record, *tables(record.get("messages")), *tables(table(record.get("$set")).get("messages"))):
            if key := string(message.get("id")):
                yield from reader.message(key, message)


class _Reader:
    def __init__(self, transcript: Transcript) -> None:
        self.cwd = transcript.cwd
        self.session = ""
        self.seen: set[int] = set()
        self.stopped = False

    def _is_new(self, *what: str) -> bool:
        known = len(self.seen)
        self.seen.add(hash(what))
        return len(self.seen) > known

    def message(self, key: str, message: Record) -> Iterator[Event]:
        match message.get("type"):
            case "user" if self._is_new(key):
                typed = "\n".join(texts(message.get("displayContent")))
                parts = "\0".join(texts(message.get("content"))).partition(_REFERENCED_FILES)[0].split("\0")
                if (text := typed_text([typed] if typed else parts)) and not _NOT_A_REQUEST.match(text):
                    yield UserMessage(key, text, self.stopped)
                    self.stopped = False
            case "info" if self._is_new(key):
                self.stopped |= message.get("content") == "Request cancelled."
            case "gemini":
                yield from self._response(key, message)

    def _response(self, key: str, message: Record) -> Iterator[Event]:
        at = string(message.get("timestamp"))
        if tokens := table(message.get("tokens")):
            read, cached = count(tokens.get("input")) + count(tokens.get("tool")), count(tokens.get("cached"))
            written = count(tokens.get("output")) + count(tokens.get("thoughts"))
            yield Usage(f"{self.session}:{key}", at, max(read - cached, 0), min(cached, read), written)
        for thought in tables(message.get("thoughts")):
            if (text := string(thought.get("description"))) and self._is_new(key, text):
                yield AgentMessage(text, thinking=True)
        if (text := "".join(texts(message.get("content")))) and self._is_new(key, text):
            yield AgentMessage(text)
        for call in tables(message.get("toolCalls")):
            name = f"{self.session}:{key}:{string(call.get('id'))}"
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(name):
                yield from self._call(name, at, call)

    def _call(self, key: str, at: str, call: Record) -> Iterator[Event]:
        given, status = table(call.get("args")), call.get("status")
        path = string(given.get("file_path") or given.get("absolute_path"))
        responses = (table(table(part.get("functionResponse")).get("response")) for part in tables(call.get("result")))
        output = "\n".join(string(response.get("output") or response.get("error")) for response in responses)
        match call.get("name"), status:
            case _, "cancelled":
                self.stopped = True
            case "run_shell_command", _:
                stated = _EXIT_CODE.findall(output)  # stated after the output, and lately only when it is not 0
                finished = status == "success" and not given.get("is_background") and "\nSignal: SIG" not in output
                code = int(stated[-1]) if stated else 0 if finished else None
                cwd = located(self.cwd, string(given.get("dir_path") or given.get("directory")))
                yield from command_events(Command(string(given.get("command")), code, output), key, at, cwd)
            case "read_file", "success" if path and output:
                yield FileRead(key, at, located(self.cwd, path), output)
            case "replace" | "write_file", "success" if path:
                yield FileEdit(located(self.cwd, path))
            case "write_todos", "success":
                yield open_todos(tables(given.get("todos")), "description")
