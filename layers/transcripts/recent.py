"""Looks up, at the end of a transcript, what a client did not tell its hook. A hook has no time to read it all."""

import os
from collections.abc import Iterator
from pathlib import Path

from .claude import EDITORS
from .codex import finished_command
from .events import Command
from .plans import proposed_plan
from .records import Record, as_object, as_objects, as_text, parse_record, text_parts

_TAIL_BYTES = 4_000_000


def codex_command(transcript: Path, call: str) -> Command | None:
    """The command that Codex ran for this tool call, with its exit code. None until it has ended."""
    for record in _latest_records_with(transcript, call):
        payload = as_object(record.get("payload"))
        item = as_object(payload.get("item"))
        if record.get("type") != "event_msg":
            continue
        if payload.get("type") == "item_completed" and item.get("id") == call and "exit_code" in item:
            return finished_command(item)
        if payload.get("type") == "exec_command_end" and payload.get("call_id") == call:
            return finished_command(payload)
    return None


def codex_plan(transcript: Path) -> str:
    """The plan that Codex proposed in its last message, if any. It takes that out of what it gives a hook."""
    for record in _latest_records_with(transcript, '"assistant"'):
        payload = as_object(record.get("payload"))
        if record.get("type") == "response_item" and payload.get("role") == "assistant":
            return proposed_plan("\n".join(text_parts(payload.get("content"))))
    return ""


def claude_tried_to_edit(transcript: Path, file: Path) -> bool:
    """Whether Claude Code lately asked to edit the file. An edit that it refuses for want of a read fires no hook."""
    for record in _latest_records_with(transcript, '"tool_use"'):
        for block in as_objects(as_object(record.get("message")).get("content")):
            path = as_text(as_object(block.get("input")).get("file_path"))
            if block.get("name") in EDITORS and "\0" not in path and Path(os.path.realpath(path)) == file:
                return True
    return False


def has_called_a_tool(transcript: Path) -> bool:
    """Whether a conversation is under way, as one that was resumed is."""
    return any(any(_latest_records_with(transcript, mark)) for mark in ('"tool_use_id"', '"call_id"', '"toolCalls"'))


def _latest_records_with(transcript: Path, words: str) -> Iterator[Record]:
    """The records near the end that hold these words, newest first. None if the file cannot be read."""
    if not os.path.isfile(transcript):  # opening a pipe would wait for ever
        return
    try:
        with transcript.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).split(b"\n")
    except OSError:
        return
    wanted = words.encode()
    yield from filter(None, (parse_record(line) for line in reversed(lines) if wanted in line))
