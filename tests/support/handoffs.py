"""A small repository, and the handoff and receipt channels as the command line calls them."""

import json

from support.trees import repository

RETRY = (
    "LIMIT = 5\n\n\ndef cap(tries):\n    return min(tries, LIMIT)\n\n\ndef retry():\n    while True:\n        yield\n"
)
FILES = {
    "net/retry.py": RETRY,
    "ridgeline.toml": '[tiers]\nprivate_sensitive = ["hr/**"]\npublic = ["docs/**"]\n',
    "hr/pay.md": "# Pay\nAlice earns 123456\n",
    "diary.md": "---\ntier: private\n---\n# Monday\nquitting soon\n",
    "docs/guide.md": "# Guide\n## Install\nUse pip.\n",
    "logo.png": b"\x89PNG\0",
    ".gitignore": "build/\n.env\n",
}
BASICS = {"constraints": ["No new dependency"], "nextActions": ["Cap the retries"]}


class Work:
    """A repository with a service that answers for it."""

    def __init__(self, service, root):
        self.service, self.root, self.file = service, root, root / "THINKING_HANDOFF.md"

    @classmethod
    def started(cls, service, root):
        return cls(service, repository(root, FILES))

    def call(self, channel, action, **fields):
        return self.service.call(channel, {"root": str(self.root), "action": action, **fields})

    def ask(self, action, channel="handoff", **fields):
        outcome = self.call(channel, action, **fields)
        assert not outcome.error, outcome.error
        return json.loads(outcome.output) | {"exit": outcome.code}

    def write(self, options=None, **fields):
        return self.ask("write", fields=BASICS | fields, **(options or {}))

    def ran(self, *words, code=0, output="", **fields):
        before = self.ask("begin", "receipt")["tree"]
        return self.ask("record", "receipt", words=list(words), exit_code=code, output=output, before=before, **fields)

    def state(self, receipt):
        return self.ask("check", "receipt", receipt=receipt)["state"]

    def verdicts(self):
        return [claim["verdict"] for claim in self.ask("check")["claims"]]

    @property
    def journal(self):
        return self.service.project(self.root).journal

    @property
    def text(self):
        return self.file.read_text("utf-8")
