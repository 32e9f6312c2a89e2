"""`crystal list` and `show`. A crystal's word that it was tested is checked whenever it is shown."""

import re

from ...vaults.settings import load_settings
from ..receipts.check import ReceiptChecker
from ..text.escapes import one_line, printable
from ..worktree import current_branch
from .format import TESTED, Crystal, render_body
from .replies import CrystalList, CrystalShown, CrystalSummary
from .store import CrystalStore, StoredCrystal, load_crystals, parent_of


def list_crystals(checker: ReceiptChecker, thread: str | None, *, private: bool) -> CrystalList:
    """Lists the crystals of one thread or of all, and the files that did not load."""
    root = checker.visible.root
    store = load_crystals(root, load_settings(root), private=private)
    chosen = store.in_thread(store.thread_name(thread)) if thread else store.stored
    summaries = [_summarize(stored, store, checker) for stored in chosen]
    return CrystalList(crystals=summaries, problems=list(store.problems.values()))


def show_crystal(checker: ReceiptChecker, name: str | None, *, private: bool) -> CrystalShown:
    """Gives the crystal of that name; without one, the newest in this branch's thread, else the newest of all."""
    root = checker.visible.root
    store = load_crystals(root, load_settings(root), private=private)
    stored = store.find(name) if name else store.newest(current_branch(root))
    summary = _summarize(stored, store, checker)
    text = printable(stored.text).rstrip("\n")
    if stored.injected:
        quotation = "\n".join(f"> {line}" for line in text.split("\n"))
        return CrystalShown(**summary.model_dump(), sections={}, text=quotation, summary=None)
    copy = _instruction_file_text(stored.crystal, summary) if stored.shareable else None
    return CrystalShown(**summary.model_dump(), sections=stored.crystal.sections, text=text, summary=copy)


def _summarize(stored: StoredCrystal, store: CrystalStore, checker: ReceiptChecker) -> CrystalSummary:
    crystal = stored.crystal
    summary = CrystalSummary(
        path=stored.path,
        newest=stored is store.in_thread(crystal.thread)[-1],
        **crystal.model_dump(include=set(CrystalSummary.model_fields)),
    )
    if crystal.parent_crystal and not parent_of(stored, store.stored):
        summary.notes.append(f"its parent, {crystal.parent_crystal}, is not here")
    if crystal.status == TESTED:
        summary.run = checker.check("for", f"run:{crystal.tested_by}").state if crystal.tested_by else "unknown"
    if stored.injected:  # none of its free text is shown outside the quotation
        summary.scope = summary.tested_by = summary.parent_crystal = ""
        summary.status = crystal.status.partition(" on ")[0]
        summary.notes = ["[injection]: some lines may address a model, so it is shown only as quoted data"]
    return summary


def _instruction_file_text(crystal: Crystal, summary: CrystalSummary) -> str:
    """The crystal as `--into` copies it: under a new title, without front matter or empty sections."""
    when = f" on {crystal.session_date}" if crystal.session_date else ""
    head = [
        f"# Where {crystal.thread} stood{when}",
        f"Notes copied from {summary.path}.",
        f"Status when copied: {summary.status_now()}",
    ]
    if crystal.scope:
        head.append(f"Scope: {crystal.scope}")
    untitled = crystal.model_copy(update={"opening": re.sub(r"\A# .*\n*", "", crystal.opening)})
    return "\n".join([*map(one_line, head), "", printable(render_body(untitled, empty_sections=False))])
