"""A project, and an agent that sends it the events of its hooks."""

import json

BODY = "    value = adjust(value, factor=3, offset=11)\n" * 6
LONG = "".join(f"def step_{number}(value):\n{BODY}    return value + {number}\n\n\n" for number in range(40))
FILES = {
    "auth.py": "def rotate_token(session):\n    return session.renew()\n",
    "billing/one.py": "def total_price(cart):\n    return sum(cart)\n",
    "shipping/two.py": "def total_price(cart):\n    return max(cart)\n",
    "steps.py": LONG,
    "hr/pay.py": LONG.replace("step", "salary"),
    "hr.md": "---\ntier: PRIVATE_SENSITIVE\n---\n" + "# Bonus\n\nText.\n" * 200,
    "ridgeline.toml": "[tiers]\nprivate_sensitive = ['hr/**']\n",
}


class Agent:
    def __init__(self, service, root):
        self.service, self.root = service, root

    def ask(self, channel, **fields):
        shared = {"root": str(self.root), "actor": "claude", "patience": 30}
        outcome = self.service.call(channel, shared | fields)
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    def event(self, kind, conversation="one", **fields):
        return self.ask("event", kind=kind, conversation=conversation, **fields).get("context", "")

    def prompt(self, text="why is rotate_token slow", **fields):
        return self.event("prompt", text=text, **fields)

    def read(self, path, **fields):
        """What the agent is given in place of a whole read, with `--ridges`."""
        return self.instead(tool="read", paths=[str(self.root / path)], **{"whole": True, **fields})

    def instead(self, **fields):
        return self.ask("event", kind="before", **{"conversation": "one", "ridges": True, **fields}).get("deny", "")
