"""Notices when an agent's edits leave its plan behind."""

import re
from collections.abc import Iterable, Sequence

from ..text.escapes import one_line

PLANNED_STEPS = 3
_SMOOTHING = 0.3
_HIGH, _LOW = 0.7, 0.3
"""Four files in a row off the plan pass `_HIGH`. The notice comes again only after a return below `_LOW`."""
_STEP_CHARS = 2000
_MAX_EDITS = 200
_MAX_SHOWN = 2
_NAME_CHARS = 60
_WORD = re.compile(r"[\w@./\\-]+")
_FILE = re.compile(r".*[\w-]{2}\.[a-z][a-z0-9]{0,5}|.*[a-z]\.[ch]|.+/|.+/.+/.+|(?:.*/)?(?:make|docker)file")
_AFFIXES = re.compile(r"^tests?_|[_.](?:tests?|spec)$")


class Drift:
    """Compares one conversation's edits with its plan. It stays silent while the plan names no file."""

    def __init__(self) -> None:
        self.level = 0.0
        """The smoothed share of edited files that the plan does not name."""
        self._planned_paths: list[str] = []
        self._words: set[str] = set()
        self._unplanned_paths: list[str] = []
        self._last_path = ""
        self._warned = False

    def plan(self, steps: Sequence[str]) -> None:
        """Takes the plan's open steps, the next one first. A plan that names other files starts afresh."""
        self.written_plan(" ".join(step[:_STEP_CHARS] for step in steps[:PLANNED_STEPS]))

    def written_plan(self, text: str) -> None:
        """Takes a plan from plan mode. Nothing says which of its steps are done, so all of it counts."""
        words = [word.replace("\\", "/").removeprefix("./").rstrip(".") for word in _WORD.findall(text)]
        named = list(dict.fromkeys(word for word in words if len(word) < 500 and _FILE.fullmatch(word.lower())))
        if named != self._planned_paths:
            self.level, self._unplanned_paths, self._last_path, self._warned = 0.0, [], "", False
        self._planned_paths, self._words = named, {word.lower() for word in words}

    def edited(self, paths: Iterable[str]) -> str | None:
        """Counts edits, and returns a notice, once, when drift has stayed high. A file's edits in a row are one."""
        if not self._planned_paths:
            return None
        for path in list(paths)[:_MAX_EDITS]:
            if path != self._last_path:
                self._last_path = path
                stray = not self._is_planned(path.lower())
                self.level += _SMOOTHING * (float(stray) - self.level)
                if stray:
                    self._unplanned_paths = [*(each for each in self._unplanned_paths if each != path), path][
                        -_MAX_SHOWN:
                    ]
        if self.level < _LOW:
            self._warned = False
        if self._warned or self.level <= _HIGH:
            return None
        self._warned = True
        planned, unplanned = _short_list(self._planned_paths), _short_list(self._unplanned_paths)
        return f"drift: the plan names {planned}, but the edits go to {unplanned}; return to the plan, or update it"

    def _is_planned(self, path: str) -> bool:
        """Named, inside a named folder, or the test or header of a named file."""
        stem = _stem(path)
        return stem in self._words or any(
            f"/{name.strip('/')}/" in f"/{path}/" or name.endswith(f"/{path}") or _stem(name) == stem
            for name in map(str.lower, self._planned_paths)
        )


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return _AFFIXES.sub("", name.rpartition(".")[0] or name)


def _short_list(paths: list[str]) -> str:
    return ", ".join(one_line(path[-_NAME_CHARS:]) for path in paths[:_MAX_SHOWN])
