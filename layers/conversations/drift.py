"""Notices when an agent's edits leave its plan behind."""

import re
from collections.abc import Iterable, Sequence

from ..text.escapes import one_line

PLANNED_STEPS = 3
_SMOOTHING = 0.3
_HIGH, _LOW = 0.7, 0.3
"""Four files in a row off the plan pass `_HIGH`. The notice comes again only after a return below `_LOW`."""
_STEP_CHARS, _MOST_EDITS, _MOST_SHOWN, _NAME_CHARS = 2000, 200, 2, 60
_WORD = re.compile(r"[\w@./\\-]+")
_FILE = re.compile(r".*[\w-]{2}\.[a-z][a-z0-9]{0,5}|.*[a-z]\.[ch]|.+/|.+/.+/.+|(?:.*/)?(?:make|docker)file")
_AFFIXES = re.compile(r"^tests?_|[_.](?:tests?|spec)$")


class Drift:
    """For one conversation. It stays silent while the plan names no file."""

    def __init__(self) -> None:
        self.level = 0.0
        """The smoothed share of edited files that the plan does not name."""
        self._named: list[str] = []
        self._words: set[str] = set()
        self._strays: list[str] = []
        self._last = ""
        self._said = False

    def plan(self, steps: Sequence[str]) -> None:
        """`steps` are those that are still open, the next one first. A plan that names other files starts afresh."""
        text = " ".join(step[:_STEP_CHARS] for step in steps[:PLANNED_STEPS])
        words = [word.replace("\\", "/").removeprefix("./").rstrip(".") for word in _WORD.findall(text)]
        named = list(dict.fromkeys(word for word in words if len(word) < 500 and _FILE.fullmatch(word.lower())))
        if named != self._named:
            self.level, self._strays, self._last, self._said = 0.0, [], "", False
        self._named, self._words = named, {word.lower() for word in words}

    def edited(self, paths: Iterable[str]) -> str | None:
        """One line for the agent, once, when drift has stayed high. Edits of one file in a row count as one."""
        if not self._named:
            return None
        for path in list(paths)[:_MOST_EDITS]:
            if path != self._last:
                self._last, stray = path, not self._is_planned(path.lower())
                self.level += _SMOOTHING * (stray - self.level)
                if stray:
                    self._strays = [*(each for each in self._strays if each != path), path][-_MOST_SHOWN:]
        self._said &= self.level >= _LOW
        if self._said or self.level <= _HIGH:
            return None
        self._said = True
        return (
            f"drift: the plan names {_some(self._named)}, but the edits go to {_some(self._strays)}; "
            "return to the plan, or update it"
        )

    def _is_planned(self, path: str) -> bool:
        """Named, inside a named folder, or the test or header of a named file."""
        stem = _stem(path)
        return stem in self._words or any(
            f"/{name.strip('/')}/" in f"/{path}/" or name.endswith(f"/{path}") or _stem(name) == stem
            for name in map(str.lower, self._named)
        )


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return _AFFIXES.sub("", name.rpartition(".")[0] or name)


def _some(paths: list[str]) -> str:
    return ", ".join(one_line(path[-_NAME_CHARS:]) for path in paths[:_MOST_SHOWN])
