"""Reads the `crystals/` folder, for `crystal list` and `show`: one folder a thread, one file a crystal.

The path, not the front matter, names both. A crystal's word that it was tested is checked whenever it is shown.
"""

import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ...vaults.errors import BadInputError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.settings import IndexSettings, load_settings
from ...vaults.tiers import is_shown
from ..git.worktree import current_branch
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Skipped, read_admitted
from ..perimeter.release import release
from ..receipts.check import ReceiptChecker
from ..receipts.verdicts import State
from ..reply import Reply, note_lines
from ..request import Name, TextRequest
from ..retrieval.superseded import FOLDER, stamp_of
from ..text.display import one_line, printable
from .format import TESTED, Crystal, parse_crystal, render_body

_NAME_BYTES = 80
_MOST_CHOICES = 5
_RUN_NOW = {
    "holds": "its run holds on this tree",
    "fails": "its run fails on this tree",
    "unknown": "unverified on this tree",
}


class CrystalListRequest(TextRequest):
    """Names the thread to list; without one, all."""

    thread: Name | None = None


class CrystalShowRequest(TextRequest):
    """Names a crystal or a thread; without a name, this branch's thread."""

    name: Name | None = None


class CrystalSummary(BaseModel):
    """A crystal's front matter, with what is true of it now."""

    path: str
    crystal: str
    thread: str
    session_date: str
    parent_crystal: str
    scope: str
    status: str
    tested_by: str
    newest: bool = True
    run: State | None = None
    """What the run behind "shipped and tested" proves now."""
    notes: list[str]

    def status_now(self) -> str:
        """The status, and for a tested crystal whether its run still holds."""
        return (self.status or "no status") + (f" ({_RUN_NOW[self.run]})" if self.run else "")


class CrystalList(Reply):
    """The reply to `crystal list`."""

    crystals: list[CrystalSummary]
    """By thread, oldest first."""
    problems: list[str]

    def as_text(self) -> str:
        """Each thread with its crystals under it. A star marks the newest."""
        lines = []
        for thread, members in groupby(self.crystals, lambda each: each.thread):
            lines.append(thread)
            previous = ""
            for each in members:
                after = f"after {each.parent_crystal}" if each.parent_crystal not in ("", previous) else ""
                facts = [each.crystal, each.status_now(), each.scope, after]
                lines.append(f"{'*' if each.newest else ' '} {'  '.join(filter(None, facts))}")
                lines += [f"    {note}" for note in note_lines(each.notes)]
                previous = each.crystal
        lines += note_lines(self.problems)
        return "\n".join(map(one_line, lines)) or "no crystals; `ridgeline crystal write` makes one"


class CrystalShown(CrystalSummary, Reply):
    """The reply to `crystal show`."""

    sections: dict[str, str]
    text: str
    """The whole file."""
    summary: str | None
    """For an instruction file: no front matter and no empty section. None if it may not go into one."""

    def as_text(self) -> str:
        """The file, then what has changed since it was written."""
        notes = [self.status_now(), *self.notes] if self.run else list(self.notes)
        if not self.newest:
            notes.append(f"this thread has a newer crystal: `ridgeline crystal show {self.thread}`")
        return "\n".join([self.text, *map(one_line, note_lines(notes))])


class StoredCrystal(NamedTuple):
    """A crystal as it was loaded from its file."""

    path: str
    crystal: Crystal
    text: str
    """As in the file, with secrets redacted."""
    injected: bool
    shareable: bool
    """It is neither private nor a dream, so a copy without its front matter loses no protection."""


class CrystalFolder:
    """The crystals of a project. Those in a tier that the asker may not see are left out, unnamed."""

    def __init__(self, root: Path, *, private: bool = False) -> None:
        unfiltered = {"index": IndexSettings(), "user_include": []}  # what the index leaves out is still a crystal
        self.perimeter = Perimeter(root, load_settings(root).model_copy(update=unfiltered))
        self.stored: list[StoredCrystal] = []
        """By thread, oldest first."""
        self.problems: dict[str, str] = {}
        """The files that did not load, each with the cause."""
        probe = self.perimeter.admit(f"{FOLDER}/any.md")
        if isinstance(probe, Skipped) and probe.cause is not SkipCause.MISSING:
            self.problems[f"{FOLDER}/"] = f"{FOLDER}/ is not read: {probe.reason}"
            return
        for file in sorted((root / FOLDER).glob("*/[!.]*.[mM][dD]")):
            path = file.relative_to(root).as_posix()
            try:
                self._load(path, private)
            except BadInputError as error:
                self.problems[path] = str(error)
            except OSError as error:
                self.problems[path] = f"{path} cannot be read ({error.strerror})"
        self.stored = sorted(self.stored, key=lambda each: (each.crystal.thread, self._time_of(each), each.path))

    def in_thread(self, thread: str) -> list[StoredCrystal]:
        """Lists one thread's crystals, oldest first."""
        return [each for each in self.stored if each.crystal.thread.lower() == thread.lower()]

    def newest(self, thread: str) -> StoredCrystal:
        """Finds the newest crystal in that thread if it has one, else the newest of all."""
        if not self.stored:
            raise BadInputError(
                next(iter(self.problems.values()), "there is no crystal; `ridgeline crystal write` makes one")
            )
        newest_per_thread = {each.crystal.thread: each for each in self.stored}.values()
        return max(newest_per_thread, key=lambda each: (slug(each.crystal.thread) == slug(thread), stamp_of(each.path)))

    def find(self, name: str) -> StoredCrystal:
        """Finds a crystal by its path, name or the start of its name; or the newest in the thread of that name."""
        ending = f"/{name.lower().removeprefix('./').removesuffix('.md')}.md"
        found = [each for each in self.stored if f"/{each.path.lower()}".endswith(ending)]
        found = found or self.in_thread(name)[-1:] or self.in_thread(slug(name))[-1:]
        found = found or [each for each in self.stored if each.crystal.crystal.lower().startswith(name.lower())]
        if len(found) > 1:
            choices = ", ".join(each.path for each in found[-_MOST_CHOICES:])
            raise BadInputError(f"{name} fits {len(found)} crystals; name one, such as {choices}")
        if not found:
            causes = (cause for path, cause in self.problems.items() if name.lower() in path.lower())
            raise BadInputError(next(causes, f"no crystal or thread is called {name}; `crystal list` names them"))
        return found[0]

    def thread_name(self, written: str) -> str:
        """Turns what a user wrote into a thread's name. An existing thread keeps the spelling of its folder."""
        name = slug(written)
        if not name:
            raise BadInputError(f"{written!r} cannot name a thread; use letters or digits")
        return next((each.crystal.thread for each in self.stored if slug(each.crystal.thread) == name), name)

    def parent_of(self, child: StoredCrystal) -> StoredCrystal | None:
        """Finds the crystal that `child` names as its parent: in the same thread, else in any."""
        ending = f"/{child.crystal.parent_crystal.strip('[]').lower().removesuffix('.md')}.md"
        found = [each for each in self.stored if each is not child and f"/{each.path.lower()}".endswith(ending)]
        return min(found, key=lambda each: each.crystal.thread != child.crystal.thread, default=None)

    def _load(self, path: str, private: bool) -> None:
        verdict = self.perimeter.admit(path)
        if not isinstance(verdict, Skipped):
            verdict = release(verdict, read_admitted(self.perimeter.root, verdict), self.perimeter.default_tier)
        if isinstance(verdict, Skipped):
            if verdict.cause.is_do_not_extract:
                return
            raise BadInputError(f"{verdict.path} is not read: {verdict.reason}")
        if not is_shown(verdict.tier, private=private):
            return
        crystal = parse_crystal(verdict.document.text, path)
        _, crystal.thread, file = path.split("/")
        crystal.crystal = file[: -len(".md")]
        if not stamp_of(path):
            crystal.notes.append("its file name has no date, so `query` cannot tell whether it is the newest")
        shareable = is_shown(verdict.tier) and crystal.other_fields.get("trust") != "dream"
        self.stored.append(StoredCrystal(path, crystal, verdict.document.text, bool(verdict.injections), shareable))

    def _time_of(self, stored: StoredCrystal) -> tuple[str, int]:
        """One whose name has no time follows its parent, or else goes by its `session_date`."""
        ancestry = [stored]
        while not stamp_of(ancestry[-1].path) and (parent := self.parent_of(ancestry[-1])) and parent not in ancestry:
            ancestry.append(parent)
        return stamp_of(ancestry[-1].path) or stamp_of(ancestry[-1].crystal.session_date), len(ancestry)


def list_crystals(checker: ReceiptChecker, request: CrystalListRequest) -> CrystalList:
    """Lists the crystals of one thread or of all, and the files that did not load."""
    folder = CrystalFolder(checker.visible.root, private=request.private)
    chosen = folder.in_thread(folder.thread_name(request.thread)) if request.thread else folder.stored
    summaries = [_summarize(stored, folder, checker) for stored in chosen]
    return CrystalList(crystals=summaries, problems=list(folder.problems.values()))


def show_crystal(checker: ReceiptChecker, request: CrystalShowRequest) -> CrystalShown:
    """Gives the crystal of that name; without one, the newest in this branch's thread, else the newest of all."""
    folder = CrystalFolder(checker.visible.root, private=request.private)
    stored = folder.find(request.name) if request.name else folder.newest(current_branch(checker.visible.root))
    summary = _summarize(stored, folder, checker)
    text = printable(stored.text).rstrip("\n")
    if stored.injected:
        quotation = "\n".join(f"> {line}" for line in text.split("\n"))
        return CrystalShown(**summary.model_dump(), sections={}, text=quotation, summary=None)
    copy = _instruction_file_text(stored.crystal, summary) if stored.shareable else None
    return CrystalShown(**summary.model_dump(), sections=stored.crystal.sections, text=text, summary=copy)


def slug(text: str) -> str:
    """Makes a safe name for a folder or file, in any script."""
    return "-".join(re.findall(r"\w+", text.lower())).encode()[:_NAME_BYTES].decode("utf-8", "ignore").strip("-")


def _summarize(stored: StoredCrystal, folder: CrystalFolder, checker: ReceiptChecker) -> CrystalSummary:
    crystal = stored.crystal
    summary = CrystalSummary(
        path=stored.path,
        newest=stored is folder.in_thread(crystal.thread)[-1],
        **crystal.model_dump(include=set(CrystalSummary.model_fields)),
    )
    if crystal.parent_crystal and not folder.parent_of(stored):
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
