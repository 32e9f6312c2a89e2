"""Several actors in the worktrees of one repository, through the service."""

import json

from support.trees import git, repository, write

CART = "def total(items):\n    return sum(items)\n\n\ndef tax(amount):\n    return amount * 0.2\n"
FILES = {
    "cart.py": CART,
    "checkout.py": "from cart import total\n\n\ndef pay(items):\n    return total(items)\n",
    "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total([1]) == 1\n",
}


def two_worktrees(folder):
    """Checkouts on the branches `discount` and `rounding`, beside the main one."""
    main = repository(folder / "main", FILES)
    for branch in ("discount", "rounding"):
        git(main, "worktree", "add", "-q", "-b", branch, folder / branch)
    return folder / "discount", folder / "rounding"


class Actor:
    def __init__(self, service, root, name, conversation=None):
        self.service, self.root, self.name = service, root, name
        self.conversation = conversation or f"{name}-{root.name}"

    def call(self, channel, **fields):
        return self.service.call(channel, {"root": str(self.root), "actor": self.name, **fields})

    def ask(self, channel, **fields):
        outcome = self.call(channel, **fields)
        assert not outcome.error, outcome.error
        return outcome.output if fields.get("format") == "text" else json.loads(outcome.output)

    def event(self, kind, **fields):
        """What the hook adds to the agent's context."""
        return self.ask("event", kind=kind, conversation=self.conversation, patience=30, **fields).get("context", "")

    def edit(self, old, new, path="cart.py", **fields):
        """Edits a file between the two hooks, and returns what they add."""
        file = self.root / path
        call = {"tool": "Edit", "input": {"file_path": str(file), "old_string": old, "new_string": new}}
        before = self.event("before", tool="edit", paths=[str(file)], edit=call, **fields)
        assert old in file.read_text()
        write(self.root, {path: file.read_text().replace(old, new)})
        return before + self.event("after", tool="edit", paths=[str(file)], edit=call)

    def run(self, command, exit_code):
        """Records a run on the files as they are."""
        before = self.ask("receipt", action="begin")["tree"]
        self.ask("receipt", action="record", words=command.split(), exit_code=exit_code, before=before)
