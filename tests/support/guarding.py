"""The `guard` channel of one project, as the command line reaches it."""

import json


class Guarded:
    def __init__(self, service, root):
        self.service, self.root, self.home = service, root, service.pool.home

    def ask(self, channel="guard", **fields):
        """The reply, with its exit `code` and its `error`."""
        outcome = self.service.call(channel, {"root": str(self.root), **fields})
        return {**json.loads(outcome.output or "{}"), "code": outcome.code, "error": outcome.error}

    def seal(self, *paths, **fields):
        return self.ask(action="seal", paths=paths, **fields)

    def broken(self):
        """What `seal --check` names, and why."""
        reply = self.seal(verb="check")
        assert reply["code"] == bool(reply["broken"])
        return {each["path"]: each["problem"] for each in reply["broken"]}

    def guard(self, name, **fields):
        reply = self.ask(only=name, **fields)
        (found,) = reply["guards"]
        assert reply["code"] == (found["result"] == "fail")
        return found["result"], found["reason"]
