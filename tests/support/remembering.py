"""A project with memories, on a calm machine and under a clock that the test sets."""

import json
import subprocess
import sys
from datetime import datetime

from ridgeline.daemon.context import RequestContext, citation_checker_for, visible_files_of
from ridgeline.layers.memory.remember import observe
from ridgeline.layers.report.count_journal import Privacy, memory_figures
from ridgeline.layers.upkeep.vitals import Readings, Vitals

RETRY = '''\
import time

LIMIT = 3


def cap(attempts):
    """Holds the number of attempts to the limit."""
    allowed = min(attempts, LIMIT)
    return allowed


def backoff(attempt):
    seconds = min(2**attempt, 60) * jitter_factor(attempt)
    time.sleep(seconds + connection_warmup_seconds(attempt))
    return seconds
'''
FILES = {
    "net/retry.py": RETRY,
    "auth/session.py": "class Session:\n    def rotate(self):\n        self.token = fresh_token()\n",
    "auth/tokens.py": "def fresh_token():\n    return random_token(32)\n\n\ndef expire_token(token):\n    del token\n",
}
DAY = 86_400


class Clock:
    def __init__(self, start="2026-03-02 10:00"):
        self.set(start)

    def set(self, local):
        self.now = datetime.fromisoformat(local).timestamp()

    def __call__(self):
        self.now += 0.01
        return self.now


def calm(service):
    service.pool.vitals = Vitals(lambda: Readings(30.0, 10**11))
    return service


class Checkout:
    def __init__(self, service, root, clock):
        self.service, self.root, self.clock = calm(service), root, clock
        self.journal = service.project(root).journal
        self.journal.clock = clock

    @property
    def call(self):
        return RequestContext(self.service.project(self.root), self.service.pool, None)

    def send(self, channel, **fields):
        return self.service.call(channel, {"root": str(self.root), **fields})

    def ask(self, channel, **fields):
        outcome = self.send(channel, **fields)
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    def remember(self, text, **fields):
        return self.ask("memory", text=text, **fields)["id"]

    def confirm(self, name, actor, receipt="file:net/retry.py", **fields):
        return self.send("memory", action="confirm", id=name, actor=actor, receipts=[receipt], **fields)

    def validate(self, name, actors=("claude", "codex", "gemini")):
        for actor in actors:
            assert self.confirm(name, actor).error == ""

    def forget(self, name):
        return self.ask("memory", action="forget", id=name)

    def figures(self):
        """What a report says of the memories, without the rest of it."""
        context = self.call
        privacy = Privacy(visible_files_of(context, self.root), context.pool.home)
        return memory_figures(context.project.memories.current(), citation_checker_for(context), privacy)

    def observe(self, text, conversation=None):
        memories = self.call.project.memories
        name = observe(memories.store, visible_files_of(self.call, self.root), text, "claude", conversation)
        memories.synced()
        return name

    def listed(self, **fields):
        return {each["id"]: each for each in self.ask("memory", action="listing", **fields)["memories"]}

    def flags(self, name):
        return self.listed(all=True, observations=name.startswith("o"))[name]["flags"]

    def pointers(self, text, **fields):
        return self.ask("query", text=text, **fields)["pointers"]

    def recalled(self, text, **fields):
        return [each["path"] for each in self.pointers(text, **fields) if each["vault"] == "memory"]

    def export(self):
        return "".join(f"{line}\n" for line in self.ask("memory", action="export")["lines"])

    def load(self, lines):
        return self.ask("memory", action="import_", lines=lines)

    def night(self, **fields):
        """What changed, as pairs of a verb and an id."""
        return {(each["change"], each["id"]) for each in self.ask("night", **fields)["changes"]}

    def hand_over(self, actor="claude", **fields):
        fields = {"goal": "Tidy up", "constraints": ["Keep the API"], "nextActions": ["Go on"], **fields}
        return self.ask("handoff", actor=actor, fields=fields)

    def run(self, *words):
        """Really runs Python with these arguments, records that, and gives the receipt for its having passed."""
        command = [sys.executable, "-BS", *words]
        before = self.ask("receipt", action="begin")["tree"]
        code = subprocess.run(command, cwd=self.root, capture_output=True).returncode
        recorded = self.ask("receipt", action="record", words=command, exit_code=code, before=before)
        return "run:" + recorded["receipt"].partition(":")[2]


def files_with(folder, word):
    return [file for file in folder.rglob("*") if file.is_file() and word.encode() in file.read_bytes().lower()]
