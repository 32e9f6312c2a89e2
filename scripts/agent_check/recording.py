"""Turns what a client wrote in a scenario into test fixtures, without this machine's paths or the client's prompts."""

import itertools
import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from .clients import Client
from .scratch import Scratch

RECORDED_SCENARIO = "conversation"
PLACE = "/scratch"
"""Stands for the scenario's folder."""
_LEFT_OUT = "[left out]"
_PROMPT_FIELDS = ("base_instructions", "rendered", "permission_profile", "file_system_sandbox_policy")
_PROMPT_RECORDS = ("api-request", "api-request-shape", "api-request-blob", "world_state")
_PROSE_WORDS = 8
_OWN_WORDS = re.compile(r"(?i)ridgeline|retr(?:y|ied)|backoff|cap is now|(?:passes|fails)\.py|4 passed|waited too long")
"""One of these is in every long line that the scenario, its project or Ridgeline wrote."""


def record(scratch: Scratch, client: Client, fixtures: Path) -> None:
    """Replaces the client's folder of fixtures with its hook payloads and its transcripts."""
    target = fixtures / client.name
    shutil.rmtree(target, ignore_errors=True)
    _copy(scratch, scratch.payloads(client), target / "hooks.jsonl")
    for path in scratch.home.glob(client.transcripts):
        visible = str(path.relative_to(scratch.home)).removeprefix(".")
        _copy(scratch, path, target / "home" / _with_plain_paths(scratch, visible))


def _copy(scratch: Scratch, source: Path, target: Path) -> None:
    lines = _with_plain_paths(scratch, source.read_text()).split("\n")
    records = [json.loads(line) for line in lines if line]
    kept = [_without_prompts(record) for record in records if not _is_prompt(record)]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("".join(f"{json.dumps(record, separators=(',', ':'))}\n" for record in kept))


def _with_plain_paths(scratch: Scratch, text: str) -> str:
    """Claude Code also names a folder after the path, with dashes."""
    folder = str(scratch.folder)
    text = text.replace(folder, PLACE).replace(re.sub(r"[^A-Za-z0-9]", "-", folder), PLACE.replace("/", "-"))
    return text.replace(sys.prefix, "/venv")


def _is_prompt(record: dict[str, Any]) -> bool:
    """Whether a record holds nothing but what the client tells its model."""
    if attachment := record.get("attachment"):
        return not attachment["type"].startswith("hook_")
    if record.get("payload", {}).get("role") == "developer":
        return "hooks.additional_context" not in json.dumps(record)
    return record.get("type") in _PROMPT_RECORDS


def _without_prompts(value: Any) -> Any:
    if isinstance(value, dict):
        is_gemini_call = "displayName" in value  # it repeats the tool's description
        dropped = (*_PROMPT_FIELDS, "description") if is_gemini_call else _PROMPT_FIELDS
        return {key: _without_prompts(item) for key, item in value.items() if key not in dropped}
    if isinstance(value, list):
        return [_without_prompts(item) for item in value]
    if not isinstance(value, str):
        return value
    lines = []
    for is_prose, run in itertools.groupby(value.split("\n"), _is_clients_prose):
        lines += [_LEFT_OUT] if is_prose else run
    return "\n".join(lines)


def _is_clients_prose(line: str) -> bool:
    return len(line.split()) >= _PROSE_WORDS and not _OWN_WORDS.search(line)
