"""Which file names and reasons a report may show."""

import os
from pathlib import Path
from typing import NamedTuple

from ..parsing.languages import language_of
from ..perimeter.redaction import redact
from ..reply import GuardResult
from ..seals.manifest import read_seals
from ..visible_files import VisibleFiles


class Privacy(NamedTuple):
    """Screens the free text of one report. A `public` one is for sharing, and gives no reasons at all."""

    visible: VisibleFiles
    public: bool
    home: Path

    def screen(self, reason: str, command: str) -> str:
        """The reason, or if it may name a private file or the machine's folders, the command that shows it."""
        sealed = read_seals(self.home, self.visible.root).manifest.files
        names_sealed_secret = (path in reason and not may_name(self.visible, path) for path in sealed)
        if self.public or self.visible.names_private(reason) or any(names_sealed_secret):
            return f"see `ridgeline {command}`"
        return redact(reason)

    def screen_guard(self, guard: GuardResult) -> GuardResult:
        """A guard's result with its reason screened."""
        quiet = self.public and guard.result != "fail"
        return guard.model_copy(update={"reason": "" if quiet else self.screen(guard.reason, f"guard {guard.id}")})


def may_name(visible: VisibleFiles, path: str) -> bool:
    """Whether a report may show this file's name.

    A note that is gone or unreadable may have been private by its front matter. Code has none.
    """
    state = "hidden" if os.path.isabs(path) else visible.view(path).state
    return state == "text" or (state != "hidden" and language_of(path) is not None)
