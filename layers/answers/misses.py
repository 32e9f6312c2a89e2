"""The ways in which a target of `read` can miss. Each error keeps what is needed to find the nearest one."""

from ...vaults.errors import BadInputError
from ..text.phrases import counted

MOST_CHOICES = 5
"""How many files an error message offers to choose from."""


class MissError(BadInputError):
    """A target is well formed, but names nothing, or several things."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy

    def qualify(self, notes: list[str]) -> None:
        """Adds what the asker should know before believing the miss."""
        self.cause = "; ".join([self.cause, *notes])
        self.args = (f"{self.cause}; {self.remedy}" if self.remedy else self.cause,)


class NoSuchFileError(MissError):
    """Nothing has this path."""

    def __init__(self, vault: str, path: str, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.vault, self.path = vault, path


class NoSuchLinesError(MissError):
    """A range lies past the end of its file, starts at 0, or runs backwards."""

    def __init__(self, where: str, start: int, end: int | None, line_count: int) -> None:
        if start < 1 or (end is not None and end < start):
            super().__init__(f"{where}: lines count from 1, and a range runs from its first line to its last")
        else:
            super().__init__(f"{where} has only {counted(line_count, 'line')}")
        self.where, self.line_count = where, line_count
        self.first, self.last = sorted((start, start if end is None else end))


class NotInFileError(MissError):
    """A file does not define the symbol. `similar` are those that it may be a slip for, nearest first."""

    def __init__(self, where: str, symbol: str, similar: list[str], remedy: str) -> None:
        super().__init__(f"{where} does not define {symbol[:200]}", remedy)
        self.where, self.symbol, self.similar = where, symbol, similar


class UndefinedSymbolError(MissError):
    """No visible file defines the symbol."""

    def __init__(self, symbol: str) -> None:
        super().__init__(f"nothing defines {symbol}", "query finds what is only similar")
        self.symbol = symbol
        self.similar: list[str] = []
        """Where only one folder was searched, the targets in it that may have been meant."""


class AmbiguousSymbolError(MissError):
    """Several files define the symbol. `targets` name it in each, likeliest first."""

    def __init__(self, symbol: str, targets: list[str]) -> None:
        choices = ", ".join(targets[:MOST_CHOICES])
        super().__init__(f"{len(targets)} files define {symbol}", f"name one, such as {choices}")
        self.targets = targets
