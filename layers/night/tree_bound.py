"""Tells whether a claim holds only on its own branch's tree, so that it would mislead on any other."""

import re
from pathlib import Path

from ..handoff.records import Claim
from ..memory.edits import committed_lines
from ..receipts.check import Receipt, parse_receipt
from ..worktree import branch_tip

_CHECKS = r"tests?|specs?|suites?|builds?|ci|checks?|lint(?:er|ing)?|pytest|mypy|ruff|tsc|everything|it"
_OUTCOMES = r"pass(?:es|ed|ing)?|fail(?:s|ed|ing)?|green|red|clean|succeed(?:s|ed)?|compiles|builds|broken"
_STATE_OF_THE_TREE = re.compile(
    rf"\b(?:{_CHECKS}|test_\w+)(?: (?:all|is|are|now|still|also|do|does|not|in \S+|for \S+|of \S+))* (?:{_OUTCOMES})"
    r"(?=\s*(?:$|[.,;:!(]|(?:now|again|here|locally|on|in|with|after|and)\b))|\b(?:this|the current|my) branch\b",
    re.IGNORECASE,
)


def is_tree_bound(claim: Claim, root: Path, main_thread: str) -> bool:
    """Whether a claim rests on a run or a review, says how the checks went, or cites what the main branch lacks.

    A claim about a file that only its branch has is not untrue elsewhere, so that one may travel.
    """
    receipts = list(map(parse_receipt, claim.supporting))
    needs_the_fingerprint = any(receipt.kind in ("run", "fails", "review") for receipt in receipts)
    if needs_the_fingerprint or _STATE_OF_THE_TREE.search(claim.text):
        return True
    cited = [receipt for receipt in receipts if receipt.detail]
    threads = [thread for thread in (main_thread, "main", "master") if cited and thread != claim.branch]
    tip = next(filter(None, (branch_tip(root, thread) for thread in threads)), "")
    return any(_is_lacking(receipt, committed_lines(root, tip, receipt.subject)) for receipt in cited)


def _is_lacking(receipt: Receipt, lines: list[str]) -> bool:
    wanted = receipt.detail.rpartition(".")[2] if receipt.kind == "symbol" else receipt.detail
    return bool(lines) and " ".join(wanted.split()) not in " ".join(" ".join(lines).split())
