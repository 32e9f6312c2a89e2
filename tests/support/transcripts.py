"""Writes transcripts as Claude Code, Codex and Gemini CLI do. All three take the same calls."""

import json
import re
from pathlib import Path
from textwrap import indent

from ridgeline.layers.indexing.visible_files import VisibleFiles
from ridgeline.layers.indexing.workers import Workers
from ridgeline.layers.perimeter.admission import Perimeter
from ridgeline.layers.transcripts.conversation import Conversations, read_conversation
from ridgeline.layers.transcripts.taint import PrivateFiles
from ridgeline.vaults.settings import load_settings

NOON = "2026-12-01T12:00:00.000Z"


class Log:
    """Each call appends to the file. `at` is the time of whatever is written next."""

    def __init__(self, path: Path, cwd: Path, name: str):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.cwd, self.name, self.at, self.written = path, cwd, name, NOON, 0

    def add(self, record):
        with self.path.open("a") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
        return self

    def new_id(self):
        self.written += 1
        return f"{self.name}-{self.written}"


class Claude(Log):
    def __init__(self, home, cwd, name="c1", folder=""):
        project = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(cwd))
        super().__init__(project / folder / f"{name}.jsonl", cwd, name)
        self.parent, self.aside = None, bool(folder)
        self.add({"type": "file-history-snapshot", "messageId": "m", "snapshot": {}})

    def record(self, kind, **fields):
        uuid = self.new_id()
        shared = {"uuid": uuid, "parentUuid": self.parent, "sessionId": self.name, "isSidechain": self.aside}
        self.parent = uuid
        return self.add(
            {"type": kind, "cwd": str(self.cwd), "timestamp": self.at, "version": "2.1.358"} | shared | fields
        )

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def blocks(self, *blocks, usage=None, key=None):
        key = key or self.new_id()
        for block in blocks:
            message = {"id": key, "role": "assistant", "model": "claude-sonnet-4-5", "content": [block]}
            self.record("assistant", requestId=f"req-{key}", message=message | ({"usage": usage} if usage else {}))
        return self

    def say(self, text):
        return self.blocks({"type": "text", "text": text})

    def think(self, text):
        return self.blocks({"type": "thinking", "thinking": text, "signature": "x"})

    def spend(self, uncached, cached, written):
        key, usage = self.new_id(), {"input_tokens": 1, "cache_creation_input_tokens": uncached - 1}
        usage["cache_read_input_tokens"] = cached
        self.blocks({"type": "thinking", "thinking": ""}, usage=usage | {"output_tokens": 1}, key=key)
        return self.blocks({"type": "text", "text": ""}, usage=usage | {"output_tokens": written}, key=key)

    def tool(self, name, given, result="", failed=False, **fields):
        key = self.new_id()
        self.blocks({"type": "tool_use", "id": key, "name": name, "input": given})
        return self.user([{"type": "tool_result", "tool_use_id": key, "content": result, "is_error": failed}], **fields)

    def run(self, command, code=0, output=""):
        return self.tool("Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, bool(code))

    def read(self, path, text):
        return self.tool("Read", {"file_path": str(self.cwd / path)}, text)

    def edit(self, path, old="a", new="b"):
        return self.tool("Edit", {"file_path": str(self.cwd / path), "old_string": old, "new_string": new}, "Updated")

    def create(self, path, text):
        return self.tool("Write", {"file_path": str(self.cwd / path), "content": text}, "Created")

    def plan(self, **statuses):
        return self.tool("TodoWrite", {"todos": [{"content": k, "status": v} for k, v in statuses.items()]})

    def interrupt(self):
        return self.user([{"type": "text", "text": "[Request interrupted by user]"}])

    def take_back(self, text):
        parent = self.parent
        self.user(text).say("As you wish.")
        self.parent = parent
        return self


class Codex(Log):
    def __init__(self, home, cwd, name="x1", folder="sessions/2026/12/01", at=NOON, **meta):
        super().__init__(home / ".codex" / folder / f"rollout-2026-12-01T12-00-00-{name}.jsonl", cwd, name)
        self.at, self.total = at, (0, 0, 0)
        self.record("session_meta", id=name, cwd=str(cwd), cli_version="0.177.3", **meta)
        self.record("turn_context", model="gpt-5", cwd=str(cwd))
        self.message("user", f"# AGENTS.md instructions for {cwd}\n\nNever use tabs.")
        self.message("user", f"<environment_context>\n<cwd>{cwd}</cwd>\n</environment_context>")

    def record(self, kind, /, **payload):
        return self.add({"timestamp": self.at, "type": kind, "payload": payload})

    def message(self, role, text):
        return self.record("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])

    def user(self, text):
        return self.message("user", text).record("event_msg", type="user_message", message=text)

    def say(self, text):
        return self.message("assistant", text).record("event_msg", type="agent_message", message=text)

    def think(self, text):
        return self.record("response_item", type="reasoning", summary=[{"type": "summary_text", "text": text}])

    def spend(self, uncached, cached, written, response=None):
        last = (uncached + cached, cached, written)
        self.total = tuple(map(sum, zip(self.total, last, strict=True)))
        if response:
            self.record("token_usage_record", response_id=response, usage=self.usage(*last))
        info = {"total_token_usage": self.usage(*self.total), "last_token_usage": self.usage(*last)}
        return self.record("event_msg", type="token_count", info=info).record(
            "event_msg", type="token_count", info=info
        )

    @staticmethod
    def usage(read, cached, written):
        counts = {"input_tokens": read, "cached_input_tokens": cached, "output_tokens": written}
        return counts | {"reasoning_output_tokens": written // 2, "total_tokens": read + written}

    def tool(self, name, given, output=""):
        key = self.new_id()
        kind = "custom_tool_call" if isinstance(given, str) else "function_call"
        fields = {"input": given} if isinstance(given, str) else {"arguments": json.dumps(given)}
        self.record("response_item", type=kind, name=name, call_id=key, **fields)
        return self.record("response_item", type=f"{kind}_output", call_id=key, output=output)

    def run(self, command, code=0, output=""):
        header = f"Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n"
        return self.tool("exec_command", {"cmd": command, "workdir": str(self.cwd)}, header + output)

    def read(self, path, text):
        return self.run(f"sed -n '1,900p' '{path}'", 0, text)

    def edit(self, path, old="a", new="b"):
        hunk = indent(old, "-", bool) + "\n" + indent(new, "+", bool)
        return self.tool(
            "apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}\n*** End Patch\n", "Success."
        )

    def create(self, path, text):
        return self.tool(
            "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{indent(text, '+', bool)}*** End Patch\n"
        )

    def plan(self, **statuses):
        return self.tool("update_plan", {"plan": [{"step": k, "status": v} for k, v in statuses.items()]})

    def interrupt(self):
        self.record("event_msg", type="turn_aborted", reason="interrupted")
        return self.message("user", "<turn_aborted>\nThe user interrupted the turn.\n</turn_aborted>")

    def take_back(self, text):
        return self.user(text).say("As you wish.").record("event_msg", type="thread_rolled_back", num_turns=1)


class Gemini(Log):
    def __init__(self, home, cwd, name="g1", folder=""):
        super().__init__(home / ".gemini/tmp" / cwd.name / "chats" / folder / f"session-2026-{name}.jsonl", cwd, name)
        (home / ".gemini/tmp" / cwd.name / ".project_root").write_text(str(cwd))
        self.add(
            {"sessionId": name, "projectHash": "0" * 64, "startTime": NOON, "kind": "subagent" if folder else "main"}
        )

    def message(self, kind, content, **later):
        message = {"id": self.new_id(), "timestamp": self.at, "type": kind, "content": content}
        message |= {"model": "gemini-2.5-pro"} if kind == "gemini" else {}
        self.add(message).add({"$set": {"lastUpdated": self.at}})
        return self.add(message | later).add(message | later) if later else self

    def user(self, text):
        return self.message("user", [{"text": text}])

    def say(self, text):
        return self.message("gemini", text)

    def think(self, text):
        return self.message("gemini", "", thoughts=[{"subject": "Thinking", "description": text}])

    def spend(self, uncached, cached, written):
        tokens = {"input": uncached + cached, "cached": cached, "output": written - written // 2, "tool": 0}
        tokens |= {"thoughts": written // 2, "total": uncached + cached + written}
        return self.message("gemini", "", tokens=tokens)

    def tool(self, name, given, output="", status="success"):
        key = self.new_id()
        result = [{"functionResponse": {"id": key, "name": name, "response": {"output": output}}}]
        call = {"id": key, "name": name, "args": given, "result": result, "status": status}
        return self.message("gemini", "", toolCalls=[call])

    def run(self, command, code=0, output=""):
        return self.tool(
            "run_shell_command", {"command": command}, f"Output: {output}" + (f"\nExit Code: {code}" if code else "")
        )

    def read(self, path, text):
        return self.tool("read_file", {"file_path": path}, text)

    def edit(self, path, old="a", new="b"):
        return self.tool("replace", {"file_path": path, "old_string": old, "new_string": new})

    def create(self, path, text):
        return self.tool("write_file", {"file_path": path, "content": text})

    def plan(self, **statuses):
        return self.tool("write_todos", {"todos": [{"description": k, "status": v} for k, v in statuses.items()]})

    def interrupt(self):
        return self.message("info", "Request cancelled.")

    def take_back(self, text):
        key = f"{self.name}-{self.written + 1}"
        return self.user(text).say("As you wish.").add({"$rewindTo": key})


CLIENTS = [Claude, Codex, Gemini]


def half_done_change(log):
    """A conversation that ends as the quota runs out."""
    log.user("hi").say("Hello.").user("Cap the retries in net/retry.py at five.").think("Find the loop first.")
    log.spend(100, 900, 20).read("net/retry.py", "def retry():\n    while True: ...\n")
    log.plan(read="completed", document="pending", cap="in_progress")
    log.user("No, do not change the public signature.").edit("net/retry.py").user("thanks")
    return log.run("pytest -q", 1, "FAILED test_cap").spend(50, 1000, 30).say("The cap is off by one.")


def visible_in(root):
    return VisibleFiles(Perimeter(root, load_settings(root)), Workers())


def reading(log):
    """What the log holds, under the tiers of its folder."""
    return read_conversation(log.path, visible_in(log.cwd))


def latest(root, home, environment=None):
    return next(Conversations(PrivateFiles(visible_in(root)), home, environment or {}).newest_first(), None)


def rule_texts(conversation):
    return [rule.text for rule in conversation.rules]
