"""Plays the README's first screen on a small project in a scratch home, and puts what Ridgeline said into the README.

Each example is the fenced block after a comment `<!-- shows NAME -->`. The agent is played by this script, which writes
a transcript and sends hook events as Claude Code does. The commands in them are really run.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

README = Path(__file__).parents[2] / "README.md"
EXAMPLE = re.compile(r"(<!-- shows (\w+) -->\n```\w*\n)(.*?)(?=^```)", re.MULTILINE | re.DOTALL)
DIFFERS_BY_RUN = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\dZ)?|\b[mw]?[0-9a-f]{7,12}\b")

SHOP = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "src/cart.py": (
        "from coupons import apply_coupon\n\n\n"
        "def cart_total(prices, coupon=None):\n"
        "    total = sum(prices)\n"
        "    return apply_coupon(total, coupon) if coupon else total\n"
    ),
    "src/coupons.py": "def apply_coupon(total, coupon):\n    return total - coupon.cents\n",
    "src/refunds.py": "def refund(bank, order):\n    bank.pay(order.account, order.paid)\n",
    "tests/test_cart.py": "from cart import cart_total\n\n\ndef test_total():\n    assert cart_total([1, 2]) == 3\n",
}
TESTS = "PYTHONPATH=src pytest -q"
# `ridgeline-hook`, with time enough on a busy machine: past its deadline it would rightly say nothing.
HOOK = "from ridgeline.clients.hooks import entry; entry.DEADLINE_SECONDS = entry._LONGEST_SECONDS = 100; entry.main()"


class Shop:
    """The project, with a home and an environment of its own."""

    def __init__(self, home: Path) -> None:
        self.home, self.root = home, home / "shop"
        programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = {"HOME": str(home), "RIDGELINE_HOME": str(home / "state"), "PATH": programs}
        for name, text in SHOP.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.output("git init -qb main && git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm Open")

    def run(self, line: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            line, shell=True, cwd=self.root, env=self.environment, input=stdin, capture_output=True, text=True
        )

    def output(self, line: str, stdin: str = "") -> str:
        """What a command prints. It must succeed."""
        done = self.run(line, stdin)
        if done.returncode:
            sys.exit(f"`{line}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def hook(self, event: str, **fields: object) -> str:
        """What the hook adds to the agent's context."""
        sent = json.dumps({"hook_event_name": event, "session_id": "today", "cwd": str(self.root), **fields})
        reply = self.output(f"python -c '{HOOK}' claude", sent)
        return json.loads(reply)["hookSpecificOutput"]["additionalContext"] + "\n"

    def record_conversation(self, request: str, *commands: str) -> None:
        """Leaves the transcript of a conversation in which the agent ran those commands."""
        messages: list[tuple[str, object]] = [("user", request)]
        for command in commands:
            done = self.run(command)
            printed = f"Exit code {done.returncode}\n{done.stdout}" if done.returncode else done.stdout
            call = {"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}}
            result = {
                "type": "tool_result",
                "tool_use_id": command,
                "content": printed,
                "is_error": done.returncode > 0,
            }
            messages += [("assistant", [call]), ("user", [result])]
        folder = self.home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(self.root))
        folder.mkdir(parents=True)
        with (folder / "earlier.jsonl").open("w") as transcript:
            for number, (role, content) in enumerate(messages, 1):
                record = {"type": role, "uuid": str(number), "parentUuid": str(number - 1) if number > 1 else None}
                record |= {"sessionId": "earlier", "cwd": str(self.root), "timestamp": "2026-12-01T12:00:00Z"}
                print(json.dumps(record | {"message": {"role": role, "content": content}}), file=transcript)


def examples(shop: Shop) -> Iterator[tuple[str, str]]:
    """Each example's name and text, in the order of a day's work."""
    shop.record_conversation("Run the tests. From now on, keep all prices in whole cents.", "pytest -q", TESTS)
    shop.output("ridgeline install claude --hooks && ridgeline install --yes")
    shop.output("ridgeline remember 'The bank rejects a refund of 0 cents' --cite src/refunds.py#refund")
    shop.output("ridgeline query total")

    yield "briefing", shop.hook("SessionStart", source="startup")
    yield "pointers", shop.hook("UserPromptSubmit", prompt="Where is a coupon applied to the cart total?")

    file, old, new = shop.root / "src/refunds.py", "order.paid", "order.paid - order.discount"
    edit = {"tool_name": "Edit", "tool_input": {"file_path": str(file), "old_string": old, "new_string": new}}
    yield "memory", shop.hook("PreToolUse", **edit)
    file.write_text(file.read_text().replace(old, new))

    shop.output(f"ridgeline run -- env {TESTS}")
    handoff = {
        "goal": "Refund only what was paid after the coupon",
        "constraints": ["No new dependency"],
        "nextActions": ["Test a refund of a free order"],
        "claims": [{"text": "The tests pass", "for": [f"run:{TESTS}"]}, {"text": "Refunds still work"}],
    }
    shop.output("ridgeline handoff write --from - --actor claude", json.dumps(handoff))
    yield "handoff", (shop.root / "THINKING_HANDOFF.md").read_text("utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the README is out of date")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as home:
        shop = Shop(Path(home).resolve())
        try:
            said = dict(examples(shop))
        finally:
            shop.run("ridgeline daemon stop")
    old = README.read_text("utf-8")
    new = EXAMPLE.sub(lambda example: example[1] + said[example[2]], old)
    if not check:
        README.write_text(new, "utf-8")
    elif DIFFERS_BY_RUN.sub("", new) != DIFFERS_BY_RUN.sub("", old):
        sys.exit("The README is out of date. Ridgeline now says:\n\n" + "\n".join(said.values()))


if __name__ == "__main__":
    main()
