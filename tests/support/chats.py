"""Conversations as their hooks report them, in a project that learns from them."""

import json

from ridgeline.clients.hooks.translation import neutral_event
from support.remembering import Checkout
from support.stories import act_out


class Chat:
    """A conversation of Claude Code's, as its hooks report it."""

    def __init__(self, project, name, client="claude"):
        self.project, self.name, self.client, self.heard = project, name, client, []

    def hook(self, event, **fields):
        report = {"hook_event_name": event, "session_id": self.name, "cwd": str(self.project.root), **fields}
        outcome = self.project.service.call("event", neutral_event(self.client, report))
        assert not outcome.error, outcome.error
        self.heard.append(json.loads(outcome.output).get("context", ""))
        return self.heard[-1]

    def start(self, source="startup"):
        return self.hook("SessionStart", source=source)

    def run(self, command, code=0, output="", **fields):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, **fields}
        if code:
            return self.hook("PostToolUseFailure", error=f"Exit code {code}\n{output}", **call)
        return self.hook("PostToolUse", tool_response={"stdout": output, "interrupted": False}, **call)

    def edit(self, path, tool="Edit", **given):
        return self.hook(
            "PostToolUse", tool_name=tool, tool_input={"file_path": f"{self.project.root}/{path}", **given}
        )


class Project(Checkout):
    chats = 0

    def chat(self, *steps, client="claude"):
        self.chats += 1
        chat = Chat(self, f"chat-{self.chats}", client)
        chat.briefing = chat.start()
        return act_out(chat, steps)

    def briefing(self, client="claude"):
        return self.chat(client=client).briefing

    def lessons(self, **fields):
        return list(self.listed(kind="lesson", **fields).values())

    def learn(self, **fields):
        return self.ask("night", action="learn", **fields)
