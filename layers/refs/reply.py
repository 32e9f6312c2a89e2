"""The reply to `refs`, and how it is cut to a budget without losing the name of any file."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from ...vaults.limits import MAX_COUNTED_FILES, MAX_REPLY_BYTES
from ..answers.pointers import CitedMemory, memory_lines
from ..reply import Format, Reply, located, note_lines
from ..text.display import one_line

Kind = Literal["definition", "source", "test", "doc"]

LEAST_BYTES_EACH = 4
_TITLES = {"definition": "definitions", "source": "source", "test": "tests", "doc": "docs"}
_FEWEST_LINES = 3
_FEW_FILES, _LIKELIEST_FILES = 40, 5
"""Where unsure lines are too many to list and lie in more files than the first, only so many of those are named."""


class Reference(BaseModel):
    """One line that holds the name or the literal."""

    kind: Kind
    vault: str
    path: str
    line: int
    symbol: str
    """What encloses the line."""
    text: str
    flags: list[str] | None = None
    use: Literal["import", "comment", "unsure"] | None = None
    """Why it is not listed among the uses. An unsure line has the name, and may mean another definition."""
    context: dict[int, str] | None = None
    """The lines around it, and itself, by their numbers."""

    @property
    def title(self) -> str:
        """The heading that it stands under."""
        if self.use == "unsure":
            return "unsure (the name alone matches)"
        return "imports and comments" if self.use else _TITLES[self.kind]

    def heading(self, prefix: str) -> str:
        """`prefix`, the line number, the symbol and the flags."""
        symbol = f" ({self.symbol})" if self.symbol else ""
        return one_line(f"{prefix}{self.line}{symbol}" + "".join(f" [{flag}]" for flag in self.flags or ()))


class RefsReply(Reply):
    """The reply to `refs`."""

    total: int
    refs: list[Reference]
    omitted: int = 0
    omitted_by_file: dict[str, int] = Field(default_factory=dict)
    """Where those are, but for the unsure ones. Past `MAX_COUNTED_FILES`, a key is a folder with its slash."""
    unsure: int | None = None
    """How many of the total may mean another definition of the name."""
    unsure_by_file: dict[str, int] | None = None
    """Where those of them are that were left out. If that is in many files, most keys are folders."""
    similar: list[str] | None = None
    """After a miss, the defined names that may have been meant, nearest first."""
    memories: list[CitedMemory] | None = None
    """Those that cite the listed lines."""
    notes: list[str]
    denies: bool = Field(default=False, exclude=True)
    """It says that there is no such line, or no caller, which a file that was not searched could refute."""
    by_folder: bool = Field(default=False, exclude=True)
    """Whether the text names each folder once, to save room."""

    def as_text(self) -> str:
        """The lines under their titles, then the files of those left out, and the count of the unsure."""
        lines = list(self._listed())
        unsure = self.unsure or 0
        if self.omitted_by_file:
            counts = self._left_out(self.omitted_by_file, f"{self.total - unsure}")
            lines.append(f"{counts}; narrow with --path, or use --all")
        if self.unsure_by_file:
            counts = self._left_out(self.unsure_by_file, f"{unsure} unsure")
            lines.append(f"{counts}; only the name matches there, and to see them use --all")
        return "\n".join(lines + memory_lines(self.memories) + note_lines(self.notes))

    def _listed(self) -> Iterator[str]:
        hits = {(ref.vault, ref.path, ref.line) for ref in self.refs}
        printed: set[tuple[str, str, int]] = set()
        title = path = ""
        for ref in self.refs:
            if (ref.vault, ref.path, ref.line) in printed:
                continue
            if ref.title != title:
                title, path = ref.title, ""
                yield f"{title}:"
            where = located(ref.vault, ref.path)
            if ref.context:
                yield ref.heading(f"{where}:")
                for number, line in ref.context.items():
                    if (place := (ref.vault, ref.path, number)) not in printed:
                        printed.add(place)
                        yield f"{number}{':' if place in hits else '-'} {line}".rstrip()
            else:
                yield f"{ref.heading('  ' if where == path else f'{where}:')} {ref.text}".rstrip()
            path = where

    def _left_out(self, counts: dict[str, int], whole: str) -> str:
        folders = defaultdict(list)
        for path, count in counts.items():
            folder, name = posixpath.split(path) if self.by_folder else ("", path)
            folders[f"{folder or '.'}/: " if self.by_folder else ""].append(f"{name or 'other files'} {count}")
        listed = "; ".join(folder + ", ".join(files) for folder, files in folders.items())
        return f"{sum(counts.values())} of {whole} left out ({one_line(listed)})"


def merged(replies: list[RefsReply]) -> RefsReply:
    """The replies for several names as one, in their order."""
    return RefsReply(
        total=sum(each.total for each in replies),
        refs=[ref for each in replies for ref in each.refs],
        omitted=sum(each.omitted for each in replies),
        omitted_by_file=sum((Counter(each.omitted_by_file) for each in replies), Counter()),
        unsure=sum(each.unsure or 0 for each in replies) or None,
        unsure_by_file=sum((Counter(each.unsure_by_file) for each in replies), Counter()) or None,
        similar=[name for each in replies for name in each.similar or ()] or None,
        memories=list({memory.id: memory for each in replies for memory in each.memories or ()}.values()) or None,
        notes=list(dict.fromkeys(note for each in replies for note in each.notes)),
    )


def within_budget(everything: RefsReply, budget: int, form: Format) -> RefsReply:
    """Cuts a reply down to as many references as fit, in order, and the count of the rest in each file.

    Where those counts alone would fill the budget, they come on top of half of it.
    """
    refs = everything.refs
    if not everything.omitted and everything.size(form) <= budget:
        return everything
    files = [located(ref.vault, ref.path) for ref in refs]
    sure = sum(ref.use != "unsure" for ref in refs)

    is_noise = sure == len(refs) and len(everything.unsure_by_file or ()) > _FEW_FILES
    unsure_files = _LIKELIEST_FILES if is_noise else MAX_COUNTED_FILES

    def first(count: int, by_folder: bool) -> RefsReply:
        omitted = Counter(files[count:sure]) + Counter(everything.omitted_by_file)
        unsure = Counter(files[max(count, sure) :]) + Counter(everything.unsure_by_file)
        update = {
            "refs": refs[:count],
            "omitted": everything.total - count,
            "omitted_by_file": _fewer(omitted, MAX_COUNTED_FILES),
            "unsure_by_file": _fewer(unsure, unsure_files) or None,
            "by_folder": by_folder,
        }
        return everything.model_copy(update=update)

    fewest = min(_FEWEST_LINES, len(refs))
    by_folder = first(fewest, False).size(form) > budget
    if by_folder and first(min(fewest, 1), True).size(form) > budget:
        budget = first(0, True).size(form) + max(budget - MAX_REPLY_BYTES // 2, budget // 2)
    low, high = 0, min(len(refs), budget // LEAST_BYTES_EACH)
    while low < high:
        middle = (low + high + 1) // 2
        if first(middle, by_folder).size(form) <= budget:
            low = middle
        else:
            high = middle - 1
    return first(low, by_folder)


def _fewer(counts: Counter[str], most: int) -> dict[str, int]:
    """The counts, with the files past the first `most` summed under their top folders."""
    fewer: Counter[str] = Counter()
    for number, (path, count) in enumerate(counts.items()):
        fewer[path if number < most else f"{path.partition('/')[0] if '/' in path else '.'}/"] += count
    return dict(fewer)
