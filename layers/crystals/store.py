"""The `crystals/` folder: one folder a thread, one file a crystal. The path, not the front matter, names both."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.settings import IndexSettings, Settings
from ...vaults.state import write_atomically
from ...vaults.tiers import is_shown
from ..perimeter.admission import Perimeter
from ..perimeter.admitted import Skipped, read_admitted
from ..perimeter.release import release
from ..redaction.redact import redact
from ..retrieval.superseded import FOLDER, stamp_of
from .format import MAX_LINES, Crystal, parse_crystal, render_crystal

MAX_BYTES = 60_000
_NAME_BYTES = 80
_MOST_CHOICES = 5


class StoredCrystal(NamedTuple):
    """A crystal as it was loaded from its file."""

    path: str
    crystal: Crystal
    text: str
    """As in the file, with secrets redacted."""
    injected: bool
    shareable: bool
    """It is neither private nor a dream, so a copy without its front matter loses no protection."""


class CrystalStore(NamedTuple):
    """The crystals of a project that the asker may see."""

    stored: list[StoredCrystal]
    """By thread, oldest first."""
    problems: dict[str, str]
    """The files that did not load, each with the cause."""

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

    def find_repeat(self, new: Crystal, *, any_parent: bool) -> StoredCrystal | None:
        """Finds the thread's newest crystal if it says the same, as when a caller retries after its daemon died."""
        for newest in self.in_thread(new.thread)[-1:]:
            identity = newest.crystal.model_dump(include={"crystal", "parent_crystal"} if any_parent else {"crystal"})
            if redact(render_crystal(new.model_copy(update=identity))) == newest.text:
                return newest
        return None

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


def slug(text: str) -> str:
    """Makes a safe name for a folder or file, in any script."""
    return "-".join(re.findall(r"\w+", text.lower())).encode()[:_NAME_BYTES].decode("utf-8", "ignore").strip("-")


def load_crystals(root: Path, settings: Settings, *, private: bool = False) -> CrystalStore:
    """Loads every crystal. Those in a tier that the asker may not see are left out, unnamed."""
    perimeter, found = _perimeter(root, settings), CrystalStore([], {})
    probe = perimeter.admit(f"{FOLDER}/any.md")
    if isinstance(probe, Skipped) and probe.cause is not SkipCause.MISSING:
        found.problems[f"{FOLDER}/"] = f"{FOLDER}/ is not read: {probe.reason}"
        return found
    for file in sorted((root / FOLDER).glob("*/[!.]*.[mM][dD]")):
        path = file.relative_to(root).as_posix()
        try:
            if stored := _load(perimeter, path, private):
                found.stored.append(stored)
        except BadInputError as error:
            found.problems[path] = str(error)
        except OSError as error:
            found.problems[path] = f"{path} cannot be read ({error.strerror})"
    found.stored[:] = _in_order(found.stored)
    return found


def save_crystal(root: Path, settings: Settings, crystal: Crystal, event: str, now: datetime) -> tuple[str, int]:
    """Names and writes a crystal, and returns its path and its number of lines. No file is ever replaced."""
    folder = f"{FOLDER}/{crystal.thread}"
    crystal.crystal = f"{event}-{_next_time(root / folder, now):%Y%m%dT%H%M%SZ}"
    path = f"{folder}/{crystal.crystal}.md"
    verdict = _perimeter(root, settings).admit(path)
    if not isinstance(verdict, Skipped) or verdict.cause is not SkipCause.MISSING:
        cause = verdict.reason if isinstance(verdict, Skipped) else "it exists"
        raise RefusedError(f"{path} is not written: {cause}; choose another thread, or change that")
    text = redact(render_crystal(crystal))
    lines, size = text.count("\n"), len(text.encode())
    if lines > MAX_LINES or size > MAX_BYTES:
        raise BadInputError(
            f"the crystal would have {lines} lines and {size:,} bytes, and the limits are {MAX_LINES} and "
            f"{MAX_BYTES:,}; shorten it, or write two"
        )
    try:
        (root / folder).mkdir(parents=True, exist_ok=True)
        write_atomically(root / path, text.encode(), 0o666)
    except OSError as error:
        raise RefusedError(f"{path} cannot be written ({error.strerror}); check {root / FOLDER}") from error
    return path, lines


def _perimeter(root: Path, settings: Settings) -> Perimeter:
    """Tiers and links count here as everywhere. What is left out of the index is still a crystal."""
    return Perimeter(root, settings.model_copy(update={"index": IndexSettings(), "user_include": []}))


def _load(perimeter: Perimeter, path: str, private: bool) -> StoredCrystal | None:
    verdict = perimeter.admit(path)
    if not isinstance(verdict, Skipped):
        verdict = release(verdict, read_admitted(perimeter.root, verdict), perimeter.default_tier)
    if isinstance(verdict, Skipped):
        if verdict.cause.is_do_not_extract:
            return None
        raise BadInputError(f"{verdict.path} is not read: {verdict.reason}")
    if not is_shown(verdict.tier, private=private):
        return None
    crystal = parse_crystal(verdict.document.text, path)
    _, crystal.thread, file = path.split("/")
    crystal.crystal = file[: -len(".md")]
    if not stamp_of(path):
        crystal.notes.append("its file name has no date, so `query` cannot tell whether it is the newest")
    shareable = is_shown(verdict.tier) and crystal.other_fields.get("trust") != "dream"
    return StoredCrystal(path, crystal, verdict.document.text, bool(verdict.injections), shareable)


def parent_of(child: StoredCrystal, stored: list[StoredCrystal]) -> StoredCrystal | None:
    """Finds the crystal that `child` names as its parent: in the same thread, else in any."""
    ending = f"/{child.crystal.parent_crystal.strip('[]').lower().removesuffix('.md')}.md"
    found = [each for each in stored if each is not child and f"/{each.path.lower()}".endswith(ending)]
    return min(found, key=lambda each: each.crystal.thread != child.crystal.thread, default=None)


def _in_order(stored: list[StoredCrystal]) -> list[StoredCrystal]:
    """By time. One whose name has no time follows its parent, or else goes by its `session_date`."""

    def time_of(each: StoredCrystal) -> tuple[str, int]:
        oldest, ancestry = each, [each]
        while not stamp_of(oldest.path):
            parent = parent_of(oldest, stored)
            if parent is None or parent in ancestry:
                break
            oldest = parent
            ancestry.append(parent)
        generations = len(ancestry) - 1
        return stamp_of(oldest.path) or stamp_of(oldest.crystal.session_date), generations

    return sorted(stored, key=lambda each: (each.crystal.thread, time_of(each), each.path))


def _next_time(folder: Path, now: datetime) -> datetime:
    """Later than all in the thread, even within one second or after the clock was set back."""
    now = now.astimezone(UTC)
    for stamp in sorted((stamp_of(file.name) for file in folder.glob("*")), reverse=True):
        try:
            return max(now, datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=UTC) + timedelta(seconds=1))
        except ValueError:
            continue
    return now
